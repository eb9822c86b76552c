"""Whether a rover's or a plane's parts do what its outputs call for."""

from math import copysign, isnan

from edge_sa.bundle import Bundle
from edge_sa.bundle.manifest import Manifest
from edge_sa.detectors.protocol import Detector, Findings
from edge_sa.estimation.controls import CHANGE
from edge_sa.estimation.estimator import Estimate
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.phases import PHASE_READOUTS
from edge_sa.estimation.responses import RESPONSES
from edge_sa.estimation.signals import Signal
from edge_sa.estimation.telemetry import blaming
from edge_sa.perception.backends import Backend


class Controls(Detector):
    """A shortfall is in percent of the expected response, and a part of the typical one."""

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None:
        info = bundle.manifest.autopilot
        assert info
        self._parts = RESPONSES[info.airframe].PARTS
        self._quiet = {signal.name: 0.0 for signal in self.signals(bundle.manifest)}
        self._phases = PHASE_READOUTS if info.airframe == "plane" else ()
        states = (f"{part.name}_{state}" for part in self._parts for state in ("gain", "trim"))
        self.readouts = (*states, *self._phases)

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
        fit = estimate.controls
        assert fit
        signals = dict(zip(self._phases, fit.phases.tolist(), strict=False))
        if not fit.flying:
            return Findings(signals | self._quiet)
        columns = (own.tolist() for own in (fit.actual, fit.expected, fit.gains, fit.trims))
        for part, actual, expected, gain, trim in zip(self._parts, *columns, strict=True):
            short = 100 * copysign(1, expected) * (expected - actual) / (abs(expected) + part.slack)
            if not isnan(short):
                signals[f"{part.name}_weak"] = max(short, 0.0)
                signals[f"{part.name}_excess"] = max(-short, 0.0)
                signals[f"{part.name}_gain"], signals[f"{part.name}_trim"] = 100 * gain, 100 * trim
        return Findings(signals)
