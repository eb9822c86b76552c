"""Whether a rover's or a plane's parts do what its outputs call for."""

from math import copysign
from typing import NamedTuple

from edge_sa.bundle import Bundle
from edge_sa.bundle.manifest import Manifest
from edge_sa.bundle.schema import Section, array_section
from edge_sa.detectors.protocol import Detector, Findings
from edge_sa.estimation.estimator import Estimate
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.responses import RESPONSES, Response
from edge_sa.estimation.signals import Signal
from edge_sa.estimation.slow import SlowState
from edge_sa.estimation.telemetry import blaming
from edge_sa.perception.backends import Backend
from edge_sa.values import Array

CHANGE, MOST_GAIN, MEMORY_S = 0.2, 0.3, 30.0  # the least limit; a gain's bound; slow states' memory
TELLING = 0.5  # of the typical response, above which it shows the gain and below which the trim
LAUNCH_S = 3.0  # at a plane's flying speed, before which the ground or a launcher may still push it


class ResponseModel(NamedTuple):
    """Of one part."""

    scale: Array  # its lag in seconds, and its typical response
    weights: Array  # of the terms


RESPONSE = Section("response", ResponseModel)
FLYING = array_section("flying")  # the airspeed from which a plane is judged


class Controls(Detector):
    """The ground, the load and the trim change each response slowly, within bounds."""

    STATE = ("_responses", "_gains", "_trims", "_flying_s")

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None:
        info = bundle.manifest.autopilot
        assert info
        self._parts = RESPONSES[info.airframe].PARTS
        self._models = [RESPONSE.numbered(i).read(bundle.tables) for i in range(len(self._parts))]
        lags_s = [float(model.scale[0]) for model in self._models]
        self._responses = RESPONSES[info.airframe](info.outputs, lags_s)
        self._gains = [SlowState(MEMORY_S, CHANGE / 2, MOST_GAIN) for _ in self._parts]
        self._trims = [SlowState(MEMORY_S, CHANGE / 2, part.trim) for part in self._parts]
        flying = FLYING.find(bundle.tables)
        self._flying_m_s, self._flying_s = 0.0 if flying is None else float(flying[0]), 0.0
        self._quiet = {signal.name: 0.0 for signal in self.signals(bundle.manifest)}
        self.readouts = tuple(
            f"{p.name}_{state}" for p in self._parts for state in ("gain", "trim")
        )

    @staticmethod
    def signals(manifest: Manifest) -> list[Signal]:
        assert manifest.autopilot
        return [
            blaming(
                f"{part.name}_{name}", "outputs", f"{part.name} {words}", 100 * CHANGE
            )._replace(alike=part.name)
            for part in RESPONSES[manifest.autopilot.airframe].PARTS
            for name, words in (("weak", "weak"), ("excess", "beyond its command"))
        ]

    def judge(self, inputs: TickInputs, estimate: Estimate) -> Findings:
        assert inputs.telemetry
        responses = self._responses.step(inputs.dt, inputs.telemetry)
        slow = inputs.telemetry.airspeed[0] < self._flying_m_s
        self._flying_s = 0.0 if slow else self._flying_s + inputs.dt
        if not inputs.engaged:
            for state in (*self._gains, *self._trims):
                state.clear()
        if self._flying_m_s and self._flying_s < LAUNCH_S:
            return Findings(self._quiet)
        signals: dict[str, float] = {}
        for i, response in enumerate(responses):
            name, short = self._parts[i].name, self._shortfall(inputs.dt, i, response)
            signals[f"{name}_weak"], signals[f"{name}_excess"] = max(short, 0.0), max(-short, 0.0)
            signals[f"{name}_gain"] = 100 * self._gains[i].value.real
            signals[f"{name}_trim"] = 100 * self._trims[i].value.real
        return Findings(signals)

    def _shortfall(self, dt: float, i: int, response: Response) -> float:
        """In percent of the expected response, and a part of the typical one."""
        (scale, weights), gain, trim = self._models[i], self._gains[i], self._trims[i]
        actual = response.actual / float(scale[1])
        nominal = float(weights @ response.terms) / float(scale[1])
        if abs(actual) < TELLING and self._responses.under_way:
            trim.follow(actual - nominal, dt)
        if abs(nominal := nominal + trim.value.real) > TELLING:
            gain.follow(actual / nominal - 1, dt)
        expected = nominal * (1 + gain.value.real)
        short = copysign(1, expected) * (expected - actual)
        return 100 * short / (abs(expected) + self._parts[i].slack)
