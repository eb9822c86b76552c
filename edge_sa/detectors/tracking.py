"""How well an autopilot's vehicle follows its target."""

from math import degrees, hypot, isnan, nan

from edge_sa.bundle import Bundle
from edge_sa.bundle.manifest import Manifest
from edge_sa.detectors.protocol import Detector, Findings
from edge_sa.estimation.estimator import Estimate
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.signals import Signal
from edge_sa.estimation.telemetry import BRIEF, blaming
from edge_sa.perception.backends import Backend

TILT_LAG_S = 0.5  # by which a healthy airframe trails a step in its target


class Tracking(Detector):
    """A new mission or speed is normal, as long as the vehicle follows it."""

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None:
        pass

    @staticmethod
    def signals(manifest: Manifest) -> list[Signal]:
        path = blaming("off_target", "", "{:.0f} m off its target", 4)
        tilt = blaming("tilt_error", "attitude_loop", "tilt {:.0f} degrees off its target", 15)
        # A plane swings wide at each waypoint, and its target's height comes in steps.
        plane = manifest.airframe == "plane"
        own = path._replace(cause="" if plane else "off_route"), tilt
        # Some modes have no target, which must not keep the evidence as a lost sensor does.
        return [signal._replace(source="motion", strongest=BRIEF) for signal in own]

    def judge(self, inputs: TickInputs, estimate: Estimate) -> Findings:
        assert inputs.telemetry
        known = [error for error in inputs.telemetry.target if not isnan(error)]
        lag = TILT_LAG_S * hypot(*inputs.telemetry.attitude[2:4])
        signals = {"off_target": hypot(*known) if known else nan}
        return Findings(
            signals | {"tilt_error": degrees(max(inputs.telemetry.tilt_error - lag, 0.0))}
        )
