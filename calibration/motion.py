"""The odometry's vocabulary.

A few tidy laps understate how much runs differ, so every spread has a floor. Lengths and speeds
are in units of the typical speed, times one second.
"""

from math import exp

import numpy as np

from edge_sa.calibration.ticks import Ticks
from edge_sa.calibration.vocabulary import linear_block, moments
from edge_sa.detectors.motion import pace_facets, place_facets
from edge_sa.manifest import OdometryInfo
from edge_sa.tables import Tables, prefixed
from edge_sa.values import Array

POSITION_FLOOR, SPEED_FLOOR = 0.2, 0.12
DIRECTION_FLOOR, FACING_FLOOR = 0.1, 0.15  # of unit vectors
LINE_FLOOR = 0.26  # metres at 1 m/s; a vehicle four times as fast keeps a line half as well
TURN_FLOOR = 0.06  # rad/s
CORNER = 0.25  # rad/s: lines differ in corners, so the floors are doubled from this rate of turn on
ALONG_ROUTE = 3.0  # extra variance along a cluster, as its ends are no less normal than its middle
VELOCITY_MEMORY_S = 1.0  # the filter's velocity settles on the cluster's over this long
NOWHERE = 1e6  # the mean of a cluster that has no samples, so that nothing matches it

# What clustering weighs, against one for position.
DIRECTION_WEIGHT, SPEED_WEIGHT, TURN_WEIGHT, FACING_WEIGHT = 2.0, 0.7, 0.0, 2.0
PACE_WEIGHT = 4.0  # without places


class MotionData:
    """The generalised states of every tick."""

    def __init__(self, ticks: Ticks, info: OdometryInfo, tick_s: float) -> None:
        self._info, self._tick_s = info, tick_s
        self.states = ticks.table("state", info.axes)
        self._place = ticks.table("place", info.axes, info.yaw)
        self._pace = ticks.table("pace", info.axes)
        self._usable = ticks.follows & (np.abs(ticks.dt / tick_s - 1) < 0.3)

    def features(self) -> Array:
        """Rows to cluster, scaled so that distances between them mean the same in every column."""
        info = self._info
        if not info.places:
            return np.asarray(self._pace * PACE_WEIGHT / [info.speed, 1, info.speed][: info.axes])
        pace = [SPEED_WEIGHT / info.speed, TURN_WEIGHT, SPEED_WEIGHT / info.speed][: info.axes]
        weights = [1 / info.speed] * info.axes + [DIRECTION_WEIGHT] * 2 + pace
        weights += [FACING_WEIGHT] * 2 * info.yaw
        return np.asarray((self._place * weights)[:, np.flatnonzero(weights)])

    def tables(self, labels: Array, size: int) -> Tables:
        """The filter's odometry block, and the clusters as the detector scores them."""
        info, axes, speed = self._info, self._info.axes, self._info.speed
        keep = exp(-self._tick_s / VELOCITY_MEMORY_S)
        A = np.kron([[1, self._tick_s], [0, keep]], np.eye(axes))
        floor = np.repeat([POSITION_FLOOR * speed, SPEED_FLOOR * speed], axes)
        tables = prefixed(
            "motion", **linear_block(self.states, labels, size, A, self._usable, floor)
        )
        empty = np.bincount(labels[labels >= 0], minlength=size)[:, None] == 0

        mean, cov = moments(self._pace, labels, size)
        corner = 1 + np.minimum(np.abs(mean[:, 1:2]) / CORNER, 1)
        straight = np.full((size, 1), SPEED_FLOOR * speed)
        floors = np.hstack([straight, TURN_FLOOR * corner, straight])[:, :axes]
        cov = _independent(cov, pace_facets(axes), floors)
        tables |= prefixed("pace", mean=np.where(empty, NOWHERE, mean), cov=cov)
        if info.places:
            mean, cov = moments(self._place, labels, size)
            facing = [FACING_FLOOR * corner] * 2 * info.yaw
            floors = np.hstack([*[DIRECTION_FLOOR * corner] * 2, floors, *facing])
            cov = self._place_cov(mean, cov, LINE_FLOOR * speed**0.5 * corner, floors)
            tables |= prefixed("place", mean=np.where(empty, NOWHERE, mean), cov=cov)
        return tables

    def _place_cov(self, mean: Array, cov: Array, line: Array, floors: Array) -> Array:
        """Each facet depends on the position within the cluster, and on no other facet."""
        info, axes = self._info, self._info.axes
        where = cov[:, :axes, :axes] + line[..., None] ** 2 * np.eye(axes)
        slope = cov[:, axes:, :axes] @ np.linalg.inv(where)
        rest = cov[:, axes:, axes:] - slope @ cov[:, :axes, axes:]
        rest = _independent(rest, place_facets(axes, info.yaw)[1:], floors)
        way = np.pad(mean[:, axes : axes + 2, None], [(0, 0), (0, axes - 2), (0, 0)])
        along = way @ way.transpose(0, 2, 1)
        where = where + ALONG_ROUTE * along @ cov[:, :axes, :axes] @ along
        cross = slope @ where
        return np.block(
            [[where, cross.transpose(0, 2, 1)], [cross, cross @ slope.transpose(0, 2, 1) + rest]]
        )


def _independent(cov: Array, facets: list[tuple[int, float]], floors: Array) -> Array:
    """Drop the links between facets, pool with the other clusters, and add the floors."""
    facet = np.repeat(np.arange(len(facets)), [size for size, _ in facets])
    pooled = (cov + np.diag(np.einsum("kii->i", cov) / len(cov))) / 2
    return np.asarray(
        pooled * (facet[:, None] == facet) + floors[..., None] ** 2 * np.eye(len(facet))
    )
