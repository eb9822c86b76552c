<launch>
  <!-- ros2 launch edge_sa.launch.xml bundle:=/path/to/bundle odom:=/odometry/filtered -->
  <arg name="bundle"/>
  <arg name="odom" default="/odom"/>
  <arg name="use_sim_time" default="false"/>
  <executable
    name="edge_sa"
    output="screen"
    cmd="edge-sa run $(var bundle) --protocol ros2 --ros-args -r /odom:=$(var odom) -p use_sim_time:=$(var use_sim_time)"/>
</launch>
