"""Live frames from a device, a GStreamer pipeline, or a video file played at its own rate."""

import ctypes
import logging
import os
import re
import time
from pathlib import Path
from typing import Any

import numpy as np

from edge_sa.errors import InputError
from edge_sa.recording.video import open_video, quiet_opencv
from edge_sa.runtime.camera_source import CameraSource
from edge_sa.values import Array, Frame

RETRY_S = 1.0  # between tries to open a camera
OLDEST_STAMP_S = 5.0  # a driver's time stamp that is older than this is on another clock
FALLBACK_RATE_HZ = 30.0  # for a file that states no rate
NEWEST_ONLY = {"drop": "true", "max-buffers": "1", "sync": "false"}  # appsink's properties
EVERY_FRAME = {"drop": "false", "max-buffers": "8", "sync": "false"}
ARGUS = "nvarguscamerasrc"
TO_BGR = "videoconvert ! video/x-raw,format=BGR"

log = logging.getLogger(__name__)
cv2 = quiet_opencv()
MODE_KEYS = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FPS


class Camera:
    """A source of frames, for use by one thread. A device is first opened by `read`.

    A camera that is `quiet` does not log that it is lost. One that is asked for `every_frame`
    queues them for a late reader, instead of keeping only the newest.
    """

    def __init__(self, source: str, quiet: bool = False, every_frame: bool = False) -> None:
        self.ended, self._every_frame = False, every_frame
        self._source = source
        self._capture: Any = None
        self._file: _Playback | None = None
        self._device: Path | None = None
        self._next_try = 0.0
        self._lost, self._quiet = False, quiet
        kind, name, self._mode = CameraSource.parse(source)
        if kind == "device":
            self._device, self._opener = Path(name), (name, cv2.CAP_V4L2)
        elif kind == "pipeline":
            self._opener = _pipeline(name, every_frame), cv2.CAP_GSTREAMER
        else:
            self._file = _Playback(Path(source), every_frame)
            self._capture = self._file.capture

    def read(self) -> Frame | None:
        """Wait for the next frame. None means that there is none now; call again unless `ended`."""
        if self.ended:
            return None
        if self._file:
            frame = self._file.read()
            if frame is None:
                self.close()
            return frame
        frame = self._read_live()
        if frame is None:
            self._release()
            self._next_try = time.monotonic() + RETRY_S
        if self._quiet:
            return frame
        if frame is None and not self._lost:
            log.warning(
                "camera %s: %s; trying again every %g s", self._source, self.trouble(), RETRY_S
            )
        if frame is not None and self._lost:
            log.info("camera %s: gives frames now", self._source)
        self._lost = frame is None
        return frame

    def close(self) -> None:
        """Release the camera for good."""
        self.ended = True
        self._release()

    def _read_live(self) -> Frame | None:
        try:
            if self._capture is None:
                time.sleep(max(0.0, self._next_try - time.monotonic()))
                self._capture = cv2.VideoCapture(*self._opener)
                if self._device and not self._every_frame:
                    self._capture.set(cv2.CAP_PROP_BUFFERSIZE, 1)
                for key, value in zip(MODE_KEYS, self._mode or (), strict=False):
                    self._capture.set(key, value)
            if not self._capture.grab():
                return None
            t = time.monotonic()
            if self._device:
                # V4L2 stamps a buffer on the monotonic clock, which shows how long it waited.
                stamp = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                t = stamp if 0 <= t - stamp < OLDEST_STAMP_S else t
            return _retrieve(self._capture, t)
        except cv2.error:
            return None

    def trouble(self) -> str:
        """The likeliest reason that there are no frames, and its fix."""
        if self._file:
            return "the file holds no frames"
        if ARGUS in self._opener[0]:
            return "no frames; check the ribbon, or `sudo systemctl restart nvargus-daemon`"
        if not self._device:
            return "the pipeline gives no frames; try it in gst-launch-1.0"
        if not os.access(self._device, os.F_OK):
            return f"there is no {self._device}; check the cable, and see /dev/v4l/by-id"
        if not os.access(self._device, os.R_OK | os.W_OK):
            return f"no permission for {self._device}; add this user to the video group"
        return "no frames; it may be in use, or not a camera"

    def _release(self) -> None:
        if self._capture is not None:
            self._capture.release()
            self._capture = None


class _Playback:
    """A video file that, like a camera, makes an early reader wait and a late one miss frames."""

    def __init__(self, path: Path, every_frame: bool) -> None:
        if not path.is_file():
            raise InputError(
                f"{path}: no such video file; a camera is a number, a /dev path, csi:N, "
                "a video file or a GStreamer pipeline"
            )
        self.capture, self._every_frame = open_video(path), every_frame
        rate = self.capture.get(cv2.CAP_PROP_FPS)
        self._period: float = 1 / (rate if rate > 0 else FALLBACK_RATE_HZ)
        self._due: float | None = None

    def read(self) -> Frame | None:
        now = time.monotonic()
        self._due = now if self._due is None else self._due + self._period
        missed = 0 if self._every_frame else max(0, int((now - self._due) / self._period))
        self._due += missed * self._period
        if not all(self.capture.grab() for _ in range(missed + 1)):
            return None
        time.sleep(max(0.0, self._due - time.monotonic()))
        return _retrieve(self.capture, self._due)


def _retrieve(capture: Any, t: float) -> Frame | None:
    ok, image = capture.retrieve()
    return Frame(t, _bgr(image)) if ok and image is not None and image.size else None


def _bgr(image: Array) -> Array:
    if image.dtype == np.uint16:
        image = (image >> 8).astype(np.uint8)
    planes = np.atleast_3d(image)
    return np.ascontiguousarray(planes[..., :3] if planes.shape[2] >= 3 else planes[..., [0, 0, 0]])


def _pipeline(source: str, every_frame: bool) -> str:
    """Check a pipeline, and make it deliver BGR: every frame, or only its newest."""
    if not re.search(r"GStreamer:\s+YES", cv2.getBuildInformation()):
        raise InputError(
            f"camera {source}: this OpenCV ({cv2.__version__}) has no GStreamer; use the system's: "
            "make the venv with --system-site-packages, and uninstall opencv-python-headless"
        )
    head, _, sink = source.rpartition("!")
    if ARGUS in source:  # it fails on a display that is forwarded or virtual, and needs none
        os.environ.pop("DISPLAY", None)
    properties = EVERY_FRAME if every_frame else NEWEST_ONLY
    unset = [f"{k}={v}" for k, v in properties.items() if not re.search(rf"\s{k}\s*=", sink)]
    pipeline = " ".join([head.strip(), "!", TO_BGR, "!", sink.strip(), *unset])
    if fault := _parse_fault(pipeline):
        raise InputError(f"camera {source}: {fault}")
    return pipeline


class _GError(ctypes.Structure):
    _fields_ = (("domain", ctypes.c_uint32), ("code", ctypes.c_int), ("message", ctypes.c_char_p))


def _parse_fault(pipeline: str) -> str:
    """Ask GStreamer itself, as OpenCV can't tell a misspelt pipeline from an absent camera."""
    gst = ctypes.CDLL("libgstreamer-1.0.so.0")
    gst.gst_parse_launch.restype = ctypes.c_void_p
    gst.gst_init(None, None)
    error = ctypes.POINTER(_GError)()
    if element := gst.gst_parse_launch(pipeline.encode(), ctypes.byref(error)):
        gst.gst_object_unref(ctypes.c_void_p(element))
    if not error:
        return ""
    message = str(error.contents.message.decode(errors="replace"))
    gst.g_error_free(error)
    return message
