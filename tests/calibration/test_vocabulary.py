import numpy as np
import pytest
from numpy.testing import assert_allclose

from edge_sa.calibration.vocabulary.clustering import cluster
from edge_sa.calibration.vocabulary.statistics import moments, transitions


@pytest.mark.parametrize("blobs", [3, 12])
def test_the_number_of_clusters_comes_from_the_data(blobs):
    rng = np.random.default_rng(blobs)
    which = rng.integers(blobs, size=3000)
    features = np.c_[which % 4, which // 4] * 5.0 + rng.normal(0, 0.1, (3000, 2))
    features[7, 0] = np.nan
    found = cluster(features, 0.3, rng)
    assert blobs <= found.size <= blobs + 2
    assert found.labels[7] == -1
    assert len(set(zip(found.labels[8:], which[8:], strict=True))) == found.size
    assert (found.probabilities(np.arange(8, 99)).argmax(1) == found.labels[8:99]).all()


def test_dwell_times_shape_the_rates():
    labels = np.tile(np.repeat([0, 1, 2], [10, 20, 40]), 200)
    rates, bin_s, _ = transitions(
        np.eye(3), labels, np.full(len(labels), 0.1), np.arange(len(labels)) > 0
    )
    assert_allclose(bin_s, [0.5, 1, 2], rtol=0.01)
    assert rates[1, 0, 1] > 4 * rates[0, 0, 1]
    assert_allclose(rates[-1, [0, 1, 2], [1, 2, 0]], [1, 0.5, 0.25], rtol=0.01)
    assert 0 < rates[:, 0, 2].max() < 0.01


def test_moments_leave_out_held_and_incomplete_rows():
    values = np.random.default_rng(0).normal([1, 5], [1, 2], (9000, 2))
    labels = np.arange(9000) % 2 - 1
    values[labels < 0], values[1] = 1e6, np.nan
    mean, cov = moments(values, labels, 2)
    assert_allclose(mean, [[1, 5]] * 2, atol=0.1)
    assert_allclose(cov, [np.diag([1, 4])] * 2, atol=0.2)
