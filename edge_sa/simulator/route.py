"""The courtyard's closed route."""

from functools import cache
from math import cos, hypot, remainder, sin, tau
from typing import NamedTuple

import numpy as np

CORNERS_M = -7.5j, 12.5 - 7.5j, 12.5 + 1.5j, 2.5 + 1.5j, -1.5 + 7.5j, -12.5 + 7.5j, -12.5 - 7.5j
SPACING_M = 0.1  # between the route's points
ROUNDING_M = 1.5  # of its corners
CRUISE_M_S = 3.0
CORNER_SLOWING_M = 1.4  # speed is divided by 1 + this times the curvature


class Point(NamedTuple):
    """A point of the route, with the speed at which to pass it."""

    x: float
    y: float
    heading: float
    speed: float
    along: float  # metres from the first

    def beside(self, left: float) -> tuple[float, float]:
        """The position so many metres to the left."""
        return self.x - left * sin(self.heading), self.y + left * cos(self.heading)


@cache
def route() -> tuple[Point, ...]:
    """The closed route, anticlockwise: five left turns and a right one."""
    corners = np.array([*CORNERS_M, CORNERS_M[0]])
    along = np.concatenate([[0.0], np.cumsum(abs(np.diff(corners)))])
    points = np.interp(np.arange(0.0, along[-1], SPACING_M), along, corners)
    waves = tau * np.fft.fftfreq(len(points), SPACING_M)
    points = np.fft.ifft(np.fft.fft(points) * np.exp(-0.5 * (waves * ROUNDING_M) ** 2))
    steps = np.roll(points, -1) - points
    curvature = abs(np.angle(np.roll(steps, -1) / steps)) / abs(steps)
    speeds = CRUISE_M_S / (1 + CORNER_SLOWING_M * curvature)
    along = np.cumsum(abs(steps)) - abs(steps)
    columns = np.column_stack([points.real, points.imag, np.angle(steps), speeds, along])
    return tuple(Point(*row) for row in columns.tolist())


def lap_m() -> float:
    """The route's length."""
    return route()[-1].along + SPACING_M


def lead_m(along: float, other: float) -> float:
    """How far `other` is ahead of `along`, the shorter way round."""
    return remainder(other - along, lap_m())


def nearest(index: int, x: float, y: float) -> int:
    """Walk along the route from `index` to the point nearest to the vehicle."""
    points = route()
    best = hypot(points[index].x - x, points[index].y - y)
    for way in (1, -1):
        while True:
            other = (index + way) % len(points)
            distance = hypot(points[other].x - x, points[other].y - y)
            if distance >= best:
                break
            index, best = other, distance
    return index
