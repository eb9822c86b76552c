"""States that change only slowly in a flight, such as a trim or a sensor's offset."""

from math import inf

from edge_sa.estimation.state import Stateful

SETTLE_S = 4.0  # at first, in which any value is believed


class SlowState(Stateful):
    """The mean of about the last `memory_s`, which a fault can hardly drag along.

    Once settled, it takes any departure of more than `step` for one of that size. It stays within
    `bound` of zero. Its `value` is complex, so that it can be a horizontal vector too.
    """

    STATE = ("value", "seconds")

    def __init__(self, memory_s: float, step: float, bound: float = inf) -> None:
        self._memory_s, self._step, self._bound = memory_s, step, bound
        self.clear()

    def clear(self) -> None:
        """Begin another flight."""
        self.value, self.seconds = 0j, 0.0

    def follow(self, observed: complex, dt: float) -> complex:
        """Take in a value that held for `dt`, and return what the state leaves of it."""
        if observed == observed and dt > 0:
            change, self.seconds = observed - self.value, self.seconds + dt
            if self.seconds > max(SETTLE_S, dt):
                change = _limited(change, self._step)
            share = min(dt / min(self.seconds, self._memory_s), 1.0)
            self.value = _limited(self.value + share * change, self._bound)
        return observed - self.value


def _limited(value: complex, most: float) -> complex:
    return value * (most / abs(value)) if abs(value) > most else value
