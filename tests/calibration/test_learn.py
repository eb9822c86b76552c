"""Learning from each mix of sensors, and from recordings that are not tidy laps."""

import cmath
import logging
from dataclasses import replace

import numpy as np
import pytest

from edge_sa.calibration.evaluation import score
from edge_sa.calibration.learn import Options, learn
from edge_sa.recording import Recording, write_recording
from edge_sa.replay import replay
from edge_sa.simulator import Drive, Event
from edge_sa.values import Channels, Odometry
from tests.support import between, changed, scored, states, verdicts

LAPS = Drive(seconds=150, seed=2, camera=False)
TEST = Drive(seconds=90, seed=50, start=0.3, camera=False)


@pytest.fixture
def recorded(tmp_path):
    def record(stream, **options):
        path = tmp_path / str(len(list(tmp_path.iterdir())))
        write_recording(path, stream, **options)
        return Recording(path)

    return record


def without(kind, stream):
    return changed(stream, kind, lambda _: None)


def wandering(seed, seconds, turn=0.25):
    rng, position, heading, rate = np.random.default_rng(seed), 0j, 0.0, 0.0
    for step in range(10 * seconds):
        rate += 0.05 * (rng.normal(0, 6 * turn) - rate)
        heading += rate / 10
        position += 0.3 * cmath.exp(1j * heading)
        yield Odometry(step / 10, position.real, position.imag)


def test_odometry_alone(recorded):
    bundle = learn([recorded(without(Channels, LAPS.stream()))]).bundle()
    info = bundle.manifest.odometry
    assert (info.axes, info.route, bundle.manifest.groups) == (2, True, {})
    result = scored(bundle, replace(TEST, events=[Event("uturn", 30, 15)]))
    assert (result.events[0].cause, result.false_alarms) == ("wrong_way", 0)


def test_channels_alone_in_any_units_with_a_glitch_and_a_constant(recorded):
    def rescale(stuck_from):
        def change(s):
            speed, command, steering = s.values
            glitch = 1e30 * (120 < s.t < 120.2)
            values = speed * 1e6 + 1e9, command + glitch, steering * (s.t < stuck_from), 7.0
            return Channels(s.t, "g", ("a", "b", "c_deg", "d"), values)

        return change

    laps = changed(without(Odometry, LAPS.stream()), Channels, rescale(1e9))
    found = verdicts(
        learn([recorded(laps)]).bundle(), changed(TEST.stream(), Channels, rescale(40))
    )
    assert states(between(found, 3, 40)) == {"normal"}
    assert {v.cause for v in found if v.state == "alarm"} == {"channel:g"}


def test_a_drone_is_learned_in_three_dimensions(recorded):
    bundle = learn([recorded(replace(LAPS, vehicle="drone").stream())]).bundle()
    assert (bundle.manifest.odometry.axes, bundle.manifest.odometry.reported_velocity) == (3, True)
    stream = replace(TEST, vehicle="drone").stream()
    found = verdicts(
        bundle, changed(stream, Odometry, lambda s: s._replace(z=s.z + max(s.t - 50, 0) / 4))
    )
    assert "alarm" not in states(between(found, 0, 50))
    assert (found[-1].state, found[-1].cause) == ("alarm", "off_route")


def test_a_level_flight_still_has_a_height(recorded):
    def level(height):
        return lambda s: s._replace(z=height(s.t), vz=np.nan)

    laps = changed(replace(LAPS, vehicle="drone").stream(), Odometry, level(lambda t: 10.0))
    sinking = changed(
        replace(TEST, vehicle="drone").stream(), Odometry, level(lambda t: 10 - t / 10)
    )
    last = verdicts(learn([recorded(laps)]).bundle(), sinking)[-1]
    assert (last.state, last.z) == ("alarm", pytest.approx(1, abs=0.2))


def test_a_vehicle_without_a_route_is_judged_by_how_it_moves(recorded):
    bundle = learn([recorded(wandering(0, 600))]).bundle()
    assert not bundle.manifest.odometry.route
    assert "alarm" not in states(
        verdicts(bundle, (s._replace(x=s.x + 5e3) for s in wandering(1, 300)))
    )
    assert "turning" in {
        v.cause for v in verdicts(bundle, wandering(1, 60, 1.0)) if v.state == "alarm"
    }


