"""`normal` means that everything is being judged: a lost or frozen sensor is named."""

from dataclasses import replace
from math import isnan, nan

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_sa.calibration.data.runs import Collection
from edge_sa.calibration.data.survey import survey
from edge_sa.calibration.learn import learn
from edge_sa.cli import main
from edge_sa.errors import InputError
from edge_sa.firmware_bridge import LinkSettings
from edge_sa.monitor import Monitor
from edge_sa.recording import Recording, write_recording
from edge_sa.replay import replay
from edge_sa.runtime.config import Config, left_out
from edge_sa.simulator import Drive, Event
from edge_sa.values import Channels, Engagement, Frame, Odometry
from tests.support import (
    after,
    between,
    changed,
    states,
    summary,
    verdicts,
    with_manifest,
    with_values,
)

DRIVE = Drive(seconds=60, seed=20, start=0.4, camera=False)


@pytest.fixture(scope="module")
def bundle(model):
    return model.bundle()


@pytest.fixture(scope="module")
def drone(tmp_path_factory):
    path = tmp_path_factory.mktemp("recordings") / "flight"
    Drive("drone", seconds=150, seed=1, camera=False).save(path)
    return learn([Recording(path)]).bundle()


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


def test_a_controller_that_dies_while_disengaged_is_no_standby(bundle):
    monitor = Monitor(bundle)
    found = [monitor.step(i / 10, [Engagement(i / 10, False)] * (i < 50)) for i in range(150)]
    assert states(between(found, 0, 7.5)) == {"standby"}
    assert summary(between(found, 8.5, 15)) == {("no_data", ("sensor_lost",), ("controller",))}
    assert monitor.step(15, [Engagement(15, False)]).state == "standby"


def test_a_camera_without_limits_is_not_called_normal(camera_bundle):
    limits = {k: v for k, v in camera_bundle.manifest.limits.items() if k != "reconstruction"}
    found = verdicts(with_manifest(camera_bundle, limits=limits), Drive(seconds=4).stream())
    assert summary(between(found, 3, 4)) == {("warning", ("sensor_lost",), ("camera",))}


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


def test_a_frozen_heading_is_not_normal_on_a_straight(camera_bundle, filmed):
    found = verdicts(camera_bundle, spoiled(filmed, {"heading": "frozen"}, 8))
    assert all(verdict.lost == ("heading",) for verdict in between(found, 13, 18))


@pytest.mark.parametrize(("step_rad", "frozen"), [(1e-9, True), (0.2, False), (100, False)])
def test_a_coarse_or_held_heading_is_not_frozen(camera_bundle, tmp_path, step_rad, frozen):
    def drive(seed, step):
        stream = Drive(seconds=60, seed=seed).stream()
        return changed(stream, Odometry, lambda s: s._replace(yaw=step * round(s.yaw / step)))

    write_recording(tmp_path / "laps", drive(1, step_rad))
    (data := Collection()).add(Recording(tmp_path / "laps"))
    learned = survey(data, "laps").odometry.frozen_yaw_s
    info = replace(camera_bundle.manifest.odometry, frozen_yaw_s=learned)
    bundle, stream = with_manifest(camera_bundle, odometry=info), drive(2, max(step_rad, 0.2))
    found = verdicts(bundle, stream, left_out=["camera"])
    assert any("heading" in verdict.lost for verdict in found) == frozen
