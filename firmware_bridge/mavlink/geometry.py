"""From the autopilot's frames to the bundle's."""

import math
from collections import deque
from collections.abc import Sequence
from statistics import median

from edge_sa.values import Vector

ANCHOR_PAIRS = 9


def swap_ned(x: float, y: float, z: float) -> Vector:
    """Turn north-east-down into east-north-up, or back."""
    return y, x, -z


def swap_yaw(yaw: float) -> float:
    """Turn a heading clockwise from north into one anticlockwise from east, or back."""
    return math.remainder(math.pi / 2 - yaw, math.tau) if math.isfinite(yaw) else math.nan


def add(a: Vector, b: Vector, scale: float = 1.0) -> Vector:
    """Return a + scale b."""
    return a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]


def across_track(error: complex, velocity: complex) -> float:
    """Return the part of a position's error that is across a velocity, or all of it at rest."""
    speed = math.hypot(velocity.real, velocity.imag)
    across = (error * velocity.conjugate()).imag
    return abs(across) / speed if speed > 0 else math.hypot(error.real, error.imag)


def geodetic(latitude_e7: int, longitude_e7: int, altitude_mm: int) -> Vector | None:
    """Return degrees and metres, or None for what an autopilot sends before it has a fix."""
    if latitude_e7 == longitude_e7 == 0:
        return None
    return latitude_e7 / 1e7, longitude_e7 / 1e7, altitude_mm / 1e3


def euler(q: Sequence[float]) -> Vector:
    """Return the roll, pitch and yaw of a quaternion w, x, y, z."""
    w, x, y, z = q
    sine = 2 * (w * y - z * x)
    return (
        math.atan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y)),
        math.asin(math.copysign(1, sine) if abs(sine) > 1 else sine),
        math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z)),
    )


def rotate(q: Sequence[float], v: Vector) -> Vector:
    """Turn a body vector into the world's axes."""
    w, x, y, z = q
    u = _cross((x, y, z), v)
    return add(add(v, u, 2 * w), _cross((x, y, z), u), 2)


def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


class Anchor:
    """Where the autopilot's local origin lies in the bundle's frame, during one boot."""

    def __init__(self, offset: Vector | None = None) -> None:
        self.offset = offset
        self._offsets: deque[Vector] = deque(maxlen=ANCHOR_PAIRS)

    def pair(self, world: Vector, local: Vector, armed: bool) -> None:
        """Learn from one position given both ways.

        Once settled, the anchor holds still while the vehicle is armed. Otherwise it would absorb
        the very jumps that the monitor has to see.
        """
        offset = add(world, local, -1)
        settled = armed and len(self._offsets) == ANCHOR_PAIRS
        if not settled and all(map(math.isfinite, offset)):
            self._offsets.append(offset)
            east, north, up = map(median, zip(*self._offsets, strict=True))
            self.offset = east, north, up
