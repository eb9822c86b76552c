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
ENCODINGS |= {"16uc1": ENCODINGS["mono"], "16uc3": ENCODINGS["bgr"]}
PLANAR = {"nv21": "YUV2BGR_NV21", "nv12": "YUV2BGR_NV12"}  # with colour in half as many rows below
DEPTH = re.compile(r"16uc1|32fc1|compresseddepth", re.IGNORECASE)
THERMAL = re.compile(r"therm|lwir|flir|boson|lepton|infra|\bir\b", re.IGNORECASE)


def is_depth(message: Any, topic: str) -> bool:
    """Whether an image holds distances. Thermal cameras use the same encoding."""
    encoding = getattr(message, "encoding", None) or getattr(message, "format", "")
    return bool(DEPTH.search(encoding)) and not THERMAL.search(topic)


def picture(message: Any, source: Path) -> Array:
    """In blue, green and red, with 8 or 16 bits each. An error names the `source`."""
    if not hasattr(message, "format"):
        return _raw(message, source)
    if (image := decode(message.data.tobytes(), source)) is None:
        raise InputError(f"{source}: an image in {message.format!r} is damaged, or not JPEG or PNG")
    return image


def _raw(message: Any, source: Path) -> Array:
    cv2, encoding, data = quiet_opencv(), message.encoding.lower(), np.frombuffer(message.data, "B")
    width, height, step = message.width, message.height, message.step
    check_frame(source, width, height)
    layout = (1, PLANAR[encoding]) if encoding in PLANAR else None
    if not (layout := layout or ENCODINGS.get(re.sub(r"(8|16)$", "", encoding))):
        raise InputError(f"{source}: images in {message.encoding!r} can't be read")
    (channels, conversion), size = layout, 2 if "16" in encoding else 1
    if encoding in PLANAR:  # some drivers count the colour's bytes in the step
        width, height, step = (
            width // 2 * 2,
            height // 2 * 3,
            min(step, 2 * len(data) // (3 * height or 1)),
        )
    if not (0 < width * channels * size <= step and 0 < height * step <= len(data)):
        raise InputError(f"{source}: an image has too few bytes for {width}x{message.height}")
    rows = np.array(data[: height * step].reshape(height, step)[:, : width * channels * size])
    values = rows.view(f"{'>' if message.is_bigendian else '<'}u{size}")
    image = values.astype(f"u{size}", copy=False).reshape(height, width, channels)
    if not conversion:
        return image
    return np.asarray(cv2.cvtColor(image, getattr(cv2, f"COLOR_{conversion}")))
