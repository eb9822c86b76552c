"""What a rover's or a plane's parts do, against what its outputs and slow states call for."""

from math import nan
from typing import NamedTuple

import numpy as np

from edge_sa.bundle import Bundle
from edge_sa.bundle.schema import Section, array_section
from edge_sa.estimation.flight import FlightFilter, Slow
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.phases import DRIVING, plane_evidence
from edge_sa.estimation.responses import RESPONSES
from edge_sa.estimation.state import Stateful
from edge_sa.values import Array

CHANGE, MOST_GAIN, MEMORY_S = 0.2, 0.3, 30.0  # the least fault; a gain's bound; slow states' memory
TELLING = 0.5  # of the typical response, above which it shows the gain and below which the trim
LAUNCH_S = 3.0  # at a plane's flying speed, before which the ground or a launcher may still push it


class ResponseModel(NamedTuple):
    """Of one part."""

    scale: Array  # its lag in seconds, and its typical response
    weights: Array  # of the terms


RESPONSE = Section("response", ResponseModel)
FLYING_SPEED = array_section("flying")  # the airspeed from which a plane is judged


class ControlFit(NamedTuple):
    """For each part, in shares of its typical response. They are NaN while an input is missing."""

    phases: Array
    flying: bool  # or driving
    actual: Array
    expected: Array
    gains: Array  # less 1
    trims: Array


class ControlEstimator(Stateful):
    """The ground, the load and the trim change each response slowly, within bounds."""

    STATE = ("_responses", "_flight")

    def __init__(self, bundle: Bundle, seed: int) -> None:
        info = bundle.manifest.autopilot
        assert info
        parts = RESPONSES[info.airframe].PARTS
        self._models = [RESPONSE.numbered(i).read(bundle.tables) for i in range(len(parts))]
        lags_s, self._typical = np.array([model.scale for model in self._models], float).T
        self._responses = RESPONSES[info.airframe](info.outputs, lags_s.tolist())
        slow = [Slow(MEMORY_S, CHANGE / 2, MOST_GAIN)] * len(parts)
        slow += [Slow(MEMORY_S, CHANGE / 2, part.trim) for part in parts]
        self._flight = FlightFilter(slow, LAUNCH_S, bundle.manifest.tick_s, seed)
        self._flying_m_s = FLYING_SPEED.find(bundle.tables)

    def step(self, inputs: TickInputs) -> ControlFit:
        """Take in a tick."""
        now, flight, evidence = inputs.telemetry, self._flight, DRIVING
        assert now
        if not inputs.engaged:
            flight.restart()
        if self._flying_m_s is not None:
            evidence = plane_evidence(now.airspeed[0], float(self._flying_m_s[0]), now.pose[3])
        actual, nominal = np.full((2, len(self._models)), nan)
        for i, response in enumerate(self._responses.step(inputs.dt, now)):
            actual[i], nominal[i] = response.actual, self._models[i].weights @ response.terms
        actual, nominal = actual / self._typical, nominal / self._typical
        flight.step(inputs.dt, evidence, self._observed(actual, nominal))
        gains, trims = flight.expected.reshape(2, -1)
        expected = (nominal + trims) * (1 + gains)
        return ControlFit(flight.phases, flight.flying, actual, expected, gains, trims)

    def _observed(self, actual: Array, nominal: Array) -> Array:
        """Each part's gain and then each one's trim, where this tick shows them."""
        trimmed = nominal + self._flight.states[len(actual) :]
        gains = actual / np.where(np.abs(trimmed) > TELLING, trimmed, nan) - 1
        small = (np.abs(actual) < TELLING) & self._responses.under_way
        return np.concatenate([gains, np.where(small, actual - nominal, nan)])
