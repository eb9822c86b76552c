"""When the camera's particles start again."""

from types import SimpleNamespace

import numpy as np
import pytest

from edge_sa.estimation.restarts import CameraFilter


@pytest.mark.parametrize(
    ("nearness", "settled_s", "wait_s"), [(0.5, 10, 0.1), (1e-4, 10, 1.9), (1e-4, 1, 0.1)]
)
def test_frames_must_insist_on_a_far_place_unless_the_first_guess_is_new(
    nearness, settled_s, wait_s
):
    restarts, t = [], 0
    kernel = SimpleNamespace(prior=np.ones(2), evidence=np.zeros(2), step=lambda *_: None)
    kernel.restart = lambda share: restarts.append(t)
    percept = SimpleNamespace(condition=[0.9], places=np.array([0.0, 9.0]))
    policy = CameraFilter(kernel, 1.0, 0.1)
    for t in np.arange(0, 13, 0.1):
        kernel.surprise = 9.0 if t >= settled_s else 0.0
        policy.step(0.1, percept, lambda: np.array([1.0, nearness]))
    assert restarts[1] - settled_s == pytest.approx(wait_s, abs=0.11)
