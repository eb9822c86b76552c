"""A V4L2 camera, such as one on USB."""

import logging
import os
import time
from math import inf
from typing import Any

from edge_sa.recording.video import quiet_opencv
from edge_sa.runtime.camera.frames import retrieve
from edge_sa.runtime.camera_source import SensorMode
from edge_sa.values import Frame

BUFFERS = 4  # a single one is reported to halve the frame rate
OLDEST_STAMP_S = 5.0  # a driver's time stamp that is older than this is on another clock
WAITED = 0.25  # of a period; a grab that takes this long found no frame queued
RATE_TOLERANCE = 0.05  # as 30 Hz is often 29.97

log = logging.getLogger(__name__)
cv2 = quiet_opencv()
MODE_KEYS = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FPS
MJPG = int.from_bytes(b"MJPG", "little")


class V4L2Camera:
    """`refusal` says which mode the driver chose, if it is not the one that was asked for."""

    def __init__(self, device: str, mode: SensorMode | None, every_frame: bool) -> None:
        self.refusal = ""
        self._device, self._mode, self._every_frame = device, mode, every_frame
        self._capture: Any = None
        self._period = 1 / SensorMode(0, 0).rate_hz
        self._queued_at = -inf  # when the latest frame was ready, at the earliest

    def read(self) -> Frame | None:
        try:
            if self._capture is None:
                self._open()
            if not (self._capture.grab() if self._every_frame else self._grab_newest()):
                return None
            # V4L2 stamps a buffer on the monotonic clock, which shows how long it waited.
            now, stamp = time.monotonic(), self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            return retrieve(self._capture, stamp if 0 <= now - stamp < OLDEST_STAMP_S else now)
        except cv2.error:
            return None

    def release(self) -> None:
        if self._capture is not None:
            self._capture.release()
            self._capture = None

    def trouble(self) -> str:
        if not os.access(self._device, os.F_OK):
            return f"there is no {self._device}; check the cable, and see /dev/v4l/by-id"
        if not os.access(self._device, os.R_OK | os.W_OK):
            return f"no permission for {self._device}; add this user to the video group"
        return "no frames; it may be in use, or not a camera"

    def _open(self) -> None:
        self._capture = capture = cv2.VideoCapture(self._device, cv2.CAP_V4L2)
        self._queued_at = time.monotonic()
        capture.set(cv2.CAP_PROP_BUFFERSIZE, BUFFERS)
        if self._mode and capture.isOpened():
            if refusal := self._ask(self._mode):  # USB 2 carries 720p at 30 Hz only compressed
                capture.set(cv2.CAP_PROP_FOURCC, MJPG)
                refusal = self._ask(self._mode)
            if refusal and refusal != self.refusal:
                log.warning("camera %s: %s", self._device, refusal)
            self.refusal = refusal
        if (rate := capture.get(cv2.CAP_PROP_FPS)) > 0:
            self._period = 1 / rate

    def _ask(self, mode: SensorMode) -> str:
        """A driver takes the nearest mode that it has, and reports no error."""
        for key, value in zip(MODE_KEYS, mode, strict=True):
            self._capture.set(key, value)
        width, height, rate = map(self._capture.get, MODE_KEYS)
        has_rate = rate <= 0 or abs(rate / mode.rate_hz - 1) <= RATE_TOLERANCE
        if (width, height) == mode[:2] and has_rate:
            return ""
        return (
            f"gives {width:.0f}x{height:.0f}@{rate:.3g} instead of {mode}; "
            "`v4l2-ctl --list-formats-ext` lists its modes"
        )

    def _grab_newest(self) -> bool:
        """The driver queues its oldest frames for a late reader, so pass over those."""
        for _ in range(BUFFERS + 1):
            start = time.monotonic()
            if not self._capture.grab():
                return False
            now = time.monotonic()
            self._queued_at = min(self._queued_at + self._period, now)
            if now - start > WAITED * self._period:
                break
            if now - self._queued_at < self._period:
                return True
        self._queued_at = now
        return True
