"""What the ROS link does without rclpy. tests/ros has the rest."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from edge_sa.firmware_bridge.ros import messages
from edge_sa.firmware_bridge.ros.clock import SimulatedClock, TopicClock
from edge_sa.firmware_bridge.ros.lock import Lock
from edge_sa.values import Verdict


@pytest.mark.parametrize("seed", range(8))
def test_a_twist_is_turned_into_the_worlds_axes(seed):
    rng = np.random.default_rng(seed)
    quaternion, twist = rng.normal(size=4), rng.normal(size=3)

    def vector(values):
        return SimpleNamespace(**dict(zip("xyzw", values, strict=False)))

    message = SimpleNamespace(
        header=SimpleNamespace(frame_id="odom"),
        pose=SimpleNamespace(position=vector(twist), orientation=vector(quaternion)),
        twist=SimpleNamespace(twist=SimpleNamespace(linear=vector(twist))),
    )
    odometry, rotation = messages.pose(0, message), Rotation.from_quat(quaternion)
    assert odometry[4:8] == pytest.approx((rotation.as_euler("ZYX")[0], *rotation.apply(twist)))


@pytest.mark.parametrize(
    ("steps", "locked"),
    [
        ("no_data starting normal warning", "1000"),
        ("normal alarm:speed normal standby normal", "01100"),
        ("normal no_data normal release normal", "0110"),
        ("alarm:speed release alarm:speed alarm:off_route normal", "1011"),
        ("alarm:speed release alarm:speed normal alarm:speed", "1001"),
    ],
)
def test_only_a_person_ends_a_lock(steps, locked):
    lock, found = Lock(), ""
    for state, *causes in (step.split(":") for step in steps.split()):
        if state == "release":
            lock.release()
        else:
            found += "01"[lock.update(Verdict(0, state, 0, "", (), 0, 0, 0, {}, causes=causes))]
    assert found == locked


def test_simulated_time_pauses_and_never_steps_back():
    stamps = iter([0, 0, 50, 51, 51, 10, 12])
    clock, found = SimulatedClock(lambda: next(stamps)), []
    for _ in range(7):
        clock.advance()
        found.append(clock())
    assert np.subtract(found, found[0]) == pytest.approx([0, 0, 0, 1, 1, 1, 3])


def test_a_bag_that_starts_again_is_a_restart_and_its_samples_stay_fresh():
    clock = TopicClock()
    found = [clock.local(stamp, now) for stamp, now in [(70, 5), (71, 6.2), (3, 7), (0, 8)]]
    assert (found, clock.restarts) == (pytest.approx([5, 6, 7, 8]), 1)