def test_standing_still_is_normal_only_where_the_laps_did(recorded):
    def pausing(drive, place):
        """Hold the position for four seconds on each pass through `place`."""
        delay, last = 0.0, -99.0
        for s in drive.stream():
            if isinstance(s, Odometry):
                if abs(complex(s.x, s.y) - place) < 1 and s.t > last + 10:
                    yield from (s._replace(t=s.t + delay + i / 20) for i in range(80))
                    delay, last = delay + 4, s.t
                yield s._replace(t=s.t + delay)

    places = [complex(s.x, s.y) for s in LAPS.stream() if isinstance(s, Odometry)]
    bundle = learn([recorded(pausing(LAPS, places[100]))]).bundle()
    assert "alarm" not in states(verdicts(bundle, pausing(TEST, places[100])))
    assert "speed" in {
        v.cause for v in verdicts(bundle, pausing(TEST, places[350])) if v.state == "alarm"
    }


def test_only_engaged_time_is_learned(recorded):
    pauses = [Event("disengaged", start, 10) for start in (30, 75, 120)]
    bundle = learn([recorded(replace(LAPS, seconds=200, events=pauses).stream())]).bundle()
    assert (
        scored(bundle, replace(LAPS, seconds=50, events=[Event("stop", 30, 8)])).events[0].cause
        == "speed"
    )


def test_recordings_that_each_start_anywhere_make_one_route(recorded):
    drives = [replace(LAPS, seed=seed, start=seed / 3, frame="relative") for seed in (1, 2)]
    bundle = learn([recorded(drive.stream(), frame="relative") for drive in drives]).bundle()
    assert bundle.manifest.odometry.route
    result = scored(
        bundle, replace(TEST, seconds=200, frame="relative", events=[Event("uturn", 120, 15)])
    )
    assert (result.events[0].cause, result.false_alarms) == ("wrong_way", 0)


def test_recordings_with_other_geodetic_origins_line_up(recorded):
    def from_north(drive, degrees):
        stream = changed(drive.stream(), Odometry, lambda s: s._replace(y=s.y - degrees * 111_319))
        return recorded(stream, frame="geo", origin=(45 + degrees, 7, 100))

    laps = [from_north(replace(LAPS, seconds=40, seed=i, start=i / 3), i / 1000) for i in range(4)]
    bundle = learn(laps).bundle()
    assert bundle.manifest.odometry.route
    assert score(replay(bundle, from_north(TEST, -0.002)), []).false_alarms == 0


def test_learn_says_what_the_data_supports_and_where_laps_are_missing(recorded, caplog):
    with caplog.at_level(logging.INFO, "edge_sa"):
        learn([recorded(replace(LAPS, seconds=42).stream())], Options(route="yes"))
    assert "42 s of held-out data could at best show under 260" in caplog.text
    assert "more laps would help from" in caplog.text


@pytest.mark.parametrize(
    "drive", [replace(LAPS, seconds=10), replace(LAPS, events=[Event("disengaged", 0, 145)])]
)
def test_too_little_data_is_refused(drive, recorded, tmp_path, refusal):
    path = recorded(drive.stream()).path
    assert f"{path}: too little to learn from" in refusal("learn", path, "-o", tmp_path / "model")
    assert list(tmp_path.iterdir()) == [path]


def test_channels_that_never_change_are_refused(recorded, tmp_path, refusal):
    path = recorded(Channels(step / 10, "g", ("a",), (1.0,)) for step in range(600)).path
    assert "no channel ever changes" in refusal("learn", path, "-o", tmp_path / "model")


def test_a_jump_is_found_at_one_fix_a_second_although_the_recording_had_one(recorded):
    def fixes(jump_t):
        return (s._replace(x=s.x + 50 * (s.t > jump_t)) for s in list(wandering(2, 400))[::10])

    found = verdicts(learn([recorded(fixes(100))]).bundle(), fixes(300))
    assert {(v.t // 15, v.cause) for v in found if v.state == "alarm"} == {(20, "position_jump")}


def test_the_same_seed_learns_the_same_model(model, laps):
    again = learn([Recording(laps)])
    assert again.manifest == model.manifest
    assert all((again.tables[name] == table).all() for name, table in model.tables.items())
