import importlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

from tests.cython_ext.reference import random_model

MODEL = random_model(np.random.default_rng(1), 21, [(6, 3, False), (4, 5, True)], dof=4.0)


def stepped(kernel, steps, seed):
    rng = np.random.default_rng(seed)
    for _ in range(steps):
        kernel.evidence[:] = rng.normal(size=21)
        for block in kernel.blocks:
            block.y[:] = rng.normal(size=len(block.y))
        kernel.step(0.1, True)
    return kernel


def test_a_saved_filter_goes_on_exactly_and_loads_into_a_build_of_any_width(kernels):
    first = stepped(kernels.SwitchingFilter(*MODEL, 37, seed=2**63 + 5), 9, 1)
    first.use(20)
    first.restart(0.25)
    same = kernels.SwitchingFilter(*MODEL, 37)
    narrow = importlib.import_module("edge_sa.cython_ext._baseline").SwitchingFilter(*MODEL, 37)
    for kernel in (same, narrow):
        kernel.load(first.save())
        assert_equal(kernel.save(), first.save())
    assert_equal(stepped(same, 9, 2).save(), stepped(first, 9, 2).save())
    assert_allclose(stepped(narrow, 9, 2).blocks[1].mean, first.blocks[1].mean, atol=1e-3)


@pytest.mark.parametrize(
    ("part", "index", "value"),
    [
        (0, (0, 0), 21),
        (0, (0, 0), -1),
        (0, (0, 1), 99),
        (0, (0, 2), -1e9),
        (0, (0, 3), np.nan),
        (1, 0, 38),
        (1, 1, 0),
        (1, 1, 1e9),
        (1, 2, 2),
        (1, 3, -1),
    ],
)
def test_particles_that_would_lead_out_of_bounds_are_refused(kernels, part, index, value):
    kernel = stepped(kernels.SwitchingFilter(*MODEL, 37), 5, 1)
    saved = kernel.save()
    saved[part][index] = value
    with pytest.raises(ValueError, match=r"impossible|not finite"):
        kernel.load(saved)


def test_any_other_damage_is_refused_or_leaves_every_particle_in_place(kernels):
    rng = np.random.default_rng(3)
    for _ in range(150):
        kernel = kernels.SwitchingFilter(*MODEL, 37)
        saved = stepped(kernel, 2, 1).save()
        part = saved[rng.integers(2, len(saved))]
        part[rng.random(part.shape) < 0.3] = rng.choice([np.nan, np.inf, -1e30, 0, 1e30])
        kernel.load(saved)
        kernel.restart(0.5)
        assert sum(count for *_, count, _ in stepped(kernel, 3, 2).hypotheses()) == 37
    with pytest.raises(ValueError, match="another size"):
        kernel.load([*saved[:-1], saved[-1][1:]])
