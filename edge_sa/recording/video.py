"""A recording's video file."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from math import nan
from pathlib import Path
from typing import Any

from edge_sa.errors import InputError
from edge_sa.recording.clock import check_seconds, in_order
from edge_sa.recording.footage import Footage
from edge_sa.recording.limits import check_frame
from edge_sa.recording.table import Table
from edge_sa.values import Array, Frame

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm")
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


class VideoFile(Footage):
    """Frames have one row each in `table` or, without it, the times at which they are played."""

    def __init__(self, path: Path, table: Path | None) -> None:
        super().__init__(path, timed=table is not None)
        self._table = Table(table, ("t",)) if table else None
        if self._table:
            check_seconds(self._table, steady=True)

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
        return (t for t, _ in self._played())

    def _frames(self) -> Iterator[Frame]:
        grabbed = self._listed(self._table) if self._table else self._played()
        return (Frame(t, capture.retrieve()[1]) for t, capture in grabbed)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        cv2, capture = quiet_opencv(), open_video(self.path)
        try:
            size = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT
            check_frame(self.path, *(int(capture.get(side)) for side in size))
            yield capture
        finally:
            capture.release()

    def _played(self) -> Iterator[tuple[float, Any]]:
        position, t = quiet_opencv().CAP_PROP_POS_MSEC, 0.0
        with self._opened() as capture:
            while capture.grab():
                t = max(t, capture.get(position) / 1000)
                yield t, capture

    def _listed(self, table: Table) -> Iterator[tuple[float, Any]]:
        with self._opened() as capture:
            count = int(capture.get(quiet_opencv().CAP_PROP_FRAME_COUNT))
            rows = sum(1 for _ in table.rows())
            if count != rows:  # some containers only estimate it
                count = sum(1 for _ in self._played())
            if count != rows:
                raise InputError(
                    f"{self.path}: has {count} frames, but {table.path.name} has {rows} rows"
                )
            decoded = 0
            for t, index, _ in in_order(table, steady=True):
                while decoded <= index:
                    decoded += 1
                    if not capture.grab():
                        raise InputError(f"{self.path}: is damaged or cut short at frame {decoded}")
                yield t, capture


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
