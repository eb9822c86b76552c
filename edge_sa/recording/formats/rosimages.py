"""A bag's images as a video."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from edge_sa.errors import InputError
from edge_sa.recording.footage import Footage
from edge_sa.recording.formats.bagfiles import messages
from edge_sa.recording.formats.rostypes import deserialised
from edge_sa.recording.formats.series import Series
from edge_sa.recording.images import PNG_START, decode
from edge_sa.recording.limits import check_frame
from edge_sa.recording.video import quiet_opencv
from edge_sa.values import Array, Frame

# Each encoding's number of channels, and OpenCV's conversion. OpenCV names a Bayer pattern by its
# second row and column.
ENCODINGS = {"bgr": (3, ""), "8uc3": (3, ""), "rgb": (3, "RGB2BGR")}
ENCODINGS |= {"bgra": (4, "BGRA2BGR"), "8uc4": (4, "BGRA2BGR"), "rgba": (4, "RGBA2BGR")}
ENCODINGS |= dict.fromkeys(("mono", "8uc1"), (1, "GRAY2BGR"))
ENCODINGS |= {"bayer_rggb": (1, "BayerBG2BGR"), "bayer_bggr": (1, "BayerRG2BGR")}
ENCODINGS |= {"bayer_gbrg": (1, "BayerGR2BGR"), "bayer_grbg": (1, "BayerGB2BGR")}
ENCODINGS |= dict.fromkeys(("yuv422", "uyvy"), (2, "YUV2BGR_UYVY"))
ENCODINGS |= dict.fromkeys(("yuv422_yuy2", "yuyv"), (2, "YUV2BGR_YUY2"))
DEPTH = re.compile(r"16uc1|32fc1|compresseddepth", re.IGNORECASE)


def is_depth(message: Any) -> bool:
    """Whether an image holds distances."""
    return bool(DEPTH.search(getattr(message, "encoding", None) or getattr(message, "format", "")))


class BagImages(Footage):
    """The images of a topic. The values of `kept` number those among its messages that are used."""

    def __init__(self, files: Sequence[Path], topic: str, kept: Series) -> None:
        super().__init__(files[0])
        self._files, self._topic, self._kept = files, topic, kept

    def save(self, folder: Path) -> None:
        self._save_images(folder, (self._encoded(message) for _, message in self._messages()))

    def _times(self) -> list[float]:
        return list(self._kept.t.tolist())

    def _frames(self) -> Iterator[Frame]:
        return (Frame(t, self._picture(message)) for t, message in self._messages())

    def _messages(self) -> Iterator[tuple[float, Any]]:
        times = dict(zip(self._kept.values[:, 0].tolist(), self._times(), strict=True))
        parts = (messages(file, lambda topic: topic.name == self._topic) for file in self._files)
        for index, (topic, _, data) in enumerate(chain.from_iterable(parts)):
            if index in times:
                yield times[index], deserialised(topic, data)

    def _encoded(self, message: Any) -> tuple[str, bytes]:
        if hasattr(message, "format"):
            data = message.data.tobytes()
            return ".png" if data.startswith(PNG_START) else ".jpg", data
        return ".png", quiet_opencv().imencode(".png", self._picture(message))[1].tobytes()

    def _picture(self, message: Any) -> Array:
        if not hasattr(message, "format"):
            return self._raw(message)
        if (image := decode(message.data.tobytes(), self.path)) is None:
            raise self._error(f"an image in {message.format!r} is damaged, or not JPEG or PNG")
        return image

    def _raw(self, message: Any) -> Array:
        cv2, encoding = quiet_opencv(), message.encoding.lower()
        width, height, step = message.width, message.height, message.step
        check_frame(self.path, width, height)
        if (layout := ENCODINGS.get(re.sub(r"(8|16)$", "", encoding))) is None:
            raise self._error(f"images in {message.encoding!r} can't be read")
        (channels, conversion), size = layout, 2 if encoding.endswith("16") else 1
        if not (0 < width * channels * size <= step and 0 < height * step <= len(message.data)):
            raise self._error(f"an image has too few bytes for {width}x{height}")
        rows = message.data[: height * step].reshape(height, step)[:, : width * channels * size]
        high = rows[:, 0 if message.is_bigendian else size - 1 :: size]
        image = np.array(high).reshape(height, width, channels)
        if not conversion:
            return image
        return np.asarray(cv2.cvtColor(image, getattr(cv2, f"COLOR_{conversion}")))

    def _error(self, cause: str) -> InputError:
        return InputError(
            f"{self.path}: {self._topic}: {cause}; choose another with --images, or use --no-video"
        )
