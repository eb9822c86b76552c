"""What the camera says: whether it works, and whether the scene unfolds as it should."""

from collections import deque
from collections.abc import Mapping
from math import dist, inf, log, nan

import numpy as np

from edge_sa.bundle.tables import Tables, section
from edge_sa.cython_ext import Block, BlockFilter, ClusterScores
from edge_sa.estimation.odometry import MOVING
from edge_sa.estimation.signals import Signal
from edge_sa.perception.backends import Runner
from edge_sa.perception.encoder import PICTURE, Percept
from edge_sa.values import Shed

STALE_S = 1.0  # or four ticks, if that is longer
OVERDUE = 2.2  # times the last gap between frames, so that one bad last frame is no alarm
DOF = 6.0
UNLIKELY = 35.0  # log likelihood lost when all 32 latents are three times as far out as usual
CUT_HOLD_S = 1.3  # how long a cut in the video is reported
LEAST_CHANGE = 1e-6  # mean square between pictures, whose own spread is 1

FAMILIAR = "video_cluster_likelihood"  # a scene is so while this signal is within its limit

VIDEO_SIGNALS = (
    Signal("frozen", "observation", "camera", "camera_fault", 3.0),
    Signal("covered", "observation", "camera", "camera_fault", 1.0),
    Signal("blurred", "observation", "camera", "camera_fault", 0.3),
    Signal("askew", "observation", "camera", "camera_fault", 0.3),
    Signal("obstacle", "observation", "camera", "scene", 0.3),
    Signal("reconstruction", "observation", "camera", "scene", times=2.0),
    Signal("predicted_image", "observation", "camera", "scene", times=3.0),
    Signal("latent_a", "state", "camera", "scene", times=8.0),
    Signal("latent_z", "state", "camera", "scene", times=16.0),
    Signal(FAMILIAR, "cluster", "camera", "scene", UNLIKELY),
    Signal("cut", "state", "camera", "sequence", times=4.0),
    Signal("video_klda", "cluster", "camera", "sequence", 6.0),
)


def video_block(tables: Tables, tick_s: float, weight: float) -> Block:
    """The Kalman VAE's linear part: z moves by A and B, and is seen through C as a."""
    return Block(**section(tables, "video"), tick_s=tick_s, dof=DOF, weight=weight)


def latent_scores(tables: Tables, scene: int) -> ClusterScores:
    """The clusters of one scene's latents."""
    own = section(tables, f"latent{scene or ''}")
    return ClusterScores(own["mean"], own["variance"], [(own["mean"].shape[1], DOF)])


def feed_video(block: BlockFilter, percept: Percept | None) -> None:
    """Give a video block its observation."""
    if percept:
        block.y[...], block.noise[...] = percept.latent, percept.variance
    else:
        block.y[...] = nan


class Cuts:
    """Finds a view that changes at once and stays changed, which one spoiled frame does not do."""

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


class VideoDetector:
    """`signals` are the latest frame's, and count until `due_t`, when the next should have come."""

    def __init__(
        self, tables: Tables, tick_s: float, decoders: Mapping[int, Runner | None]
    ) -> None:
        """There is a decoder for each scene, unless the encoder is the user's own."""
        self.stale_s = max(STALE_S, 4 * tick_s)
        self._tick_s, self._picture = tick_s, np.zeros(PICTURE, np.float32)
        self._scenes = {n: (latent_scores(tables, n), decoder) for n, decoder in decoders.items()}
        for decoder in filter(None, decoders.values()):
            decoder.run()  # the first run allocates
        self.clear()

    def clear(self) -> None:
        """Forget the latest frame."""
        self.latest_t = self.due_t = -inf
        self.signals: dict[str, float] = {}
        self._cuts, self._scene = Cuts(self._tick_s), 0

    def judge(
        self, percept: Percept, block: BlockFilter, klda: float, pace: float, shed: Shed
    ) -> None:
        """Work out a frame's signals, after the filter's step. Slavic, Algorithm 7.

        `pace` is the vehicle's speed as a share of the typical one, or 1 where that is unknown.
        """
        _, blurred, askew, obstacle, contrast = percept.condition.tolist()
        difference = (percept.picture - self._picture).ravel()
        change = float(difference.dot(difference)) / difference.size + LEAST_CHANGE
        self._picture = percept.picture
        if percept.scene != self._scene:  # latents of two encoders can't be compared
            self._cuts, self._scene = Cuts(self._tick_s), percept.scene
        clusters, decoder = self._scenes[percept.scene]
        clusters.sample[...] = percept.latent
        clusters.match()
        reconstruction = predicted = nan
        if decoder is None:
            blurred = askew = obstacle = nan
        elif shed < Shed.DECODER:
            latents, decoder.inputs["picture"][0] = decoder.inputs["latents"], percept.picture
            latents[0], latents[1] = percept.latent, block.predicted
            decoder.run()
            reconstruction, predicted = decoder.outputs["errors"].tolist()
        ticks = max((percept.t - self.latest_t) / self._tick_s, 1.0)  # errors grow over a gap
        self.latest_t, self.due_t = percept.t, percept.t + OVERDUE * ticks * self._tick_s
        self.signals = {
            "frozen": log(min(pace, 1) ** 2 / change) if pace > MOVING else nan,
            "covered": -contrast,
            "blurred": blurred,
            "askew": askew,
            "obstacle": obstacle,
            "reconstruction": reconstruction,
            "predicted_image": predicted,
            "latent_a": block.observation_error / ticks,
            "latent_z": block.state_error / ticks,
            FAMILIAR: -clusters.best_score,
            "cut": self._cuts.add(percept),
            "video_klda": klda,
        }
