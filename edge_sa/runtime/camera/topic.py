"""A ROS 2 topic of images as a camera."""

import threading
from collections import deque
from pathlib import Path
from typing import Any

from edge_sa.errors import InputError
from edge_sa.recording.formats.rospictures import picture
from edge_sa.recording.tones import Tones
from edge_sa.values import Frame

PATIENCE_S = 2.0
QUEUED = 64  # images that may wait, where every frame is wanted


class TopicCamera:
    """The link calls `put` from its own thread. Only the images that are read are decoded."""

    def __init__(self, topic: str, every_frame: bool) -> None:
        self.topic, self._fault, self._tones = topic, "", Tones()
        self._images = deque[tuple[float, Any]](maxlen=QUEUED if every_frame else 1)
        self._arrival = threading.Condition()

    def put(self, t: float, message: Any) -> None:
        """Take an Image or a CompressedImage."""
        with self._arrival:
            self._images.append((t, message))
            self._arrival.notify()

    def read(self) -> Frame | None:
        with self._arrival:
            if not self._arrival.wait_for(self._images.__len__, PATIENCE_S):
                return None
            t, message = self._images.popleft()
        try:
            image, self._fault = picture(message, Path(self.topic)), ""
        except InputError as error:
            self._fault = str(error)
            return None
        return Frame(t, self._tones.in_bytes(image))

    def release(self) -> None:
        """The subscription is the link's."""

    def trouble(self) -> str:
        return self._fault or f"no images; see `ros2 topic hz {self.topic}`"
