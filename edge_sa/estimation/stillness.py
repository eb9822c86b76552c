"""For how long each channel, and each whole group of them, has held still."""

from collections.abc import Mapping
from math import hypot, inf

import numpy as np

from edge_sa.bundle.manifest import GroupInfo, OdometryInfo
from edge_sa.estimation.channels import PACE, spans_of
from edge_sa.estimation.odometry import MOVING
from edge_sa.estimation.state import Stateful
from edge_sa.values import Array

LOOK_S = 0.5  # between two comparisons
END_STOP = 2.0  # standard deviations; a channel that holds still farther out may be saturated
ROUNDING = 1e-9
FROZEN_S, FROZEN_TIMES = 3.0, 5.0  # at least so long, and so many times as long as was ever seen


class Stillness(Stateful):
    """`seconds` has a row for each channel and then each group: under way, and at rest."""

    STATE = ("seconds", "_row", "_age_s")

    def __init__(
        self, groups: Mapping[str, GroupInfo], odometry: OdometryInfo | None, varies: Array
    ) -> None:
        """`varies` marks the channels that ever changed. The others have no say."""
        self._starts, self._varies = np.array([span.start for span in spans_of(groups)]), varies
        self._slowest = MOVING * odometry.speed if odometry else None
        self._row, self._age_s = np.full(len(varies), np.nan), inf
        self.seconds = np.zeros((len(varies) + len(groups), 2))

    def at_rest(self, row: Array) -> bool:
        """Without odometry a vehicle counts as under way, and with lost odometry as at rest."""
        return self._slowest is not None and not hypot(row[-PACE], row[-1]) > self._slowest

    def step(self, dt: float, row: Array, states: Array) -> bool:
        """Take in a tick's row and its standardised states. Return whether it was compared."""
        self._age_s += dt
        if self._age_s < LOOK_S:
            return False
        values, elapsed = row[:-PACE], min(self._age_s, 2 * LOOK_S)
        same = np.abs(values - self._row) <= ROUNDING * np.abs(values)
        self._row, self._age_s = values.copy(), 0.0
        if not np.count_nonzero(channels := same & self._varies):
            self.seconds.fill(0)
            return True
        channels &= np.abs(states[:-PACE, 0]) < END_STOP
        groups = np.logical_and.reduceat(same | ~self._varies, self._starts)
        groups &= np.logical_or.reduceat(channels, self._starts)
        self.seconds[:, int(self.at_rest(row))] += elapsed
        self.seconds[~np.concatenate([channels, groups])] = 0
        return True
