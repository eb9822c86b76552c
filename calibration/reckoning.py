"""How the channels tell the speed and the turn, and how fast dead reckoning goes wrong."""

import numpy as np

from edge_sa.calibration.lesson import Learned, Lesson
from edge_sa.calibration.ticks import Ticks
from edge_sa.calibration.vocabulary import ridge
from edge_sa.detectors.channels import FILTERS, PACE
from edge_sa.detectors.reckoning import channel_pace
from edge_sa.odometry import TURN_S, VELOCITY_S
from edge_sa.values import Array

FOLDS = 3
SPAN_S = 10.0  # over which errors are summed
FLOORS = 0.05, 0.01  # after a second: share of its travel, and radians


def learn_reckoning(lesson: Lesson) -> Learned:
    """The channels are used if they do better on held-out stretches than a straight line does."""
    manifest, ticks = lesson.model.manifest, lesson.ticks
    assert manifest.odometry
    pace = ticks.table("pace", 2)
    floors = np.square([FLOORS[0] * manifest.odometry.speed, FLOORS[1]])
    blind = _wander(pace - [np.nanmean(pace[:, 0]), 0], ticks, manifest.tick_s) + floors
    tables = {"reckoning/wander": np.array([blind, blind])}
    if lesson.channels is None:
        return Learned(tables)
    # The odometry's own speed and turn are means over the recent past.
    for column, lag_s in enumerate((VELOCITY_S / 2, (VELOCITY_S + TURN_S) / 2)):
        pace[:, column] = ticks.later(pace[:, column], lag_s)
    known = np.isfinite(pace).all(1) & np.isfinite(lesson.channels.states[:, :-PACE]).all((1, 2))
    errors, folds = np.full_like(pace, np.nan), ticks.folds(FOLDS)
    for fold in range(FOLDS):
        held, rest = known & (folds == fold), known & (folds != fold)
        weights = _fit(lesson.channels.filtered[rest], pace[rest])
        errors[held] = pace[held] - np.transpose(
            channel_pace(weights, lesson.channels.filtered[held])
        )
    wander = _wander(errors, ticks, manifest.tick_s) + floors
    if known.mean() > 0.5 and wander[1] < blind[1]:
        tables["reckoning/wander"][1] = wander
        tables["reckoning/weights"] = _fit(lesson.channels.filtered[known], pace[known])
    return Learned(tables)


def _fit(filtered: Array, pace: Array) -> Array:
    X = np.c_[filtered[:, : -PACE * FILTERS - 1], filtered[:, -1]]
    speed = ridge(X.T @ X, X.T @ pace[:, 0], len(X))
    scale = np.abs(pace[:, 0]).sum() / max(len(X), 1) + 1e-3
    both = np.c_[X, X * np.maximum(X @ speed, 0)[:, None] / scale]
    turn, curvature = np.split(ridge(both.T @ both, both.T @ pace[:, 1], len(X)), 2)
    return np.column_stack([speed, turn, curvature / scale])


def _wander(errors: Array, ticks: Ticks, tick_s: float) -> Array:
    """The variance that the sums of each column gain in a second."""
    sums = np.cumsum(np.nan_to_num(errors) * ticks.dt[:, None], 0)
    span = min(round(SPAN_S / tick_s), len(sums) // 2)
    return np.asarray(np.mean((sums[span:] - sums[:-span]) ** 2, 0) / (span * tick_s))
