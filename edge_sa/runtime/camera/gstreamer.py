"""A GStreamer pipeline, in a process of its own that is started anew for each try.

NVIDIA's CSI plugin connects to its daemon once in a process, so it never outlives a late or
restarted daemon. A pipeline that hangs can be ended in this way too.
"""

import ctypes
import os
import re
import signal
import struct
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe

import numpy as np

from edge_sa.errors import InputError
from edge_sa.recording.video import quiet_opencv
from edge_sa.runtime.camera.frames import retrieve
from edge_sa.values import Frame

NEWEST_ONLY = {"drop": "true", "max-buffers": "1", "sync": "false"}  # appsink's properties
EVERY_FRAME = {"drop": "false", "max-buffers": "8", "sync": "false"}
ARGUS = "nvarguscamerasrc"
TO_BGR = "videoconvert ! video/x-raw,format=BGR"
START_S, FRAME_S = 20, 3  # without the first frame and a later one, after which it has hung
RELEASE_S = 0.5  # that it gets to hand the sensor back
CHILD = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
HEADER = struct.Struct("dII")  # a frame's time, height and width

cv2 = quiet_opencv()


class Pipeline:
    """The process grabs a frame only when it is asked, so none waits in between."""

    def __init__(self, source: str, every_frame: bool) -> None:
        self._text = _pipeline(source, every_frame)
        self._child: tuple[subprocess.Popen[bytes], Connection] | None = None

    def read(self) -> Frame | None:
        try:
            _, pipe = self._child = self._child or self._start()
            pipe.send_bytes(b"")
            t, height, width = HEADER.unpack(pipe.recv_bytes())
            image = np.empty((height, width, 3), np.uint8)
            pipe.recv_bytes_into(image.data.cast("B"))
        except (EOFError, OSError):
            return None
        return Frame(t, image)

    def release(self) -> None:
        if not self._child:
            return
        (process, pipe), self._child = self._child, None
        pipe.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(RELEASE_S)
        process.kill()
        process.wait()

    def trouble(self) -> str:
        if ARGUS in self._text:
            return "no frames; check the ribbon, or `sudo systemctl restart nvargus-daemon`"
        return "the pipeline gives no frames; try it in gst-launch-1.0"

    def _start(self) -> "tuple[subprocess.Popen[bytes], Connection]":
        ours, theirs = Pipe()
        environment = dict(os.environ)
        if ARGUS in self._text:  # it fails on a forwarded or virtual display, and needs none
            environment.pop("DISPLAY", None)
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-c", CHILD, *sys.path],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=environment,
                start_new_session=True,  # so that Ctrl-C reaches only the monitor
            )
        ours.send_bytes(os.fsencode(self._text))  # not as an argument: it may hold a password
        return process, ours


def serve() -> None:
    """The child's work. Its standard input is the pipe, and the alarm kills it if it hangs."""
    pipe = Connection(sys.stdin.fileno())
    with suppress(EOFError, OSError, cv2.error):
        signal.alarm(START_S)
        capture = cv2.VideoCapture(os.fsdecode(pipe.recv_bytes()), cv2.CAP_GSTREAMER)
        try:
            pipe.recv_bytes()
            while capture.grab() and (frame := retrieve(capture, time.monotonic())):
                signal.alarm(0)
                pipe.send_bytes(HEADER.pack(frame.t, *frame.image.shape[:2]))
                pipe.send_bytes(frame.image.data.cast("B"))
                pipe.recv_bytes()
                signal.alarm(FRAME_S)
        finally:
            signal.alarm(FRAME_S)
            capture.release()


def _pipeline(source: str, every_frame: bool) -> str:
    """Check a pipeline, and make it deliver BGR: every frame, or only its newest."""
    if not re.search(r"GStreamer:\s+YES", cv2.getBuildInformation()):
        raise InputError(
            f"camera {source}: this OpenCV ({cv2.__version__}) has no GStreamer; use the system's: "
            "make the venv with --system-site-packages, and uninstall opencv-python-headless"
        )
    head, _, sink = source.rpartition("!")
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
