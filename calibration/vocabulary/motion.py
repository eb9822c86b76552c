"""The odometry's vocabulary.

A few tidy laps understate how much runs differ, so every spread has a floor. Lengths and speeds
are in units of the typical speed, times one second.
"""

from math import exp

import numpy as np

from edge_sa.bundle import schema
from edge_sa.bundle.manifest import Manifest
from edge_sa.bundle.tables import Tables
from edge_sa.calibration.data.route import line_floor
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.calibration.vocabulary.graph import (
    CORNER,
    COURSE_FLOOR,
    FACING_FLOOR,
    TURN_FLOOR,
)
from edge_sa.calibration.vocabulary.statistics import linear_block, moments
from edge_sa.estimation.motion import place_groups
from edge_sa.estimation.odometry import MOVING
from edge_sa.estimation.pace import pace_groups
from edge_sa.values import Array

POSITION_FLOOR, SPEED_FLOOR = 0.2, 0.12
ALONG_ROUTE = 3.0  # extra variance along a cluster, as its ends are no less normal than its middle
VELOCITY_MEMORY_S = 1.0  # the filter's velocity settles on the cluster's over this long
NOWHERE = 1e6  # the mean of a cluster that has no samples, so that nothing matches it

# What clustering weighs, against one for position.
DIRECTION_WEIGHT, SPEED_WEIGHT, TURN_WEIGHT, FACING_WEIGHT = 2.0, 0.7, 0.0, 2.0
PACE_WEIGHT = 4.0  # without places


class MotionData:
    """The generalised states of every tick."""

    def __init__(self, ticks: Ticks, manifest: Manifest) -> None:
        info, tick_s = manifest.odometry, manifest.tick_s
        assert info
        self._info, self._tick_s, self._rotates = info, tick_s, "rotation" in manifest.features
        self.states = ticks.table("state", info.axes)
        self._place = ticks.table("place", info.axes, info.yaw)
        self._pace = ticks.table("pace", info.axes)
        self._usable = ticks.regular(tick_s)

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
        arcs = self._arcs(labels, size)
        A = self._dynamics(moments(self.states, labels, size)[0], arcs)
        floor = np.repeat([POSITION_FLOOR * speed, SPEED_FLOOR * speed], axes)
        tables = schema.MOTION.write(
            linear_block(self.states, labels, size, A, self._usable, floor)
        )
        tables |= schema.ARCS.write(arcs)
        empty = np.bincount(labels[labels >= 0], minlength=size)[:, None] == 0

        mean, cov = moments(self._pace, labels, size)
        corner = 1 + np.minimum(np.abs(mean[:, 1:2]) / CORNER, 1)
        straight = np.full((size, 1), SPEED_FLOOR * speed)
        floors = np.hstack([straight, TURN_FLOOR * corner, straight])[:, :axes]
        cov = _independent(cov, pace_groups(axes), floors)
        tables |= schema.PACE.write(schema.Gaussians(np.where(empty, NOWHERE, mean), cov))
        if info.places:
            mean, cov = moments(self._place, labels, size)
            facing = [FACING_FLOOR * corner] * 2 * info.yaw
            floors = np.hstack([*[COURSE_FLOOR * corner] * 2, floors, *facing])
            cov = self._place_cov(mean, cov, line_floor(speed) * corner, floors)
            tables |= schema.PLACE.write(schema.Gaussians(np.where(empty, NOWHERE, mean), cov))
        return tables

    def _arcs(self, labels: Array, size: int) -> Array:
        """Each cluster's acceleration along its way, over its speed, and its rate of turn."""
        axes = self._info.axes
        after = self.states[:, axes : axes + 2] @ [1, 1j]
        before = np.roll(after, 1)
        rows = self._usable & (labels >= 0) & np.isfinite(after + before)
        middle, change = (after + before)[rows] / 2, (after - before)[rows] / self._tick_s
        gain = change * middle.conjugate()
        # At rest the direction is noise, so slow clusters lean towards a straight line.
        weight = np.bincount(
            labels[rows], abs(middle) ** 2 + (MOVING * self._info.speed) ** 2, size
        )
        sums = np.column_stack([np.bincount(labels[rows], v, size) for v in (gain.real, gain.imag)])
        return np.asarray(sums / (weight[:, None] + self._info.speed**2))

    def _dynamics(self, mean: Array, arcs: Array) -> Array:
        """A coordinated turn, whose velocity settles on that of the cluster's arc at this point.

        That is Slavic 6.7 to first order, so it is linear and stays finite on a straight line.
        """
        info, axes, dt = self._info, self._info.axes, self._tick_s
        keep = exp(-dt / VELOCITY_MEMORY_S)
        A = np.tile(np.kron([[1, dt], [0, keep]], np.eye(axes)), (len(arcs), 1, 1))
        if not self._rotates:
            return A
        rate, horizontal = arcs @ [1, 1j], slice(axes, axes + 2)
        keep = keep if info.places else 1.0  # without places, a cluster has no direction
        A[:, horizontal, horizontal] = keep * _matrices(np.exp(1j * rate.imag * dt))
        A[:, :2, horizontal] = dt * _matrices(np.exp(0.5j * rate.imag * dt))
        way = mean[:, horizontal, None]
        squares = np.maximum((way**2).sum(1, keepdims=True), (MOVING * info.speed) ** 2)
        along = way @ way.transpose(0, 2, 1) / squares
        A[:, horizontal, :2] = (1 - keep) * _matrices(rate) @ along
        return A

    def _place_cov(self, mean: Array, cov: Array, line: Array, floors: Array) -> Array:
        """Each feature group depends on the position within the cluster, and on no other."""
        info, axes = self._info, self._info.axes
        where = cov[:, :axes, :axes] + line[..., None] ** 2 * np.eye(axes)
        slope = cov[:, axes:, :axes] @ np.linalg.inv(where)
        rest = cov[:, axes:, axes:] - slope @ cov[:, :axes, axes:]
        rest = _independent(rest, place_groups(axes, info.yaw)[1:], floors)
        way = np.pad(mean[:, axes : axes + 2, None], [(0, 0), (0, axes - 2), (0, 0)])
        along = way @ way.transpose(0, 2, 1)
        where = where + ALONG_ROUTE * along @ cov[:, :axes, :axes] @ along
        cross = slope @ where
        return np.block(
            [[where, cross.transpose(0, 2, 1)], [cross, cross @ slope.transpose(0, 2, 1) + rest]]
        )


def _matrices(factors: Array) -> Array:
    """Multiplying by each complex factor, as a real matrix."""
    return np.array([[factors.real, -factors.imag], [factors.imag, factors.real]]).transpose(
        2, 0, 1
    )


def _independent(cov: Array, feature_groups: list[tuple[int, float]], floors: Array) -> Array:
    """Drop the links between feature groups, pool with the other clusters, and add the floors."""
    group = np.repeat(np.arange(len(feature_groups)), [size for size, _ in feature_groups])
    pooled = (cov + np.diag(np.einsum("kii->i", cov) / len(cov))) / 2
    return np.asarray(
        pooled * (group[:, None] == group) + floors[..., None] ** 2 * np.eye(len(group))
    )
