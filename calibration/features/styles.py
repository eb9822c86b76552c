"""A vocabulary for each labelled style of driving, and how to weigh their anomalies (6.3.1)."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from edge_sa.bundle.manifest import Manifest
from edge_sa.bundle.tables import Tables
from edge_sa.calibration.data.runs import Collection
from edge_sa.calibration.data.ticks import Ticks, tabulate
from edge_sa.calibration.features.learner import auxiliary_vocabulary
from edge_sa.detectors import style
from edge_sa.errors import InputError
from edge_sa.recording import Recording
from edge_sa.values import Array

RESOLUTION = 0.15  # of clusters, in standard deviations
SHRINKAGE, ANOMALY_SHRINKAGE = 0.02, 5.0  # of their variances

log = logging.getLogger(__name__)


def learn_styles(
    manifest: Manifest, styles: Mapping[str, Sequence[Recording]], seed: int
) -> Tables:
    """`styles` has the recordings of each."""
    rng = np.random.default_rng(seed)
    if not manifest.odometry or len(styles) < 2:
        raise InputError("--style needs odometry, and two styles or more")
    manners = [_manners(name, own, manifest) for name, own in styles.items()]
    scale = RESOLUTION * (np.nanstd(np.vstack([states for _, states in manners]), 0) + 1e-6)
    tables: dict[str, Array] = {}
    words = [auxiliary_vocabulary(rows, scale, own, manifest.tick_s, rng) for own, rows in manners]
    # Graph matching: a cluster is a style's own if it is far from every cluster of the others.
    nodes = [vocabulary.block.mean / scale for vocabulary in words]
    for i, own in enumerate(nodes):
        distances = np.sum([cdist(own, other).min(1) for other in nodes], 0)
        shares = distances / max(distances.max(), 1e-9)
        tables |= style.STYLE.numbered(i).write(style.StyleTables(*words[i], shares))
    windows = [_windows(tables, len(styles), manifest.tick_s, *manner) for manner in manners]
    return tables | _weights(windows)


def _manners(name: str, recordings: Sequence[Recording], manifest: Manifest) -> tuple[Ticks, Array]:
    assert manifest.odometry
    data, rows = Collection.like(manifest), []
    for recording in recordings:
        data.add(recording)
    if data.runs:
        ticks = tabulate(data.runs, replace(manifest, groups={}))
        for span in ticks.spans():
            manner = style.Manner(manifest.odometry.speed)
            rows += [manner.step(ticks.motions[row]) for row in span]
    if sum(map(bool, rows)) * manifest.tick_s < style.WINDOW_S:
        raise InputError(f"style {name}: too little to learn from; it needs a minute under way")
    missing = np.full(len(next(filter(None, rows))), np.nan)
    return ticks, np.array([row or missing for row in rows])


def _windows(tables: Tables, count: int, tick_s: float, ticks: Ticks, states: Array) -> Array:
    """The summary of each minute of these ticks."""
    filters, known = style.StyleFilters(tables, count, tick_s, 0), np.isfinite(states).all(1)
    rows = np.array(list(map(filters.step, ticks.dt[known].tolist(), states[known].tolist())))
    parts = np.array_split(rows, max(round(len(rows) * tick_s / style.WINDOW_S), 2))
    return np.array([style.summary(part.sum(0)) for part in parts])


def _weights(windows: list[Array]) -> dict[str, Array]:
    """A linear discriminant, in place of the paper's grid search for its alpha and beta."""
    means = np.array([part.mean(0) for part in windows])
    cov = np.mean([np.cov(part.T) for part in windows], 0)
    # Each filter has seen its own style's minutes, so anomalies are trusted less than they seem.
    shrinkage = np.full(len(cov), SHRINKAGE + len(cov) / sum(map(len, windows)) / 4)
    shrinkage[-2 * style.LEVELS * (len(windows) - 1) :] = ANOMALY_SHRINKAGE
    weights = -np.linalg.solve(cov + np.diag(shrinkage * cov.diagonal() + 1e-9), means.T).T
    bias = -(weights * means).sum(1) / 2
    right = [(part @ weights.T + bias).argmin(1) == i for i, part in enumerate(windows)]
    log.info("%.0f%% of the minutes learned from get their style", 100 * np.hstack(right).mean())
    return style.DISCRIMINANT.write(style.Discriminant(weights, bias))
