"""Speed, turn and climb, against the clusters that the particles are in."""

from typing import NamedTuple

import numpy as np

from edge_sa.bundle import schema
from edge_sa.bundle.manifest import Manifest
from edge_sa.bundle.tables import Tables
from edge_sa.cython_ext import ClusterScores, SwitchingFilter, Transitions
from edge_sa.estimation.odometry import Motion
from edge_sa.estimation.state import Stateful

MOTION_DOF = 2.0  # so that one odd value barely moves the particles
FREE_DWELL_S = 1.0  # in a cluster, for a vehicle that moves freely


class PaceFit(NamedTuple):
    """`Motion.pace` under the posterior."""

    residuals: list[float]  # in standard deviations, as a mean over the particles
    particles: SwitchingFilter


def pace_groups(axes: int) -> list[tuple[int, float]]:
    """How `Motion.pace` divides into parts that can each be odd on their own."""
    return [(1, MOTION_DOF)] * axes


class PaceEstimator(Stateful):
    """Without places, the pace leads the main filter.

    Clusters of places mix paces, such as a take-off and a landing at one spot. So there, other
    particles follow the pace alone, and may move from any cluster to any other.
    """

    STATE = ("_free",)

    def __init__(self, manifest: Manifest, tables: Tables, seed: int) -> None:
        assert manifest.odometry
        info, clusters = manifest.odometry, schema.PACE.read(tables)
        self._info, self._scores = info, ClusterScores(*clusters, pace_groups(info.axes))
        self._free = None
        if info.places:
            size = len(clusters.mean)
            rates = np.full((1, size, size), 1 / (FREE_DWELL_S * size))
            chain = Transitions(rates, np.ones(size), np.ones(size))
            self._free = SwitchingFilter(chain, [], manifest.particles, seed)

    def observe(self, motion: Motion) -> ClusterScores:
        """Score every cluster by a tick's pace."""
        self._scores.sample[...] = motion.pace(self._info.axes)
        self._scores.match()
        return self._scores

    def fit(self, dt: float, main: SwitchingFilter) -> PaceFit:
        """Of the latest observation, once the `main` filter has taken its step."""
        if self._free:
            self._free.evidence[...] = self._scores.scores
            self._free.step(dt, True)
        particles = self._free or main
        return PaceFit(self._scores.mean_residual(particles), particles)
