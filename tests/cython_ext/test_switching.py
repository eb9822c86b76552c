import itertools
import tracemalloc

import numpy as np
import pytest
from filterpy.kalman import KalmanFilter
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests.cython_ext.reference import (
    ReferenceFilter,
    kalman,
    random_model,
    transition_row,
    with_networks,
)

CLOSE = {"rtol": 2e-3, "atol": 2e-4}


def linked(rng, blocks):
    first, second = blocks
    (K, n), m = first.mean.shape, second.R.shape[1]
    D, E = rng.normal(size=(K, m, n)) / np.sqrt(n), rng.normal(size=(K, m))
    return [first._replace(weight=0.5), second._replace(source=0, D=D, E=E)]


@pytest.mark.parametrize("share", [True, False])
@pytest.mark.parametrize(
    ("clusters", "particles", "sizes", "dof", "hidden"),
    [
        (5, 21, [(4, 4, False)], np.inf, 0),
        (37, 19, [(6, 3, False)], 4.0, 0),
        (300, 9, [(1, 1, False)], 4.0, 0),
        (18, 17, [(9, 13, True), (6, 6, False)], 5.0, 0),
        (20, 18, [(8, 11, True)], 6.0, 16),
        (4, 7, [(3, 3, False)], 4.0, 5),
    ],
)
def test_every_step_matches_the_numpy_filter(
    kernels, clusters, particles, sizes, dof, hidden, share
):
    rng = np.random.default_rng(clusters)
    chain, blocks = random_model(rng, clusters, sizes, dof=dof)
    blocks = linked(rng, blocks) if len(blocks) == 2 else blocks
    blocks = [with_networks(rng, block, hidden) if hidden else block for block in blocks]
    kernel = kernels.SwitchingFilter(chain, blocks, particles, seed=3, share=share)
    reference = ReferenceFilter(chain, blocks, particles)
    resamplings = 0
    for step in range(25):
        dt, informed = rng.choice([0.1, rng.uniform(0.02, 0.4)]), step % 4 != 3
        newcomers = {0: particles, 12: round(particles / 3)}.get(step, 0)
        kernel.restart(newcomers / particles)
        kernel.evidence[:] = rng.normal(size=clusters)
        for block in kernel.blocks:
            block.y[:] = rng.normal(size=len(block.y))
            block.y[rng.random(len(block.y)) < [0, 0, 0.4, 0, 1][step % 5]] = np.nan
            block.noise[:] = rng.uniform(0, 0.2, len(block.y))
        kernel.step(dt, informed)
        reference.step(kernel, dt, kernel.evidence.astype(float) * informed, newcomers)
        resamplings += kernel.resampled

        weights = [h.weight for h in reference.hypotheses]
        assert_allclose([h[4] for h in kernel.hypotheses()], weights, **CLOSE)
        assert_allclose(
            [h[2] for h in kernel.hypotheses()], [h.dwell for h in reference.hypotheses], **CLOSE
        )
        chosen = [h.cluster for h in reference.hypotheses]
        assert_allclose(kernel.cluster_weights(), np.bincount(chosen, weights, clusters), **CLOSE)
        if informed:
            assert_allclose(kernel.klda, reference.klda, **CLOSE)
            assert_allclose(kernel.surprise, reference.surprise, **CLOSE)
        for i, block in enumerate(kernel.blocks):
            x, P = map(np.array, zip(*(h.gaussians[i] for h in reference.hypotheses), strict=True))
            found_x, found_P = zip(*map(block.gaussian, range(len(x))), strict=True)
            assert_allclose(found_x, x, **CLOSE)
            assert_allclose(found_P, P, **CLOSE)
            mean = weights @ x
            assert_allclose(block.mean, mean, **CLOSE)
            spread = weights @ ((x - mean) ** 2 + np.einsum("pii->pi", P))
            assert_allclose(block.variance, spread, **CLOSE)
            for name, value in reference.signals[i].items():
                assert_allclose(getattr(block, name), value, err_msg=name, **CLOSE)
    assert 2 < resamplings < 25


def test_one_cluster_is_filterpys_kalman_filter(kernels):
    rng = np.random.default_rng(0)
    chain, (block,) = random_model(rng, 1, [(5, 3, True)])
    kernel = kernels.SwitchingFilter(chain, [block], 8)
    peer = KalmanFilter(5, 3)
    peer.x, peer.P = block.mean[0].copy(), block.cov[0].copy()
    peer.F, peer.Q, peer.B = block.A[0], block.Q[0], np.eye(5)
    peer.H, peer.R = block.C[0], np.diag(block.R[0])
    for y in rng.normal(size=(200, 3)):
        kernel.blocks[0].y[:] = y
        kernel.step(0.1)
        peer.predict(u=block.b[0])
        peer.update(y - block.d[0])
        assert_allclose(kernel.blocks[0].mean, peer.x, atol=1e-5)
        assert_allclose(kernel.blocks[0].gaussian(0)[1], peer.P, atol=1e-5)


