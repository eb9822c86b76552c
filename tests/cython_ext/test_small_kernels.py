import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from scipy.stats import multivariate_normal, multivariate_t

from edge_sa.cython_ext import Transitions

SEEDS = st.integers(0, 2**32 - 1)


@settings(max_examples=20, deadline=None)
@given(SEEDS, st.integers(1, 40), st.integers(1, 7), st.sampled_from([3.0, np.inf]))
def test_cluster_scores_are_log_densities(kernels, seed, clusters, size, dof):
    rng = np.random.default_rng(seed)
    mean, G = rng.normal(size=(clusters, size)), rng.normal(size=(clusters, size, size))
    cov = G @ G.transpose(0, 2, 1) + np.eye(size)
    cov *= np.eye(size) if seed % 2 else 1
    scores = kernels.ClusterScores(
        mean, np.einsum("kii->ki", cov) if seed % 2 else cov, [(size, dof)]
    )
    scores.sample[:] = sample = rng.normal(size=size)
    best = scores.match()
    density = multivariate_normal if dof == np.inf else lambda m, c: multivariate_t(m, c, dof)
    expected = np.array([density(m, c).logpdf(sample) for m, c in zip(mean, cov, strict=True)])
    assert best == expected.argmax()
    assert_allclose(scores.scores - scores.best_score, expected - expected.max(), atol=1e-4)
    assert_allclose(np.linalg.cholesky(cov[best]) @ scores.residual, sample - mean[best], atol=1e-4)


@settings(max_examples=20, deadline=None)
@given(SEEDS, st.integers(1, 40), st.integers(1, 3))
def test_the_mean_residual_leans_on_the_particles_that_explain_the_sample(
    kernels, seed, clusters, size
):
    rng = np.random.default_rng(seed)
    mean, sigma = rng.normal(0, 3, (clusters, size)), rng.uniform(0.5, 2, (clusters, size))
    scores = kernels.ClusterScores(mean, sigma**2, [(1, 2.0)] * size)
    chain = Transitions(np.ones((1, clusters, clusters)), np.ones(clusters), np.ones(clusters))
    particles = kernels.SwitchingFilter(chain, [], 50, seed)
    for sample in rng.normal(0, 3, (3, size)):
        scores.sample[:] = sample
        best = scores.match()
        particles.evidence[:] = scores.scores
        particles.step(0.1, True)
        residuals = (sample - mean) / sigma
        shares = particles.cluster_weights() / (1 + (residuals**2).sum(1)) ** 2
        assert_allclose(scores.mean_residual(particles), shares @ residuals / shares.sum(), 0, 1e-4)
        assert_allclose(scores.residual, residuals[best], atol=1e-4)
    with pytest.raises(ValueError, match="other clusters"):
        kernels.ClusterScores(np.zeros((99, 1)), np.ones((99, 1)), [(1, 2.0)]).mean_residual(
            particles
        )


def test_a_heavy_tailed_facet_does_not_pull_the_match_away(kernels):
    mean, cov = np.array([[0.0, 0], [6, 10]]), np.array([np.eye(2)] * 2)
    for dof, best in ((np.inf, 1), (2.0, 0)):
        scores = kernels.ClusterScores(mean, cov, [(1, np.inf), (1, dof)])
        scores.sample[:] = 0, 10
        assert scores.match() == best


def test_neural_gas_finds_every_blob(kernels):
    rng = np.random.default_rng(0)
    centres = 10.0 * np.array([(i, j) for i in range(3) for j in range(2)])
    samples = (centres[rng.integers(6, size=3000)] + rng.normal(0, 0.3, (3000, 2))).astype("f4")
    gas = kernels.NeuralGas(samples[:2], 10)
    while gas.size < 10:
        gas.adapt(samples)
        gas.grow()
    assert np.linalg.norm(centres[:, None] - gas.nodes, axis=2).min(1).max() < 0.5
    with pytest.raises(ValueError, match="full"):
        gas.grow()


@settings(max_examples=25, deadline=None)
@given(SEEDS, st.integers(64, 300), st.integers(32, 200))
def test_shrinking_is_opencvs_area_average(kernels, seed, width, height):
    image = np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
    out = np.zeros((3, 32, 64), np.float32)
    kernels.Shrinker(width, height)(image, out)
    expected = cv2.resize(image.astype("f4"), (64, 32), interpolation=cv2.INTER_AREA)
    assert_allclose(out, expected.transpose(2, 0, 1), atol=0.8)


def test_a_tiny_image_is_enlarged(kernels):
    out = np.zeros((3, 32, 64), np.float32)
    kernels.Shrinker(2, 1)(np.array([[[1, 2, 3], [7, 8, 9]]], np.uint8), out)
    assert (out[:, :, :32].T == [1, 2, 3]).all()
    assert (out[:, :, 32:].T == [7, 8, 9]).all()


