"""Following a slow change of light, by the statistics that normalise a frame (Alemaw, 8.5)."""

from math import exp, log

from edge_sa.bundle import Bundle
from edge_sa.bundle.schema import array_section
from edge_sa.detectors.protocol import Detector, Findings
from edge_sa.estimation.estimator import Estimate
from edge_sa.estimation.inputs import TickInputs
from edge_sa.perception.backends import Backend

FOLLOW_S = 3.0  # the running means settle over this long
FASTEST = 0.08  # of the logarithm, a second. Light that changes faster is a fault, not dusk.
IGNORED, FOLLOWED = 0.2, 0.4  # shifts of the logarithm: left alone up to, and undone whole from
DARKEST, BRIGHTEST = -log(16), log(3)  # shifts that are followed
PAUSING = frozenset({"camera_fault", "scene"})

LIGHT = array_section("light", per_cluster=True)  # the mean logarithm of each colour


class Light(Detector):
    """Keeps each colour's mean where it was at this place in the recordings.

    While the camera's evidence is abnormal, the means can only go back towards the learned ones.
    """

    STATE = ("_shifts", "_latest_t", "_gains")
    readouts = ("light",)

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None:
        self._usual = LIGHT.read(bundle.tables).reshape(bundle.clusters, 3).tolist()
        self._shifts, self._latest_t = [0.0, 0.0, 0.0], 0.0
        self._gains: tuple[float, ...] = ()

    def judge(self, inputs: TickInputs, estimate: Estimate) -> Findings:
        if not (percept := inputs.percept) or estimate.cluster < 0:
            return Findings(gains=self._gains)
        dt, self._latest_t = min(abs(percept.t - self._latest_t), 1.0), percept.t
        most = 0.0 if inputs.before.active & PAUSING else FASTEST * dt
        shifts = self._shifts
        for i, usual in enumerate(self._usual[estimate.cluster]):
            shift = shifts[i]
            wanted = shift + (log(percept.light[i] + 1) - usual - shift) * dt / FOLLOW_S
            low, high = min(shift - most, 0.0), max(shift + most, 0.0)
            shifts[i] = min(max(wanted, low, DARKEST), high, BRIGHTEST)
        shift = sum(shifts) / 3
        share = min((abs(shift) - IGNORED) / (FOLLOWED - IGNORED), 1.0)
        self._gains = tuple(exp(-share * shift) for shift in shifts) if share > 0 else ()
        return Findings({"light": exp(shift)}, gains=self._gains)
