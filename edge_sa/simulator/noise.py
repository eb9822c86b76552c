"""Slow random variation and uneven sample times."""

from collections.abc import Iterator
from math import exp, sqrt
from random import Random

JITTER = 0.2  # of a period, either way
DROPPED = 0.01  # of all samples


class Wander:
    """An Ornstein-Uhlenbeck process: it has a fixed spread and forgets in about `seconds`."""

    def __init__(self, random: Random, spread: float, seconds: float) -> None:
        self._random, self._spread, self._seconds = random, spread, seconds
        self._value = random.gauss(0.0, spread)

    def after(self, dt: float) -> float:
        """Advance by `dt` seconds and return the value."""
        kept = exp(-dt / self._seconds)
        self._value = self._random.gauss(kept * self._value, self._spread * sqrt(1 - kept * kept))
        return self._value


def sample_times(random: Random, rate: float, seconds: float) -> Iterator[float]:
    """Yield the times at which a sensor reports, to a tenth of a millisecond."""
    for index in range(int(seconds * rate)):
        if random.random() >= DROPPED:
            yield round((index + JITTER + random.uniform(-JITTER, JITTER)) / rate, 4)
