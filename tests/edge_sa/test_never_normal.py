"""`normal` means that everything is being judged, and no cause hides another."""

from dataclasses import replace
from math import isnan, nan

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_sa.bundle import Bundle
from edge_sa.calibration.learn import Options, learn
from edge_sa.calibration.limits.budget import calibrate
from edge_sa.cli import main
from edge_sa.detectors.registry import signals_of
from edge_sa.errors import InputError
from edge_sa.estimation.evidence import Fusion
from edge_sa.estimation.signals import Signal
from edge_sa.firmware_bridge import LinkSettings
from edge_sa.monitor import Monitor
from edge_sa.recording import Recording, write_recording
from edge_sa.replay import replay
from edge_sa.runtime.config import Config, left_out
from edge_sa.simulator import Drive, Event
from edge_sa.values import Channels, Engagement, Frame, Odometry
from tests.support import FORMAT1, between, changed, states, verdicts

DRIVE = Drive(seconds=60, seed=20, start=0.4, camera=False)
UTURN = replace(DRIVE, seconds=40, events=[Event("uturn", 15, 30)])


@pytest.fixture(scope="module")
def bundle(model):
    return model.bundle()


@pytest.fixture(scope="module")
def drone(tmp_path_factory):
    path = tmp_path_factory.mktemp("recordings") / "flight"
    Drive("drone", seconds=150, seed=1, camera=False).save(path)
    return learn([Recording(path)]).bundle()


def after(start, change):
    return lambda sample: change(sample) if sample.t > start else sample


def with_values(**values):
    def change(s):
        return s._replace(values=tuple(map(values.get, s.names, s.values)))

    return change


def with_manifest(bundle, **fields):
    return replace(bundle, manifest=replace(bundle.manifest, **fields))


def causes(found):
    return {cause for verdict in found for cause in verdict.causes}


def summary(found):
    return {(verdict.state, verdict.causes, verdict.lost) for verdict in found}


def test_a_blurred_lens_does_not_hide_driving_the_wrong_way(camera_bundle):
    events = [Event("blurred", 3, 40), Event("uturn", 6, 30)]
    for verdict in between(
        verdicts(camera_bundle, Drive(seconds=22, events=events).stream()), 16, 22
    ):
        assert (verdict.state, verdict.cause) == ("alarm", "camera_fault")
        assert verdict.causes[0] == "camera_fault" and "wrong_way" in verdict.causes


def test_the_group_that_is_farthest_out_is_named_first_whatever_its_name():
    signals = [
        Signal(g, "state", "channels", f"channel:{g}") for g in ("attitude", "imu", "outputs")
    ]
    fusion = Fusion(signals, dict.fromkeys(("attitude", "imu", "outputs"), (0, 1)))
    judged = [fusion.judge({"attitude": 5, "imu": 0.9, "outputs": 9}, 0.1) for _ in range(10)]
    assert judged[-1][:3:2] == ("alarm", ("channel:outputs", "channel:attitude"))


def test_a_working_camera_does_not_excuse_missing_positions(camera_bundle):
    stream = changed(Drive(seconds=8).stream(), Odometry, lambda s: None)
    found = between(verdicts(camera_bundle, stream), 2.2, 8)
    assert summary(found) == {("warning", ("sensor_lost",), ("odometry",))}


def test_only_a_sensor_that_is_left_out_on_purpose_is_not_missed(camera_bundle, laps, tmp_path):
    Drive(seconds=6, seed=3).save(tmp_path / "drive")
    blind, seeing = Recording(laps), Recording(tmp_path / "drive")
    assert summary(between(list(replay(camera_bundle, blind)), 3, 9)) == {
        ("warning", ("sensor_lost",), ("camera",))
    }
    found = between(list(replay(camera_bundle, blind, left_out=["camera"])), 3, 9)
    assert {(v.state, v.health) for v in found} == {("normal", ("stale:camera",))}
    assert states(between(list(replay(camera_bundle, seeing, camera_only=True)), 3, 6)) == {
        "normal"
    }
    with pytest.raises(InputError, match="can't leave out lidar: this bundle has channel:control"):
        Monitor(camera_bundle, left_out=["lidar"])


