"""Whether the camera knows the place, and which way the vehicle goes through it."""

from edge_sa.bundle import Bundle
from edge_sa.bundle.manifest import Manifest
from edge_sa.detectors.protocol import NOTHING, Detector, Findings
from edge_sa.estimation.estimator import Estimate
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.signals import Signal
from edge_sa.perception.backends import Backend
from edge_sa.values import UNRECOGNISED

SIGNALS = {  # the cause and the limit of each
    "views_unknown": ("sequence", 30.0),
    "views_backward": ("wrong_way", 0.6),
    "views_mirrored": ("wrong_way", 0.7),
}


class Direction(Detector):
    """A vehicle that backs sees the views in reverse. One that has turned round sees none of them,
    but the bends that it knows go the other way, so it sees their mirror images."""

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None:
        pass

    @staticmethod
    def signals(manifest: Manifest) -> list[Signal]:
        has_route = not manifest.odometry or manifest.odometry.route
        return [
            Signal(name, "cluster", "camera", cause if has_route else "", limit, assumed=limit)
            for name, (cause, limit) in SIGNALS.items()
        ]

    def judge(self, inputs: TickInputs, estimate: Estimate) -> Findings:
        """The odometry knows the place and the direction better, whenever it is located."""
        if not (found := estimate.recognition) or inputs.view is None:
            return NOTHING
        health = () if estimate.recognised else (UNRECOGNISED,)
        if estimate.motion:
            return Findings(health=health)
        values = found.unknown, found.backward, found.mirrored
        return Findings(dict(zip(SIGNALS, values, strict=True)), health)
