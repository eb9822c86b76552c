"""A video file as a camera."""

import time
from pathlib import Path

from edge_sa.errors import InputError
from edge_sa.recording.video import open_video, quiet_opencv
from edge_sa.runtime.camera.frames import retrieve
from edge_sa.values import Frame

FALLBACK_RATE_HZ = 30.0  # for a file that states no rate

cv2 = quiet_opencv()


class Playback:
    """Like a camera, it makes an early reader wait and a late one miss frames."""

    def __init__(self, path: Path, every_frame: bool) -> None:
        if not path.is_file():
            raise InputError(
                f"{path}: no such video file; a camera is a number, a /dev path, csi:N, "
                "a video file or a GStreamer pipeline"
            )
        self._capture, self._every_frame = open_video(path), every_frame
        rate = self._capture.get(cv2.CAP_PROP_FPS)
        self._period: float = 1 / (rate if rate > 0 else FALLBACK_RATE_HZ)
        self._due: float | None = None

    def read(self) -> Frame | None:
        now = time.monotonic()
        self._due = now if self._due is None else self._due + self._period
        missed = 0 if self._every_frame else max(0, int((now - self._due) / self._period))
        self._due += missed * self._period
        if not all(self._capture.grab() for _ in range(missed + 1)):
            return None
        time.sleep(max(0.0, self._due - time.monotonic()))
        return retrieve(self._capture, self._due)

    def release(self) -> None:
        self._capture.release()

    def trouble(self) -> str:
        return "the file holds no frames"
