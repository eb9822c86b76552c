"""From many signals to one score, a state and a cause."""

from collections.abc import Mapping, Sequence
from itertools import compress
from math import inf
from typing import NamedTuple

import numpy as np

from edge_sa.bundle.manifest import Limits
from edge_sa.cython_ext import Cusum
from edge_sa.estimation.signals import Signal
from edge_sa.estimation.state import Stateful
from edge_sa.values import CAUSES, Array, State


class Tier(NamedTuple):
    """Evidence gathers while a signal is above the threshold, and fades while it is below."""

    threshold: float
    cap: float
    rise_per_s: float
    fall_per_s: float


class Judgement(NamedTuple):
    """`active` has the name and the cause of every signal that holds."""

    state: State
    score: float = 0.0
    cause: str = ""
    active: frozenset[str] = frozenset()


# Signals are measured from 0 at their typical value to 1 at their limit.
STRONGEST = 4.0  # more counts no faster, so that one bad sample is no alarm
VAGUE = 1.8  # the same for the cause `sequence`, so that a more telling one comes first
SHARP = Tier(threshold=1.0, cap=STRONGEST, rise_per_s=1.0, fall_per_s=4.0)
LASTING = Tier(threshold=0.65, cap=1.0, rise_per_s=0.4, fall_per_s=6.0)
CEILING = 1.25  # of the evidence, so that a long event is soon over
HINT, HINT_S = 0.25, 0.33  # the score of a signal that is briefly at its limit
ALARM, WARNING, CLEAR = 1.0, 0.6, 0.4  # scores: in to each state, and out of both
HOLDS = 0.35  # evidence from which a cause holds, once there is a warning
CAUSE_S = 1.5  # a cause is named for this long after it last held, unless an earlier one holds
LONGEST_TICK_S = 0.25  # the most that one tick counts for


def cusum(signals: Sequence[Signal], typical: Array, limit: Array) -> Cusum:
    """The evidence sums, as both the monitor and its calibration use them."""
    strongest = np.array([VAGUE if s.cause == "sequence" else STRONGEST for s in signals])
    return Cusum(typical, limit, strongest, (SHARP, LASTING), CEILING, HINT, HINT_S)


class Fusion(Stateful):
    """The score is the most evidence that any one signal has gathered."""

    STATE = ("_sums", "_page", "_state", "_cause", "_cause_age")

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
        self._cause, self._cause_age = 0, inf

    def judge(self, values: Mapping[str, float], dt: float, page: int = 0) -> Judgement:
        """Take in one tick's signals."""
        if page != self._page:
            self._sums.set_limits(*self._limits[page])
            self._page = page
        score = self._sums.add([values[name] for name in self._names], min(dt, LONGEST_TICK_S))
        active = frozenset[str]()
        if score >= HOLDS:
            holds = self._sums.evidence >= HOLDS
            active = frozenset((*compress(self._names, holds), *compress(self._causes, holds)))
        if score < CLEAR:
            self._state = "normal"
        elif self._state == "warning" and score >= ALARM:
            self._state = "alarm"
        elif self._state == "normal" and score >= WARNING:
            self._state = "warning"
        if self._state == "normal":
            self._cause_age = inf
            return Judgement("normal", score, "", active)
        first = int(holds.argmax())
        self._cause_age += dt
        if first <= self._cause or self._cause_age > CAUSE_S:
            self._cause, self._cause_age = first, 0.0
        return Judgement(self._state, score, self._causes[self._cause], active)
