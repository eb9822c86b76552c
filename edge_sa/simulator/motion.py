"""A bicycle model, and a driver who follows the route by pure pursuit."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from math import atan, atan2, copysign, cos, hypot, inf, nan, pi, radians, remainder, sin, tan, tau
from random import Random
from typing import NamedTuple

from edge_sa.simulator.events import Event
from edge_sa.simulator.noise import Wander
from edge_sa.simulator.route import CRUISE_M_S, SPACING_M, nearest, route
from edge_sa.simulator.styles import habits
from edge_sa.simulator.traffic import OtherCart

STEP_S = 0.05
RUN_UP_S = 3.0  # driven before t = 0 and before re-engaging, to be settled by then
TURNING_M_S = 2.0  # while turning round
BRAKING_M_S2 = 3.0
WHEELBASE_M = 1.6
FULL_LOCK_RAD = radians(42)
STEERING_LAG_S = 0.15
SWERVE_M = 2.2
WEAVE_M, WEAVE_S = 0.4, 3.5  # of the point that is steered for; the vehicle sways by about 0.3 m
LAPSE_S = 0.5
PACE_MEMORY_S = 15.0
HEIGHT_SPREAD_M, HEIGHT_MEMORY_S = 0.1, 8.0
HEIGHT_LAG_S = 1.0
FLYING_HEIGHT_M, CLIMB_M = 3.0, 0.7  # a drone's height varies by CLIMB_M either way in a lap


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
    neighbour_x: float = nan
    neighbour_y: float = nan
    neighbour_yaw: float = nan


Pilot = Callable[[Truth], tuple[float, float]]  # gives the steering in radians, and the speed


class Script(NamedTuple):
    """The options of a `Drive` that decide its motion."""

    start: float
    events: Sequence[Event]
    style: str
    traffic: str
    beside: float
    pilot: Pilot | None


class Trajectory:
    """The truth at any time, for times that never go back."""

    def __init__(self, random: Random, flies: bool, script: Script) -> None:
        self._steps = _steps(random, flies, script)
        self._before = self._after = next(self._steps)

    def at(self, t: float) -> Truth:
        """Drive on to `t`."""
        while self._after.t < t:
            self._before, self._after = self._after, next(self._steps)
        share = (t - self._before.t) / STEP_S
        return Truth(*[a + share * (b - a) for a, b in zip(self._before, self._after, strict=True)])


def _steps(random: Random, flies: bool, script: Script) -> Iterator[Truth]:
    points, driver = route(), habits(script.style, random)
    line = Wander(random, driver.line_spread_m, driver.line_memory_s)
    pace = Wander(random, driver.pace_spread, PACE_MEMORY_S)
    height = Wander(random, HEIGHT_SPREAD_M, HEIGHT_MEMORY_S)
    run_up_s = 0.0 if script.pilot else RUN_UP_S
    index = round(script.start * len(points) - run_up_s * CRUISE_M_S / SPACING_M) % len(points)
    (x, y), yaw = points[index].beside(script.beside), points[index].heading
    speed = 0.0 if script.pilot else points[index].speed
    z = _flying_height(index) if flies else 0.0
    other = script.traffic and OtherCart(random, script.traffic, points[index].along, script.events)
    steering = climb = command = 0.0
    lapse_end_t, pose = -inf, (nan, nan, yaw)
    for step in count(-round(run_up_s / STEP_S)):
        t = step * STEP_S
        direction, offset, halted = _orders(script.events, t)
        index = nearest(index, x, y)
        goal = points[(index + direction * round(driver.look_ahead_m / SPACING_M)) % len(points)]
        offset += line.after(STEP_S)
        wanted = goal.speed * (1 + pace.after(STEP_S)) * driver.pace
        if other:
            aside, fastest = other.advance(t, STEP_S, points[index])
            offset, wanted = offset + aside, min(wanted, fastest)
            pose = *other.pose[:2], pose[2] + remainder(other.pose[2] - pose[2], tau)
        if driver.lapses_per_s and random.random() < driver.lapses_per_s * STEP_S:
            lapse_end_t = t + LAPSE_S
        goal_x, goal_y = goal.beside(offset)
        dx, dy = goal_x - x, goal_y - y
        bearing = remainder(atan2(dy, dx) - yaw, tau)
        if abs(bearing) > pi / 2:
            command, wanted = copysign(FULL_LOCK_RAD, bearing), TURNING_M_S
        elif t >= lapse_end_t:
            command = atan(2 * WHEELBASE_M * sin(bearing) / min(hypot(dx, dy), driver.look_ahead_m))
        if flies:
            climb = (_flying_height(index) + height.after(STEP_S) - z) / HEIGHT_LAG_S
        truth = Truth(t, x, y, z, yaw, speed, climb, command, steering, *pose)
        if script.pilot:
            command, wanted = script.pilot(truth)
        command = max(-FULL_LOCK_RAD, min(command, FULL_LOCK_RAD))
        yield truth._replace(command=command)
        steering += (command - steering) * STEP_S / STEERING_LAG_S
        push = min((wanted - speed) / driver.speed_lag_s, driver.acceleration_m_s2)
        speed = max(0.0, speed + (-BRAKING_M_S2 if halted else push) * STEP_S)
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
        elif event.kind == "weave":
            offset += WEAVE_M * event.strength * sin(tau * (t - event.start) / WEAVE_S)
        elif event.kind == "stop" or (event.kind == "disengaged" and t < event.end - RUN_UP_S):
            halted = True
    return direction, offset, halted


def _flying_height(index: int) -> float:
    return FLYING_HEIGHT_M + CLIMB_M * sin(tau * index / len(route()))
