"""The switching filter over a flight's phases, whose Gaussians hold the airframe's slow states.

Neither depends on the place, so they have particles of their own and don't multiply the route's.
"""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from edge_sa.cython_ext import Block, SwitchingFilter
from edge_sa.estimation.phases import FLYING, GROUND, PHASES, Evidence, transitions
from edge_sa.estimation.slow import SETTLE_S
from edge_sa.estimation.state import Stateful
from edge_sa.values import Array

PARTICLES = 16
# A second of observations has a variance of 1, whatever the unit, which then drops out of the gain.
UNKNOWN, KNOWN, UNOBSERVED = 1e3, 1e-9, 1e12


class Slow(NamedTuple):
    """An offset that the first seconds of flight set, within its bound.

    It follows the mean of about the last `memory_s`, and takes a departure of more than `step` for
    one of that size, so that a fault can hardly drag it along. With a `drift`, it stays as it was
    set, and a second state follows what is added, up to so much beyond the bound.
    """

    memory_s: float
    step: float
    bound: float = inf
    drift: float = 0.0


class FlightFilter(Stateful):
    """The ground forgets the slow states. A take-off and a touchdown say nothing of them."""

    STATE = ("_kernel", "seen_s")

    def __init__(self, slow: Sequence[Slow], takeoff_s: float, tick_s: float, seed: int) -> None:
        memory_s, self._step, self._bound, drift = np.transpose(slow)
        self._widest = self._bound + drift
        self._C = np.c_[np.eye(len(slow)), np.eye(len(slow))[:, drift > 0]]
        wander = np.r_[np.where(drift > 0, 0.0, memory_s**-2), memory_s[drift > 0] ** -2]
        start = np.r_[[UNKNOWN] * len(slow), [KNOWN] * np.count_nonzero(drift)]
        block = _block(self._C, tick_s * wander, start)._replace(tick_s=tick_s)
        self._kernel = SwitchingFilter(transitions(takeoff_s), [block], PARTICLES, seed)
        (self._block,) = self._kernel.blocks
        self.seen_s: Array = np.zeros(len(slow))  # for which each was observed in this flight
        self.phases: Array = np.eye(len(PHASES))[GROUND]  # the probability of each
        self.flying = False

    @property
    def states(self) -> Array:
        """Each offset, and then each drift."""
        return self._block.mean

    @property
    def expected(self) -> Array:
        """Each observation, as the states have it."""
        return np.asarray(self._C.dot(self._block.mean))

    def restart(self) -> None:
        """Begin another flight at the next step."""
        self._kernel.restart()
        self.seen_s = np.zeros_like(self.seen_s)

    def step(self, dt: float, evidence: Evidence, observed: Array) -> None:
        """Take in what speaks for each phase, and a value or NaN for each slow state."""
        kernel, block = self._kernel, self._block
        settled = self.seen_s > SETTLE_S
        bound = np.where(settled, self._widest, self._bound)
        block.y[...] = y = np.minimum(np.maximum(observed, -bound), bound)
        departure = np.abs(y - self.expected) * settled
        block.noise[...] = np.maximum(departure / self._step, 1.0) / max(dt, 1 / UNOBSERVED)
        kernel.evidence[...] = evidence
        kernel.step(dt, True)
        self.phases = kernel.cluster_weights()
        self.flying = sum(self.phases.tolist()[FLYING]) > 0.5
        if self.flying:
            self.seen_s = self.seen_s + dt * np.isfinite(y)
        elif self.phases[GROUND] > 0.5:
            self.seen_s = np.zeros_like(self.seen_s)


def _block(C: Array, wander: Array, start: Array) -> Block:
    """Each state has a variance at the start, and one that is added in a tick."""

    def each(table: Array) -> Array:
        return np.array([table] * len(PHASES), float)

    A, Q, R = each(np.eye(len(start))), each(np.diag(wander)), each(np.full(len(C), UNOBSERVED))
    A[GROUND], Q[GROUND], R[FLYING] = 0.0, np.diag(start), 0.0
    zero = each(np.zeros(len(start)))
    return Block(A, zero, Q, R, zero, each(np.diag(start)), each(C), weight=0.0, signals=False)
