"""The route, and a bicycle model that follows it by pure pursuit."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count
from math import atan, atan2, copysign, cos, hypot, pi, radians, remainder, sin, tan, tau
from random import Random
from typing import NamedTuple

import numpy as np

from edge_sa.simulator.events import MOTION_KINDS, Event
from edge_sa.simulator.noise import Wander

STEP_S = 0.05
RUN_UP_S = 3.0  # driven before t = 0 and before re-engaging, to be settled by then
CORNERS_M = (
    (0, -7.5),
    (12.5, -7.5),
    (12.5, 1.5),
    (2.5, 1.5),
    (-1.5, 7.5),
    (-12.5, 7.5),
    (-12.5, -7.5),
)
SPACING_M = 0.1  # between the route's points
ROUNDING_M = 1.5  # of its corners
CRUISE_M_S = 3.0
CORNER_SLOWING_M = 1.4  # speed is divided by 1 + this times the curvature
TURNING_M_S = 2.0  # while turning round
ACCELERATION_M_S2 = 1.5
BRAKING_M_S2 = 3.0
SPEED_LAG_S = 0.4
WHEELBASE_M = 1.6
FULL_LOCK_RAD = radians(42)
STEERING_LAG_S = 0.15
LOOK_AHEAD_M = 2.2
SWERVE_M = 2.2
LINE_SPREAD_M, LINE_MEMORY_S = 0.2, 6.0
PACE_SPREAD, PACE_MEMORY_S = 0.05, 15.0
HEIGHT_SPREAD_M, HEIGHT_MEMORY_S = 0.1, 8.0
HEIGHT_LAG_S = 1.0
FLYING_HEIGHT_M, CLIMB_M = 3.0, 0.7  # a drone's height varies by CLIMB_M either way in a lap


class Point(NamedTuple):
    """A point of the route, with the speed at which to pass it."""

    x: float
    y: float
    heading: float
    speed: float


class Truth(NamedTuple):
    """The vehicle's true state. Yaw does not wrap, so that it can be interpolated."""

    t: float
    x: float
    y: float
    z: float
    yaw: float
    speed: float
    climb: float
    command: float
    steering: float


@cache
def route() -> tuple[Point, ...]:
    """The closed route, anticlockwise: five left turns and a right one."""
    corners = np.array([complex(*corner) for corner in (*CORNERS_M, CORNERS_M[0])])
    along = np.concatenate([[0.0], np.cumsum(abs(np.diff(corners)))])
    points = np.interp(np.arange(0.0, along[-1], SPACING_M), along, corners)
    waves = tau * np.fft.fftfreq(len(points), SPACING_M)
    points = np.fft.ifft(np.fft.fft(points) * np.exp(-0.5 * (waves * ROUNDING_M) ** 2))
    steps = np.roll(points, -1) - points
    curvature = abs(np.angle(np.roll(steps, -1) / steps)) / abs(steps)
    speeds = CRUISE_M_S / (1 + CORNER_SLOWING_M * curvature)
    columns = np.column_stack([points.real, points.imag, np.angle(steps), speeds])
    return tuple(Point(*row) for row in columns.tolist())


class Motion:
    """The truth at any time, for times that never go back."""

    def __init__(self, random: Random, start: float, flies: bool, events: Sequence[Event]) -> None:
        self._steps = _steps(random, start, flies, [e for e in events if e.kind in MOTION_KINDS])
        self._before = self._after = next(self._steps)

    def at(self, t: float) -> Truth:
        """Drive on to `t`."""
        while self._after.t < t:
            self._before, self._after = self._after, next(self._steps)
        share = (t - self._before.t) / STEP_S
        return Truth(*[a + share * (b - a) for a, b in zip(self._before, self._after, strict=True)])


def _steps(random: Random, start: float, flies: bool, events: Sequence[Event]) -> Iterator[Truth]:
    points = route()
    line = Wander(random, LINE_SPREAD_M, LINE_MEMORY_S)
    pace = Wander(random, PACE_SPREAD, PACE_MEMORY_S)
    height = Wander(random, HEIGHT_SPREAD_M, HEIGHT_MEMORY_S)
    index = round(start * len(points) - RUN_UP_S * CRUISE_M_S / SPACING_M) % len(points)
    x, y, yaw, speed = points[index]
    z = _flying_height(index) if flies else 0.0
    steering = climb = 0.0
    for step in count(-round(RUN_UP_S / STEP_S)):
        t = step * STEP_S
        direction, offset, halted = _orders(events, t)
        index = _nearest(index, x, y)
        goal = points[(index + direction * round(LOOK_AHEAD_M / SPACING_M)) % len(points)]
        offset += line.after(STEP_S)
        dx, dy = goal.x - offset * sin(goal.heading) - x, goal.y + offset * cos(goal.heading) - y
        bearing = remainder(atan2(dy, dx) - yaw, tau)
        wanted = goal.speed * (1 + pace.after(STEP_S))
        if abs(bearing) > pi / 2:
            command, wanted = copysign(FULL_LOCK_RAD, bearing), TURNING_M_S
        else:
            command = atan(2 * WHEELBASE_M * sin(bearing) / min(hypot(dx, dy), LOOK_AHEAD_M))
            command = max(-FULL_LOCK_RAD, min(command, FULL_LOCK_RAD))
        if flies:
            climb = (_flying_height(index) + height.after(STEP_S) - z) / HEIGHT_LAG_S
        yield Truth(t, x, y, z, yaw, speed, climb, command, steering)
        steering += (command - steering) * STEP_S / STEERING_LAG_S
        push = -BRAKING_M_S2 if halted else min((wanted - speed) / SPEED_LAG_S, ACCELERATION_M_S2)
        speed = max(0.0, speed + push * STEP_S)
        turn = speed * tan(steering) / WHEELBASE_M * STEP_S
        x += speed * cos(yaw + turn / 2) * STEP_S
        y += speed * sin(yaw + turn / 2) * STEP_S
        z += climb * STEP_S
        yaw += turn


def _orders(events: Sequence[Event], t: float) -> tuple[int, float, bool]:
    """Which way round to drive, how far left of the route, and whether to stand still."""
    direction, offset, halted = 1, 0.0, False
    for event in events:
        if not event.covers(t):
            continue
        if event.kind == "uturn":
            direction = -1
        elif event.kind == "swerve":
            offset += SWERVE_M * event.strength * sin(pi * (t - event.start) / event.duration)
        elif event.kind == "stop" or t < event.end - RUN_UP_S:
            halted = True
    return direction, offset, halted


def _nearest(index: int, x: float, y: float) -> int:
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


def _flying_height(index: int) -> float:
    return FLYING_HEIGHT_M + CLIMB_M * sin(tau * index / len(route()))
