"""ROS's standard messages from their bytes."""

from functools import cache
from typing import Any

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from edge_sa.recording.formats.bagfiles import Topic

TF = "tf2_msgs/msg/TFMessage"
STATUS_TEXT = "mavros_msgs/msg/StatusText"
GEOMETRY = ("PoseStamped", "PoseWithCovarianceStamped", "TransformStamped")
SENSORS = ("NavSatFix", "Imu", "Image", "CompressedImage")
TYPES = {
    "StatusText": STATUS_TEXT,
    "Odometry": "nav_msgs/msg/Odometry",
    **{kind: f"geometry_msgs/msg/{kind}" for kind in GEOMETRY},
    **{kind: f"sensor_msgs/msg/{kind}" for kind in SENSORS},
    **dict.fromkeys(("TFMessage", "tfMessage"), TF),
}


def deserialised(topic: Topic, data: bytes) -> Any:
    """The message, or None if it is damaged."""
    store = _store(topic.encoding)
    read = store.deserialize_ros1 if topic.encoding == "ros1" else store.deserialize_cdr
    try:
        return read(data, TYPES[topic.kind])
    except (SerdeError, AssertionError, IndexError, ValueError):
        return None


def stamp(message: Any, recorded: float) -> float:
    """When a message was measured or, if its publisher did not say, recorded."""
    return float(message.header.stamp.sec + message.header.stamp.nanosec / 1e9) or recorded


@cache
def _store(encoding: str) -> Typestore:
    """These types are the same in every release of ROS 1, and in every one of ROS 2."""
    store = get_typestore(Stores.ROS1_NOETIC if encoding == "ros1" else Stores.ROS2_HUMBLE)
    store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))
    fields = "std_msgs/Header header\nuint8 severity\nstring text"
    store.register(get_types_from_msg(fields, STATUS_TEXT))
    return store
