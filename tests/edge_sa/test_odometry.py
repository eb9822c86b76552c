import cmath
from math import inf, nan

import numpy as np
import pytest

from edge_sa.bundle.manifest import OdometryInfo
from edge_sa.estimation.odometry import Track
from edge_sa.values import Odometry


def track(axes=2, reported=False):
    info = OdometryInfo(axes, "site", None, (0, 0, 0), 0.2, 2.0, 2.0, reported, False, False, False)
    return Track(info, info.centre)


def circling(t):
    """At 2 m/s and 0.2 rad/s to the left, climbing at 0.5 m/s."""
    position = 10 * cmath.exp(0.2j * t)
    return Odometry(t, position.real, position.imag, 0.5 * t)


@pytest.mark.parametrize("rate", [5, 30, 200])
def test_motion_is_the_same_at_any_uneven_rate(rate):
    sensor = track(axes=3)
    for t in np.cumsum(np.random.default_rng(rate).uniform(0.3, 1.7, 8 * rate)) / rate:
        sensor.add(circling(t))
    motion = sensor.motion(t + 0.05)
    assert motion.pace(3) == pytest.approx((2, 0.2, 0.5), abs=0.01)
    assert motion.state(3)[:3] == pytest.approx(circling(t + 0.05)[1:4], abs=0.01)
    assert motion.direction == pytest.approx(1j * cmath.exp(0.2j * (t - 0.25)), abs=0.01)


@pytest.mark.parametrize(
    "bad", [(nan, 0, 0), (2.05, nan, 0), (2.05, 0, inf), (2.05, 1.7e308, 1.7e308), (1.0, 5, 5)]
)
def test_invalid_and_backward_samples_change_nothing(bad):
    clean, dirty = track(), track()
    for step in range(30):
        for sensor in (clean, dirty):
            sensor.add(circling(step / 10))
        if step == 20:
            dirty.add(Odometry(*bad))
    assert dirty.motion(2.9) == clean.motion(2.9)


@pytest.mark.parametrize(("size", "resets", "jumps"), [(30, 0, 1), (30, 1, 1), (0.4, 1, 0)])
def test_a_jump_or_a_reset_is_not_motion(size, resets, jumps):
    sensor = track()
    for step in range(23):
        after = step > 20
        sensor.add(Odometry(step / 10, step / 5, size * after, resets=resets * after))
    assert abs(sensor.motion(2.2).leaps) == pytest.approx(jumps * size, abs=0.5)
    assert sensor.motion(2.2).state(2) == pytest.approx((4.4, size, 2, 0))


def test_reported_velocity_is_preferred_until_it_goes_missing():
    sensor = track(reported=True)
    for step in range(40):
        sensor.add(Odometry(step / 10, step / 5, 0, vx=2.2 if step < 20 else nan, vy=0))
        if step == 19:
            assert sensor.motion(1.9).velocity == pytest.approx(2.2)
    assert sensor.motion(3.9).velocity == pytest.approx(2)


def test_there_is_no_motion_before_the_samples_or_long_after():
    sensor = track()
    assert sensor.motion(0) is None
    for step in range(10):
        sensor.add(circling(step / 10))
    assert sensor.motion(1.5) is not None
    assert sensor.motion(1.8) is None
