"""Weaving, dead reckoning and rotation, on simulated drives."""

from dataclasses import replace
from math import isnan

import numpy as np
import pytest

from edge_sa.calibration.learn import Options, learn
from edge_sa.recording import Recording
from edge_sa.simulator import Drive, Event
from edge_sa.values import Channels, Odometry
from tests.support import between, changed, scored, verdicts

DRIVE = Drive(seconds=60, seed=13, start=0.375, camera=False)


def test_a_sway_that_stays_on_the_route_is_weaving_and_is_missed_without_the_detector(model, laps):
    drive = replace(DRIVE, events=[Event("weave", 20, 25)])
    result = scored(model.bundle(), drive)
    assert (result.events[0].cause, result.false_alarms) == ("weaving", 0)
    assert result.events[0].cleared_s < 5
    plain = learn([Recording(laps)], Options(dropped=["weaving"])).bundle()
    assert scored(plain, drive).events[0].delay_s is None


def test_one_swerve_is_no_sway(model):
    found = verdicts(model.bundle(), replace(DRIVE, events=[Event("swerve", 20, 5)]).stream())
    assert "weaving" not in {verdict.cause for verdict in found}


def test_a_clusters_dynamics_turn_as_the_route_does_there(model):
    A, turn = model.tables["motion/A"], model.tables["arcs"][:, 1]
    np.testing.assert_allclose(np.arctan2(A[:, 3, 2], A[:, 2, 2]) / model.manifest.tick_s, turn)
    assert turn.max() > 0.5 and turn.min() < -0.2 and np.median(abs(turn)) < 0.3


def test_a_stop_is_an_error_of_acceleration_and_a_turn_one_of_rotation(model):
    for kind, more, less in (
        ("stop", "acceleration", "rotation"),
        ("uturn", "rotation", "acceleration"),
    ):
        drive = replace(DRIVE, start=0.0, seconds=12, events=[Event(kind, 0.5, 6)])
        usual, found = (
            between(verdicts(model.bundle(), each.stream()), 1, 2)
            for each in (replace(drive, events=()), drive)
        )
        gains = {
            name: np.mean([v.signals[name] for v in found])
            / np.mean([v.signals[name] for v in usual])
            for name in (more, less)
        }
        assert gains[more] > max(3, gains[less])


def reckoned(bundle, drive, lost):
    """The error and the sigma at each tick after the odometry stops, and the end's verdict."""
    track = np.array([s[:3] for s in drive.stream(camera=False) if isinstance(s, Odometry)])
    found = verdicts(bundle, changed(drive.stream(), lost, lambda s: None if 20 < s.t < 55 else s))
    rows = np.array([(v.t, v.x, v.y, v.signals["position_sigma"]) for v in between(found, 21, 29)])
    errors = abs(
        rows[:, 1:3] @ [1, 1j] - np.interp(rows[:, 0], track[:, 0], track[:, 1:] @ [1, 1j])
    )
    return errors, rows[:, 3], found[-1]


@pytest.mark.parametrize(("lost", "most"), [(Odometry, 2.5), (Odometry | Channels, 8)])
def test_the_position_goes_on_round_corners_by_the_channels_or_the_clusters(model, lost, most):
    errors, sigmas, last = reckoned(model.bundle(), DRIVE, lost)
    assert errors.max() < most  # a straight line would be 15 m off
    assert (np.diff(sigmas) > 0).all() and (errors < 2.5 * sigmas).all()
    assert last.state == "normal" and isnan(last.signals["position_sigma"])


def test_the_camera_holds_the_error_down(camera_bundle):
    errors, sigmas, _ = reckoned(camera_bundle, replace(DRIVE, camera=True), Odometry)
    assert errors.max() < 1 and sigmas.max() < 1.5
