"""Live frames from a device, a GStreamer pipeline, a ROS topic, or a video file at its own rate."""

import logging
import time
from pathlib import Path
from typing import Protocol

from edge_sa.runtime.camera.gstreamer import Pipeline
from edge_sa.runtime.camera.playback import Playback
from edge_sa.runtime.camera.topic import TopicCamera
from edge_sa.runtime.camera.v4l2 import V4L2Camera
from edge_sa.runtime.camera_source import CameraSource
from edge_sa.values import Frame

RETRY_S = 1.0  # between tries to open a camera

log = logging.getLogger(__name__)


class FrameSource(Protocol):
    """One kind of camera."""

    def read(self) -> Frame | None:
        """Open it if need be, and wait for a frame. None means that it has failed."""

    def release(self) -> None:
        """Close it until the next `read`."""

    def trouble(self) -> str:
        """The likeliest reason that there are no frames, and its fix."""


class Camera:
    """A source of frames, for use by one thread. A device is first opened by `read`.

    A camera that is `quiet` does not log that it is lost. One that is asked for `every_frame`
    queues them for a late reader, instead of keeping only the newest.
    """

    def __init__(self, source: str, quiet: bool = False, every_frame: bool = False) -> None:
        self.ended, self.name = False, source
        self._next_try, self._lost, self._quiet = 0.0, False, quiet
        kind, name, mode = CameraSource.parse(source)
        self.source: FrameSource
        self.topic: TopicCamera | None = None  # which the link must feed
        if kind == "device":
            self.source = V4L2Camera(name, mode, every_frame)
        elif kind == "pipeline":
            self.source = Pipeline(name, every_frame)
        elif kind == "topic":
            self.source = self.topic = TopicCamera(name, every_frame)
        else:
            self.source = Playback(Path(source), every_frame)

    def read(self) -> Frame | None:
        """Wait for the next frame. None means that there is none now; call again unless `ended`."""
        if self.ended:
            return None
        if (pause := self._next_try - time.monotonic()) > 0:
            time.sleep(pause)
        if (frame := self.source.read()) is None:
            self.source.release()
            self.ended = isinstance(self.source, Playback)
            if not self.topic:  # which has waited, and goes on listening
                self._next_try = time.monotonic() + RETRY_S
        if self._quiet or self.ended:
            return frame
        if frame is None and not self._lost:
            trouble = self.source.trouble()
            log.warning("camera %s: %s; trying again every %g s", self.name, trouble, RETRY_S)
        if frame is not None and self._lost:
            log.info("camera %s: gives frames now", self.name)
        self._lost = frame is None
        return frame

    def close(self) -> None:
        """Release the camera for good."""
        self.ended = True
        self.source.release()
