"""Another vehicle, from the camera alone: the MAC-MJPF (Alemaw, chapters 6 and 7).

The filter's state is the neighbour's offset and its velocity, forward and to the left. The last
word of its vocabulary stands for no neighbour within reach.
"""

from math import exp, inf, log, nan
from typing import NamedTuple

import numpy as np

from edge_sa.bundle import Bundle
from edge_sa.bundle.manifest import Manifest
from edge_sa.bundle.schema import Section
from edge_sa.cython_ext import Block, ClusterScores, SwitchingFilter, Transitions
from edge_sa.detectors.protocol import NOTHING, Detector, Findings
from edge_sa.estimation.estimator import Estimate
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.restarts import GAP_SHARE, step_on_evidence
from edge_sa.estimation.signals import Measurement, Quantity, Signal
from edge_sa.perception.backends import Backend
from edge_sa.perception.encoder import Percept
from edge_sa.values import Array

PARTICLES, DOF = 96, 6.0
SEEN = 0.5  # the network's confidence from which a neighbour is in view
UNSEEN_LOOKS = 2.0  # independent ones in a second, for what an empty view says
LONG_UNSEEN_S = 1.5  # a longer time without a detection is a gap
HOLD_S = 1.0  # the signals fade over this long once the neighbour is out of view
OFFSET = Quantity("its distance from the nearest usual place", "m")


class NeighbourTables(NamedTuple):
    chain: Transitions
    block: Block
    hidden: Array  # how often each word's neighbour is out of view
    spread: Array  # of a detection, as a share of its distance


NEIGHBOUR = Section("neighbour", NeighbourTables)


def detection(percept: Percept | None) -> complex | None:
    """Metres forward and to the left, if the frame shows a neighbour."""
    spotted = percept.neighbour if percept else ()
    return complex(spotted[1], spotted[2]) if spotted and spotted[0] > SEEN else None


class Neighbour(Detector):
    """Positions and velocities are in the site's coordinates, where the own ones are known."""

    STATE = ("_kernel", "_seen_t", "_oddness")
    readouts = tuple(f"neighbour_{name}" for name in ("forward", "left", "x", "y", "vx", "vy"))

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None:
        chain, block, hidden, spread = NEIGHBOUR.read(bundle.tables)
        block = block._replace(tick_s=bundle.manifest.tick_s, dof=DOF, weight=0.3)
        self._kernel = SwitchingFilter(chain, [block], PARTICLES, seed)
        self._places, self._covs = block.mean[:-1, :2], block.cov[:-1, :2, :2]
        self._words = ClusterScores(self._places, self._covs, [(2, DOF)])
        self._hidden, self._spread = np.log(hidden).reshape(len(block.mean)), float(spread.item())
        self._seen_t, self._oddness = -inf, 0.0

    @staticmethod
    def signals(manifest: Manifest) -> list[Signal]:
        return [
            Signal("interaction", "cluster", "camera", "neighbour", 2.0, OFFSET),
            Signal("neighbour_innovation", "state", "camera"),
        ]

    def judge(self, inputs: TickInputs, estimate: Estimate) -> Findings:
        kernel, (block,) = self._kernel, self._kernel.blocks
        block.y[...] = nan
        self._oddness *= exp(-inputs.dt / HOLD_S)
        if (seen := detection(inputs.percept)) is not None:
            self._observe(inputs.t, seen.real, seen.imag)
        else:
            looks = UNSEEN_LOOKS * inputs.dt if inputs.percept else 0.0
            np.multiply(self._hidden, looks, out=kernel.evidence)
        step_on_evidence(kernel, inputs.dt)
        if inputs.view is None:
            return NOTHING
        signals = {"interaction": self._oddness, "neighbour_innovation": block.innovation}
        if (absent := kernel.cluster_weights()[-1]) < 0.5:
            offset, velocity = (block.mean.astype(float) / (1 - absent)).view(complex).tolist()
            signals |= self._readouts(estimate, offset, velocity)
        return Findings(signals)

    def measure(self, inputs: TickInputs, estimate: Estimate) -> dict[str, Measurement]:
        if (seen := detection(inputs.percept)) is None:
            return {}
        distances = abs(self._places @ [1, 1j] - seen)
        spread = self._covs[distances.argmin()].trace() ** 0.5
        return {"interaction": Measurement(distances.min(), spread)}

    def _observe(self, t: float, forward: float, left: float) -> None:
        kernel, (block,) = self._kernel, self._kernel.blocks
        if t - self._seen_t > LONG_UNSEEN_S:
            kernel.restart(GAP_SHARE)
        self._words.sample[...] = block.y[...] = forward, left
        block.noise[...] = self._spread**2 * (forward * forward + left * left)
        self._words.match()
        kernel.evidence[:-1] = self._words.scores
        kernel.evidence[-1] = self._words.best_score + log(1e-6)
        self._seen_t, self._oddness = t, float(np.hypot(*self._words.residual))

    def _readouts(self, estimate: Estimate, offset: complex, velocity: complex) -> dict[str, float]:
        own = way = complex(nan, nan)
        if motion := estimate.motion:
            own, way = motion.position, motion.facing
        elif (fix := estimate.fix) and fix.velocity:
            own, way = fix.position, fix.velocity / abs(fix.velocity)
        vectors = offset, complex(*estimate.layout.centre[:2]) + own + way * offset, way * velocity
        values = (part for vector in vectors for part in (vector.real, vector.imag))
        return dict(zip(self.readouts, values, strict=True))
