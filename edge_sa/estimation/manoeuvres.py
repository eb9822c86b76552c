"""A multirotor's manoeuvre, which its outputs are compared with. Learning uses the same code."""

from collections.abc import Sequence
from math import isnan
from typing import NamedTuple

import numpy as np

from edge_sa.estimation.smoother import Smoother
from edge_sa.estimation.state import Stateful
from edge_sa.estimation.telemetry import Telemetry
from edge_sa.telemetry import GRAVITY_M_S2
from edge_sa.values import Array

STEEPEST = 0.5  # the cosine of a tilt, beyond which the airflow is not worked out
NOISE_S = 1.0


class Manoeuvre(NamedTuple):
    """What a multirotor's motors do, and what that must account for.

    The accelerometer's x and y feel only drag, so they stand for the airspeed in any wind.
    """

    outputs: Array
    lift: Array  # which all motors give: its acceleration, the air through the rotors, and drag
    torque: Array  # which their differences give: angular acceleration, rates, and drag
    drag: complex  # in m/s², north + i east
    velocity: complex
    descent: float
    noise: float  # of the accelerometer, in g


class Manoeuvres(Stateful):
    """Of the outputs with these numbers."""

    STATE = ("_smoother", "_last", "_noise")

    def __init__(self, outputs: Sequence[int]) -> None:
        self._outputs, self._smoother = outputs, Smoother()
        self._last, self._noise = 0.0, 0.0

    def step(self, dt: float, now: Telemetry) -> Manoeuvre | None:
        """None while an input is missing. Without a position, it is taken to hover."""
        if isnan(sum(now.pose)):
            now = now._replace(pose=(0.0, 0.0, 0.0, 0.0))
        (ax, ay, az), (forward, right, down) = now.imu[:3], now.body_axes()
        ports, (_, north, east, descent) = now.ports, now.pose
        upright = max(down[2], STEEPEST)
        inflow = descent / upright, (forward[2] * ax + right[2] * ay) / upright
        drag = (ax * forward[axis] + ay * right[axis] for axis in (0, 1))
        lift = -az / GRAVITY_M_S2 - 1
        row = lift, *inflow, ax, ay, *now.attitude[2:], *drag, north, east, descent
        if not self._smoother.step(dt, (*row, *(ports[i] for i in self._outputs))):
            return None
        self._noise += (abs(lift - self._last) - self._noise) * dt / (NOISE_S + dt)
        self._last, value = lift, self._smoother.value
        lift, through, along, ax, ay, p, q, r, *world = value[: len(row)].tolist()
        return Manoeuvre(
            value[len(row) :],
            np.array([lift, through, along, ax * ax + ay * ay]),
            np.array([*self._smoother.rate[5:8].tolist(), p, q, r, ax, ay]),
            complex(*world[:2]),
            complex(*world[2:4]),
            world[4],
            self._noise,
        )
