"""A ROS 2 node as the link to the vehicle."""

import importlib
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import isfinite, nan
from typing import Any

import rclpy
from builtin_interfaces.msg import Time
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile, qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import Empty

from edge_sa.errors import InputError
from edge_sa.firmware_bridge.link import LiveLink
from edge_sa.firmware_bridge.ros import messages
from edge_sa.firmware_bridge.ros.clock import SimulatedClock, TopicClock
from edge_sa.firmware_bridge.ros.reports import LEVELS, Reports
from edge_sa.geodesy import project
from edge_sa.telemetry import GROUPS
from edge_sa.topics import Topics, imu_groups
from edge_sa.values import Channels, Engagement, Odometry, Vector, Verdict

SPIN_S, LOOK_S = 0.05, 0.2  # how soon it sees a request to stop, and a new topic
DISCOVERY_S = 4.0  # in which running publishers are found
# A burst that fills the usual depth of 5 would lose samples while a verdict holds the GIL.
DEPTH = 50
NO_LOG_FILES = "--ros-args", "--disable-external-lib-logs"  # a root may be read-only

Handler = Callable[[Any], None]


class RosLink(LiveLink):
    """It subscribes to each topic once a publisher shows its type.

    Without `channels` it delivers every Imu too. `on_image` takes a time and the message, and
    `explain` gives a verdict's sentence. `fixes` says whether the odometry must be NavSatFix, or
    must not, if that matters. The rest is as for `open_link`.
    """

    def __init__(
        self,
        topics: Topics,
        arguments: Sequence[str],
        *,
        channels: Mapping[str, tuple[str, ...]] | None,
        origin: Vector | None,
        fixes: bool | None,
        on_odometry: Callable[[], None] | None,
        on_image: Callable[[float, Any], None] | None,
        explain: Callable[[Verdict], str],
    ) -> None:
        super().__init__("ROS 2", channels, on_odometry, time.monotonic)
        self.topics: Topics = topics
        self._origin, self._on_image, self._explain = origin, on_image, explain
        self._fixes, self._has_height = fixes, channels is not None
        self._subscribed = set[tuple[object, ...]]()
        self._context = context = rclpy.Context()
        try:
            arguments = ["edge-sa", *NO_LOG_FILES, "--ros-args", *arguments]
            rclpy.init(
                args=arguments, context=context, signal_handler_options=SignalHandlerOptions.NO
            )
            self._node = node = rclpy.create_node("edge_sa", context=context)
            self._wanted = [(node.resolve_topic_name(t), make) for t, make in self._inputs()]
        except Exception as error:  # rclpy has many kinds, with no common one
            context.try_shutdown()
            raise InputError(f"ROS 2: {' '.join(str(error).split())}") from None
        self._simulated = None
        if node.get_parameter("use_sim_time").value:
            self.clock = self._simulated = SimulatedClock(self._ros_time)
        self._reports = Reports(node, self._stamp)
        node.create_subscription(Empty, "~/release", lambda _: self._reports.lock.release(), 1)
        self._pose_frame, self._has_twist = "map", False
        self._engaged: bool | None = None
        self._thread = threading.Thread(target=self._spin, name="link", daemon=True)

    @property
    def origin(self) -> Vector | None:
        return self._origin

    def start(self) -> None:
        self._thread.start()

    def send(self, verdict: Verdict) -> None:
        self._reports.send(verdict, self._explain(verdict), self._pose_frame)

    def send_test_alert(self) -> None:
        text = "TEST alert, nothing is wrong"
        self._reports.diagnose(self.clock(), "test", LEVELS["warning"], text, {})

    def silence(self) -> str:
        return "nothing arrived; see `ros2 topic list`, and check ROS_DOMAIN_ID"

    def await_peer(self) -> None:
        deadline = time.monotonic() + DISCOVERY_S + LOOK_S
        while not self.peer and time.monotonic() < deadline:
            time.sleep(SPIN_S)

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._node.destroy_node()
        self._context.try_shutdown()

    def _inputs(self) -> list[tuple[str, Callable[[str], Handler]]]:
        """Each topic, with what makes its handler from the name of its type."""
        topics = self.topics
        inputs: list[tuple[str, Callable[[str], Handler]]] = [
            (topics.odometry.partition(":")[0], self._odometry_handler),
            (topics.images, self._image_handler),
            (topics.engaged, self._engagement_handler),
        ]
        for group, source in topics.groups.items():
            inputs.append((source.partition(":")[0], partial(self._group_handler, group, source)))
        return [(topic, make) for topic, make in inputs if topic]

    def _spin(self) -> None:
        executor = SingleThreadedExecutor(context=self._context)
        executor.add_node(self._node)
        look_at = time.monotonic()
        discovered_at = look_at + DISCOVERY_S
        while not self._closing.is_set():
            if (now := time.monotonic()) >= look_at:
                look_at = now + LOOK_S
                if now >= discovered_at:
                    self._after_discovery()
                self._wanted = [own for own in self._wanted if not self._subscribe(*own)]
            executor.spin_once(SPIN_S)
            if self._simulated:
                self._simulated.advance()
        executor.shutdown()

    def _after_discovery(self) -> None:
        if self._simulated and not (
            self._simulated.started or self._node.count_publishers("/clock")
        ):
            self._complain("use_sim_time is set, but nobody publishes /clock so far")
        for topic, make in self._wanted:
            if make != self._engagement_handler and not self._node.count_publishers(topic):
                self._complain(f"nobody publishes {topic} so far")
        if self._channels is None:
            found = self._node.get_topic_names_and_types()
            imus = [topic for topic, types in found if "sensor_msgs/msg/Imu" in types]
            for group, topic in imu_groups(imus).items():
                if topic not in self.topics.groups.values() and group not in self.topics.groups:
                    self._wanted.append((topic, partial(self._group_handler, group, topic)))
                    self.topics = replace(self.topics, groups={**self.topics.groups, group: topic})

    def _subscribe(self, topic: str, make: Callable[[str], Handler]) -> bool:
        """Return whether the topic is settled, which it is not without a publisher."""
        if not (publishers := self._node.get_publishers_info_by_topic(topic)):
            return False
        package, _, kind = publishers[0].topic_type.partition("/msg/")
        try:
            handler = make(kind)
            message_type = getattr(importlib.import_module(f"{package}.msg"), kind)
        except InputError as error:
            self._complain(f"{topic} is {package}/{kind}, and {error}")
            return True
        except (ImportError, AttributeError):
            self._complain(f"{topic} is {package}/{kind}; source the workspace that has {package}")
            return True
        # A state may be published only once, so it is taken as surely as each publisher offers it.
        is_state = make == self._engagement_handler
        offers = [own.qos_profile for own in publishers] if is_state else [qos_profile_sensor_data]
        depth, take = 2 if kind in messages.IMAGES else DEPTH, partial(self._take, topic, handler)
        for offer in offers:
            if (key := (make, offer.reliability, offer.durability)) not in self._subscribed:
                self._subscribed.add(key)
                qos = QoSProfile(depth=depth, reliability=key[1], durability=key[2])
                self._node.create_subscription(message_type, topic, take, qos)
        return not is_state

    def _take(self, topic: str, handler: Handler, message: Any) -> None:
        self.peer = self.peer or f"{self._node.get_fully_qualified_name()} hears {topic}"
        self.bytes_received += 1
        try:
            handler(message)
        except InputError as error:
            self._complain(str(error))

    def _odometry_handler(self, kind: str) -> Handler:
        source = self.topics.odometry.removesuffix(messages.CAMERA_AXES)
        clock, (topic, _, edge) = TopicClock(), source.partition(":")

        def take(convert: Callable[[float, Any], Odometry], message: Any) -> None:
            odometry = convert(clock.local(messages.stamp(message), self.clock()), message)
            if isfinite(odometry.x + odometry.y):
                self._deliver([odometry._replace(resets=odometry.resets + 256 * clock.restarts)])

        def take_transforms(message: Any) -> None:
            for name, transform in messages.transforms(topic, message):
                if name == source:
                    take(self._pose, transform)

        if kind == "TFMessage" and edge:
            return take_transforms
        if kind not in (*messages.POSES, "NavSatFix"):
            raise InputError(
                "odometry is Odometry, a stamped pose, NavSatFix or /tf:odom:base_link"
            )
        if self._fixes not in (None, kind == "NavSatFix"):
            learned = "NavSatFix" if self._fixes else "poses in a frame of their own"
            raise InputError(f"the bundle was learned from {learned}; or set `relative = true`")
        self.topics = replace(self.topics, fixes=kind == "NavSatFix")
        return partial(take, self._fix if self.topics.fixes else self._pose)

    def _pose(self, t: float, message: Any) -> Odometry:
        if self.topics.odometry.endswith(messages.CAMERA_AXES):
            odometry, self.coordinates = messages.camera_pose(t, message), "relative"
        else:
            odometry, self.coordinates = messages.pose(t, message), messages.coordinates(message)
        if self.coordinates == "site" and not self._origin:
            self._pose_frame = messages.frame(message).removesuffix("_ned")
        # A ground vehicle leaves z at 0, which a recording must not take for a height.
        self._has_height = self._has_height or odometry.z != 0
        if not self._has_height:
            odometry = odometry._replace(z=nan)
        self._has_twist = self._has_twist or any(odometry[5:8])
        return odometry if self._has_twist else odometry._replace(vx=nan, vy=nan, vz=nan)

    def _fix(self, t: float, message: Any) -> Odometry:
        fix = messages.fix(t, message)
        if not isfinite(fix.x):
            return fix
        self._origin = self._origin or (fix.x, fix.y, fix.z if isfinite(fix.z) else 0.0)
        self.coordinates = "geo"
        x, y, z = project((fix.x, fix.y, fix.z), self._origin)
        return fix._replace(x=x, y=y, z=z)

    def _image_handler(self, kind: str) -> Handler:
        if kind not in messages.IMAGES:
            raise InputError("a camera is Image or CompressedImage")
        clock, put = TopicClock(), self._on_image
        assert put
        return lambda message: put(clock.local(messages.stamp(message), self.clock()), message)

    def _engagement_handler(self, kind: str) -> Handler:
        if kind != "Bool":
            raise InputError("engagement is a Bool")

        def take(message: Any) -> None:
            if self._engaged != message.data:
                self._engaged = message.data
                self._deliver([Engagement(self.clock(), message.data)])

        return take

    def _group_handler(self, group: str, source: str, kind: str) -> Handler:
        clock, names, read = TopicClock(), GROUPS["imu"], messages.imu
        if ":" in source:
            fields = messages.Fields(source)
            names, read = fields.names, fields.read
        elif kind != "Imu":
            raise InputError(f"the group {group} was an Imu")

        def take(message: Any) -> None:
            t = clock.local(messages.stamp(message), self.clock())
            self._deliver([Channels(t, group, names, read(message))])

        return take

    def _ros_time(self) -> float:
        return float(self._node.get_clock().now().nanoseconds / 1e9)

    def _stamp(self, t: float) -> Time:
        nanoseconds = max(round(1e9 * (self._ros_time() - (self.clock() - t))), 0)
        return Time(sec=nanoseconds // 10**9, nanosec=nanoseconds % 10**9)
