"""Where the demonstrations went next from any point of the route, alone and beside a neighbour."""

from cmath import phase
from math import copysign, inf, sqrt

import numpy as np

from edge_sa.bundle.schema import DiagonalGaussians
from edge_sa.detectors.coupling import words_of
from edge_sa.estimation.state import Stateful
from edge_sa.values import Array

HORIZON_S = 1.0
# Lengths are in strides: seconds of travel at the typical speed.
REACH = 4.5  # a neighbour beyond it does not bend the line
DETECTION, SPEED_SPREAD, SPEED_WANDER = 0.3, 0.4, 0.05  # sigmas; the last is over a second
OTHER = 1.2  # a detection this far from the neighbour is of another
CAUTION = 1.5  # sigmas
FORGET_S = 20.0  # passing round the outside of a corner is slow
EDGE_RAD = 0.58  # of a bearing, from which a neighbour is only partly in view


class Goals:
    """A row of `table` is a cluster's middle, its way, where the vehicle is HORIZON_S after passing
    that middle, how that moves for each metre farther on, and its speed by then; all complex."""

    def __init__(self, table: Array, stride: float) -> None:
        self._rows = np.ascontiguousarray(table, float).view(complex).reshape(len(table), 5)
        self._stride = stride

    def at(self, position: complex, way: complex) -> tuple[complex, complex, float]:
        """The goal of a vehicle that goes about this way, the route's direction, and its speed."""
        middles, ways = self._rows[:, :2].T
        nearest = (np.abs(middles - position) + self._stride * np.abs(ways - way)).argmin()
        middle, way, goal, onward, speed = self._rows[nearest].tolist()
        goal += onward * ((position - middle) * way.conjugate()).real
        return goal, onward / (abs(onward) or 1), speed.real

    def lead(self, own: complex, way: complex, other: complex, other_way: complex) -> float:
        """How far the other is ahead along the route, whichever line either of them is on."""
        between = self.at(own, way)[1] + self.at(other, other_way)[1]
        return ((other - own) * between.conjugate()).real / (abs(between) or 1)


class Passing(Stateful):
    """Follows the neighbour along the route, also while it is alongside and out of view.

    Its speed is what it would be where the route's is the typical one, so corners don't change it.
    """

    STATE = ("_position", "_way", "_speed", "_unseen_s", "_P")

    def __init__(self, goals: Goals, words: DiagonalGaussians, aside: Array, stride: float) -> None:
        self._goals, self._stride = goals, stride
        self._words = words_of(words)
        self._aside = aside.reshape(len(self._words.scores), 2)
        self._usual = float(words.mean[:, 1].mean())
        self._position, self._way, self._speed, self._unseen_s = 0j, 1 + 0j, 0.0, inf
        self._P = 0.0, 0.0, 0.0  # of the position, of both, and of the speed

    def step(self, dt: float, own: complex, facing: complex, seen: complex | None) -> Array:
        """How far left of the usual goal the demonstrations kept, and how much faster they went."""
        self._unseen_s += dt
        if self._unseen_s < FORGET_S:
            self._advance(dt)
        if seen is not None and not self._leaves(seen, (self._position - own) / facing):
            self._observe(own + facing * seen, facing)
        if self._unseen_s >= FORGET_S or abs(self._position - own) > REACH * self._stride:
            return np.zeros(2)
        lead = self._goals.lead(own, facing, self._position, self._way)
        # An uncertain lead is taken as shorter, so the vehicle pulls out sooner and back in later.
        least = max(abs(lead) - CAUTION * sqrt(self._P[0]), 0)
        self._words.sample[...] = copysign(least, lead), self._speed
        self._words.match()
        chances = np.exp(self._words.scores - self._words.best_score)
        return np.asarray(chances @ self._aside / chances.sum())

    def _leaves(self, seen: complex, expected: complex) -> bool:
        """Whether the frame's edge cuts the neighbour off, so that it looks farther than it is."""
        return self._unseen_s < FORGET_S and min(abs(phase(seen)), abs(phase(expected))) > EDGE_RAD

    def _advance(self, dt: float) -> None:
        goal, _, usual = self._goals.at(self._position, self._way)
        ahead = goal - self._position
        self._way = ahead / abs(ahead) if ahead else self._way
        self._position += self._speed * usual / self._stride * dt * self._way
        position, both, speed = self._P
        wander = (SPEED_WANDER * self._stride) ** 2 * dt
        position = position + dt * (2 * both + dt * speed) + wander
        self._P = position, both + dt * speed, speed + wander

    def _observe(self, seen: complex, facing: complex) -> None:
        noise, error = (DETECTION * self._stride) ** 2, seen - self._position
        if self._unseen_s >= FORGET_S or abs(error) > OTHER * self._stride:
            self._position, self._way, self._speed = seen, facing, self._usual
            self._P = noise, 0.0, (SPEED_SPREAD * self._stride) ** 2
        else:
            position, both, speed = self._P
            spread = position + noise
            self._position += position / spread * error
            self._speed += both / spread * (error * self._way.conjugate()).real
            self._P = position * noise / spread, both * noise / spread, speed - both * both / spread
        self._unseen_s = 0.0
