"""ROS 2: its messages as readings, which bags share, and a node on the system's own rclpy."""
