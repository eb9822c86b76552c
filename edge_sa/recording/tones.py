"""Pictures with 16 bits a value, of which a camera may use any part, as pictures with 8."""

import numpy as np

from edge_sa.values import Array

DEPTHS = (8, 10, 12, 14, 16)  # that cameras have, in bits
OUTLIERS = 0.01  # share of the values at each end that may be dead or hot pixels
PEDESTAL = 0.6  # a picture whose darkest part is this share of its brightest shows temperatures
SAMPLES = 4096


class Tones:
    """For the frames of one camera, in order.

    A camera for light keeps its brightness, in the fewest bits that have held its values so far.
    A thermal one has a narrow band of values that moves, so each of its frames is stretched.
    """

    def __init__(self) -> None:
        self._bits = DEPTHS[0]
        self._is_thermal: bool | None = None

    def in_bytes(self, image: Array) -> Array:
        """The same picture with 8 bits a value."""
        if image.dtype == np.uint8:
            return image
        stride = int((image.size / SAMPLES) ** 0.5) | 1
        low, high = np.quantile(image[::stride, ::stride], [OUTLIERS, 1 - OUTLIERS]).tolist()
        if self._is_thermal is None and high > low:
            self._is_thermal = low > PEDESTAL * high
        if self._is_thermal:
            stretched = (image.astype(np.float32) - low) * (255 / max(high - low, 1))
            return np.asarray(stretched.clip(0, 255), np.uint8)
        self._bits = next(bits for bits in DEPTHS if bits >= self._bits and high < 2**bits)
        return np.asarray(np.minimum(image >> (self._bits - 8), 255), np.uint8)