def test_one_nan_channel_is_a_lost_sensor_and_the_others_are_still_judged(bundle):
    for name in ("speed", "steering_cmd_deg"):
        stream = changed(DRIVE.stream(), Channels, after(10, with_values(**{name: nan})))
        found = between(verdicts(bundle, stream), 12, 60)
        assert {(v.state, v.lost) for v in found} == {("warning", ("channel:control",))}
    random = np.random.default_rng(0)
    jam = after(20, lambda s: with_values(steering_deg=random.normal(25, 0.1))(s))
    for name in ("speed", "steering_cmd_deg"):
        lost = changed(DRIVE.stream(), Channels, after(10, with_values(**{name: nan})))
        found = between(verdicts(bundle, changed(lost, Channels, jam)), 20, 30)
        assert ("alarm", ("channel:control", "sensor_lost"), ("channel:control",)) in summary(found)


def test_a_missing_height_is_lost_and_not_reported_and_the_fall_is_seen(drone):
    flight = Drive("drone", seconds=20, seed=3, camera=False)
    level = changed(flight.stream(), Odometry, after(10, lambda s: s._replace(z=nan, vz=nan)))
    found = between(verdicts(drone, level), 12, 20)
    assert summary(found) == {("warning", ("sensor_lost",), ("height",))}
    assert all(isnan(v.z) and not isnan(v.x) for v in found)
    falling = changed(flight.stream(), Odometry, after(10, lambda s: s._replace(z=nan, vz=-5.0)))
    for verdict in between(verdicts(drone, falling), 12, 20):
        assert verdict.state == "alarm" and {"speed", "sensor_lost"} <= {*verdict.causes}


def test_a_position_that_stands_still_against_its_own_velocity_is_lost(drone):
    stream = list(Drive("drone", seconds=20, seed=3, camera=False).stream())
    x, y = next(s for s in stream if isinstance(s, Odometry) and s.t > 10)[1:3]
    found = verdicts(drone, changed(stream, Odometry, after(10, lambda s: s._replace(x=x, y=y))))
    assert {(v.state, v.lost) for v in between(found, 13, 20)} == {("no_data", ("odometry",))}


def test_a_height_that_stands_still_against_its_own_climb_is_lost(drone):
    stuck = after(10, lambda s: s._replace(z=3.0, vz=-1.0))
    found = verdicts(drone, changed(Drive("drone", 20, 3, camera=False).stream(), Odometry, stuck))
    assert all("height" in v.lost and isnan(v.z) for v in between(found, 14, 20))


def with_groups(drive, seed):
    """Adds a coarse group, each of whose channels often repeats, a slow one, and one in step."""
    random, due = np.random.default_rng(seed), 0
    for sample in drive.stream():
        yield sample
        if isinstance(sample, Channels):
            t, (speed, _, steering) = sample.t, sample.values
            yield Channels(t, "coarse", tuple("abcdefgh"), tuple(random.integers(0, 2, 8) * 1.0))
            yield Channels(t, "echo", ("steering",), (steering + random.normal(0, 0.2),))
            if t >= due:
                due += 1
                yield Channels(t, "slow", ("volts",), (speed + random.normal(0, 0.2),))


@pytest.fixture(scope="module")
def grouped(tmp_path_factory):
    path = tmp_path_factory.mktemp("recordings") / "groups"
    drive = Drive(seconds=240, seed=1, camera=False, events=[Event("stop", 100, 12)])
    write_recording(path, with_groups(drive, 0))
    return learn([Recording(path)]).bundle()


