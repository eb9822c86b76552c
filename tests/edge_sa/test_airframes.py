"""An autopilot's vehicle on missions that it never flew, and the part that each fault names."""

import csv
import re
from functools import cache
from itertools import groupby
from math import inf, nan

import numpy as np
import pytest

from edge_sa.calibration.learn import Options, learn
from edge_sa.cli import main
from edge_sa.commands.replay_summary import summary
from edge_sa.errors import InputError
from edge_sa.estimation.phases import PHASE_READOUTS
from edge_sa.export.bundle import export
from edge_sa.monitor import Monitor
from edge_sa.recording import write_recording
from edge_sa.replay import replay
from edge_sa.telemetry import CLOCK, CLOCK_NAMES, GROUPS
from edge_sa.values import Channels, Engagement, Odometry
from tests.airframes import copter, plane, rover, since
from tests.benchmarks.recordings import saved
from tests.edge_sa.blackbox.boxes import assert_restores_anywhere, traced
from tests.support import between, changed, states, verdicts

QUIET = {"starting", "normal"}


@cache
def model_of(vehicle, ignored=(), route="auto", **frame):
    flights = [saved(vehicle(seed, **frame)) for seed in range(3)]
    return learn(flights, Options(ignored=ignored, route=route))


def judged(vehicle, frame=None, **conditions):
    return verdicts(
        model_of(vehicle, **frame or {}).bundle(), vehicle(9, **frame or {}, **conditions)
    )


def weak(motors, motor, factor, start=30):
    return since(start, 1 + (factor - 1) * (np.arange(motors) == motor - 1), 1)


def first_alarm(found):
    return next(verdict for verdict in found if verdict.state == "alarm")


def without(stream, *groups, start=0):
    return changed(stream, Channels, lambda s: None if s.group in groups and s.t >= start else s)


@pytest.mark.parametrize(
    "conditions",
    [
        {"speed": 9},
        {"wind": lambda t: 7},
        {"weak": lambda t: 1.15},
        {"weak": lambda t: 1 + t / 700, "volts": lambda t: -t / 50},
        {"gps": lambda t: 8 * (30 < t < 31.5)},
    ],
    ids=["faster", "wind", "payload", "draining battery", "short glitch"],
)
def test_another_mission_and_day_raise_no_alarm(conditions):
    allowed = QUIET | {"warning"} if "gps" in conditions else QUIET
    assert states(judged(copter, **conditions)) <= allowed


@pytest.mark.parametrize(
    ("frame", "motor"),
    [({}, 3), ({"motors": 6}, 5), ({"motors": 8, "port": "aux"}, 8)],
    ids=["quad", "hexa", "octa on aux"],
)
def test_a_motor_that_weakens_is_named_for_as_long_as_it_is_weak(frame, motor):
    found = judged(copter, frame, weak=weak(frame.get("motors", 4), motor, 1.08))
    assert 30 < first_alarm(found).t < 31.5
    assert {(v.cause, v.parts) for v in between(found, 31.5, 60)} == {
        ("channel:outputs", (f"motor {motor} weak",))
    }


def test_a_motor_that_the_autopilot_switches_off_is_the_one_named():
    assert first_alarm(judged(copter, weak=weak(4, 2, -0.2))).parts == ("motor 2 weak",)


def test_a_trim_from_takeoff_is_a_figure_within_its_bound_and_an_alarm_beyond():
    found = judged(copter, weak=weak(4, 2, 1.06, start=0))
    assert states(found) == QUIET
    assert between(found, 40, 41)[0].signals["trim_2"] == pytest.approx(6, abs=0.7)
    assert first_alarm(judged(copter, weak=weak(4, 2, 1.2, start=0))).parts == ("motor 2 weak",)