def test_many_particles_reach_the_sum_over_all_cluster_paths(kernels):
    rng = np.random.default_rng(1)
    chain, (block,) = random_model(rng, 3, [(2, 2, False)])
    ys, evidence = rng.normal(size=(5, 2)), rng.normal(size=(5, 3))
    exact, mean = np.zeros(3), np.zeros(2)
    for path in itertools.product(range(3), repeat=5):
        weight, dwell = chain.prior[path[0]], 0.0
        x, P = block.mean[path[0]], block.cov[path[0]]
        for t, k in enumerate(path):
            if t:
                weight *= transition_row(chain, path[t - 1], dwell, 0.1)[k]
                dwell = dwell + 0.1 if k == path[t - 1] else 0.0
            x, P, log_likelihood, _ = kalman(block, k, x, P, 0.1, ys[t], 0.0)
            weight *= np.exp(log_likelihood + evidence[t, k])
        exact[path[-1]] += weight
        mean += weight * x

    kernel = kernels.SwitchingFilter(chain, [block], 100_000)
    for y, scores in zip(ys, evidence, strict=True):
        kernel.blocks[0].y[:], kernel.evidence[:] = y, scores
        kernel.step(0.1, informed=True)
    _, clusters, _, _, weights = zip(*kernel.hypotheses(), strict=True)
    assert_allclose(np.bincount(clusters, weights), exact / exact.sum(), atol=0.01)
    assert_allclose(kernel.blocks[0].mean, mean / exact.sum(), atol=0.01)


@settings(max_examples=60, deadline=None)
@given(st.lists(st.tuples(*[st.floats(width=32)] * 4), min_size=1, max_size=8))
def test_no_input_poisons_the_filter(kernels, inputs):
    chain, blocks = random_model(np.random.default_rng(2), 7, [(4, 4, False)], dof=4.0)
    kernel = kernels.SwitchingFilter(chain, blocks, 20)
    (block,) = kernel.blocks
    for dt, block.y[0], block.noise[1], kernel.evidence[2] in inputs:
        kernel.step(dt, informed=True)
        assert np.isfinite(block.mean).all()
        assert sum(h[3] for h in kernel.hypotheses()) == 20
    block.y[:], block.noise[:] = 1, 0
    for _ in range(150):
        kernel.step(0.1)
    assert_allclose(block.mean, 1, atol=1.5)


def test_the_number_of_particles_can_change(kernels):
    chain, blocks = random_model(np.random.default_rng(3), 6, [(4, 4, False)])
    kernel = kernels.SwitchingFilter(chain, blocks, 50)
    for particles in (3, 50, 17):
        kernel.use(particles)
        for share in (0, 0.5, 0):
            kernel.restart(share)
            kernel.step(0.1)
            *_, counts, weights = zip(*kernel.hypotheses(), strict=True)
            assert (sum(counts), sum(weights)) == (particles, pytest.approx(1))
    with pytest.raises(ValueError, match="room for 1 to 50"):
        kernel.use(51)


def test_a_state_that_overflows_restarts(kernels):
    chain, (block,) = random_model(np.random.default_rng(3), 2, [(2, 2, False)])
    kernel = kernels.SwitchingFilter(chain, [block._replace(A=50 * block.A)], 10)
    for _ in range(100):
        kernel.step(0.1)
        assert np.isfinite(kernel.blocks[0].variance).all()


def test_a_step_allocates_nothing(kernels):
    chain, blocks = random_model(np.random.default_rng(4), 9, [(4, 4, False)])
    kernel = kernels.SwitchingFilter(chain, blocks, 50)
    kernel.blocks[0].y[:] = 0
    step, steps = kernel.step, itertools.repeat(0.1, 100)
    tracemalloc.start()
    for dt in steps:
        step(dt, True)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak == 0


def test_draws_are_uniform_and_follow_the_seed(kernels):
    chain, blocks = random_model(np.random.default_rng(5), 2, [(1, 1, False)])

    def draws(seed):
        kernel = kernels.SwitchingFilter(chain, blocks, 199, seed=seed)
        return np.array([kernel.step(0.1) or kernel.draws.copy() for _ in range(500)])

    first = draws(1)
    assert (first == draws(1)).all()
    assert_allclose(np.histogram(first, 10, (0, 1))[0], first.size / 10, rtol=0.04)
    for other in (draws(2), np.roll(first, 1, 0), np.roll(first, 1, 1)):
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.015


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"A": np.zeros((3, 2, 3))}, "A has shape"),
        ({"b": np.full((3, 2), np.nan)}, "b is not finite"),
        ({"cov": np.zeros((3, 2, 2))}, "must be covariances"),
        ({"R": np.ones((3, 5))}, "cannot observe"),
        ({"source": 0}, "source must come before"),
    ],
)
def test_impossible_tables_are_refused(kernels, change, message):
    chain, (block,) = random_model(np.random.default_rng(6), 3, [(2, 2, False)])
    with pytest.raises(ValueError, match=message):
        kernels.SwitchingFilter(chain, [block._replace(**change)], 10)