@pytest.mark.parametrize(("group", "standing"), [("coarse", 0), ("coarse", 1), ("slow", 0)])
def test_a_group_that_freezes_is_lost_however_coarse_or_slow_it_is(grouped, group, standing):
    held = {}

    def freeze(s):
        return s._replace(values=held.setdefault(s.group, s.values)) if s.group == group else s

    drive = replace(DRIVE, events=[Event("stop", 25, 40)] if standing else [])
    found = verdicts(grouped, changed(with_groups(drive, 1), Channels, after(30, freeze)))
    assert {v.lost for v in between(found, 0, 30)} == {()}
    assert {v.lost for v in between(found, 39, 60)} == {(f"channel:{group}",)}


def test_leaving_out_one_group_leaves_no_other_unjudged(grouped):
    found = verdicts(grouped, with_groups(DRIVE, 1), left_out=["channel:control"])
    assert not isnan(found[-1].signals["channel:echo:steering"]) and not found[-1].lost
    tables = {name: t for name, t in grouped.tables.items() if not name.startswith("fallback/")}
    with pytest.raises(InputError, match=r"channel:control alone, as channel:.* is predicted from"):
        Monitor(replace(grouped, tables=tables), left_out=["channel:control"])


@pytest.mark.parametrize("delay_s", [0, 0.5, 0.95])
def test_slow_odometry_is_not_lost_while_it_starts(tmp_path, delay_s):
    def each_second(drive, delay_s):
        rows = [s for s in drive.stream() if isinstance(s, Odometry)][::20]
        return [Engagement(0, True), *(s._replace(t=s.t + delay_s) for s in rows)]

    write_recording(tmp_path / "laps", each_second(replace(DRIVE, seconds=200, seed=1), 0))
    found = verdicts(learn([Recording(tmp_path / "laps")]).bundle(), each_second(DRIVE, delay_s))
    assert states(between(found, 0, 10)) == {"starting", "normal"}


@pytest.mark.parametrize("shape", [(96, 128), (0, 0, 3), (96, 128, 4)])
def test_a_frame_that_is_no_colour_picture_is_refused(camera_bundle, shape):
    with pytest.raises(InputError, match="height x width x 3 bytes"):
        Monitor(camera_bundle).step(0, [Frame(0, np.zeros(shape, np.uint8))])


def test_a_sensor_that_flickers_is_lost_and_one_short_gap_is_not(bundle):
    once = changed(DRIVE.stream(), Channels, lambda s: None if 10 < s.t < 11 else s)
    assert states(between(verdicts(bundle, once), 3, 20)) == {"normal"}
    often = changed(DRIVE.stream(), Channels, after(10, lambda s: s if s.t % 2 > 0.9 else None))
    assert "normal" not in states(between(verdicts(bundle, often), 17, 60))


@pytest.mark.parametrize("stored", [False, True])
def test_relative_odometry_that_never_finds_the_route_is_an_alarm(bundle, stored):
    bundle = Bundle.open(FORMAT1 / "bundle") if stored else bundle
    info = bundle.manifest.odometry
    straight = (Odometry(i / 20, info.speed * i / 20, 0.001 * (i % 3)) for i in range(20 * 200))
    found = verdicts(bundle, straight, relative=True, left_out=["channel:control"])
    limit_s = info.search_m / info.speed
    assert 60 < limit_s < 190 and states(between(found, 0, limit_s)) == {"starting"}
    assert summary(between(found, limit_s + 2, 200)) == {("alarm", ("off_route",), ())}


def test_the_search_for_the_route_adds_up_across_pauses(bundle):
    stream = [Odometry(i / 20, 0.14 * i, 0.001 * (i % 3)) for i in range(20 * 200)]
    stream += [Engagement(t + i, bool(i)) for t in range(30, 200, 30) for i in (0, 1)]
    found = verdicts(bundle, sorted(stream, key=lambda s: s.t), relative=True)
    assert found[-1].state == "alarm" and "off_route" in found[-1].causes


