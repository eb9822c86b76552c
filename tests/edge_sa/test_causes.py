"""Each cause is named on its own evidence: no other cause, mode or missing limit hides it."""

from dataclasses import replace
from math import inf

import numpy as np
import pytest

from edge_sa.calibration.learn import Options, learn
from edge_sa.calibration.limits.budget import calibrate
from edge_sa.detectors.registry import signals_of
from edge_sa.estimation.evidence import Fusion
from edge_sa.estimation.signals import Signal
from edge_sa.recording import Recording
from edge_sa.simulator import Drive, Event
from edge_sa.values import Channels, Engagement, Odometry
from tests.support import (
    after,
    between,
    causes,
    changed,
    states,
    verdicts,
    with_manifest,
    with_values,
)

DRIVE = Drive(seconds=60, seed=20, start=0.4, camera=False)
UTURN = replace(DRIVE, seconds=40, events=[Event("uturn", 15, 30)])


@pytest.fixture(scope="module")
def bundle(model):
    return model.bundle()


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
    learned = {s.name for s in signals_of(bundle.manifest) if s.cause and not s.assumed}
    assert {"off_route", "course"} <= learned <= {*bundle.manifest.limits}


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


def test_a_standing_cart_that_loses_odometry_has_no_camera_fault(camera_bundle):
    stream = Drive(seconds=20, seed=3, events=[Event("stop", 4, 30)]).stream()
    found = verdicts(camera_bundle, changed(stream, Odometry, after(10, lambda s: None)))
    assert causes(found) - {"channel:control", "scene"} == {"speed", "sensor_lost"}


def test_stopping_does_not_mend_a_frozen_camera(camera_bundle):
    events = [Event("frozen", 4, 30), Event("stop", 7, 30)]
    found = verdicts(camera_bundle, Drive(seconds=16, seed=3, events=events).stream())
    assert all("camera_fault" in verdict.causes for verdict in between(found, 6, 16))


@pytest.mark.parametrize("start", range(8, 50, 3))
def test_a_cart_that_stops_is_too_slow_and_neither_turning_nor_off_its_way(bundle, start):
    drive = replace(DRIVE, seconds=start + 25, events=[Event("stop", start, 5 + start % 2 * 10)])
    found = verdicts(bundle, drive.stream())
    assert not causes(found) & {"turning", "wrong_way", "off_route"}
    assert {v.cause for v in between(found, start + 1.2, inf) if v.state == "alarm"} == {"speed"}
    assert states(between(found, start + 1.8, start + 4)) == {"alarm"}
