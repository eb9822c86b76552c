"""A ROS 2 vehicle, on real rclpy: it publishes recorded samples, and listens to the monitor."""

import subprocess
import time
from collections import defaultdict
from contextlib import ExitStack
from math import atan2, cos, isfinite, sin

import cv2
import rclpy
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseWithCovarianceStamped, Twist
from nav_msgs.msg import Odometry as RosOdometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import serialize_message
from rosbags import rosbag2
from rosbags.typesys import Stores, get_typestore
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CompressedImage
from std_msgs.msg import Bool, Float32, String

from edge_sa.values import Channels, Frame, Odometry
from tests.support import EDGE_SA

START_S = 1000  # of the stamps, as in an old bag or a simulation
OUTPUTS = {
    "state": String,
    "score": Float32,
    "lock": Bool,
    "camera_pose": PoseWithCovarianceStamped,
}
PATIENCE_S = 60


def stamp(t):
    seconds, nanoseconds = divmod(round(1e9 * (START_S + t)), 10**9)
    return Time(sec=seconds, nanosec=nanoseconds)


def seconds(time):
    return time.sec + time.nanosec / 1e9 - START_S


def as_message(sample):
    """With its topic."""
    if isinstance(sample, Channels):
        message = Twist()
        message.angular.z, message.linear.x = map(float, sample.values[:2])
        return "/cmd_vel", message
    if isinstance(sample, Frame):
        data = cv2.imencode(".png", sample.image)[1].tobytes()
        topic, message = "/front/compressed", CompressedImage(format="png", data=data)
    elif isinstance(sample, Odometry):
        topic, message = "/wheels", RosOdometry()
        pose, yaw = message.pose.pose, sample.yaw if isfinite(sample.yaw) else 0.0
        pose.position.x, pose.position.y = float(sample.x), float(sample.y)
        pose.orientation.z, pose.orientation.w = sin(yaw / 2), cos(yaw / 2)
        if isfinite(sample.vx):
            twist, slip = message.twist.twist.linear, atan2(sample.vy, sample.vx) - yaw
            speed = abs(complex(sample.vx, sample.vy))
            twist.x, twist.y = speed * cos(slip), speed * sin(slip)
    else:
        return "/engaged", Bool(data=sample.engaged)
    message.header.stamp, message.header.frame_id = stamp(sample.t), "map"
    return topic, message


def write_bag(folder, samples):
    """Of the very messages that `play` publishes."""
    store, topics = get_typestore(Stores.ROS2_HUMBLE), {}
    with rosbag2.Writer(folder, version=8, storage_plugin=rosbag2.StoragePlugin.MCAP) as writer:
        for sample in samples:
            topic, message = as_message(sample)
            if topic not in topics:
                kind = f"{type(message).__module__.split('.')[0]}/msg/{type(message).__name__}"
                topics[topic] = writer.add_connection(topic, kind, typestore=store)
            writer.write(
                topics[topic], round(1e9 * (START_S + sample.t)), serialize_message(message)
            )
    return folder


class Vehicle(ExitStack):
    """`heard` has each output's messages, with the time of the sample that was played last."""

    def __init__(self):
        super().__init__()
        context = rclpy.Context()
        rclpy.init(context=context)
        self.callback(context.try_shutdown)
        self.node = rclpy.create_node("vehicle", context=context)
        self.callback(self.node.destroy_node)
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(self.node)
        self.heard, self.t, self._publishers = defaultdict(list), 0.0, {}
        self.listen("/diagnostics", DiagnosticArray)
        for name, kind in OUTPUTS.items():
            self.listen(f"/edge_sa/{name}", kind)

    def listen(self, topic, kind):
        own = self.heard[topic.rpartition("/")[2]]
        self.node.create_subscription(
            kind, topic, lambda message: own.append((self.t, message)), 500
        )

    def start(self, *arguments, command=EDGE_SA):
        process = subprocess.Popen(
            [*command, *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def publisher(self, topic, kind, qos=qos_profile_sensor_data):
        if topic not in self._publishers:
            self._publishers[topic] = self.node.create_publisher(kind, topic, qos)
        return self._publishers[topic]

    def connect(self, samples, simulated=False):
        """Wait until the monitor subscribes to the topics of these samples."""
        kinds = {topic: type(message) for topic, message in map(as_message, samples[:50])}
        kinds |= {"/clock": Clock} if simulated else {}
        publishers = [self.publisher(*pair) for pair in kinds.items()]
        self.until(lambda: all(publisher.get_subscription_count() for publisher in publishers))
        self.spin(0.5)

    def play(self, samples, rate=1.0, simulated=False):
        start = time.monotonic() - samples[0].t / rate
        for sample in samples:
            self.spin(start + sample.t / rate - time.monotonic())
            self.t, (topic, message) = sample.t, as_message(sample)
            if simulated:
                self.publisher("/clock", Clock).publish(Clock(clock=stamp(sample.t)))
            self.publisher(topic, type(message)).publish(message)

    def spin(self, seconds):
        end = time.monotonic() + seconds
        self._executor.spin_once(0)
        while (left := end - time.monotonic()) > 0:
            self._executor.spin_once(left)

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            assert time.monotonic() < deadline
            self.spin(0.05)

    def statuses(self, level):
        every = ((t, message.status[0]) for t, message in self.heard["diagnostics"])
        return [(t, status) for t, status in every if status.level == level]

    def latest(self, name):
        return self.heard[name][-1][1].data