@pytest.mark.parametrize(
    ("fault", "within_s", "cause", "part"),
    [
        ({"weak": since(30, 1.15, 1)}, 2, "channel:outputs", "all motors weak"),
        ({"weak": since(30, 0.85, 1)}, 4, "channel:outputs", "load lost"),
        ({"weak": since(30, 1.2, 1), "volts": since(30, -3.5)}, 2, "channel:battery", "battery"),
        ({"gps": lambda t: 0.5 * max(t - 30, 0)}, 20, "channel:gps", "GPS"),
        ({"fix": since(30, 2)}, 1, "channel:gps", "GPS lost"),
        ({"baro": lambda t: 0.4 * max(t - 30, 0)}, 25, "channel:barometer", "baro drifts"),
        ({"compass": since(30, 0.25)}, 3, "channel:compass", "compass"),
        ({"wind": lambda t: np.interp(t, (30, 32), (0, 16))}, 5, "channel:wind", "wind"),
        ({"target": since(30, 10)}, 2, "off_route", "10 m off its target"),
    ],
)
def test_each_fault_has_its_cause_and_part(fault, within_s, cause, part):
    found = judged(copter, **fault)
    onset = first_alarm(found)
    assert 30 < onset.t < 30 + within_s
    soon = between(found, onset.t + 0.5, onset.t + 1)[0]
    assert soon.cause == cause and soon.parts[0].startswith(part)


@pytest.mark.parametrize("skid", [False, True])
def test_a_rover_on_soft_ground_is_normal_and_its_failed_part_is_named(skid):
    frame = {"skid": skid}
    assert states(judged(rover, frame, speed=1.5, grip=lambda t: (0.8, 0.9))) == QUIET
    for grip, part in (((0.5, 1), "drive weak"), ((1, 0.4), "steering weak")):
        onset = first_alarm(judged(rover, frame, grip=since(30, grip, (1, 1))))
        assert 30 < onset.t < 38 and onset.parts == (part,)


def test_a_pinned_route_makes_another_mission_abnormal():
    bundle = model_of(copter, route="yes").bundle()
    assert bundle.manifest.odometry.route and not model_of(copter).manifest.odometry.route
    assert "alarm" in states(verdicts(bundle, copter(9, speed=9)))


def test_a_sensor_is_judged_though_no_recording_had_it_and_lost_only_if_all_had():
    bare = learn([saved(without(copter(seed), "compass")) for seed in range(2)]).bundle()
    assert (
        first_alarm(verdicts(bare, copter(9, compass=since(30, 0.25)))).cause == "channel:compass"
    )
    assert states(verdicts(bare, without(copter(9), "compass"))) == QUIET
    found = verdicts(model_of(copter).bundle(), without(copter(9), "gps", start=30))
    assert {v.lost for v in between(found, 36, 60)} == {("channel:gps",)}


@pytest.mark.parametrize("every", [3, 6])
def test_a_ground_stations_rates_and_rounding_raise_nothing(every):
    def slower(sample):
        if round(sample.t * 10) % every:
            return None
        rounded = getattr(sample, "group", "") in ("imu", "outputs")
        return sample._replace(values=tuple(np.round(sample.values, 1))) if rounded else sample

    stream = changed(copter(9), (Channels, Odometry), slower)
    assert states(verdicts(model_of(copter).bundle(), stream)) == QUIET


def test_outputs_that_the_link_has_as_zeros_may_be_absent_from_a_log():
    def padded(s):
        values = (*s.values, *[0.0] * 16)[:16]
        return s._replace(names=GROUPS["outputs"], values=values) if s.group == "outputs" else s

    bundle = learn([saved(changed(copter(seed), Channels, padded)) for seed in range(2)]).bundle()
    assert len(bundle.manifest.groups["outputs"].names) == 16
    assert states(replay(bundle, saved(copter(9)))) == QUIET


def test_an_ignored_channel_is_neither_learned_nor_judged():
    model = model_of(copter, ignored=("outputs:output_5", "compass:field_y"))
    assert "output_5" not in model.manifest.groups["outputs"].names
    assert states(verdicts(model.bundle(), copter(9, compass=since(30, 0.25)))) == QUIET
    with pytest.raises(InputError, match="no such channel; did you mean imu:gyro_x"):
        model_of(copter, ignored=("imu:gyrox",))


def test_a_users_own_group_of_the_same_name_is_learned_like_any_other():
    def own(s):
        return (
            s._replace(names=("cell", "heat"), values=(s.t % 7, s.t % 5))
            if s.group == "battery"
            else s
        )

    manifest = learn([saved(changed(copter(0), Channels, own))]).manifest
    assert manifest.groups["battery"].names == ("cell", "heat")
    assert "battery" not in manifest.autopilot.channels


