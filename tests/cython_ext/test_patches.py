"""The kernel that matches patches, against plain NumPy."""

import numpy as np
import pytest


@pytest.mark.parametrize("seed", range(6))
def test_each_patch_finds_the_nearest_within_reach(kernels, seed):
    rng = np.random.default_rng(seed)
    rows, columns, size, down, across = rng.integers((1, 1, 1, 0, 0), (6, 9, 200, 3, 4))
    recorded = rng.integers(0, 256, (7, rows, columns, size), np.uint8)
    patches, views = rng.integers(0, 256, recorded.shape[1:], np.uint8), rng.choice(7, 3)
    found = kernels.PatchMatcher(recorded, down, across)(patches, views)
    for y, x in np.ndindex(rows, columns):
        near = recorded[views, max(y - down, 0) : y + down + 1, max(x - across, 0) : x + across + 1]
        assert found[y, x] == pytest.approx(((near - 1.0 * patches[y, x]) ** 2).mean(-1).min())


def test_what_does_not_fit_is_refused(kernels):
    recorded = np.zeros((2, 3, 4, 5), np.uint8)
    match = kernels.PatchMatcher(recorded, 1, 1)
    for call in (
        lambda: kernels.PatchMatcher(recorded, -1, 1),
        lambda: match(recorded[0, :2], np.array([0])),
        lambda: match(recorded[0], np.array([2])),
        lambda: match(recorded[0], np.array([-1])),
    ):
        with pytest.raises(ValueError, match="needs"):
            call()
