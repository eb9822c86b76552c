"""An Image or a CompressedImage as pixels, whether it comes from a bag or from rclpy."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from edge_sa.errors import InputError
from edge_sa.recording.images import decode
from edge_sa.recording.limits import check_frame
from edge_sa.recording.video import quiet_opencv
from edge_sa.values import Array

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


def picture(message: Any, source: Path) -> Array:
    """In blue, green and red. An error names the `source`."""
    if not hasattr(message, "format"):
        return _raw(message, source)
    if (image := decode(message.data.tobytes(), source)) is None:
        raise InputError(f"{source}: an image in {message.format!r} is damaged, or not JPEG or PNG")
    return image


def _raw(message: Any, source: Path) -> Array:
    cv2, encoding, data = quiet_opencv(), message.encoding.lower(), np.frombuffer(message.data, "B")
    width, height, step = message.width, message.height, message.step
    check_frame(source, width, height)
    if (layout := ENCODINGS.get(re.sub(r"(8|16)$", "", encoding))) is None:
        raise InputError(f"{source}: images in {message.encoding!r} can't be read")
    (channels, conversion), size = layout, 2 if encoding.endswith("16") else 1
    if not (0 < width * channels * size <= step and 0 < height * step <= len(data)):
        raise InputError(f"{source}: an image has too few bytes for {width}x{height}")
    rows = data[: height * step].reshape(height, step)[:, : width * channels * size]
    high = rows[:, 0 if message.is_bigendian else size - 1 :: size]
    image = np.array(high).reshape(height, width, channels)
    if not conversion:
        return image
    return np.asarray(cv2.cvtColor(image, getattr(cv2, f"COLOR_{conversion}")))
