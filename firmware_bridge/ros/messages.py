"""ROS's standard messages, and PX4's, as numbers, whether they come from a bag or from rclpy.

Frames follow REP 103 and REP 105.
"""

import re
from collections.abc import Iterator, Sequence
from math import atan2, cos, hypot, inf, isfinite, nan, pi, remainder, sin, sqrt
from numbers import Real
from types import SimpleNamespace
from typing import Any

import numpy as np

from edge_sa.errors import InputError
from edge_sa.geodesy import is_fix
from edge_sa.names import normalised
from edge_sa.topics import FIXED_FRAME
from edge_sa.values import Odometry, Vector

WORLD_FRAME = re.compile(r"(.*/)?((odom|map|world|earth|utm)(_\w+)?|\w+_(init|origin|odom\w*))")
PX4_POSES = ("VehicleOdometry", "VehicleLocalPosition")
POSES = ("Odometry", "PoseStamped", "PoseWithCovarianceStamped", "TransformStamped", *PX4_POSES)
IMAGES = ("Image", "CompressedImage")
CAMERA_AXES = ":camera-axes"  # ends the name of a source whose z points forward
PX4_BODY_FRAME = 3  # of a velocity
UNKNOWN = (nan, nan, nan)


def stamp(message: Any) -> float:
    """When it was measured, or 0 if its publisher did not say."""
    if hasattr(message, "timestamp_sample"):  # PX4's
        return float((message.timestamp_sample or message.timestamp) / 1e6)
    time = message.header.stamp if hasattr(message, "header") else None
    return float(time.sec + time.nanosec / 1e9) if time else 0.0


def frame(message: Any) -> str:
    """The name of the frame that a pose is given in."""
    return str(message.header.frame_id) if hasattr(message, "header") else "odom_ned"


def coordinates(message: Any) -> str:
    """Of a pose, as a recording names them."""
    return "site" if FIXED_FRAME.fullmatch(frame(message)) else "relative"


def transforms(topic: str, message: Any) -> Iterator[tuple[str, Any]]:
    """Those of a TFMessage that may place a vehicle, each named as TOPIC:PARENT:CHILD."""
    for edge in message.transforms:
        parent, child = edge.header.frame_id.lstrip("/"), edge.child_frame_id.lstrip("/")
        if not WORLD_FRAME.fullmatch(child):
            yield f"{topic}:{parent}:{child}", edge


def placement(message: Any) -> tuple[Vector, Any]:
    """The position and the quaternion in any of `POSES`, in its own frame."""
    if hasattr(message, "transform"):
        return _xyz(message.transform.translation), message.transform.rotation
    if hasattr(message, "pose"):
        own = getattr(message.pose, "pose", message.pose)
        return _xyz(own.position), own.orientation
    if hasattr(message, "position"):
        (x, y, z), (w, i, j, k) = map(float, message.position), map(float, message.q)
        return (x, y, z), SimpleNamespace(w=w, x=i, y=j, z=k)
    half = message.heading / 2 if isfinite(message.heading) else nan
    place = message.x if message.xy_valid else nan, message.y, message.z if message.z_valid else nan
    return place, SimpleNamespace(w=cos(half), x=0.0, y=0.0, z=sin(half))


def pose(t: float, message: Any) -> Odometry:
    """From any of `POSES`. A twist that its publisher never fills in gives velocities of 0."""
    (x, y, z), q = placement(message)
    ahead, left, _ = _rotated(q, (1.0, 0.0, 0.0))
    yaw, (vx, vy, vz) = atan2(left, ahead), _velocity(message, q)
    rest = (
        getattr(message, "reset_counter", getattr(message, "xy_reset_counter", 0)),
        _error(message),
    )
    if frame(message).endswith("_ned"):
        return Odometry(t, y, x, -z, remainder(pi / 2 - yaw, 2 * pi), vy, vx, -vz, *rest)
    return Odometry(t, x, y, z, yaw, vx, vy, vz, *rest)


