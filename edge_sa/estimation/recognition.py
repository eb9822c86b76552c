"""Where the camera is among the recorded views, and whether it is among them at all."""

from math import hypot, nan
from typing import NamedTuple

import numpy as np

from edge_sa.bundle.manifest import Manifest
from edge_sa.bundle.schema import Views
from edge_sa.estimation.locator import VisualFix
from edge_sa.estimation.patches import PatchScorer
from edge_sa.estimation.state import Stateful
from edge_sa.estimation.views import SHARPNESS, Look, Looks, features_of, follow, view_filter
from edge_sa.perception.encoder import Percept
from edge_sa.perception.pretrained import GRID
from edge_sa.values import Array

SURE = 10.0  # the most log odds, for or against a recorded place
DOUBT_LOOKS_PER_S = 2.0  # as which a view that stands still counts, if it is against
NEGLIGIBLE = 1e-4  # of the likeliest view's probability
AGREEING_S = 0.5  # of travel, within which the network has found the same place
BESIDE_S = 3.0  # the same without a route, where the vehicle may be well beside the tracks
MIRROR_LOOKS = 12.0  # over which the mirror image is compared
BACKWARD_LOOKS = 30.0  # as a swerve can turn the order of the views round for a dozen
SAME_PLACE_S, LINE_S = 1.5, 0.11  # of travel: views that are averaged, and how far off they may be


class Recognition(NamedTuple):
    """`fix` is the likeliest recorded place, even while none is recognised."""

    recognised: bool = False
    unknown: float = 0.0  # looks since one was
    backward: float = 0.0  # the recent share of looks that were recognised in the reverse order
    mirrored: float = 0.0  # evidence for each look that their mirror images fit better
    fix: VisualFix = VisualFix()
    patches: Array | None = None  # how new each is; see `PatchScorer`


class Recogniser(Stateful):
    """Two regimes: on the recorded tracks, or somewhere whose views fit them only by chance."""

    STATE = ("_looks", "_kernel", "_mirror", "_odds", "_blind_m", "_scorer", "latest")

    def __init__(self, manifest: Manifest, views: Views) -> None:
        count, size = views.features.shape
        self._looks = Looks(views.means.reshape(len(views.means), size), manifest.tick_s)
        (self._chance,) = views.chance.tolist()
        self._kernel, self._mirror = view_filter(views), view_filter(views)
        self._tick_s, self._odds, self._blind_m = manifest.tick_s, -SURE / 2, 0.0
        self._speed = manifest.odometry.speed if manifest.odometry else nan
        self._roams = manifest.roams
        self._on_route = not manifest.odometry or manifest.odometry.route
        self._has_height = bool(manifest.odometry and manifest.odometry.axes == 3)
        self._states: Array | None = None
        if manifest.locates:
            self._states = np.array(views.states, float).reshape(count, 5)
            self._places = self._states[:, :2] @ [1, 1j]
        self._scorer = None
        if manifest.camera and (features := manifest.camera.patch_features):
            self._scorer = PatchScorer(np.asarray(views.patches).reshape(count, *GRID, features))
        self.latest = Recognition()

    def step(self, dt: float, percept: Percept | None) -> Recognition:
        """Advance by a tick. Without a frame the position coasts, and its uncertainty grows."""
        if percept and percept.edges is not None:
            self.latest = self._see(dt, self._looks.take(percept.t, features_of(percept)))
            judged = self.latest.recognised or self._roams
            if self._scorer and percept.patches is not None and judged:
                scores = self._scorer.step(percept.t, percept.patches, self._kernel.scores)
                self.latest = self.latest._replace(patches=scores)
        else:
            fix = self.latest.fix
            position, sigma = fix.position + fix.velocity * dt, fix.sigma + self._speed * dt
            self.latest = self.latest._replace(fix=fix._replace(position=position, sigma=sigma))
        return self.latest

    def refined(self, network: VisualFix) -> VisualFix:
        """The network can tell a place between two tracks, but counts only where it agrees.

        It leads for a vehicle that roams, as it has learned new angles and the views have not.
        """
        own, lost = self.latest.fix, self._roams and self._odds == -SURE
        gap, middle = abs(network.position - own.position), (network.position + own.position) / 2
        if lost or not gap < (AGREEING_S if self._on_route else BESIDE_S) * self._speed:
            return network if self._roams and not self.latest.recognised else own
        if self._on_route:
            return own._replace(position=middle)
        least = network.sigma if self._roams else hypot(LINE_S * self._speed, self._blind_m)
        return network._replace(position=middle, sigma=hypot(least, gap / 2))

    def _see(self, dt: float, look: Look) -> Recognition:
        _, unknown, backward, mirrored, *_ = self.latest
        evidence = follow(self._kernel, look, tracking=self._odds > SURE / 2)
        recognised, against = self._judge(look, evidence), float(self._kernel.belief[1].sum())
        backward += (recognised * against - backward) * look.novelty / BACKWARD_LOOKS
        mirrored -= mirrored * look.novelty / MIRROR_LOOKS
        if recognised:
            unknown = self._blind_m = 0.0
        else:
            unknown, self._blind_m = unknown + look.novelty, self._blind_m + self._speed * dt
        if not (recognised or self._roams):
            mirrored += (follow(self._mirror, look.mirrored()) - evidence) / MIRROR_LOOKS
        return Recognition(recognised, unknown, backward, max(mirrored, 0.0), self._fix(against))

    def _judge(self, look: Look, evidence: float) -> bool:
        """Seeing the same view again is no more evidence for a place, but is against one."""
        gain = evidence - self._chance * look.novelty
        repeated = DOUBT_LOOKS_PER_S * min(look.ticks * self._tick_s, 1.0) - look.novelty
        if repeated > 0:
            likeness = float((self._kernel.belief @ self._kernel.scores).sum())
            gain += repeated * min(SHARPNESS * likeness - self._chance, 0.0)
        self._odds = min(max(self._odds + gain, -SURE), SURE)
        return self._odds > 0

    def _fix(self, against: float) -> VisualFix:
        """The mean around the likeliest view. Its sigma counts the rivals elsewhere too."""
        if self._states is None:
            return VisualFix()
        belief = np.add(*self._kernel.belief)
        best = belief.argmax()
        (likely,) = (belief > (NEGLIGIBLE * belief[best] if self._on_route else 0)).nonzero()
        belief, apart = belief[likely], np.abs(self._places[likely] - self._places[best])
        sigma = hypot(belief @ apart, LINE_S * self._speed, self._blind_m)
        near = apart < SAME_PLACE_S * self._speed
        weights, near = belief[near], likely[near]
        if not self._on_route:  # the frame then says more than the order of the views does
            scores = self._kernel.scores[near]
            weights = np.exp(2 * SHARPNESS * (scores - scores.max()), dtype=float)
        x, y, z, vx, vy = (weights @ self._states[near] / weights.sum()).tolist()
        velocity = (1 - 2 * against) * complex(vx, vy)
        return VisualFix(complex(x, y), z if self._has_height else nan, velocity, sigma)
