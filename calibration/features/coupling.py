"""The vocabularies of channels and of motion, and the dictionary that joins them with the video."""

import numpy as np

from edge_sa.bundle.tables import Tables
from edge_sa.calibration.features.learner import Learned, TrainingData, learns, plain_words
from edge_sa.calibration.vocabulary.statistics import ridge
from edge_sa.detectors import coupling
from edge_sa.errors import InputError
from edge_sa.estimation.channels import PACE, spans_of
from edge_sa.values import Array

RESOLUTION = 0.2  # of words, in standard deviations
COARSEST = 8.0  # times that, for a column that goes with nothing
MOST_ENTRIES = 4096


@learns(coupling.Coupling)
def learn_coupling(training: TrainingData) -> Learned:
    """Count which words meet, each side a moment after the other."""
    manifest, ticks = training.model.manifest, training.ticks
    assert training.channels is not None
    tables: dict[str, Array] = {}
    outer, inner, sizes, pace_words = [], [], [], None
    values = coupling.smoothed(training.channels.states, training.channels.filtered)
    scales = np.full(values.shape[1], RESOLUTION)
    if info := manifest.odometry:
        own, pace = values[:, :-PACE], values[:, -PACE:][:, : info.axes]
        scales = _scales(own, pace)
        pace_words, words = plain_words("the motion", pace, _scales(pace, own), training.rng)
        outer, sizes = [words], [words.max() + 1]
    if manifest.camera:
        outer.append(np.array([p.places.argmax() if p else -1 for p in training.percepts]))
        sizes.append(training.size)
    for i, span in enumerate(spans_of(manifest.groups)):
        vocabulary, words = plain_words("a group", values[:, span], scales[span], training.rng)
        tables |= coupling.INNER.numbered(i).write(vocabulary)
        inner.append(words)
    # Timing differs from run to run, so every lag up to twice the usual one counts.
    lags = np.arange(2 * coupling.ticks_ahead(manifest) + 1)
    early = np.repeat(np.arange(len(ticks) - lags[-1]), len(lags))
    late = early + np.resize(lags, len(early))

    def count(labels: Array) -> Tables:
        kept = (ticks.run[early] == ticks.run[late]) & (labels[early] >= 0) & (labels[late] >= 0)
        pairs = (early[kept], late[kept]), (late[kept], early[kept])
        counted: dict[str, Array] = {}
        for i, words in enumerate(inner):
            rows = (np.column_stack([words[a], *(o[b] for o in outer)]) for a, b in pairs)
            dictionaries = coupling.Dictionaries(*map(_entries, rows))
            counted |= coupling.DICTIONARIES.numbered(i).write(dictionaries)
        return counted

    # The camera's signals are validated on the frames that it never saw, and so are these.
    tables |= count(np.where(training.unseen, -1, training.labels))
    tables |= coupling.OUTER.write(coupling.OuterWords(np.array(sizes), pace_words))
    return Learned(tables, count)


def _scales(values: Array, others: Array) -> Array:
    """How finely to tell each column apart: coarsely, if the other side says little about it."""
    rows = np.isfinite(values).all(1)
    X, Y = np.nan_to_num(others[rows]), values[rows] - values[rows].mean(0)
    X = np.c_[X, np.abs(X), np.ones(len(X))]
    left = (Y - X @ ridge(X.T @ X, X.T @ Y, len(X))).var(0) / (Y.var(0) + 1e-12)
    vagueness = (left + 0.1) / (1.01 - left)
    return np.asarray(RESOLUTION * np.minimum(vagueness / vagueness.min(), COARSEST))


def _entries(rows: Array) -> Array:
    shape = rows.max(0, initial=0) + 1
    codes = np.ravel_multi_index(tuple(rows[(rows >= 0).all(1)].T), shape)
    codes, counts = np.unique(codes, return_counts=True)
    if not len(counts):
        raise InputError("too little to learn a coupling from: a group of channels barely overlaps")
    entries: Array = np.c_[(*np.unravel_index(codes, shape), counts)]
    return entries[np.argsort(-counts)[:MOST_ENTRIES]]
