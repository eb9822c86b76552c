"""Proposing the action of least expected free energy (Alemaw, chapter 8).

An action's free energy is its risk, which is how far it would take the vehicle from where the
demonstrations went next, less its log probability under the configurator and the video.
"""

from typing import NamedTuple

import numpy as np

from edge_sa.bundle import Bundle
from edge_sa.bundle.schema import DiagonalGaussians, Section
from edge_sa.detectors.coupling import words_of
from edge_sa.detectors.goals import Goals, Passing
from edge_sa.detectors.neighbour import detection
from edge_sa.detectors.protocol import Detector, Findings
from edge_sa.estimation.estimator import Estimate
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.odometry import Motion
from edge_sa.perception.backends import Backend
from edge_sa.values import Advice, Array

ACROSS_SIGMA, SPEED_SIGMA = 0.05, 0.15  # of the risk, in seconds of travel
HABIT, VIDEO = 0.3, 0.1  # powers of those probabilities, where there is a risk to weigh as well
ASIDE, BACK_S = 0.25, 3.0  # of a stride from the usual line, and the time to return from there
NEAR = 1.0  # between actions that are blended, in their channels' standard deviations
AS_LIKELY = 4.5  # log odds against a cluster that still fits: three sigmas
# Causes and signals. An odd speed or turn is not among them, as that is what advice mends.
LOST = frozenset(("position_jump", "camera_fault", "camera_disagrees", "wrong_way", "off_route"))
LOST |= {"neighbour", "obstacle"}


class ActionTables(NamedTuple):
    """A word is an action. The optional tables need a camera, places, or a neighbour."""

    mean: Array
    spread: Array  # of each channel
    range: Array
    configurator: Array  # each word's chance in each cluster
    view: DiagonalGaussians | None = None  # each word's latents
    G: Array | None = None  # G latent + L corrects a word's action
    L: Array | None = None
    outcome: Array | None = None  # each word's speed and curvature
    goal: Array | None = None  # see `Goals`
    passing: DiagonalGaussians | None = None  # a neighbour's lead and speed
    aside: Array | None = None  # how each of those bends the goal


ACTION = Section("action", ActionTables)


class Adviser(Detector):
    """It stops when it is lost, and never explores."""

    STATE = ("_passing", "_aside", "_passing_t")

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None:
        manifest, info = bundle.manifest, bundle.manifest.odometry
        doubles = {name: t.astype(float) for name, t in bundle.tables.items() if ACTION.holds(name)}
        self._tables = tables = ACTION.read(doubles)
        self._stride, self._moves = info.speed if info and info.places else 0.0, bool(info)
        self._lost = LOST if self._stride else LOST | {"scene"}
        self._views = tables.view and words_of(tables.view)
        self._goals = None if tables.goal is None else Goals(tables.goal, self._stride)
        self._passing, self._aside, self._passing_t = None, np.zeros(2), -np.inf
        if self._goals and tables.passing and tables.aside is not None:
            self._passing = Passing(self._goals, tables.passing, tables.aside, self._stride)
        self._habit, actions = np.log(tables.configurator), tables.mean / tables.spread
        self._near = np.linalg.norm(actions[:, None] - actions, axis=2) <= NEAR
        self._stop = Findings(advice=Advice.to_stop(len(manifest.actions)))

    def judge(self, inputs: TickInputs, estimate: Estimate) -> Findings:
        # Following the drift would take the vehicle's own error for drift, and never mend it.
        own = estimate.fit.motion if estimate.fit and estimate.layout.relative else inputs.odometry
        if self._passing and own:
            seen = detection(inputs.percept)
            self._aside = self._passing.step(inputs.dt, own.position, own.facing, seen)
            if abs(self._aside[0]) > ASIDE * self._stride:
                self._passing_t = inputs.t
        blind = self._passing and inputs.view is None
        unplaced = not estimate.motion if self._moves else inputs.view is None
        if blind or unplaced or (cluster := self._shown(estimate)) < 0 or self._is_lost(inputs):
            return self._stop
        tables = self._tables
        actions, energy = tables.mean, -self._habit[cluster]
        if self._goals and own:
            energy = HABIT * energy + self._risk(self._goals, own)
        if self._views and tables.G is not None and inputs.view is not None:
            self._views.sample[...] = inputs.view
            self._views.match()
            energy = energy - VIDEO * self._views.scores
            actions = actions + tables.G @ inputs.view + tables.L  # 8.2
        best = energy.argmin()
        chances = np.exp(energy[best] - energy)
        near = chances * self._near[best]
        values = np.clip(near @ actions / near.sum(), *tables.range)
        confidence = float(near.sum() / chances.sum())
        return Findings(advice=Advice(False, confidence, tuple(values.tolist())))

    def _shown(self, estimate: Estimate) -> int:
        """The cluster, or -1 where only those of later pages fit, for which no action was shown."""
        if estimate.cluster < len(self._habit):
            return estimate.cluster
        evidence = estimate.layout.kernel.evidence
        cluster = int(evidence[: len(self._habit)].argmax())
        return cluster if evidence[estimate.cluster] - evidence[cluster] < AS_LIKELY else -1

    def _is_lost(self, inputs: TickInputs) -> bool:
        lost = inputs.before.active.union(inputs.before.causes) & self._lost
        if 0 <= inputs.t - self._passing_t < BACK_S:  # it has left the usual line on purpose
            lost -= {"off_route"}
        # Any view that no recording had can look like an obstacle.
        if "facing" in inputs.before.active:
            lost -= {"obstacle"}
        return bool(lost)

    def _risk(self, goals: Goals, motion: Motion) -> Array:
        """Half the squared Mahalanobis distance from each action's outcome to the goal (8.3)."""
        goal, way, speed = goals.at(motion.position, motion.facing)
        left, faster = self._aside.tolist()
        ahead = (goal + 1j * left * way - motion.position) * motion.facing.conjugate()
        speeds, curvatures = np.asarray(self._tables.outcome).T
        across = (curvatures * abs(ahead) ** 2 / 2 - ahead.imag) / ACROSS_SIGMA
        along = (speeds - speed - faster) / SPEED_SIGMA
        return np.asarray((across * across + along * along) / (2 * self._stride**2))
