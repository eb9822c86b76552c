"""What the name of a camera stands for. Nothing is opened here."""

import os
import re
from typing import Literal, NamedTuple

from edge_sa.errors import InputError

MODE = re.compile(r"(.+?)(?::([1-9]\d*)x([1-9]\d*)(?:@([1-9]\d*))?)?", re.ASCII | re.DOTALL)
TOPIC = "ros:"
CSI_WIDTH = 640  # that the hardware scales to, so that the CPU converts few pixels


class SensorMode(NamedTuple):
    """What to ask of a camera's sensor."""

    width: int
    height: int
    rate_hz: int = 30

    def __str__(self) -> str:
        return "{}x{}@{}".format(*self)


CSI_MODE = SensorMode(1280, 720)


class CameraSource(NamedTuple):
    """`name` is a device's path, a GStreamer pipeline, a ROS topic or a video file's path."""

    kind: Literal["device", "pipeline", "topic", "file"]
    name: str
    mode: SensorMode | None = None

    @classmethod
    def parse(cls, text: str) -> "CameraSource":
        """Read the `camera` key."""
        match = MODE.fullmatch(text)
        if not match or os.path.isfile(text):  # noqa: PTH113 (pathlib raises on a long pipeline)
            return cls("file", text)
        if text.startswith(TOPIC):
            return cls("topic", text.removeprefix(TOPIC))
        if "!" in text:
            if text.rpartition("!")[2].split()[:1] != ["appsink"]:
                raise InputError(f"camera {text}: a pipeline must end in appsink")
            return cls("pipeline", text)
        name, *numbers = match.groups()
        mode = SensorMode(*map(int, filter(None, numbers))) if numbers[0] else None
        if sensor := re.fullmatch(r"csi(?::(\d+))?", name, re.ASCII):
            return cls("pipeline", _csi(int(sensor[1] or 0), mode or CSI_MODE))
        if name.isdecimal():
            return cls("device", f"/dev/video{int(name)}", mode)
        if re.match(r"csi:|\d+:|/dev/video\d+:", name):
            raise InputError(f"camera {text}: write it as csi:0:1280x720@30 or 0:640x480@30")
        return cls("device", name, mode) if name.startswith("/dev/") else cls("file", text)


def _csi(sensor: int, mode: SensorMode) -> str:
    width = min(mode.width, CSI_WIDTH)
    height = 2 * round(mode.height * width / mode.width / 2)
    return (
        f"nvarguscamerasrc sensor-id={sensor} ! video/x-raw(memory:NVMM),"
        f"width={mode.width},height={mode.height},framerate={mode.rate_hz}/1 ! "
        f"nvvidconv ! video/x-raw,width={width},height={height},format=BGRx ! appsink"
    )
