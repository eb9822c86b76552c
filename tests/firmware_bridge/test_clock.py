import random

import pytest

from edge_sa.firmware_bridge.clock import ControllerClock


@pytest.mark.parametrize("drift", [-0.005, 0, 0.005])
def test_sample_times_survive_jitter_drift_and_the_counters_wrap(drift):
    rng, clock, errors = random.Random(0), ControllerClock(1_000_000), []
    for tick in range(2000):
        true = 77 + tick / 20
        counter = round((4250 + tick / 20 * (1 + drift)) * 1e6) % 2**32
        errors.append(clock.local(counter, true + 0.002 + rng.expovariate(100)) - true)
    assert clock.reboots == 0
    assert max(map(abs, errors[100:])) < 0.004 + 5 * abs(drift)


def test_samples_that_were_held_up_keep_their_own_times():
    clock = ControllerClock(1000)
    clock.local(5000, 100.0)
    times = [clock.local(ms, 101.5) for ms in (5500, 6000, 6500)]
    assert times == pytest.approx([100.5, 101.0, 101.5])


@pytest.mark.parametrize("uptime_s", [10, 2000, 3000])
def test_a_reboot_is_seen_after_any_uptime(uptime_s):
    clock = ControllerClock(1_000_000)
    clock.local(uptime_s * 1_000_000, 100.0)
    assert clock.local(200_000, 103.0) == pytest.approx(103.0)
    assert clock.reboots == 1