def test_relative_odometry_that_sets_off_the_wrong_way_is_placed_and_named(bundle):
    drive = replace(DRIVE, seconds=70, frame="relative")
    forwards = [s for s in drive.stream() if isinstance(s, Odometry)]
    stream = [Odometry(70 - s.t, s.x, s.y) for s in reversed(forwards)]
    found = verdicts(bundle, stream, relative=True, left_out=["channel:control"])
    assert all("wrong_way" in verdict.causes for verdict in between(found, 45, 70))


def beside(metres):
    """From 90 s on, the odometry of laps that move so far aside in 20 s."""
    return lambda s: s._replace(x=s.x + metres * np.clip((s.t - 90) / 20, 0, 1))


@pytest.mark.parametrize("frame", ["site", "relative"])
@pytest.mark.parametrize("gap_s", [0, 0.6, 8])
def test_neither_time_nor_a_gap_ends_an_alarm_beside_the_route(bundle, frame, gap_s):
    stream = changed(replace(DRIVE, seconds=400, frame=frame).stream(), Odometry, beside(70))
    stream = changed(stream, Odometry, lambda s: None if 130 < s.t < 130 + gap_s else s)
    found = verdicts(bundle, stream, relative=frame == "relative")
    assert states(between(found, 80, 90)) == {"normal"}
    assert all("off_route" in v.causes for v in between(found, 115, 400))
    assert states(between(found, 115, 400)) <= {"alarm", "no_data"}


@pytest.mark.parametrize(("pause_s", "ends"), [(0, False), (0.2, False), (2, False), (20, True)])
def test_beside_the_route_only_a_person_who_drives_on_ends_the_alarm(bundle, pause_s, ends):
    def outlier(s):
        return s._replace(x=s.x + 6) if 150 < s.t < 150.06 else s

    stream = changed(replace(DRIVE, seconds=260, frame="relative").stream(), Odometry, beside(70))
    pause = [Engagement(170, False), Engagement(170 + pause_s, True)]
    stream = sorted([*changed(stream, Odometry, outlier), *pause], key=lambda s: s.t)
    found = between(verdicts(bundle, stream, relative=True), 220, 260)
    assert states(found) == {"normal" if ends else "alarm"}


def test_wheel_odometry_that_slips_in_a_turn_finds_the_route_again(bundle):
    stream = list(replace(DRIVE, seconds=260, frame="relative").stream())
    pivot = complex(*next(s for s in stream if isinstance(s, Odometry) and s.t > 90)[1:3])

    def slipped(s):
        place = pivot + (complex(s.x, s.y) - pivot) * np.exp(0.6j)
        return s._replace(x=place.real, y=place.imag)

    found = verdicts(bundle, changed(stream, Odometry, after(90, slipped)), relative=True)
    assert "off_route" in causes(found) and states(between(found, 220, 260)) == {"normal"}


def test_a_controller_that_dies_while_disengaged_is_no_standby(bundle):
    monitor = Monitor(bundle)
    found = [monitor.step(i / 10, [Engagement(i / 10, False)] * (i < 50)) for i in range(150)]
    assert states(between(found, 0, 7.5)) == {"standby"}
    assert summary(between(found, 8.5, 15)) == {("no_data", ("sensor_lost",), ("controller",))}
    assert monitor.step(15, [Engagement(15, False)]).state == "standby"


@pytest.mark.parametrize("limit", [None, (0.0, 1.3), (0.0, 1e9)])
def test_a_signal_votes_even_if_its_limit_is_missing_or_out_of_reach(bundle, limit):
    limits = {name: pair for name, pair in bundle.manifest.limits.items() if name != "wrong_way"}
    bundle = with_manifest(bundle, limits=limits | ({"wrong_way": limit} if limit else {}))
    assert "wrong_way" in between(verdicts(bundle, UTURN.stream()), 28, 29)[0].causes