def test_replay_names_the_part_the_trims_and_the_autopilots_time(tmp_path, capsys):
    export(model_of(copter), tmp_path / "bundle")
    flight = [*copter(9, weak=lambda t: weak(4, 1, 1.05, 0)(t) * weak(4, 4, 1.1)(t))]
    write_recording(tmp_path / "f", [*flight, Channels(70.0, CLOCK, CLOCK_NAMES, (182.5,))])
    files = [tmp_path / name for name in ("bundle", "f", "v.csv", "r.html")]
    words = "replay", *files[:2], "--csv", files[2], "--report", files[3]
    assert main([*map(str, words)]) == 0
    said = capsys.readouterr().out
    assert "channel:outputs (motor 4 weak)" in said
    assert "for maintenance: trim_1 +5%, trim_2 +0%, trim_3 +0%" in said
    assert "70.0 s here is 182.5 s in the autopilot's log" in said
    assert "motor 4 weak" in {
        row["parts"] for row in csv.DictReader(files[2].read_text().split("\n"))
    }
    assert "Motor 4 is weak" in files[3].read_text()


@pytest.mark.parametrize("vehicle", [copter, rover, plane])
def test_a_snapshot_holds_all_of_its_state(vehicle, tmp_path):
    faults = {"weak": weak(4, 1, 1.1), "gps": since(45, 9), "volts": since(20, -1)}
    assert_restores_anywhere(tmp_path, *traced(model_of(vehicle).bundle(), vehicle(9, **faults)))


@pytest.mark.parametrize("vehicle", [copter, rover, plane])
def test_no_reading_upsets_the_monitor_for_good(vehicle):
    rng, monitor = np.random.default_rng(0), Monitor(model_of(vehicle).bundle())
    odd = [nan, inf, -inf, 0.0, -1.0, 1e11, -1e11, 1e300, 1e-300]
    for t in np.arange(0, 60, 0.1).tolist():
        samples = [
            Channels(t, g, n, tuple(rng.choice(odd, len(n)).tolist())) for g, n in GROUPS.items()
        ]
        monitor.step(t, [*samples, Odometry(t, 0, 0, 0, *rng.choice(odd, 4).tolist())])
    assert monitor.step(60.0, []).state != "normal"


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [2, 0, 3, 1]])
def test_a_motor_that_loses_its_speed_is_named_and_an_esc_without_telemetry_is_not(order):
    def with_rpm(stream, slow=lambda t: 1):
        for s in stream:
            yield s
            if isinstance(s, Channels) and s.group == "outputs":
                rpm = 12 * (np.array(s.values[:4]) - 1000) * (1, 1, slow(s.t), 0)
                yield Channels(s.t, "rpm", GROUPS["rpm"][:4], tuple(rpm[order].tolist()))

    bundle = learn([saved(with_rpm(copter(seed))) for seed in range(2)]).bundle()
    onset = first_alarm(verdicts(bundle, with_rpm(copter(9), since(30, 0.6, 1))))
    assert 30 < onset.t < 33 and onset.parts == ("motor 3 at the wrong speed",)


def test_a_plane_has_its_controls_named_at_a_speed_that_it_never_flew():
    assert model_of(plane).manifest.autopilot.airframe == "plane"
    assert states(judged(plane, speed=26, slip=lambda t: (0.03, 0, 0, 0))) == QUIET
    for i, part in enumerate(("ailerons", "elevator", "engine", "rudder")):
        onset = first_alarm(judged(plane, slip=since(30, -0.5 * np.eye(4)[i], np.zeros(4))))
        assert 30 < onset.t < 33 and onset.parts[0].startswith(part)


def test_a_copter_whose_log_has_no_target_is_no_rover_and_keeps_its_route_option():
    flights = [saved(without(copter(seed), "attitude_loop", "target")) for seed in range(2)]
    info = learn(flights).manifest.autopilot
    assert (info.airframe, info.outputs, info.any_mission) == ("multirotor", (0, 1, 2, 3), False)


