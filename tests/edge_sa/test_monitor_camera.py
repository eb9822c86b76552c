"""The monitor with a camera, on the demo's bundle."""

from dataclasses import replace
from math import isfinite, isnan

import numpy as np
import pytest

from edge_sa.calibration.evaluation import score
from edge_sa.monitor import Monitor
from edge_sa.perception.encoder import Percept
from edge_sa.runtime.loop import recorded_ticks
from edge_sa.simulator import Drive, Event
from edge_sa.values import HEALTH, Frame, Odometry, Shed
from tests.support import between, changed, scored, states, verdicts

DRIVE = Drive(seconds=50, seed=30, start=0.7)


def truth(start, end):
    rows = np.array([s[:3] for s in DRIVE.stream(camera=False) if isinstance(s, Odometry)])
    return rows[(rows[:, 0] > start) & (rows[:, 0] < end)]


def test_every_level_has_its_signals(camera_bundle):
    last = verdicts(camera_bundle, replace(DRIVE, seconds=5).stream())[-2]
    assert last.signals.keys() >= {
        *("reconstruction", "predicted_image", "latent_a", "latent_z", "db1", "db2"),
        *("hellinger1", "hellinger2", "klda", "cluster_likelihood", "camera_odometry"),
    }
    assert [name for name, value in last.signals.items() if not isfinite(value)] == [
        *("too_slow", "too_fast", "turn"),  # which count only until the route is found
        *("camera_z", "position_sigma"),
    ]


@pytest.mark.parametrize(
    "change", [{}, {"light": 0.7}, {"frame_size": (320, 240), "frame_rate": 25}]
)
def test_other_light_and_other_camera_modes_are_normal(camera_bundle, change):
    assert "alarm" not in states(verdicts(camera_bundle, replace(DRIVE, **change).stream()))


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        (Event("frozen", 30, 4), "camera_fault"),
        (Event("covered", 30, 4), "camera_fault"),
        (Event("blurred", 30, 4), "camera_fault"),
        (Event("askew", 30, 4), "camera_fault"),
        (Event("elsewhere", 30, 4), "camera_disagrees"),
        (Event("obstacle", 30, 4), "scene"),
        (Event("stop", 30, 4), "speed"),
        (Event("uturn", 20, 15), "wrong_way"),
    ],
)
def test_an_event_is_named_and_soon_over(camera_bundle, event, cause):
    result = scored(camera_bundle, replace(DRIVE, events=[event]))
    (finding,) = result.events
    assert (finding.cause, result.false_alarms, finding.cleared_s < 4) == (cause, 0, True)


@pytest.mark.parametrize("start", range(10, 38, 4))
def test_a_stop_is_not_a_frozen_camera(camera_bundle, start):
    drive = replace(DRIVE, seconds=start + 8, events=[Event("stop", start, 4)])
    causes = [v.cause for v in verdicts(camera_bundle, drive.stream()) if v.state == "alarm"]
    assert (causes[0], "camera_fault" in causes) == ("speed", False)


def test_a_slow_walk_off_is_seen_by_the_camera_unless_muted(camera_bundle):
    drive = replace(DRIVE, events=[Event("walk_off", 10, 45)])
    assert scored(camera_bundle, drive).events[0].cause == "camera_disagrees"
    muted = verdicts(camera_bundle, drive.stream(), muted=["camera_disagrees"])
    assert all(isnan(v.signals["camera_odometry"]) and v.cause != "camera_disagrees" for v in muted)


def test_the_camera_alone_knows_where_it_is_and_how_well(camera_bundle):
    left_out = ["odometry", "channel:control"]
    found = verdicts(camera_bundle, DRIVE.stream(vehicle=False), left_out=left_out)
    error = score(found, [], truth(3, 49)).position_error_m
    assert error["mean"] < 0.6
    assert error["within_2_sigma"] > 0.9
    assert (found[-1].x, found[-1].state) == (found[-1].signals["camera_x"], "normal")


def test_position_recovers_from_a_gap_in_which_its_doubt_grows(camera_bundle):
    stream = changed(DRIVE.stream(vehicle=False), Frame, lambda f: None if 10 < f.t < 19 else f)
    found = verdicts(camera_bundle, stream)
    before, *_, after = between(found, 10, 19)
    assert (after.state, "stale:camera" in after.health) == ("no_data", True)
    assert after.signals["camera_sigma"] > 2 * before.signals["camera_sigma"]
    assert score(found, [], truth(21, 25)).position_error_m["mean"] < 0.8


def test_position_recovers_from_a_wrong_lock(camera_bundle):
    drive = replace(DRIVE, events=[Event("elsewhere", 25, 5, strength=0.7)])
    found = verdicts(camera_bundle, drive.stream(vehicle=False))
    assert score(found, [], truth(28, 30)).position_error_m["mean"] > 5
    assert score(found, [], truth(32.5, 36)).position_error_m["mean"] < 0.8


def test_wheel_odometry_is_placed_by_the_camera_within_seconds(camera_bundle):
    found = verdicts(camera_bundle, replace(DRIVE, frame="relative").stream(), relative=True)
    assert {verdict.health for verdict in between(found, 9, 49)} == {()}
    assert "alarm" not in states(found)


def test_odometry_goes_on_when_the_camera_is_lost(camera_bundle):
    drive = replace(DRIVE, events=[Event("stop", 30, 4)])
    found = verdicts(
        camera_bundle, changed(drive.stream(), Frame, lambda f: f if f.t < 10 else None)
    )
    assert {(v.state, v.health) for v in between(found, 12, 29)} == {("warning", ("stale:camera",))}
    assert score(found, drive.labels()).events[0].cause == "speed"


def test_an_encoder_that_gives_nan_counts_as_a_lost_camera(camera_bundle):
    perceive = Monitor(camera_bundle).perceive

    def fail(frame):
        t, *outputs = perceive(frame)[:6]
        return Percept(t, *(output * np.nan for output in outputs)) if 5 < t < 8 else frame

    found = verdicts(camera_bundle, changed(replace(DRIVE, seconds=12).stream(), Frame, fail))
    assert {v.health for v in between(found, 6.2, 8)} == {("stale:camera",)}
    assert (found[-1].state, found[-1].signals["camera_sigma"] < 1) == ("normal", True)


def test_one_spoiled_frame_is_no_alarm(camera_bundle):
    events = [
        Event(kind, 10 + 5 * i, 0.1) for i, kind in enumerate(("covered", "askew", "obstacle"))
    ]
    stream = replace(DRIVE, events=events).stream()
    last = changed(stream, Frame, lambda frame: frame if frame.t < 20.1 else None)
    assert "alarm" not in states(verdicts(camera_bundle, last))


def test_shedding_shows_in_the_health_and_raises_no_alarm(camera_bundle):
    monitor, seen = Monitor(camera_bundle), {}
    ticks = recorded_ticks(replace(DRIVE, seconds=100).stream(), 0.1)
    for i, (t, samples) in enumerate(ticks):
        shed = Shed(int(t / 6) % 4)
        if shed == Shed.FRAMES and i % 2:
            samples = [sample for sample in samples if not isinstance(sample, Frame)]
        seen[shed] = monitor.step(t, samples, shed)
        assert seen[shed].state != "alarm"
    assert [seen[shed].health for shed in Shed] == [HEALTH[4:end] for end in range(4, 8)]
    assert [isnan(seen[shed].signals["reconstruction"]) for shed in Shed] == [
        False,
        True,
        True,
        True,
    ]
