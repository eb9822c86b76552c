"""Each cluster's statistics, and how clusters follow one another (Slavic, 3.7.2).

A label of -1 leaves a tick out, which is how cross-validation holds data back.
"""

import numpy as np
from scipy.spatial.distance import cdist

from edge_sa.cython_ext import Block, Transitions
from edge_sa.values import Array

DWELL_BINS = 4  # each half a cluster's mean dwell time long
NEIGHBOURS = 4  # nearest clusters, to which a move is possible although none was seen
UNSEEN_MOVES = 0.3  # as if so many moves to those neighbours had been seen
ANYWHERE = 1e-3  # rate per second of a move to any cluster at all
RIDGE = 5e-4  # for each row
ROUNDING = 1e-6  # of each variance, so that a long, thin cluster stays positive in float32
POOLING = 5  # samples' worth of the pooled covariance in each cluster's


def transitions(nodes: Array, labels: Array, dt: Array, follows: Array) -> Transitions:
    """Rates of moving between clusters, for each time already spent in the first.

    Each dwell bin's rates are drawn halfway towards the plain transition matrix (Slavic 3.9).
    """
    size, index = len(nodes), np.arange(len(labels))
    previous = np.where(follows, np.roll(labels, 1), -1)
    elapsed = np.cumsum(dt)
    dwell = elapsed - elapsed[np.maximum.accumulate(np.where(labels != previous, index, 0))]
    pairs = (labels >= 0) & (previous >= 0)
    source, target = previous[pairs], labels[pairs]
    waited, step = np.roll(dwell, 1)[pairs], dt[pairs]
    time = np.bincount(source, step, size) + np.median(dt)
    bin_s = time / np.maximum(np.bincount(source[source != target], minlength=size), 1) / 2
    bins = np.minimum(waited // bin_s[source], DWELL_BINS - 1).astype(int)
    moves, exposure = np.zeros((DWELL_BINS, size, size)), np.zeros((DWELL_BINS, size))
    np.add.at(moves, (bins, source, target), source != target)
    np.add.at(exposure, (bins, source), step)
    ranks = cdist(nodes, nodes).argsort(1).argsort(1)
    unseen = ((ranks > 0) & (ranks <= NEIGHBOURS)) * UNSEEN_MOVES / NEIGHBOURS
    plain = (moves.sum(0) + unseen) / time[:, None] + ANYWHERE / size
    weight = time[:, None] / DWELL_BINS
    rates = (moves + weight * plain) / (exposure[..., None] + weight)
    return Transitions(rates, bin_s, np.ones(size))


def moments(values: Array, labels: Array, size: int) -> tuple[Array, Array]:
    """Each cluster's mean and covariance. One with few samples leans on all the others."""
    known = (labels >= 0) & np.isfinite(values).all(1)
    values, labels, width = values[known], labels[known], values.shape[1]
    counts = np.bincount(labels, minlength=size)
    means, scatter = np.zeros((size, width)), np.zeros((size, width, width))
    means[:] = values.mean(0) if len(values) else 0
    for k, rows in enumerate(np.split(values[np.argsort(labels)], np.cumsum(counts)[:-1])):
        if len(rows):
            means[k] = rows.mean(0)
            scatter[k] = (rows - means[k]).T @ (rows - means[k])
    pooled = scatter.sum(0) / max(len(values), 1)
    return means, (scatter + POOLING * pooled) / (counts + POOLING)[:, None, None]


def ridge(gram: Array, target: Array, rows: float) -> Array:
    """Least squares on standardised inputs, from their products over so many rows."""
    return np.linalg.solve(gram + RIDGE * max(rows, 1) * np.eye(len(gram)), target)


def shared_motion(states: Array, usable: Array) -> Array:
    """The one A that best takes each usable tick's standardised state from the one before."""
    before = np.roll(states, 1, 0)
    rows = usable & np.isfinite(states + before).all(1)
    known = before[rows]
    return ridge(known.T @ known, known.T @ states[rows], len(known)).T


def linear_block(
    states: Array, labels: Array, size: int, A: Array, usable: Array, floor: Array
) -> Block:
    """A directly observed block that moves by A, or by each cluster's own, with its push and noise.

    `usable` marks the ticks that come one tick's time after the one before.
    """
    mean, cov = moments(states, labels, size)
    before = np.roll(states, 1, 0)
    moved = before @ A.T if A.ndim == 2 else np.einsum("tij,tj->ti", A[labels], before)
    steps = np.where(usable[:, None], states - moved, np.nan)
    b, Q = moments(steps, labels, size)
    Q = Q + np.diag((floor / 10) ** 2)
    R = np.tile(np.einsum("kii->i", Q) / size / 2, (size, 1))
    cov = cov * (1 + ROUNDING * np.eye(len(floor))) + np.diag(floor**2)
    return Block(A * np.ones((size, 1, 1)), b, Q, R, mean, cov)