def test_two_weak_motors_are_found_and_one_is_without_a_position():
    found = judged(copter, weak=since(30, np.array([1.13, 1.13, 1, 1]), 1))
    assert {v.parts for v in between(found, 32, 60)} == {("two or more motors weak",)}
    blind = changed(copter(9, weak=weak(4, 2, 1.1)), Odometry, lambda s: s if s.t < 20 else None)
    found = verdicts(model_of(copter).bundle(), blind)
    assert {v.parts for v in between(found, 0, 30)} == {()}
    assert {(v.state, v.parts) for v in between(found, 32, 60)} == {("no_data", ("motor 2 weak",))}


@pytest.mark.parametrize(("vehicle", "sensor"), [(copter, "imu"), (rover, "attitude")])
def test_what_the_outputs_are_judged_by_cannot_be_left_out_alone(vehicle, sensor):
    with pytest.raises(InputError, match="leave out channel:outputs too"):
        Monitor(model_of(vehicle).bundle(), left_out=[f"channel:{sensor}"])


@pytest.mark.parametrize(
    ("group", "name", "value"),
    [
        ("gps", "v_north", nan),
        ("gps", "alt_m", nan),
        ("gps", "fix_s", 5.0),
        ("barometer", "pressure_hpa", 0.0),
        ("barometer", "pressure_hpa", 964.0),
        ("battery", "volts", 0.0),
        ("compass", "field_x", nan),
        ("target", None, nan),
    ],
)
def test_a_check_that_loses_its_input_is_never_normal(group, name, value):
    def spoiled(s):
        if s.group != group or s.t < 25:
            return s
        pairs = zip(s.names, s.values, strict=True)
        return s._replace(values=tuple(value if name in (n, None) else v for n, v in pairs))

    found = verdicts(model_of(copter).bundle(), changed(copter(9), Channels, spoiled))
    sensor = f"channel:{group}"
    assert all(sensor in (*v.lost, *v.causes) for v in between(found, 33, 45))


def test_a_plane_that_waits_on_the_ground_is_no_multirotor():
    def waiting(s):
        if s.t < 10 and isinstance(s, Odometry):
            return s._replace(vx=0.0, vy=0.0)
        if s.t < 2 and getattr(s, "group", "") == "outputs":
            return s._replace(values=(1000.0,) * 4)
        return s

    assert learn([saved(map(waiting, plane(0)))]).manifest.autopilot.airframe == "plane"


def phases_of(found):
    known = [verdict.signals for verdict in found if verdict.signals["phase_ground"] >= 0]
    return [name[6:] for name, _ in groupby(max(PHASE_READOUTS, key=own.get) for own in known)]


def test_a_flight_passes_through_its_phases_in_order():
    phases = phases_of(judged(copter))
    assert phases[:5] == ["ground", "takeoff", "hover", "cruise", "descent"]
    assert phases[phases.index("touchdown") :] == ["touchdown", "ground"]
    assert phases_of(judged(plane)) == ["takeoff", "cruise"]


def test_a_heavy_payload_and_a_draining_battery_each_have_their_bound():
    found = judged(copter, seconds=240, weak=lambda t: 1.27 + t / 1500)
    assert states(found) == QUIET
    late = between(found, 200, 201)[0].signals
    assert (late["payload"], late["battery_drain"]) == pytest.approx((29, 10), abs=2)
    assert first_alarm(judged(copter, weak=lambda t: 1.45)).parts == ("all motors weak",)


@pytest.mark.parametrize("airborne", [False, True], ids=["with idling", "only in the air"])
def test_dshot_outputs_that_dip_under_1000_are_not_switched_off(airborne):
    def dshot(stream):
        def scaled(s):
            motors = 2.3 * (np.array(s.values[:4]) - 1000)
            return s._replace(values=(*motors.tolist(), s.values[4]))

        kept = (s for s in stream if not airborne or 6 < s.t < 60 or isinstance(s, Engagement))
        return changed(kept, Channels, lambda s: scaled(s) if s.group == "outputs" else s)

    bundle = learn([saved(dshot(copter(seed))) for seed in range(2)]).bundle()
    found = verdicts(bundle, dshot(copter(9, weak=lambda t: 0.88)))
    assert not any("motor" in part for verdict in found for part in verdict.parts)
    assert airborne or states(found) == QUIET


