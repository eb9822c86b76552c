"""A recording's video file."""

import logging
import os
import shutil
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf, nan
from pathlib import Path
from typing import Any

from edge_sa.errors import InputError
from edge_sa.recording.clock import in_order, set_clock
from edge_sa.recording.footage import Footage
from edge_sa.recording.limits import check_frame
from edge_sa.recording.table import Table
from edge_sa.values import Array, Frame

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg"),
    *(".flv", ".wmv", ".3gp", ".h264", ".h265", ".hevc", ".mjpeg", ".mjpg"),
)
DAMAGED_PACKETS = 2000  # in a row, after which a video has ended
HEAD_BYTES = 4096
CODEC = "mp4v"  # the one MP4 encoder that every build of OpenCV has
NOMINAL_RATE_HZ = 10.0  # for players only: frames.csv holds the times

log = logging.getLogger(__name__)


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


def is_video(path: Path) -> bool:
    """Whether the decoder finds frames in a file of any name.

    It would also draw a text or a .bin file as a video, and follow a playlist.
    """
    with path.open("rb") as file:
        if b"\0" not in file.read(HEAD_BYTES) or path.suffix.lower() == ".bin":
            return False
    cv2 = quiet_opencv()
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    has_frames = capture.grab() and capture.grab()
    capture.release()
    return bool(has_frames)


class VideoFile(Footage):
    """Frames have one row each in `table` or, without it, the times at which they are played."""

    def __init__(self, path: Path, table: Path | None) -> None:
        super().__init__(path, timed=table is not None)
        self._table = Table(table, ("t",)) if table else None
        self._has_warned = False
        if self._table:
            set_clock(self._table, steady=True)

    def save(self, folder: Path) -> None:
        shutil.copyfile(self.path, folder / f"video{self.path.suffix.lower()}")
        times: list[float]
        if table := self._table:
            kept = {index: t + self.shift for t, index, _ in in_order(table, steady=True)}
            times = [kept.get(index, nan) for index, _ in enumerate(table.rows())]
        else:
            times = self.times()
        self._save_table(folder, [("t",), *zip(times, strict=True)])

    def _times(self) -> Iterator[float]:
        if self._table:
            return (t for t, _, _ in in_order(self._table, steady=True))
        return (t for t, _, _ in self._played())

    def _frames(self) -> Iterator[Frame]:
        grabbed = self._listed(self._table) if self._table else self._played()
        return (Frame(t, capture.retrieve()[1]) for t, _, capture in grabbed)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        cv2, capture = quiet_opencv(), open_video(self.path)
        try:
            size = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT
            check_frame(self.path, *(int(capture.get(side)) for side in size))
            yield capture
        finally:
            capture.release()

    def _played(self) -> Iterator[tuple[float, int, Any]]:
        """Each frame's time and number, and the capture that holds it. Damage is read past."""
        cv2, t, number, failures, lost = quiet_opencv(), -inf, -1, 0, 0
        is_damaged = False
        with self._opened() as capture:
            period = 1 / (capture.get(cv2.CAP_PROP_FPS) or NOMINAL_RATE_HZ)
            while failures < DAMAGED_PACKETS:
                if not capture.grab():
                    failures += 1
                    continue
                played = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                is_damaged |= failures > 0
                failures = 0
                if is_damaged and played <= t:
                    continue
                step = round((played - max(t, -period)) / period) if is_damaged else 1
                number, lost = number + max(step, 1), lost + max(step - 1, 0)
                t = played if played > t else t + period
                yield t, number, capture
        if is_damaged and not self._has_warned:
            self._has_warned = True
            log.warning("%s: is damaged; about %d frames are lost", self.path, lost)

    def _listed(self, table: Table) -> Iterator[tuple[float, int, Any]]:
        with self._opened() as capture:
            count = int(capture.get(quiet_opencv().CAP_PROP_FRAME_COUNT))
        rows = sum(1 for _ in table.rows())
        if count != rows:  # some containers only estimate it
            count = max((number + 1 for _, number, _ in self._played()), default=0)
        if count != rows:
            raise InputError(
                f"{self.path}: has {count} frames, but {table.path.name} has {rows} rows"
            )
        frames, number = self._played(), -1
        for t, index, _ in in_order(table, steady=True):
            while number < index:
                if not (frame := next(frames, None)):
                    raise InputError(f"{self.path}: is damaged or cut short at frame {number + 2}")
                _, number, capture = frame
            if number == index:
                yield t, number, capture
        deque(frames, 0)  # to say what was lost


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
