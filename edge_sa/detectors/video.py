"""What the camera says: whether it works, and whether the scene unfolds as it should."""

from collections import deque
from math import dist, inf, log, nan

import numpy as np

from edge_sa.bundle import DECODER, Bundle
from edge_sa.bundle.manifest import Manifest
from edge_sa.bundle.networks import of_scene
from edge_sa.detectors.patches import NEW_OBJECT, peak
from edge_sa.detectors.protocol import NOTHING, Detector, Findings
from edge_sa.estimation.estimator import Estimate
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.memory import scenes_of
from edge_sa.estimation.odometry import MOVING
from edge_sa.estimation.signals import MOST_KLDA, SECOND, Measurement, Quantity, Signal
from edge_sa.estimation.state import Stateful
from edge_sa.estimation.video import FAMILIAR
from edge_sa.perception.backends import Backend
from edge_sa.perception.encoder import LEAST_CONTRAST, PICTURE, Percept
from edge_sa.values import Shed

OVERDUE = 2.2  # times the last gap between frames, so that one bad last frame is no alarm
UNLIKELY = 35.0  # log likelihood lost when all 32 latents are three times as far out as usual
UNCONFIRMED = 0.5  # share of `obstacle` that counts where a large encoder sees nothing new
CUT_HOLD_S = 1.3  # how long a cut in the video is reported
LEAST_CHANGE = 1e-6  # mean square between pictures, whose own spread is 1
FULL_CONTRAST = 24.0  # grey levels before any gain, which can carry a contrast of 1

STILL = log(MOVING**2 / LEAST_CHANGE)  # `frozen`, for the same picture at the least speed
FLAT = -log(LEAST_CONTRAST)  # `covered`, for a picture without contrast
NEED_DECODER = ("blurred", "askew", "obstacle", "reconstruction", "predicted_image")
CHANGE = Quantity("its change from frame to frame", "%")
CONTRAST = Quantity("the picture's contrast")
CHANCE = Quantity("the probability", "%")
SIGNALS = (
    Signal("frozen", "observation", "camera", "camera_fault", 3.0, CHANGE, most=STILL),
    Signal("covered", "observation", "camera", "camera_fault", 1.0, CONTRAST, most=FLAT),
    Signal("blurred", "observation", "camera", "camera_fault", 0.3, CHANCE, most=1.0),
    Signal("askew", "observation", "camera", "camera_fault", 0.3, CHANCE, most=1, strongest=SECOND),
    Signal("obstacle", "observation", "camera", "scene", 0.3, CHANCE, most=1.0),
    Signal("reconstruction", "observation", "camera", "scene", times=2.0),
    Signal("predicted_image", "observation", "camera", "scene", times=3.0),
    Signal("latent_a", "state", "camera", "scene", times=8.0),
    Signal("latent_z", "state", "camera", "scene", times=16.0),
    Signal(FAMILIAR, "cluster", "camera", "scene", UNLIKELY),
    Signal("cut", "state", "camera", "sequence", times=4.0),
    Signal("video_klda", "cluster", "camera", "sequence", 6.0, most=MOST_KLDA),
)


class Cuts(Stateful):
    """Finds a view that changes at once and stays changed, which one spoiled frame does not do."""

    STATE = ("_recent", "_peak", "_peak_t")

    def __init__(self, tick_s: float) -> None:
        self._tick_s, self._recent = tick_s, deque[tuple[float, list[float]]](maxlen=4)
        self._peak, self._peak_t = nan, -inf

    def add(self, percept: Percept) -> float:
        """The least that two frames differ from the two before, for each tick between them."""
        self._recent.append((percept.t, percept.latent.tolist()))
        if len(self._recent) == 4:
            (_, a), (before, b), (after, c), (_, d) = self._recent
            change = min(dist(a, c), dist(b, c), dist(b, d)) / max(
                (after - before) / self._tick_s, 1
            )
            if change > self._peak or percept.t - self._peak_t > CUT_HOLD_S:
                self._peak, self._peak_t = change, percept.t
        return self._peak


