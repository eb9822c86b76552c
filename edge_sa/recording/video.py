"""A recording's video file."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from edge_sa.errors import InputError
from edge_sa.recording.clock import in_order
from edge_sa.recording.table import Table
from edge_sa.values import Array, Frame

CODEC = "mp4v"  # the one MP4 encoder that every build of OpenCV has
NOMINAL_RATE_HZ = 10.0  # for players only: frames.csv holds the times


def quiet_opencv() -> Any:
    """Import OpenCV with its own and FFmpeg's messages off, unless the environment sets them."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    import cv2

    if "OPENCV_LOG_LEVEL" not in os.environ:
        logger: Any = getattr(cv2.utils, "logging", cv2)
        logger.setLogLevel(0)
    return cv2


def open_video(path: Path) -> Any:
    """Open a video file as an OpenCV capture."""
    cv2 = quiet_opencv()
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    if not capture.isOpened():
        raise InputError(f"{path}: is damaged, cut short or not a video")
    return capture


def read_frames(path: Path, times: Table) -> Iterator[Frame]:
    """Decode a video whose frames have one row each in `times`."""
    cv2, capture = quiet_opencv(), open_video(path)
    try:
        count, rows = int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), sum(1 for _ in times.rows())
        if count != rows:
            raise InputError(f"{path}: has {count} frames, but {times.path.name} has {rows} rows")
        decoded = 0
        for t, index, _ in in_order(times, steady=True):
            while decoded <= index:
                ok, image = capture.read()
                if not ok:
                    raise InputError(f"{path}: is damaged or cut short at frame {decoded + 1}")
                decoded += 1
            yield Frame(t, image)
    finally:
        capture.release()


class VideoWriter:
    """Encodes frames of one size."""

    def __init__(self, path: Path, first: Array) -> None:
        cv2 = quiet_opencv()
        self._shape = first.shape
        width, height = first.shape[1::-1]
        if width % 2 or height % 2:
            raise InputError(f"{path.name}: needs an even width and height, not {width}x{height}")
        codec = cv2.VideoWriter_fourcc(*CODEC)
        self._writer = cv2.VideoWriter(str(path), codec, NOMINAL_RATE_HZ, (width, height))
        if not self._writer.isOpened():
            raise InputError(f"{path.name}: this OpenCV can't write MP4 video")

    def write(self, frame: Frame) -> None:
        """Append a frame."""
        if frame.image.shape != self._shape:
            raise InputError(f"the frame size changes at t = {frame.t:.3f}; a video has one size")
        self._writer.write(frame.image)

    def close(self) -> None:
        """Finish the file."""
        self._writer.release()
