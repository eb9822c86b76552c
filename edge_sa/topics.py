"""Which ROS topics a recording, and so a bundle, has its sensors from."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from edge_sa.errors import InputError
from edge_sa.names import RESERVED_NAMES, normalised

ENGAGED = "/engaged"  # the Bool that counts, unless another is named
FIXED_FRAME = re.compile(r"(.*/)?(map|world|earth|utm)(_\w+)?")  # whose zero stays in its place
CHANNEL = re.compile(r"([\w/~]+)(?::([\w.\[\]]+(?:,[\w.\[\]]+)*))?", re.ASCII)


@dataclass(frozen=True)
class Topics:
    """Each of `groups` is an Imu's topic, or TOPIC:FIELD,FIELD. An empty name is none."""

    odometry: str = ""
    fixes: bool = False  # whether that has latitudes and longitudes
    images: str = ""
    engaged: str = ""
    groups: Mapping[str, str] = field(default_factory=dict)


def channel_groups(choices: list[str]) -> dict[str, str]:
    """The `groups` that users' choices stand for. A topic alone means its field `data`."""
    fields: dict[str, list[str]] = {}
    for choice in choices:
        if not (match := CHANNEL.fullmatch(str(choice))):
            raise InputError(f"channel {choice}: write it as /cmd_vel:linear.x,angular.z")
        fields.setdefault(match[1], []).extend((match[2] or "data").split(","))
    groups: dict[str, str] = {}
    for topic, own in fields.items():
        name = normalised(topic)
        name += "_fields" if name in RESERVED_NAMES or "imu" in name else ""
        if name in groups:
            raise InputError(f"channels {groups[name]} and {topic} would both be the group {name}")
        groups[name] = f"{topic}:{','.join(dict.fromkeys(own))}"
    return groups


def imu_groups(topics: list[str]) -> dict[str, str]:
    """One Imu is the group `imu`, and several are named by their topics."""
    return {"imu" if len(topics) == 1 else normalised(topic): topic for topic in topics}
