"""How a rover or a plane responds to its outputs. Learning uses the same code."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import cos, exp, nan, sin
from typing import ClassVar, NamedTuple

import numpy as np

from edge_sa.estimation.smoother import Smoother
from edge_sa.estimation.state import Stateful
from edge_sa.estimation.telemetry import Telemetry
from edge_sa.values import Array

CREEP_M_S = 0.3


class Part(NamedTuple):
    """One response, by what makes it."""

    name: str
    least: float  # that counts as typical, in the response's unit
    slack: float  # share of the typical response that an error is measured against at least
    trim: float  # share of it that a lasting offset may have


class Response(NamedTuple):
    """What the vehicle does, and the terms from which its outputs predict that."""

    actual: float
    terms: Array


class Responses(Stateful, ABC):
    """Each part's response follows the outputs with a lag of its own."""

    STATE = ("_smoother", "_lagged")
    PARTS: ClassVar[tuple[Part, ...]]

    def __init__(self, outputs: Sequence[int], lags_s: Sequence[float]) -> None:
        self._outputs, self._lags_s, self._smoother = outputs, lags_s, Smoother()
        self._lagged: Array = np.zeros(0)

    @property
    def under_way(self) -> bool:
        """At the latest step."""
        return self._smoother.age_s >= 0 and abs(float(self._smoother.value[0])) > CREEP_M_S

    def step(self, dt: float, now: Telemetry) -> list[Response]:
        """There are none while an input is missing, and until the lags have settled."""
        ports, state = now.ports, self._state(now)
        settled = self._smoother.step(dt, (*state, *(ports[i] for i in self._outputs)))
        value = self._smoother.value
        if not settled:
            self._lagged = np.array([value] * len(self._lags_s))
            return []
        shares = np.array([[1 - exp(-dt / lag_s)] for lag_s in self._lags_s])
        self._lagged = self._lagged + shares * (value - self._lagged)
        if self._smoother.age_s < 2 * max(self._lags_s):
            return []
        return self._responses(value[: len(state)].tolist(), self._lagged)

    @abstractmethod
    def _state(self, now: Telemetry) -> tuple[float, ...]:
        """What it needs besides the outputs, with the speed first."""

    @abstractmethod
    def _responses(self, state: list[float], lagged: Array) -> list[Response]:
        """`lagged` has a row of the state and the outputs for each part."""


class Wheels(Responses):
    """The forward speed, and the rate of turn."""

    PARTS = Part("drive", 0.1, 0.3, 0.0), Part("steering", 0.05, 0.3, 0.3)

    def _state(self, now: Telemetry) -> tuple[float, ...]:
        heading, north, east, _ = now.pose
        speed = north * cos(heading) + east * sin(heading) if heading == heading else nan
        return speed, now.attitude[4], now.attitude[1]

    def _responses(self, state: list[float], lagged: Array) -> list[Response]:
        speed, turn, _ = state
        with_slope, steering = np.append(lagged[0, 2:], 1), np.append(lagged[1, 3:], 1)
        # Steered wheels turn in proportion to the speed, and skid steering whatever the speed.
        return [Response(speed, with_slope), Response(turn, np.append(steering, speed * steering))]


class Surfaces(Responses):
    """The rates of roll and pitch, and the forces forward and sideways."""

    PARTS = (
        Part("ailerons", 0.5, 1.5, 1.0),
        Part("elevator", 0.3, 1.5, 1.0),
        Part("engine", 2.0, 1.0, 0.5),
        Part("rudder", 2.0, 1.0, 0.5),
    )

    def _state(self, now: Telemetry) -> tuple[float, ...]:
        roll, pitch, p, q, r = now.attitude
        return now.airspeed[0], p, q, r, cos(roll) * cos(pitch), sin(roll), *now.imu[:3]

    def _responses(self, state: list[float], lagged: Array) -> list[Response]:
        """A surface gives a rate in proportion to the airspeed, and a force to its square."""
        speed, p, q, r, _, banked, ax, ay, az = state
        roll, pitch, thrust, yaw = np.c_[lagged[:, len(state) :], np.ones(len(lagged))]
        fall = 1 / max(speed, 1.0)  # gravity bends the path the more, the slower it is
        return [
            Response(p, np.append(speed * roll, (r, 1))),
            Response(q, np.append(speed * pitch, lagged[1, 4] * fall)),
            Response(ax, np.append(thrust, (speed, speed * speed, az, (az * fall) ** 2))),
            Response(ay, np.append(speed * speed * yaw, (speed * r, speed * p, banked, 1))),
        ]


RESPONSES: dict[str, type[Responses]] = {"rover": Wheels, "plane": Surfaces}
