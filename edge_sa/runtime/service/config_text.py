"""A configuration as commented TOML, with the keys that are at their defaults commented out."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from edge_sa.runtime.config import Config

INTRODUCTION = """\
# The edge-sa service's configuration. A key that is commented out shows its default, or an example.
# After a change, run `sudo edge-sa install`: it checks this file, and the service takes it up
# when the vehicle next stands by.
"""
CAUSES_COMMENT = "# The most that a cause may give: alarm, warning or off. channel is every group."
COMMENTS = {
    "camera": "A device's number or path, csi:N, ros:TOPIC, or a pipeline. Add a mode as :WxH@FPS.",
    "relative": "The odometry restarts anywhere at each power-up.",
    "without": "Sensors that the bundle was learned with, and that are left out on purpose.",
    "link.port": "A serial device, udpout:ADDRESS:PORT, or udpin:ADDRESS:PORT, which listens.",
    "link.protocol": "mavlink for an autopilot, frames for a microcontroller, or ros2.",
    "link.baud": "Of a serial port.",
    "link.wait": "Keep trying a port that will not open at the start. The service always does.",
    "link.system_id": "The autopilot to follow; 0 takes the first one heard.",
    "link.rate_hz": "The rate to request for position and attitude.",
    "link.vision": "Send the camera's position to the autopilot.",
    "link.vision_sigma_m": "The largest standard deviation at which it is sent.",
    "link.actions": "hold, return or land, by state and cause. Without any, it only reports.",
    "link.advice": "Send the bundle's proposed action with each verdict. Frames only.",
    "ros.odometry": "The topic with the positions; otherwise the bundle's own, or /odom.",
    "ros.engaged": "A Bool that is false in standby; otherwise the bundle's own, or /engaged.",
    "ros.channels": "Numbers to take as channels, beside those that the bundle was learned with.",
    "ros.args": "What would follow --ros-args.",
    "ros.setup": "The script that sets ROS up; otherwise the only one in /opt/ros.",
    "realtime.deadline_ms": "From a frame's capture to its verdict on the wire.",
    "realtime.lock_memory": "Keep the pages in use from being swapped out.",
    "realtime.core": "Pin the process to this core.",
    "realtime.priority": "SCHED_FIFO priority, from 1 to 99; 0 leaves ordinary scheduling.",
    "engine.backend": "onnxruntime, tensorrt, or auto for whichever is faster on this board.",
    "engine.precision": "Of TensorRT's engines: fp32, fp16 or int8.",
    "blackbox.enabled": "Keep every verdict, and a clip of the sensors around each alarm.",
    "blackbox.folder": "Outside /var/lib/edge-sa, the unit needs it in ReadWritePaths.",
    "blackbox.cap_mb": "Beyond this many megabytes, its oldest clips and verdicts are removed.",
    "blackbox.before_s": "Seconds that a clip holds before an alarm, at least.",
    "blackbox.after_s": "Seconds that it goes on for after the alarm has ended.",
}
EXAMPLES = {  # for keys whose default TOML can't write
    "camera": "csi:0",
    "relative": True,
    "without": ["channel:imu"],
    "link.port": "/dev/ttyTHS1",
    "link.actions": {"alarm": {"any": "hold"}},
    "ros.odometry": "/odom",
    "ros.engaged": "/engaged",
    "ros.channels": ["/cmd_vel:linear.x,angular.z"],
    "ros.args": ["-r", "__ns:=/cart"],
    "ros.setup": "/opt/ros/humble/setup.bash",
    "realtime.core": 2,
    "blackbox.folder": "/var/lib/edge-sa/blackbox",
}


def config_text(config: Config) -> str:
    """`load_config` reads this back as the same configuration."""
    values, defaults = asdict(config), asdict(Config())
    causes = [line for item in values.pop("causes").items() for line in _assignments(*item)]
    tables = [name for name, value in values.items() if isinstance(value, dict)]
    lines = list(_keys({k: v for k, v in values.items() if k not in tables}, defaults, ""))
    lines += ["", "[causes]", "", CAUSES_COMMENT, *(causes or ['#weaving = "warning"'])]
    for table in tables:
        lines += ["", f"[{table}]", *_keys(values[table], defaults[table], f"{table}.")]
    return INTRODUCTION + "\n".join(lines) + "\n"


def _keys(values: Mapping[str, Any], defaults: Mapping[str, Any], prefix: str) -> Iterator[str]:
    for key, value in values.items():
        yield ""
        if comment := COMMENTS.get(prefix + key):
            yield f"# {comment}"
        if value != defaults[key]:
            yield from _assignments(key, value)
        else:
            yield from (f"#{line}" for line in _assignments(key, EXAMPLES.get(prefix + key, value)))


def _assignments(name: str, value: object, prefix: str = "") -> Iterator[str]:
    key = prefix + (name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _literal(name))
    if isinstance(value, Mapping):
        for inner, item in value.items():
            yield from _assignments(inner, item, f"{key}.")
    else:
        yield f"{key} = {_literal(value)}"


def _literal(value: object) -> str:
    """JSON's literals are TOML's, but for DEL, which TOML wants escaped."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