def camera_pose(t: float, message: Any) -> Odometry:
    """The same for one whose axes point right, down and forward."""
    (right, down, forward), q = placement(message)
    across, _, along = _rotated(q, (0.0, 0.0, 1.0))
    return Odometry(t, forward, -right, -down, atan2(-across, along))


def fix(t: float, message: Any) -> Odometry:
    """A NavSatFix, with latitude, longitude and altitude for x, y and z. x is NaN without a fix."""
    latitude, longitude = message.latitude, message.longitude
    accuracy = nan
    if message.position_covariance_type != message.COVARIANCE_TYPE_UNKNOWN:
        accuracy = _accuracy(message.position_covariance[0], message.position_covariance[4])
    latitude = latitude if is_fix(latitude, longitude) and message.status.status >= 0 else nan
    return Odometry(t, latitude, longitude, message.altitude, accuracy=accuracy)


def imu(message: Any) -> tuple[float, ...]:
    """In the forward-right-down axes that the group `imu` has on MAVLink."""
    a, w = message.linear_acceleration, message.angular_velocity
    return a.x, -a.y, -a.z, w.x, -w.y, -w.z


class Fields:
    """The numbers that TOPIC:FIELD,FIELD names, in the order of their `names`."""

    def __init__(self, source: str) -> None:
        self.topic, _, fields = source.partition(":")
        self._paths = {normalised(path): re.findall(r"\w+", path) for path in fields.split(",")}
        self.names = tuple(sorted(self._paths))

    def read(self, message: Any) -> tuple[float, ...]:
        """An index beyond its array's end gives NaN."""
        return tuple(self._number(message, self._paths[name]) for name in self.names)

    def _number(self, value: Any, path: Sequence[str]) -> float:
        try:
            for step in path:
                value = value[int(step)] if step.isdecimal() else getattr(value, step)
        except IndexError:
            return nan
        except (AttributeError, TypeError):
            raise InputError(f"{self.topic} has no field {'.'.join(path)}") from None
        if isinstance(value, bytes):  # rclpy's type for a byte
            return float(value[0])
        if not isinstance(value, Real | np.bool_):
            raise InputError(f"{self.topic}: {'.'.join(path)} is not a number")
        return float(value)


def _velocity(message: Any, q: Any) -> Vector:
    """In the axes of the pose's frame."""
    if hasattr(message, "twist"):
        return _rotated(q, _xyz(message.twist.twist.linear))
    if hasattr(message, "velocity_frame"):
        x, y, z = map(float, message.velocity)
        return _rotated(q, (x, y, z)) if message.velocity_frame == PX4_BODY_FRAME else (x, y, z)
    return (message.vx, message.vy, message.vz) if getattr(message, "v_xy_valid", 0) else UNKNOWN


def _error(message: Any) -> float:
    if hasattr(message, "position_variance"):
        return _accuracy(*message.position_variance[:2])
    if hasattr(getattr(message, "pose", None), "covariance"):
        return _accuracy(message.pose.covariance[0], message.pose.covariance[7])
    return float(getattr(message, "eph", nan)) or nan


def _xyz(vector: Any) -> Vector:
    return vector.x, vector.y, vector.z


def _accuracy(east: float, north: float) -> float:
    """Sources write 0 or -1 for a variance that they don't know."""
    return sqrt(east + north) if east > 0 and north > 0 else nan


def _rotated(q: Any, vector: Vector) -> Vector:
    """From the body's axes to the world's. A zero quaternion gives NaN."""
    if not 0 < (norm := hypot(q.w, q.x, q.y, q.z)) < inf:
        return UNKNOWN
    (x, y, z), w, i, j, k = vector, q.w / norm, q.x / norm, q.y / norm, q.z / norm
    a, b, c = 2 * (j * z - k * y), 2 * (k * x - i * z), 2 * (i * y - j * x)
    return x + w * a + j * c - k * b, y + w * b + k * a - i * c, z + w * c + i * b - j * a