@pytest.mark.parametrize("dt", [0.02, 0.1])
def test_evidence_builds_with_excess_and_time(kernels, dt):
    tiers = [(1, 9, 0.5, 1), (0.5, 1, 0.2, 9)]
    sums = kernels.Cusum(np.full(4, 1.0), np.full(4, 3.0), np.full(4, 4.0), tiers, 1.4, 0, 1)
    values = np.tile([2.5, 4.0, np.inf, np.nan], (round(0.8 / dt), 1))
    assert_allclose(sums.peaks(values, dt), [0.04, 0.2, 1.2, 0])
    assert sums.add(values[0].tolist(), 1.0) == 1.4
    assert sums.add([0.0] * 4, 1.0) == pytest.approx(0.4)


def test_channel_means_weigh_by_time_wrap_angles_and_go_stale(kernels):
    means = kernels.ChannelMeans(np.array([0, np.pi / 180]), np.ones(2))
    for t, values in ((0.0, (1.0, 170.0)), (0.075, (5.0, -150.0)), (0.08, (np.nan, np.inf))):
        means.add(t, (0, 1), values)
    means.add(0.05, (0, -1), (99.0, 99.0))
    means.tick(0.1)
    assert_allclose(means.values, [2, np.pi])
    means.tick(0.2)
    assert_allclose(means.values, [5, np.radians(210)])
    means.tick(1.2)
    assert np.isnan(means.values).all()


@settings(max_examples=10, deadline=None)
@given(SEEDS)
def test_dependence_matches_plain_filters(kernels, seed):
    rng, n, dt = np.random.default_rng(seed), 3, 0.1
    raw, W, V = rng.normal(size=(80, n)), rng.normal(size=(n, 16)), rng.random((n, 7))
    zeros, ones = np.zeros(n), np.ones(n)
    tables = {"kind": zeros, "centre": zeros, "mean": ones, "spread": 2 * ones, "least": ones}
    kernel = kernels.ChannelRegression(**tables, usual=np.zeros(6), W=W, V=V, needs=np.ones((n, n)))
    found = kernel.run(raw, np.full(80, dt))["values"]

    def smooth(values, seconds, start):
        keep = np.exp(-dt / seconds)
        rest = lfilter([1 - keep], [1, -keep], values[1:] - start, axis=0)
        return np.vstack([0 * values[:1], rest]) + start

    x, age = (raw - 1) / 2, dt * np.arange(1, 81)[:, None]
    bank = [smooth(x, seconds, x[0]) for seconds in (0.3, 1, 3)]
    inputs = np.c_[np.stack([x, *bank, abs(bank[0])], 2).reshape(80, -1), np.ones(80)]
    activity = np.stack([smooth(abs(values), 3, 0) for values in (x - bank[0], x)], 2)
    errors = smooth((x - inputs @ W.T) * (1 - np.exp(-age / 6)), 0.5, 0)
    expected = abs(errors) / np.maximum(np.c_[activity.reshape(80, -1), np.ones(80)] @ V.T, 1)
    assert np.isnan(found[:24]).all()
    assert_allclose(found[26:], expected[26:], atol=1e-9)


@pytest.mark.parametrize("back_s", [20, 21.3, 25.2, 29.1])
def test_filters_that_start_again_after_a_gap_are_not_taken_at_their_word(kernels, back_s):
    """The second channel is three times the first one's slowest filter."""
    t, dt, n = np.arange(600) / 10, np.full(600, 0.1), 2
    zeros, ones, W = np.zeros(n), np.ones(n), np.zeros((n, 11))
    W[1, 3] = 3
    tables = {"kind": zeros, "centre": zeros, "mean": zeros, "spread": ones, "least": ones / 20}
    tables |= {"W": W, "V": np.zeros((n, 5)), "needs": np.array([[0, 0], [1.0, 0]])}

    def run(raw, roughness=0.15):
        return kernels.ChannelRegression(**tables, usual=np.full(4, roughness)).run(raw, dt)

    raw = np.c_[np.sin(0.8 * t), 0 * t]
    raw[:, 1] = 3 * run(raw)["inputs"][:, 3]
    raw[(t > back_s - 1) & (t < back_s)] = np.nan
    raw[t > back_s + 15, 1] += 0.3
    values, trusting = (run(raw, roughness)["values"][:, 1] for roughness in (0.15, 0))
    settling, faulty = (t > back_s) & (t < back_s + 15), t > back_s + 16
    assert np.nanmax(values[settling]) < np.nanmax(trusting[settling]) / 2
    assert_allclose(values[faulty], trusting[faulty])
    assert np.nanmax(values[settling]) < values[faulty].min() / 2
