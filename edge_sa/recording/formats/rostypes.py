"""ROS's messages from their bytes."""

from contextlib import suppress
from functools import cache
from typing import Any

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from edge_sa.errors import InputError
from edge_sa.recording.formats.bagfiles import Topic

TF = "tf2_msgs/msg/TFMessage"
STATUS_TEXT = "mavros_msgs/msg/StatusText"
GEOMETRY = ("PoseStamped", "PoseWithCovarianceStamped", "TransformStamped")
SENSORS = ("NavSatFix", "Imu", "Image", "CompressedImage")
TYPES = {
    "StatusText": STATUS_TEXT,
    "Bool": "std_msgs/msg/Bool",
    "Odometry": "nav_msgs/msg/Odometry",
    **{kind: f"geometry_msgs/msg/{kind}" for kind in GEOMETRY},
    **{kind: f"sensor_msgs/msg/{kind}" for kind in SENSORS},
    **dict.fromkeys(("TFMessage", "tfMessage"), TF),
}


def deserialised(topic: Topic, data: bytes) -> Any:
    """The message, or None if it is damaged."""
    store, name = _store(topic.encoding), TYPES.get(topic.kind)
    if not name:
        store, name = _own_store(topic), topic.type
    read = store.deserialize_ros1 if topic.encoding == "ros1" else store.deserialize_cdr
    try:
        return read(data, name)
    except (SerdeError, AssertionError, IndexError, ValueError):
        return None


@cache
def _own_store(topic: Topic) -> Typestore:
    """For any other type: by the bag's own definition, or else by the standard one."""
    store = get_typestore(Stores.EMPTY) if topic.definition else _store(topic.encoding)
    with suppress(TypesysError, KeyError):
        if topic.definition:
            types = get_types_from_msg(topic.definition, topic.type)
            store.register(types)
        store.get_msgdef(topic.type)
        return store
    raise InputError(f"{topic.name}: the bag does not define {topic.type}; record it as MCAP")


@cache
def _store(encoding: str) -> Typestore:
    """These types are the same in every release of ROS 1, and in every one of ROS 2."""
    store = get_typestore(Stores.ROS1_NOETIC if encoding == "ros1" else Stores.ROS2_HUMBLE)
    store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))
    fields = "std_msgs/Header header\nuint8 severity\nstring text"
    store.register(get_types_from_msg(fields, STATUS_TEXT))
    return store
