"""From many signals to one score, a state and a cause."""

from collections.abc import Mapping, Sequence

import numpy as np

from edge_sa.cython_ext import Accumulator
from edge_sa.signals import Signal
from edge_sa.values import CAUSES, Array, State

PATIENCE_S = 1.0  # a signal at twice its limit takes about this long to raise an alarm
STRONGEST = 4.0  # times the limit; more counts no faster, so that one bad sample is no alarm
VAGUE = 1.8  # the same for the cause `sequence`, so that a more telling one comes first
CEILING = 1.5  # of accumulated evidence, so that a long event is soon over
RECOVERY = 2.0  # evidence falls this much faster than it rises
HINT = 0.25  # the score of a signal that stays just below its limit
ALARM, WARNING, CLEAR = 1.0, 0.6, 0.4  # scores: in to each state, and out of both
LONGEST_TICK_S = 0.25  # the most that one tick counts for


def accumulator(signals: Sequence[Signal], typical: Array, limit: Array) -> Accumulator:
    """The evidence sums, as both the monitor and its calibration use them."""
    strongest = np.array([VAGUE if s.cause == "sequence" else STRONGEST for s in signals])
    return Accumulator(typical, limit, strongest, PATIENCE_S, CEILING, RECOVERY, HINT)


class Fusion:
    """The score is the most evidence that any one signal has gathered."""

    def __init__(self, signals: Sequence[Signal], limits: Mapping[str, tuple[float, float]]):
        voters = [signal for signal in signals if signal.cause and signal.name in limits]
        voters.sort(key=lambda signal: CAUSES.index(signal.cause.partition(":")[0]))
        self._names = [signal.name for signal in voters]
        self._causes = [signal.cause for signal in voters]
        typical, limit = np.reshape([limits[name] for name in self._names], (-1, 2)).T
        self._sums = accumulator(voters, typical, limit)
        self._values = np.zeros(len(voters))
        self._state: State = "normal"

    def clear(self) -> None:
        """Forget all evidence."""
        self._sums.clear()
        self._state = "normal"

    def judge(self, values: Mapping[str, float], dt: float) -> tuple[State, float, str]:
        """Take in one tick's signals, and return the state, the score and the cause."""
        self._values[:] = [values[name] for name in self._names]
        score = self._sums.add(self._values, min(dt, LONGEST_TICK_S))
        if score < CLEAR:
            self._state = "normal"
        elif self._state == "warning" and score >= ALARM:
            self._state = "alarm"
        elif self._state == "normal" and score >= WARNING:
            self._state = "warning"
        if self._state == "normal":
            return "normal", score, ""
        holds = self._sums.evidence >= min(WARNING, score)
        return self._state, score, self._causes[holds.argmax()]
