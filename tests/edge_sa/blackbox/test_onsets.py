"""What is recorded and kept when an alarm stands or keeps returning, and when a sensor dies."""

import os

import pytest

from edge_sa.recording import Recording
from edge_sa.runtime.blackbox.store import REPEAT
from edge_sa.runtime.blackbox.trigger import STANDING_S
from edge_sa.simulator import Drive
from edge_sa.values import Engagement, Odometry
from tests.edge_sa.blackbox.boxes import keep, traced

TICK_S = 0.1


@pytest.fixture(autouse=True)
def unsynced(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.fixture(scope="module")
def drive(model):
    return traced(model.bundle(), Drive(seconds=600, seed=3, camera=False).stream())


def scripted(drive, *spells, seconds=600):
    """The drive, `normal` but for spells of start, end, state, causes and lost sensors.

    Nothing is heard from the controller during `no_data`.
    """

    def changed(tick):
        t = tick.verdict.t
        held = [rest for start, end, *rest in spells if start <= t < end] or [("normal", "", "")]
        state, causes, lost = held[-1]
        causes = tuple(causes.split())
        fields = {"cause": "".join(causes[:1]), "causes": causes, "lost": tuple(lost.split())}
        verdict = tick.verdict._replace(state=state, **fields)
        return tick._replace(verdict=verdict, readings=[] if state == "no_data" else tick.readings)

    return drive[0], [changed(tick) for tick in drive[1][: round(seconds / TICK_S)]]


def span(clip):
    times = [s.t for s in Recording(clip).stream() if isinstance(s, Odometry)]
    return times[0], times[-1]


def holding(clips, t):
    """The cause in the name of each clip that has the seconds before and after this time."""
    spans = {clip: span(clip) for clip in clips}
    return [c.name[11:] for c, (start, end) in spans.items() if start <= t - 9 and end >= t + 1]


def test_a_standing_alarm_is_recorded_for_a_minute_and_again_at_a_new_cause(drive, tmp_path):
    spells = (30, 600, "alarm", "camera_fault", ""), (300, 600, "alarm", "camera_fault speed", "")
    found = keep(tmp_path, *scripted(drive, *spells))
    assert (holding(found, 30), holding(found, 300)) == (["camera_fault"], ["speed"])
    ends = [span(clip)[1] for clip in found]
    assert ends == pytest.approx([30 + STANDING_S + 15, 300 + STANDING_S + 15], abs=0.3)


def test_a_flickering_alarm_or_cause_has_one_onset(drive, tmp_path):
    flickering = [(t, t + 5, "alarm", "speed", "") for t in range(30, 600, 10)]
    corners = [(t, t + 2, "alarm", "speed turning", "") for t in range(40, 600, 40)]
    (clip,) = keep(tmp_path, *scripted(drive, *flickering, *corners))
    assert span(clip)[1] == pytest.approx(40 + STANDING_S + 15, abs=0.3)


def test_a_returning_alarm_prunes_its_own_repeats_and_no_onset(drive, tmp_path):
    earlier = keep(tmp_path, *scripted(drive, (20, 22, "alarm", "weaving", ""), seconds=50))
    returning = [(t, t + 10, "alarm", "speed", "") for t in range(30, 600, 40)]
    other = (315, 317, "alarm", "speed channel:imu", "")
    for _ in range(2):  # the second run learns from the folder alone which clips are repeats
        found = keep(tmp_path, *scripted(drive, *returning, other), cap_mb=8)
    assert found[0] == earlier[0]
    for run in ("00002", "00003"):
        own = [clip for clip in found if clip.name.startswith(run)]
        onsets = [clip for clip in own if not (clip / REPEAT).exists()]
        assert (holding(onsets, 30), holding(onsets, 315)) == (["speed"], ["channel"])
        assert len(own) < len(returning)
    assert holding(found[-1:], 590) == ["speed"]


def test_the_sequel_of_an_onset_never_takes_its_room(flight, tmp_path):
    tracer, ticks = scripted(flight, (20, 80, "alarm", "scene", ""))
    start, end = span(keep(tmp_path, tracer, ticks, cap_mb=3.5)[0])
    assert start <= 10 and end >= 20


@pytest.mark.parametrize(("state", "lost"), [("no_data", "odometry"), ("warning", "channel:imu")])
def test_a_sensor_that_dies_under_way_leaves_one_clip(drive, tmp_path, state, lost):
    (clip,) = keep(tmp_path, *scripted(drive, (40, 600, state, "sensor_lost", lost)))
    start, end = span(clip)
    assert clip.name.endswith("-sensor_lost") and 25 <= start <= 30
    assert end == pytest.approx(55 if state == "warning" else 40, abs=0.3)


def test_a_sensor_that_stays_lost_hides_no_later_onset(drive, tmp_path):
    spells = [
        (20, 600, "warning", "sensor_lost", "height"),
        (100, 102, "alarm", "speed sensor_lost", "height"),
        (200, 202, "alarm", "speed sensor_lost", "height"),
        (300, 600, "no_data", "sensor_lost", "odometry height"),
    ]
    found = keep(tmp_path, *scripted(drive, *spells))
    assert [clip.name[11:] for clip in found] == ["sensor_lost", "speed", "speed", "sensor_lost"]


def test_a_controller_that_is_switched_off_while_parked_leaves_none(drive, tmp_path):
    spells = [(0, 40, "no_data", "sensor_lost", "odometry"), (60, 600, "standby", "", "")]
    spells += [(t, t + 40, "no_data", "sensor_lost", "controller") for t in range(80, 600, 80)]
    assert keep(tmp_path, *scripted(drive, *spells)) == []


@pytest.mark.parametrize(("engaged", "kinds"), [(True, ["sensor_lost"]), (False, [])])
def test_the_monitors_own_verdicts_tell_a_crash_from_parking(model, tmp_path, engaged, kinds):
    """The controller falls silent at 20 s."""
    samples = [*Drive(seconds=20, seed=3, camera=False).stream(), Engagement(20.1, engaged)]
    stream = [*samples, Engagement(28, False)]
    found = keep(tmp_path, *traced(model.bundle(), stream))
    assert [clip.name[11:] for clip in found] == kinds
