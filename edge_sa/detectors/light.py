"""Following a slow change of light, by the statistics that normalise a frame (Alemaw, 8.5)."""

from math import exp, log

from edge_sa.bundle import Bundle
from edge_sa.detectors.extra import Extra, Now
from edge_sa.perception.backends import Backend

FOLLOW_S = 3.0  # the running means settle over this long
FASTEST = 0.08  # change of their logarithm in a second; what is quicker is no dusk
USUAL = (
    0.2,
    0.4,
)  # a shift of the logarithm is left alone up to the first, and whole from the second
BOUNDS = -log(16), log(3)
PAUSING = frozenset({"camera_fault", "scene"})


class Light(Extra):
    """Keeps each colour's mean where it was at this place in the recordings.

    While the camera's evidence is abnormal, the means can only go back towards the learned ones.
    """

    readouts = ("light",)

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None:
        self._usual = bundle.tables["light"].reshape(len(bundle.tables["chain/prior"]), 3).tolist()
        self._shifts, self._latest_t = [0.0, 0.0, 0.0], 0.0

    def judge(self, now: Now, signals: dict[str, float]) -> None:
        if not (percept := now.percept) or now.cluster < 0:
            return
        dt, self._latest_t = min(abs(percept.t - self._latest_t), 1.0), percept.t
        most = 0.0 if now.doubts & PAUSING else FASTEST * dt
        shifts = self._shifts
        for i, usual in enumerate(self._usual[now.cluster]):
            shift = shifts[i]
            wanted = shift + (log(percept.light[i] + 1) - usual - shift) * dt / FOLLOW_S
            low, high = min(shift - most, 0.0), max(shift + most, 0.0)
            shifts[i] = min(max(wanted, low, BOUNDS[0]), high, BOUNDS[1])
        shift = sum(shifts) / 3
        signals["light"] = exp(shift)
        share = min((abs(shift) - USUAL[0]) / (USUAL[1] - USUAL[0]), 1.0)
        now.gains = tuple(exp(-share * shift) for shift in shifts) if share > 0 else ()