def test_learning_sets_no_limit_that_its_signal_cannot_reach(bundle, caplog):
    (signal,) = (s for s in signals_of(bundle.manifest) if s.name == "wrong_way")
    values = (np.arange(3000) % 600 < 100).astype(float)[:, None]
    assert calibrate([signal], values, np.full(3000, 0.1), 1, 1) == {"wrong_way": (0, 0.8)}
    assert "wrong_way was often high" in caplog.text


def test_one_lap_gives_every_signal_a_limit(tmp_path):
    Drive(seconds=38, seed=1, camera=False).save(tmp_path / "lap")
    bundle = learn([Recording(tmp_path / "lap")], Options(route="yes")).bundle()
    assert {s.name for s in signals_of(bundle.manifest) if s.cause} <= {*bundle.manifest.limits}


def test_a_camera_without_limits_is_not_called_normal(camera_bundle):
    limits = {k: v for k, v in camera_bundle.manifest.limits.items() if k != "reconstruction"}
    found = verdicts(with_manifest(camera_bundle, limits=limits), Drive(seconds=4).stream())
    assert summary(between(found, 3, 4)) == {("warning", ("sensor_lost",), ("camera",))}


@pytest.mark.parametrize(
    ("learned", "mode", "route"),
    [
        (("AUTO",), "Auto", True),
        (("self drive",), "SELF_DRIVE", True),
        (("AUTO", "GUIDED", "HOLD"), "HOLD", False),
        (("AUTO", "GUIDED"), "GUIDED", False),
        (("MANUAL", "RTL"), "MANUAL", True),
        (("MISSION",), "RTL", False),
    ],
)
def test_health_is_watched_in_every_mode_and_the_route_where_there_is_one(
    bundle, learned, mode, route
):
    stream = changed(UTURN.stream(), Engagement, lambda s: s._replace(mode=mode))
    stream = changed(stream, Channels, after(33, with_values(steering_deg=35.0)))
    found = verdicts(with_manifest(bundle, modes=learned), stream)
    assert ("wrong_way" in causes(found), "health_only" not in found[-1].health) == (route, route)
    assert found[-1].state == "alarm" and "channel:control" in found[-1].causes


def test_a_cause_is_only_a_warning_until_it_has_an_alarms_evidence_of_its_own():
    signals = [
        Signal("a", "state", "motion", "speed"),
        Signal("b", "state", "channels", "channel:b"),
    ]
    fusion = Fusion(signals, {"a": (0, 1), "b": (0, 1)})
    judged = [fusion.judge({"a": 5, "b": 1.5}, 0.1) for _ in range(20)]
    assert [(j.state, j.causes, j.warnings) for j in (judged[10], judged[19])] == [
        ("alarm", ("speed", "channel:b"), ("channel:b",)),
        ("alarm", ("speed", "channel:b"), ()),
    ]


def test_one_group_that_is_out_does_not_keep_the_others_limits_narrow():
    signals = [Signal(group, "state", "channels", f"channel:{group}") for group in "ab"]
    fusion = Fusion(signals, {"a": (0, 1), "b": (0, 1)})
    for tick in range(300):
        fusion.watch(tick < 100, ())
        judged = fusion.judge({"a": 1.2, "b": 1.2 if tick >= 100 else 0}, 0.1)
    assert judged.causes == ("channel:a",)


def test_a_change_of_mode_widens_a_channels_limit_unless_it_is_out_already():
    def state(route_ticks):
        fusion = Fusion([Signal("a", "state", "channels", "channel:imu")], {"a": (0, 1)})
        for tick in range(300):
            fusion.watch(tick < route_ticks, ())
            judged = fusion.judge({"a": 1.2}, 0.1)
        return judged.state

    assert (state(0), state(100)) == ("normal", "alarm")


