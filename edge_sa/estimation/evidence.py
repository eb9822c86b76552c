"""From many signals to one score, a state and a cause."""

from collections.abc import Mapping, Sequence
from itertools import compress
from math import inf

import numpy as np

from edge_sa.bundle.manifest import Limits
from edge_sa.cython_ext import Cusum
from edge_sa.estimation.signals import Signal
from edge_sa.values import CAUSES, Array, State

# Signals are measured from 0 at their typical value to 1 at their limit.
STRONGEST = 4.0  # more counts no faster, so that one bad sample is no alarm
VAGUE = 1.8  # the same for the cause `sequence`, so that a more telling one comes first
# Evidence gathers above a threshold, up to a cap, and rises and falls at these rates per second.
SHARP = 1.0, STRONGEST, 1.0, 4.0
LASTING = 0.65, 1.0, 0.4, 6.0
CEILING = 1.25  # of the evidence, so that a long event is soon over
HINT, HINT_S = 0.25, 0.33  # the score of a signal that is briefly at its limit
ALARM, WARNING, CLEAR = 1.0, 0.6, 0.4  # scores: in to each state, and out of both
HOLDS = 0.35  # evidence from which a cause holds, once there is a warning
CAUSE_S = 1.5  # a cause is named for this long after it last held, unless an earlier one holds
LONGEST_TICK_S = 0.25  # the most that one tick counts for
NO_DOUBTS: frozenset[str] = frozenset()


def cusum(signals: Sequence[Signal], typical: Array, limit: Array) -> Cusum:
    """The evidence sums, as both the monitor and its calibration use them."""
    strongest = np.array([VAGUE if s.cause == "sequence" else STRONGEST for s in signals])
    return Cusum(typical, limit, strongest, (SHARP, LASTING), CEILING, HINT, HINT_S)


class Fusion:
    """The score is the most evidence that any one signal has gathered."""

    def __init__(self, signals: Sequence[Signal], *pages: Limits) -> None:
        """There are limits for each page of the memory."""
        voters = [signal for signal in signals if signal.cause and signal.name in pages[0]]
        voters.sort(key=lambda signal: CAUSES.index(signal.cause.partition(":")[0]))
        self._names = [signal.name for signal in voters]
        self._causes = [signal.cause for signal in voters]
        self._limits = [np.reshape([own[n] for n in self._names], (-1, 2)).T for own in pages]
        self._sums, self._page = cusum(voters, *self._limits[0]), 0
        self.clear()

    def clear(self) -> None:
        """Forget all evidence."""
        self._sums.clear()
        self._state: State = "normal"
        self._cause, self._cause_age, self._score = 0, inf, 0.0

    def doubts(self) -> frozenset[str]:
        """The name and the cause of every signal that holds, not only the first."""
        if self._score < HOLDS:
            return NO_DOUBTS
        holds = self._sums.evidence >= HOLDS
        return frozenset((*compress(self._names, holds), *compress(self._causes, holds)))

    def judge(
        self, values: Mapping[str, float], dt: float, page: int = 0
    ) -> tuple[State, float, str]:
        """Take in one tick's signals, and return the state, the score and the cause."""
        if page != self._page:
            self._sums.set_limits(*self._limits[page])
            self._page = page
        score = self._sums.add([values[name] for name in self._names], min(dt, LONGEST_TICK_S))
        self._score = score
        if score < CLEAR:
            self._state = "normal"
        elif self._state == "warning" and score >= ALARM:
            self._state = "alarm"
        elif self._state == "normal" and score >= WARNING:
            self._state = "warning"
        if self._state == "normal":
            self._cause_age = inf
            return "normal", score, ""
        first = int((self._sums.evidence >= HOLDS).argmax())
        self._cause_age += dt
        if first <= self._cause or self._cause_age > CAUSE_S:
            self._cause, self._cause_age = first, 0.0
        return self._state, score, self._causes[self._cause]
