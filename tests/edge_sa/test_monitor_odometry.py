"""The monitor on odometry and channels, with faults injected into simulated drives."""

from dataclasses import replace
from itertools import chain, groupby
from math import inf, isfinite, nan

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_sa.calibration.evaluation import score
from edge_sa.calibration.learn import learn
from edge_sa.monitor import Monitor
from edge_sa.recording import Recording, write_recording
from edge_sa.runtime.loop import recorded_ticks
from edge_sa.simulator import Drive, Event
from edge_sa.values import Channels, Odometry
from tests.support import between, changed, scored, states, verdicts

DRIVE = Drive(seconds=60, seed=20, start=0.4, camera=False)


@pytest.fixture(scope="module")
def bundle(model):
    return model.bundle()


def test_half_an_hour_of_normal_driving_raises_no_alarm(bundle):
    found = verdicts(bundle, replace(DRIVE, seconds=1800).stream())
    assert states(between(found, 0, 1.9)) == {"starting"}
    assert states(between(found, 3, 1800)) <= {"normal", "warning"}


@pytest.mark.parametrize(
    ("event", "causes"),
    [
        (Event("stop", 20, 4), {"speed"}),
        (Event("swerve", 14, 5), {"turning", "off_route"}),
        (Event("uturn", 20, 15), {"wrong_way"}),
    ],
)
def test_an_event_is_warned_of_named_and_soon_over(bundle, event, causes):
    drive = replace(DRIVE, events=[event])
    found = verdicts(bundle, drive.stream())
    result = score(found, drive.labels())
    (finding,) = result.events
    assert finding.cause in causes
    assert (result.false_alarms, finding.delay_s < 4, finding.cleared_s < 4) == (0, True, True)
    order = [state for state, _ in groupby(verdict.state for verdict in found)]
    assert order[order.index("alarm") - 1] == "warning"


def test_a_reset_of_the_estimator_is_named_and_the_filter_recovers(bundle):
    stream = list(
        changed(DRIVE.stream(), Odometry, lambda s: s._replace(x=s.x + 40 * (20 < s.t < 25)))
    )
    found = verdicts(bundle, stream)
    assert {v.health for v in between(found, 20.2, 24.9)} == {("glitch",)}
    assert {(v.state, v.cause) for v in between(found, 23, 24.9)} == {("alarm", "position_jump")}
    assert states(between(found, 27, 60)) == {"normal"}
    for verdict in (between(found, 21, 22)[-1], found[-1]):
        last = [s for s in DRIVE.stream() if isinstance(s, Odometry) and s.t <= verdict.t][-1]
        assert (verdict.x, verdict.y) == pytest.approx((last.x, last.y), abs=0.5)


def test_a_channel_that_stops_following_its_command_is_named(bundle):
    def stick(sample):
        return sample._replace(values=(*sample.values[:2], 0.0)) if sample.t > 20 else sample

    found = verdicts(bundle, changed(DRIVE.stream(), Channels, stick))
    assert {v.cause for v in found if v.state == "alarm"} == {"channel:control"}
    assert "alarm" not in states(between(found, 0, 20))


def test_a_stop_on_purpose_is_standby(bundle):
    found = verdicts(bundle, replace(DRIVE, events=[Event("disengaged", 20, 8)]).stream())
    assert states(between(found, 20.1, 27.9)) == {"standby"}
    assert "alarm" not in states(found)


def test_a_lost_sensor_is_health_and_never_normal_or_an_alarm(bundle):
    def lose(start, end):
        return lambda sample: None if start < sample.t < end else sample

    stream = changed(changed(DRIVE.stream(), Odometry, lose(20, 30)), Channels, lose(40, 50))
    found = verdicts(bundle, stream)
    assert {(v.state, v.health) for v in between(found, 21, 30)} == {
        ("no_data", ("stale:odometry",))
    }
    assert {v.health for v in between(found, 41.5, 50)} == {("stale:channel:control",)}
    assert "alarm" not in states(found)


def test_slow_drift_and_losing_a_third_of_the_samples_are_normal(bundle):
    rng = np.random.default_rng(0)

    def spoil(sample):
        return sample._replace(x=sample.x + 0.3 + sample.t / 200) if rng.random() < 0.67 else None

    stream = changed(replace(DRIVE, seconds=200).stream(), Odometry, spoil)
    assert "alarm" not in states(verdicts(bundle, stream))


def test_wheel_odometry_finds_the_route_and_follows_it(bundle):
    drive = replace(DRIVE, seconds=400, frame="relative", events=[Event("swerve", 300, 5, 1.5)])
    found = verdicts(bundle, drive.stream(), relative=True)
    assert {v.health for v in between(found, 1, 5)} == {("unlocated",)}
    assert {v.health for v in between(found, 60, 400)} == {()}
    result = score(found, drive.labels())
    assert (result.false_alarms, len(result.delays_s)) == (0, 1)


def test_wheel_odometry_that_restarts_after_a_silence_is_found_again(bundle):
    def reboot(s):
        if s.t > 70:
            return s._replace(x=-s.y, y=s.x) if s.t > 85 else None
        return s

    stream = changed(replace(DRIVE, seconds=170, frame="relative").stream(), Odometry, reboot)
    found = verdicts(bundle, stream, relative=True)
    assert [between(found, t, t + 1)[0].health for t in (65, 87, 165)] == [(), ("unlocated",), ()]
    assert "alarm" not in states(found)


def test_a_jump_hidden_in_a_short_gap_is_still_one(bundle):
    def leap(s):
        return None if 20 < s.t < 21 else s._replace(x=s.x + 40 * (s.t > 20))

    assert (
        between(verdicts(bundle, changed(DRIVE.stream(), Odometry, leap)), 24, 25)[0].cause
        == "position_jump"
    )


def test_a_stop_is_found_before_the_route_is(bundle):
    drive = replace(DRIVE, seconds=15, frame="relative", events=[Event("stop", 4, 4)])
    assert scored(bundle, drive, relative=True).events[0].cause == "speed"


def test_utm_coordinates_keep_centimetres(bundle, laps, tmp_path):
    east, north = 612_345, 9_876_543

    def far(stream):
        return changed(stream, Odometry, lambda s: s._replace(x=s.x + east, y=s.y + north))

    write_recording(tmp_path / "utm", far(Recording(laps).stream()))
    moved = verdicts(learn([Recording(tmp_path / "utm")]).bundle(), far(DRIVE.stream()))
    near = verdicts(bundle, DRIVE.stream())
    gaps = [np.hypot(a.x - east - b.x, a.y - north - b.y) for a, b in zip(moved, near, strict=True)]
    assert max(gaps[10:]) < 0.01


ANY = st.floats() | st.sampled_from([nan, inf, -inf, 5.0, 1e9, -1e9])
WILD = st.builds(Odometry, *[ANY] * 8) | st.builds(
    Channels, ANY, st.just("control"), st.just(("speed", "steering_deg")), st.tuples(ANY, ANY)
)


@settings(max_examples=40)
@given(st.lists(WILD, min_size=1, max_size=6), st.lists(ANY, max_size=2))
def test_no_sample_or_tick_poisons_the_monitor(bundle, wild, times):
    monitor = Monitor(bundle)
    for t, samples in recorded_ticks(replace(DRIVE, seconds=25).stream(), 0.1):
        if 4.95 < t < 5.05:
            for time in times:
                assert isfinite(monitor.step(time, wild).score)
            samples = chain(wild, samples)
        verdict = monitor.step(t, samples)
        assert isfinite(verdict.score)
    assert (verdict.state, verdict.health, isfinite(verdict.x)) == ("normal", (), True)
