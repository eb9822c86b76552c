"""The kernels that recognise a place, against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from scipy.ndimage import uniform_filter


def plain_edges(planes):
    grey = np.pad(planes.mean(0), 1, "edge")
    changes = grey[1:-1, 2:] - grey[1:-1, :-2], grey[2:, 1:-1] - grey[:-2, 1:-1]
    cells = np.abs(changes).reshape(2, 16, 2, 32, 2).mean((2, 4)) / 2
    return 80 * (cells / np.sqrt(uniform_filter((cells**2).sum(0), 3, mode="nearest") + 4)).ravel()


@pytest.mark.parametrize("seed", range(4))
def test_edges_are_the_plain_ones_and_ignore_which_side_is_brighter(kernels, seed):
    rng = np.random.default_rng(seed)
    planes = (rng.integers(0, 256, (3, 32, 64)) * (rng.random((32, 64)) < 0.3**seed)).astype("f")
    edges = kernels.Edges()
    assert_allclose(edges(planes), plain_edges(planes), atol=0.501)
    assert_allclose(edges(255 - planes), edges(planes).astype(int), atol=1)
    mirrored = edges(planes[..., ::-1].copy()).reshape(-1, 32)[:, ::-1].ravel()
    assert_allclose(mirrored, edges(planes).astype(int), atol=1)


def random_filter(kernels, rng, size):
    views = rng.integers(0, 256, (size, 1024), np.uint8)
    lengths = rng.uniform(0.5, 2, size) * (rng.random(size) < 0.9)
    joins = (rng.integers(0, size, size) - np.arange(size)) * (rng.random(size) < 0.5)
    return kernels.ViewFilter(views, lengths, joins), views, lengths, joins


@pytest.mark.parametrize("size", [2, 17, 100])
def test_the_filter_is_the_forward_algorithm(kernels, size):
    rng = np.random.default_rng(size)
    kernel, views, lengths, joins = random_filter(kernels, rng, size)
    pace = np.array([1 / length if length else 0 for length in lengths[:-1]])
    onward, back = np.diag(pace, -1), np.diag(pace, 1)
    belief = np.full((2, size), 0.5 / size)
    for _ in range(20):
        travel, view = rng.uniform(0.01, 2), rng.normal(size=1024).astype("f") / 32
        steps = int(np.ceil(2 * travel * pace.max()))
        for row, rates in zip(belief, (onward, back), strict=True):
            step = np.eye(size) + travel / steps * (rates - np.diag(rates.sum(0)))
            row[:] = np.linalg.matrix_power(step, steps) @ row
        for i, join in enumerate(joins):
            pair = belief[:, [i, i + join]]
            belief[:, [i, i + join]] = pair + 0.05 * travel * (pair[:, ::-1] - pair)
        belief = 0.99 * (0.9 * belief + 0.1 * belief[::-1]) + 0.01 / belief.size
        scores = (views - 128.0) @ np.trunc(4096 * view)
        belief *= np.exp(1.5 * (scores - scores.mean()) / scores.std())
        kernel.predict(travel, 0.1, 0.01)
        assert kernel.update(view, 1.5) == pytest.approx(np.log(belief.sum()), abs=1e-3)
        belief /= belief.sum()
        assert_allclose(kernel.belief, belief, rtol=2e-3, atol=1e-7)


def test_no_view_upsets_it_and_a_saved_one_goes_on_exactly(kernels):
    rng = np.random.default_rng(0)
    kernel, views, lengths, joins = random_filter(kernels, rng, 50)
    for value in (np.nan, np.inf, 0, 1, -1, 1e30):
        kernel.predict(100, 0, 0)
        assert np.isfinite(kernel.update(np.full(1024, value, "f"), 10))
        assert kernel.belief.sum() == pytest.approx(1)
    same, view = kernels.ViewFilter(views, lengths, joins), rng.normal(size=1024).astype("f") / 32
    same.load(kernel.save())
    assert same.update(view, 1) == kernel.update(view, 1)
    assert_equal(same.belief, kernel.belief)


def test_what_does_not_fit_is_refused(kernels):
    kernel, views, lengths, joins = random_filter(kernels, np.random.default_rng(0), 5)
    for call in (
        lambda: kernels.Edges()(np.zeros((3, 16, 32), "f")),
        lambda: kernels.ViewFilter(views[:, :9].copy(), lengths, joins),
        lambda: kernels.ViewFilter(views, lengths[:3], joins),
        lambda: kernels.ViewFilter(views, lengths, np.ones(5)),
        lambda: kernel.update(np.zeros(9, "f"), 1),
        lambda: kernel.predict(np.nan, 0, 0),
    ):
        with pytest.raises(ValueError, match=r"needs|shape|must"):
            call()


def test_while_tracking_each_view_has_its_turn_and_those_in_play_are_always_scored(kernels):
    rng = np.random.default_rng(0)
    kernel, views, *_ = random_filter(kernels, rng, 100)
    kernel.belief[...] = np.arange(100) == 37
    scored = []
    for _ in range(4):
        kernel.update((views[37] - np.float32(128)) / 2400, 1, 4)
        scored.append({*np.flatnonzero(kernel.scores)})
    assert (set.intersection(*scored), set.union(*scored)) == ({37}, {*range(100)})
    assert max(map(len, scored)) == 26
