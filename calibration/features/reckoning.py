"""How the channels tell the speed and the turn, and how fast dead reckoning goes wrong."""

import numpy as np

from edge_sa.bundle import schema
from edge_sa.bundle.tables import Tables
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.calibration.features.learner import Learned, TrainingData, learns
from edge_sa.calibration.vocabulary.statistics import ridge
from edge_sa.detectors.reckoning import RECKONING, Reckoning, ReckoningTables, channel_pace
from edge_sa.estimation.channels import FILTERS, PACE
from edge_sa.estimation.odometry import TURN_S, VELOCITY_S
from edge_sa.values import Array

FOLDS = 3
SPAN_S = 10.0  # over which errors are summed
TRAVEL_FLOOR, HEADING_FLOOR_RAD = 0.05, 0.01  # errors after a second; the first is a share


@learns(Reckoning)
def learn_reckoning(training: TrainingData) -> Learned:
    """The channels are used if they do better on held-out stretches than the clusters do."""
    manifest, ticks = training.model.manifest, training.ticks
    assert manifest.odometry
    pace = ticks.table("pace", 2)
    floors = np.square([TRAVEL_FLOOR * manifest.odometry.speed, HEADING_FLOOR_RAD])
    span = min(round(SPAN_S / manifest.tick_s), len(ticks) // 2)
    # Without a route, which cluster came next says little about another day.
    expected = np.array([np.nanmean(pace[:, 0]) * span * manifest.tick_s, 0])
    if manifest.odometry.route:
        by_cluster = _by_clusters(training.model.tables, span, manifest.tick_s)
        expected = by_cluster[training.labels[:-span]]
    blind = _wander(pace, ticks, span, expected) + floors
    tables = RECKONING.write(ReckoningTables(np.array([blind, blind])))
    if training.channels is None:
        return Learned(tables)
    # The odometry's own speed and turn are means over the recent past.
    for column, lag_s in enumerate((VELOCITY_S / 2, (VELOCITY_S + TURN_S) / 2)):
        pace[:, column] = ticks.later(pace[:, column], lag_s)
    known = np.isfinite(pace).all(1) & np.isfinite(training.channels.states[:, :-PACE]).all((1, 2))
    filtered = training.channels.filtered
    errors, folds = np.full_like(pace, np.nan), ticks.folds(FOLDS)
    for fold in range(FOLDS):
        held, rest = known & (folds == fold), known & (folds != fold)
        weights = _fit(filtered[rest], pace[rest])
        errors[held] = pace[held] - np.transpose(channel_pace(weights, filtered[held]))
    wander = _wander(errors, ticks, span, 0.0) + floors
    if known.mean() > 0.5 and wander[1] < blind[1]:
        weights = _fit(filtered[known], pace[known])
        tables = RECKONING.write(ReckoningTables(np.array([blind, wander]), weights))
    return Learned(tables)


def _fit(filtered: Array, pace: Array) -> Array:
    X = np.c_[filtered[:, : -PACE * FILTERS - 1], filtered[:, -1]]
    speed = ridge(X.T @ X, X.T @ pace[:, 0], len(X))
    scale = np.abs(pace[:, 0]).sum() / max(len(X), 1) + 1e-3
    both = np.c_[X, X * np.maximum(X @ speed, 0)[:, None] / scale]
    turn, curvature = np.split(ridge(both.T @ both, both.T @ pace[:, 1], len(X)), 2)
    return np.column_stack([speed, turn, curvature / scale])


def _by_clusters(tables: Tables, span: int, tick_s: float) -> Array:
    """The distance and the rotation that each cluster leads to in so many ticks, on average."""
    moves = schema.CHAIN.read(tables).rates.mean(0) * tick_s
    moves /= np.maximum(moves.sum(1, keepdims=True), 1)
    moves += np.diag(1 - moves.sum(1))
    pace = np.c_[schema.PACE.read(tables).mean[:, 0], schema.ARCS.read(tables)[:, 1]]
    total = np.zeros((len(moves), 2))
    for _ in range(span):
        total = pace * tick_s + moves @ total
    return total


def _wander(rates: Array, ticks: Ticks, span: int, expected: Array | float) -> Array:
    """The variance about what is `expected` that the sums of each column gain in a second."""
    sums = np.cumsum(np.nan_to_num(rates) * ticks.dt[:, None], 0)
    errors = sums[span:] - sums[:-span] - expected
    return np.asarray(np.mean(errors**2, 0) / (span * ticks.dt.mean()))
