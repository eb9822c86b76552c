"""A low-pass filter that hides when exactly a source samples."""

from collections.abc import Sequence
from math import isnan

import numpy as np

from edge_sa.estimation.state import Stateful
from edge_sa.values import Array

STAGE_S = 0.15


class Smoother(Stateful):
    """Two low-pass stages, whose difference is the rate of change. A gap starts them afresh."""

    STATE = ("_first", "value", "age_s")

    def __init__(self) -> None:
        self.age_s = -1.0
        self._first = self.value = np.zeros(0)

    def step(self, dt: float, row: Sequence[float]) -> bool:
        """Return whether it has had the time to settle."""
        if isnan(sum(row)):
            self.age_s = -1.0
        elif self.age_s < 0:
            self._first, self.value, self.age_s = np.array(row), np.array(row), 0.0
        else:
            share, self.age_s = dt / (STAGE_S + dt), self.age_s + dt
            self._first = self._first + share * (np.array(row) - self._first)
            self.value = self.value + share * (self._first - self.value)
        return self.age_s > 3 * STAGE_S

    @property
    def rate(self) -> Array:
        """For each second."""
        return np.asarray((self._first - self.value) / STAGE_S)