def test_a_sensor_is_left_out_by_name_or_by_naming_no_camera_or_link(camera_bundle, laps, capsys):
    manifest, link = camera_bundle.manifest, LinkSettings("/dev/ttyACM0")
    assert left_out(manifest, Config(camera="0", link=link)) == []
    assert left_out(manifest, Config(link=link, without=["heading"])) == ["camera", "heading"]
    assert left_out(manifest, Config(camera="0")) == ["channel:control", "heading", "odometry"]
    with pytest.raises(InputError, match="camera and odometry: nothing could be judged"):
        left_out(manifest, Config(link=link, without=["odometry"]))
    for options, lost in (([], True), (["--without", "camera"], False)):
        assert main(["replay", str(camera_bundle.path), str(laps), *options]) == 0
        assert ("camera" in capsys.readouterr().out) == lost


def test_a_standing_cart_that_loses_odometry_has_no_camera_fault(camera_bundle):
    stream = Drive(seconds=20, seed=3, events=[Event("stop", 4, 30)]).stream()
    found = verdicts(camera_bundle, changed(stream, Odometry, after(10, lambda s: None)))
    assert causes(found) - {"channel:control"} == {"speed", "sensor_lost"}


def test_stopping_does_not_mend_a_frozen_camera(camera_bundle):
    events = [Event("frozen", 4, 30), Event("stop", 7, 30)]
    found = verdicts(camera_bundle, Drive(seconds=16, seed=3, events=events).stream())
    assert all("camera_fault" in verdict.causes for verdict in between(found, 6, 16))


@pytest.mark.parametrize("start", range(8, 50, 3))
def test_a_cart_that_stops_is_too_slow_and_neither_turning_nor_off_its_way(bundle, start):
    drive = replace(DRIVE, seconds=start + 25, events=[Event("stop", start, 5 + start % 2 * 10)])
    found = verdicts(bundle, drive.stream())
    assert not causes(found) & {"turning", "wrong_way", "off_route"}
    assert {v.cause for v in found if v.state == "alarm"} == {"speed"}


SENSORS = ("position", "heading", "camera", "speed", "steering_cmd_deg", "steering_deg")


def spoiled(stream, faults, start):
    """`faults` says of some sensors that they are "dropped", "frozen" or "nan" from `start` on."""
    last = {}

    def value(sensor, own, blank=nan):
        last.setdefault(sensor, own)
        return {"frozen": last[sensor], "nan": blank}.get(faults.get(sensor), own)

    for s in stream:
        if s.t < start or isinstance(s, Engagement):
            yield s
        elif isinstance(s, Odometry) and faults.get("position") != "dropped":
            x, y = value("position", (s.x, s.y), (nan, nan))
            yield s._replace(
                x=x, y=y, yaw=nan if faults.get("heading") == "dropped" else value("heading", s.yaw)
            )
        elif isinstance(s, Channels):
            names = tuple(name for name in s.names if faults.get(name) != "dropped")
            own = dict(zip(s.names, s.values, strict=True))
            yield s._replace(names=names, values=tuple(value(n, own[n]) for n in names))
        elif isinstance(s, Frame) and faults.get("camera") != "dropped":
            yield s._replace(image=value("camera", s.image, 0 * s.image))


@pytest.fixture(scope="module")
def filmed():
    return list(Drive(seconds=18, seed=6).stream())


@settings(max_examples=60)
@given(
    st.dictionaries(
        st.sampled_from(SENSORS), st.sampled_from(["dropped", "frozen", "nan"]), min_size=1
    ),
    st.floats(0, 8),
)
def test_no_mix_of_dropped_frozen_and_nan_inputs_is_normal(camera_bundle, filmed, faults, start):
    monitor, found = Monitor(camera_bundle), []
    pending = list(spoiled(filmed, faults, start))[::-1]
    for t in np.arange(0, 18, 0.1):
        samples = []
        while pending and pending[-1].t <= t:
            samples.append(pending.pop())
        found.append(monitor.step(t, samples))
    assert "normal" not in states(between(found, start + 5, 18))
