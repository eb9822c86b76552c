"""Whether something is new in a place that the camera recognises."""

from edge_sa.bundle import Bundle
from edge_sa.bundle.manifest import Manifest
from edge_sa.detectors.protocol import NOTHING, Detector, Findings
from edge_sa.estimation.estimator import Estimate
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.signals import SECOND, Signal
from edge_sa.perception.backends import Backend
from edge_sa.values import Array

NEW_OBJECT = Signal(
    "new_object", "observation", "camera", "scene", 0.8, assumed=1.0, strongest=SECOND
)


def peak(scores: Array) -> float:
    """The highest mean of two by two patches, which are 3% of the view."""
    pairs = scores[1:] + scores[:-1]
    return float((pairs[:, 1:] + pairs[:, :-1]).max()) / 4


class Patches(Detector):
    """Only a bundle with a large encoder has it."""

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None:
        pass

    @staticmethod
    def signals(manifest: Manifest) -> list[Signal]:
        return [NEW_OBJECT]

    def judge(self, inputs: TickInputs, estimate: Estimate) -> Findings:
        if not (estimate.recognised and estimate.recognition):
            return NOTHING
        if (scores := estimate.recognition.patches) is None:
            return NOTHING
        return Findings({NEW_OBJECT.name: peak(scores)})
