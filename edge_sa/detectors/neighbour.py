"""Another vehicle, from the camera alone: the MAC-MJPF (Alemaw, chapters 6 and 7).

The filter's state is the neighbour's offset and its velocity, forward and to the left. The last
word of its vocabulary stands for no neighbour within reach.
"""

from math import exp, inf, log, nan

import numpy as np

from edge_sa.bundle import Bundle
from edge_sa.bundle.manifest import Manifest
from edge_sa.bundle.tables import section
from edge_sa.cython_ext import Block, ClusterScores, SwitchingFilter, Transitions
from edge_sa.detectors.extra import Extra, Now
from edge_sa.estimation.signals import Signal
from edge_sa.perception.backends import Backend

PARTICLES, DOF = 96, 6.0
SEEN = 0.5  # the network's confidence from which a neighbour is in view
UNSEEN_LOOKS = 2.0  # independent ones in a second, for what an empty view says
LONG_UNSEEN_S = 1.5  # after it, half of the particles restart at a sighting
RESTART_SURPRISE, RESTART_SHARE = 3.0, 0.25
HOLD_S = 1.0  # the signals fade over this long once the neighbour is out of view


class Neighbour(Extra):
    """Positions and velocities are in the site's coordinates, where the own ones are known."""

    readouts = tuple(f"neighbour_{name}" for name in ("forward", "left", "x", "y", "vx", "vy"))

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None:
        tables, info = section(bundle.tables, "neighbour"), bundle.manifest.odometry
        assert info
        block = Block(
            **section(tables, "block"), tick_s=bundle.manifest.tick_s, dof=DOF, weight=0.3
        )
        chain = Transitions(**section(tables, "chain"))
        self._kernel = SwitchingFilter(chain, [block], PARTICLES, seed)
        self._words = ClusterScores(block.mean[:-1, :2], block.cov[:-1, :2, :2], [(2, DOF)])
        self._hidden = np.log(tables["hidden"]).reshape(len(block.mean))
        self._centre, self._spread = complex(*info.centre[:2]), float(tables["spread"].item())
        self._seen_t, self._oddness = -inf, 0.0

    @staticmethod
    def signals(manifest: Manifest) -> list[Signal]:
        return [
            Signal("interaction", "cluster", "camera", "neighbour", 2.0),
            Signal("neighbour_innovation", "state", "camera"),
        ]

    def judge(self, now: Now, signals: dict[str, float]) -> None:
        kernel, (block,) = self._kernel, self._kernel.blocks
        spotted = now.percept.neighbour if now.percept else ()
        block.y[...], now.neighbour = nan, None
        self._oddness *= exp(-now.dt / HOLD_S)
        if spotted and spotted[0] > SEEN:
            now.neighbour = complex(spotted[1], spotted[2])
            self._sight(now.t, spotted[1], spotted[2])
        else:
            np.multiply(self._hidden, UNSEEN_LOOKS * now.dt * bool(spotted), out=kernel.evidence)
        kernel.step(now.dt, True)
        if kernel.surprise > RESTART_SURPRISE:
            kernel.restart(RESTART_SHARE)
        if now.view is None:
            return
        weights = kernel.cluster_weights()
        signals["interaction"], signals["neighbour_innovation"] = self._oddness, block.innovation
        if weights[-1] < 0.5:
            offset, velocity = (block.mean.astype(float) / (1 - weights[-1])).view(complex).tolist()
            self._report(now, offset, velocity, signals)

    def _sight(self, t: float, forward: float, left: float) -> None:
        kernel, (block,) = self._kernel, self._kernel.blocks
        if t - self._seen_t > LONG_UNSEEN_S:
            kernel.restart(0.5)
        self._words.sample[...] = block.y[...] = forward, left
        block.noise[...] = self._spread**2 * (forward * forward + left * left)
        self._words.match()
        kernel.evidence[:-1], kernel.evidence[-1] = (
            self._words.scores,
            self._words.best_score + log(1e-6),
        )
        self._seen_t, self._oddness = t, float(np.hypot(*self._words.residual))

    def _report(
        self, now: Now, offset: complex, velocity: complex, signals: dict[str, float]
    ) -> None:
        own = way = complex(nan, nan)
        if now.motion and now.located:
            own, way = now.motion.position, now.motion.facing
        elif now.sight and now.sight[1]:
            own, way = now.sight[0], now.sight[1] / abs(now.sight[1])
        vectors = offset, self._centre + own + way * offset, way * velocity
        values = (part for vector in vectors for part in (vector.real, vector.imag))
        signals.update(zip(self.readouts, values, strict=True))
