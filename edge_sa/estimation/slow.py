"""States that change only slowly in a flight, such as a sensor's offset."""

from edge_sa.estimation.state import Stateful

SETTLE_S = 4.0  # at first, in which any value is believed


class SlowState(Stateful):
    """The mean of about the last `memory_s`, which a fault can hardly drag along.

    Once settled, it takes any departure of more than `step` for one of that size. Its `value` is
    complex, so that it can be a horizontal vector too.
    """

    STATE = ("value", "seconds")

    def __init__(self, memory_s: float, step: float) -> None:
        self._memory_s, self._step = memory_s, step
        self.clear()

    def clear(self) -> None:
        """Begin another flight."""
        self.value, self.seconds = 0j, 0.0

    def follow(self, observed: complex, dt: float) -> complex:
        """Take in a value that held for `dt`, and return what the state leaves of it."""
        if observed == observed and dt > 0:
            change, self.seconds = observed - self.value, self.seconds + dt
            if self.seconds > max(SETTLE_S, dt) and abs(change) > self._step:
                change *= self._step / abs(change)
            share = min(dt / min(self.seconds, self._memory_s), 1.0)
            self.value += share * change
        return observed - self.value