def test_a_crash_in_the_recordings_does_not_make_a_weak_motor_normal(caplog):
    def tumbling(s):
        if s.group == "attitude_loop" and s.t > 41:
            return s._replace(values=(1.0, *s.values[1:]))
        return s

    crash = changed(copter(1, weak=weak(4, 1, 1.8, start=40)), Channels, tumbling)
    bundle = learn([saved(copter(0)), saved(crash)]).bundle()
    assert "it lost control, so the flight is left out from 36 s on" in caplog.text
    assert first_alarm(verdicts(bundle, copter(9, weak=weak(4, 3, 1.08)))).t < 31.5


def test_an_ignored_channel_that_the_airframe_needs_is_named(caplog):
    assert not learn([saved(copter(0))], Options(ignored=("imu:accel_z",))).manifest.airframe
    assert "may need imu:accel_z, which --ignore took" in caplog.text


def test_another_kind_of_vehicle_is_refused():
    wheeled, flying = saved(rover(0)), saved(copter(0))
    wheeled.sensors.airframe, flying.sensors.airframe = "rover", "multirotor"
    with pytest.raises(InputError, match="is of a rover, but the recordings before it are of a mu"):
        learn([flying, wheeled])
    with pytest.raises(InputError, match="is of a rover, and this bundle was learned on a multi"):
        replay(model_of(copter).bundle(), wheeled)


def test_a_battery_that_drains_fast_is_no_weak_motor():
    def drop(t):
        return 0.003 * np.clip(t - 20, 0, 40)

    found = judged(copter, weak=lambda t: 1 / (1 - drop(t)), volts=lambda t: -16 * drop(t))
    assert states(found) == QUIET


def test_outputs_in_other_units_are_not_taken_for_the_ground():
    def flying(stream):
        for s in stream:
            group = getattr(s, "group", "")
            yield s._replace(values=tuple(v - 1000 for v in s.values)) if group == "outputs" else s
            if group == "outputs":
                yield Channels(s.t, "landed", GROUPS["landed"], (1.0 + (5 < s.t < 65),))

    bundle = learn([saved(flying(copter(seed))) for seed in range(2)]).bundle()
    halved = changed(
        flying(copter(9)),
        Channels,
        lambda s: s._replace(values=tuple(v / 3 for v in s.values)) if s.group == "outputs" else s,
    )
    assert first_alarm(verdicts(bundle, halved)).cause == "channel:outputs"


def test_a_group_that_is_left_out_raises_nothing_through_another():
    def rejected(stream):
        for s in stream:
            yield s
            if getattr(s, "group", "") == "compass":
                yield Channels(s.t, "estimator", GROUPS["estimator"], (0.0, 0.0, 0.0, 2.0))

    model, flight = model_of(copter), saved(rejected(copter(9)))
    assert "alarm" in states(replay(model.bundle(), flight))
    assert states(replay(model.bundle(), flight, left_out=["channel:compass"])) == QUIET


def test_a_log_at_1_hz_is_too_slow_to_learn_from():
    slow = changed(copter(0, seconds=140), Channels, lambda s: None if round(s.t * 10) % 10 else s)
    with pytest.raises(InputError, match=r"comes at 1\.0 Hz, and a multirotor's model needs 2 Hz"):
        learn([saved(slow)])


def test_each_drive_has_its_own_figures_for_maintenance():
    later = (s._replace(t=s.t + 75) for s in rover(8))
    soft = rover(9, grip=lambda t: (0.8, 1))
    drives = saved([*soft, Engagement(70.0, False), *later, Engagement(145.0, False)])
    lines = [*summary(replay(model_of(rover).bundle(), drives), drives)]
    gains = re.findall(r"for maintenance, from [\d.]+ s: drive_gain (\S+)%", "\n".join(lines))
    assert [int(gain) for gain in gains] == pytest.approx([-20, 0], abs=2)


def test_recordings_from_two_continents_make_one_model(tmp_path):
    far = changed(copter(1), Odometry, lambda s: s._replace(x=s.x + 9e6, y=s.y - 7e6))
    export(model := learn([saved(copter(0)), saved(far)]), tmp_path / "bundle")
    assert states(verdicts(model.bundle(), copter(9))) == QUIET
