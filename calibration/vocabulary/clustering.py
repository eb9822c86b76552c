"""Growing Neural Gas, with the number of clusters chosen on held-out samples (Slavic, 8.5)."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import softmax

from edge_sa.cython_ext import NeuralGas
from edge_sa.values import Array

MOST_CLUSTERS = 400
LEAST_SAMPLES = 8  # for each cluster, on average
GROWTH = 1.15  # between the sizes that are tried
PATIENCE = 4  # sizes without a better score
SAMPLES_PER_NODE = 30  # presented between insertions
HELD_OUT_EVERY = 5  # samples
COVERED = 0.98  # share of the rows, so that rare ones get words too
MOST_SCORED = 3000


class Clusters(NamedTuple):
    """`labels` is -1 for a row of `features` that is incomplete."""

    nodes: Array
    features: Array
    labels: Array

    @property
    def size(self) -> int:
        return len(self.nodes)

    def probabilities(self, rows: Array, softness: float = 1.0) -> Array:
        """The papers' alpha, as softmax(-d / T), with T in mean distances to the nearest node."""
        known = self.labels >= 0
        spread = np.mean(np.sum((self.features[known] - self.nodes[self.labels[known]]) ** 2, 1))
        distances = cdist(self.features[rows], self.nodes, "sqeuclidean")
        return np.asarray(softmax(-distances / max(softness * spread, 1e-6), 1))


def cluster(
    features: Array, resolution: float, rng: np.random.Generator, most: int = MOST_CLUSTERS
) -> Clusters:
    """Keep the number of clusters that best explains held-out rows.

    Differences smaller than `resolution` are taken to be noise from run to run.
    """
    return _grow(features, partial(_score, resolution=resolution), rng, most)


def quantise(features: Array, rng: np.random.Generator, most: int) -> Clusters:
    """Keep the fewest words that leave nearly all held-out rows an error of 1 in each column."""

    def fit(nodes: Array, samples: Array) -> float:
        errors = cdist(samples, nodes, "sqeuclidean").min(1)
        return -max(float(np.quantile(errors, COVERED)), nodes.shape[1])

    return _grow(features, fit, rng, most)


def _grow(
    features: Array, judge: Callable[[Array, Array], float], rng: np.random.Generator, most: int
) -> Clusters:
    complete = np.isfinite(features).all(1)
    samples = np.ascontiguousarray(features[complete], np.float32)
    held = np.arange(len(samples)) % HELD_OUT_EVERY == 0
    train, test = samples[~held], rng.permutation(samples[held])[:MOST_SCORED]
    most = max(2, min(most, len(samples) // LEAST_SAMPLES))
    gas = NeuralGas(train[[0, len(train) // 2]], most)
    best, best_score, tries, next_size = gas.nodes, -np.inf, 0, 2.0
    while tries < PATIENCE:
        gas.adapt(train[rng.integers(len(train), size=SAMPLES_PER_NODE * gas.size)])
        if gas.size >= min(next_size, most):
            nodes = _settled(gas.nodes, train[rng.integers(len(train), size=5 * MOST_SCORED)])
            score, next_size = judge(nodes, test), gas.size * GROWTH
            tries += 1
            if score > best_score:
                best, best_score, tries = nodes, score, 0
        if gas.size == most:
            break
        gas.grow()
    nodes = _settled(best, samples)
    used, labels = np.unique(KDTree(nodes).query(samples)[1], return_inverse=True)
    everywhere = np.full(len(features), -1)
    everywhere[complete] = labels
    return Clusters(nodes[used], features, everywhere)


def _settled(nodes: Array, samples: Array) -> Array:
    """Move each node to the mean of its samples, and drop those that have none."""
    labels = KDTree(nodes).query(samples)[1]
    counts = np.bincount(labels)
    sums = np.column_stack([np.bincount(labels, column) for column in samples.T])
    return np.asarray(sums[counts > 0] / counts[counts > 0, None])


def _score(nodes: Array, samples: Array, resolution: float) -> float:
    """Log likelihood of each sample and its label, with one round Gaussian at each node."""
    distances, size = cdist(samples, nodes, "sqeuclidean"), nodes.shape[1]
    variance = distances.min(1).mean() / size + resolution**2
    fit = -distances.min(1).mean() / (2 * variance) - size / 2 * np.log(variance)
    return float(fit - np.log(len(nodes)))
