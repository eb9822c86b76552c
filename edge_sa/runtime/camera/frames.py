"""A frame out of an OpenCV capture."""

from typing import Any

import numpy as np

from edge_sa.values import Array, Frame


def retrieve(capture: Any, t: float) -> Frame | None:
    """The one that was grabbed last, in 8-bit colour."""
    ok, image = capture.retrieve()
    return Frame(t, _bgr(image)) if ok and image is not None and image.size else None


def _bgr(image: Array) -> Array:
    if image.dtype == np.uint16:
        image = (image >> 8).astype(np.uint8)
    planes = np.atleast_3d(image)
    return np.ascontiguousarray(planes[..., :3] if planes.shape[2] >= 3 else planes[..., [0, 0, 0]])