class VideoDetector(Detector):
    """A frame's signals count until the next frame should have come."""

    STATE = ("_signals", "_latest_t", "_due_t", "_cuts", "_scene", "_picture", "_pace")

    _signals: dict[str, float]

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None:
        self._manifest = manifest = bundle.manifest
        self._tick_s, self._pace = manifest.tick_s, 1.0
        self._picture = np.zeros(PICTURE, np.float32)
        scenes = [] if manifest.camera and manifest.camera.pretrained else scenes_of(manifest)
        self._decoders = {n: backend(bundle.networks[of_scene(DECODER, n)]) for n in scenes}
        for decoder in self._decoders.values():
            decoder.run()  # the first run allocates
        self._clear()

    @staticmethod
    def signals(manifest: Manifest) -> list[Signal]:
        absent: tuple[str, ...] = (
            NEED_DECODER if manifest.camera and manifest.camera.pretrained else ()
        )
        absent += ("video_klda",) if manifest.roams else ()  # its places come in any order
        return [s._replace(cause="") if s.name in absent else s for s in SIGNALS]

    def judge(self, inputs: TickInputs, estimate: Estimate) -> Findings:
        if inputs.restarted:
            self._clear()
        if inputs.percept:
            info, fit = self._manifest.odometry, estimate.fit
            if info and fit:
                self._pace = min(abs(fit.motion.velocity) / info.speed, 1)
            elif info and "odometry" not in estimate.layout.left_out:
                self._pace = 0.0  # the vehicle may be standing
            self._signals = self._of_frame(inputs.percept, estimate, inputs.shed)
        if inputs.view is None:
            return Findings(health=("stale:camera",))
        return Findings(self._signals) if inputs.t <= self._due_t else NOTHING

    def measure(self, inputs: TickInputs, estimate: Estimate) -> dict[str, Measurement]:
        limits, found = self._manifest.page_limits[estimate.page], {}
        for signal in SIGNALS:
            if signal.quantity and signal.name in self._signals and signal.name in limits:
                pair = np.array([self._signals[signal.name], limits[signal.name][0]])
                if signal.quantity is not CHANCE:  # these two are logarithms
                    pair = (
                        np.exp(-pair) if signal.name == "covered" else self._pace / np.exp(pair / 2)
                    )
                found[signal.name] = Measurement(*pair * (100 if signal.quantity.unit else 1))
        return found

    def _clear(self) -> None:
        self._latest_t = self._due_t = -inf
        self._signals = {}
        self._cuts, self._scene = Cuts(self._tick_s), 0

    def _of_frame(self, percept: Percept, estimate: Estimate, shed: Shed) -> dict[str, float]:
        """Slavic, Algorithm 7."""
        block, decoder = estimate.layout.video, self._decoders.get(percept.scene)
        assert block
        _, blurred, askew, obstacle, contrast = percept.condition.tolist()
        if percept.light:  # all that a gain finds in a black frame is noise
            contrast = min(contrast, log(LEAST_CONTRAST + max(percept.light) / FULL_CONTRAST))
        difference = (percept.picture - self._picture).ravel()
        change = float(difference.dot(difference)) / difference.size + LEAST_CHANGE
        self._picture = percept.picture
        if percept.scene != self._scene:  # latents of two encoders can't be compared
            self._cuts, self._scene = Cuts(self._tick_s), percept.scene
        reconstruction = predicted = nan
        if decoder is None:
            blurred = askew = obstacle = nan
        elif shed < Shed.DECODER:
            latents, decoder.inputs["picture"][0] = decoder.inputs["latents"], percept.picture
            latents[0], latents[1] = percept.latent, block.predicted
            decoder.run()
            reconstruction, predicted = decoder.outputs["errors"].tolist()
        if estimate.recognition and (patches := estimate.recognition.patches) is not None:
            # Snow can look like an obstacle to the VAE, but leaves no patch newer than the rest.
            typical, limit = self._manifest.limits.get(NEW_OBJECT.name, (0.0, NEW_OBJECT.assumed))
            obstacle *= min(max((peak(patches) - typical) / (limit - typical), UNCONFIRMED), 1.0)
        frozen = nan
        if self._pace > MOVING:
            frozen = log(self._pace**2 / change)
        elif change < 2 * LEAST_CHANGE:  # stopping does not mend a camera that froze under way
            frozen = self._signals.get("frozen", nan)
        ticks = max((percept.t - self._latest_t) / self._tick_s, 1.0)  # errors grow over a gap
        self._latest_t, self._due_t = percept.t, percept.t + OVERDUE * ticks * self._tick_s
        return {
            "frozen": frozen,
            "covered": -contrast,
            "blurred": blurred,
            "askew": askew,
            "obstacle": obstacle,
            "reconstruction": reconstruction,
            "predicted_image": predicted,
            "latent_a": block.observation_error / ticks,
            "latent_z": block.state_error / ticks,
            FAMILIAR: estimate.unfamiliarity,
            "cut": self._cuts.add(percept),
            "video_klda": estimate.video_klda,
        }
