"""Proposing the action of least expected free energy (Alemaw, chapter 8).

An action's free energy is its risk, which is how far it would take the vehicle from where the
demonstrations went next, less its log probability under the configurator and the video.
"""

import numpy as np

from edge_sa.bundle import Bundle
from edge_sa.bundle.tables import section
from edge_sa.detectors.coupling import words_of
from edge_sa.detectors.extra import Extra, Now
from edge_sa.detectors.goals import Goals, Passing
from edge_sa.estimation.odometry import Motion
from edge_sa.perception.backends import Backend
from edge_sa.values import Advice as Proposal
from edge_sa.values import Array

RISK = 0.05, 0.15  # sigmas across the way and of the speed, in seconds of travel
HABIT, VIDEO = 0.3, 0.1  # powers of those probabilities, where there is a risk to weigh as well
ASIDE, BACK_S = 0.25, 3.0  # of a stride from the usual line, and the time to return from there
NEAR = 1.0  # between actions that are blended, in their channels' standard deviations
AS_LIKELY = 4.5  # log odds against a cluster that still fits: three sigmas
# Causes and signals. An odd speed or turn is not among them, as that is what advice mends.
LOST = frozenset(
    (
        "position_jump",
        "camera_fault",
        "camera_disagrees",
        "wrong_way",
        "off_route",
        "neighbour",
        "obstacle",
    )
)


class Advice(Extra):
    """It stops when it is lost, and never explores."""

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None:
        manifest, info = bundle.manifest, bundle.manifest.odometry
        self._tables = tables = {
            k: v.astype(float) for k, v in section(bundle.tables, "action").items()
        }
        self._stride = info.speed if info and info.places else 0.0
        self._moves, self._sees = bool(info), "G" in tables
        self._lost = LOST if self._stride else LOST | {"scene"}
        self._views = words_of(bundle.tables, "action/view") if self._sees else None
        self._goals = Goals(tables["goal"], self._stride) if self._stride else None
        self._passing, self._aside, self._passing_t = None, np.zeros(2), -np.inf
        if self._goals and "neighbour" in manifest.features:
            self._passing = Passing(self._goals, bundle.tables, self._stride)
        self._habit = np.log(tables["configurator"])
        actions = tables["mean"] / tables["spread"]
        self._near = np.linalg.norm(actions[:, None] - actions, axis=2) <= NEAR
        self._stop = Proposal.to_stop(len(manifest.actions))

    def judge(self, now: Now, signals: dict[str, float]) -> None:
        # Following the drift would take the vehicle's own error for drift, and never mend it.
        own = now.motion if now.relative else now.reported
        if self._passing and own:
            self._aside = self._passing.step(now.dt, own.position, own.facing, now.neighbour)
            if abs(self._aside[0]) > ASIDE * self._stride:
                self._passing_t = now.t
        blind = self._passing and now.view is None
        unplaced = not (now.motion and now.located) if self._moves else now.view is None
        if blind or unplaced or (cluster := self._shown(now)) < 0 or self._is_lost(now):
            now.advice = self._stop
            return
        tables = self._tables
        actions, energy = tables["mean"], -self._habit[cluster]
        if self._goals and own:
            energy = HABIT * energy + self._risk(self._goals, own)
        if self._views and now.view is not None:
            self._views.sample[...] = now.view
            self._views.match()
            energy = energy - VIDEO * self._views.scores
            actions = actions + tables["G"] @ now.view + tables["L"]  # 8.2
        best = energy.argmin()
        chances = np.exp(energy[best] - energy)
        near = chances * self._near[best]
        values = np.clip(near @ actions / near.sum(), *tables["range"])
        now.advice = Proposal(False, float(near.sum() / chances.sum()), tuple(values.tolist()))

    def _shown(self, now: Now) -> int:
        """The cluster, or -1 where only those of later pages fit, for which no action was shown."""
        if now.cluster < len(self._habit):
            return now.cluster
        evidence = now.filter.evidence
        cluster = int(evidence[: len(self._habit)].argmax())
        return cluster if evidence[now.cluster] - evidence[cluster] < AS_LIKELY else -1

    def _is_lost(self, now: Now) -> bool:
        lost = now.doubts & self._lost
        if 0 <= now.t - self._passing_t < BACK_S:  # it has left the usual line on purpose
            lost -= {"off_route"}
        if "facing" in now.doubts:  # any view that no recording had can look like an obstacle
            lost -= {"obstacle"}
        return bool(lost)

    def _risk(self, goals: Goals, motion: Motion) -> Array:
        """Half the squared Mahalanobis distance from each action's outcome to the goal (8.3)."""
        goal, way, speed = goals.at(motion.position, motion.facing)
        left, faster = self._aside.tolist()
        ahead = (goal + 1j * left * way - motion.position) * motion.facing.conjugate()
        speeds, curvatures = self._tables["outcome"].T
        across = (curvatures * abs(ahead) ** 2 / 2 - ahead.imag) / RISK[0]
        along = (speeds - speed - faster) / RISK[1]
        return np.asarray((across * across + along * along) / (2 * self._stride**2))
