"""Scores that do not flatter."""

import json
from math import nan

import pytest

from edge_sa.calibration.crossing import WithoutEvents
from edge_sa.calibration.data.runs import Collection
from edge_sa.calibration.evaluation import score
from edge_sa.cli import main
from edge_sa.recording import Label, write_recording
from edge_sa.simulator import Drive, Event
from edge_sa.tally import Times
from edge_sa.values import Engagement, Odometry, Verdict

STATES = {
    "-": ("standby", "", ()),
    "c": ("no_data", "sensor_lost", ("controller",)),
    "s": ("starting", "", ()),
    ".": ("normal", "", ()),
    "w": ("warning", "speed", ()),
    "A": ("alarm", "speed", ()),
    "l": ("warning", "sensor_lost", ("camera",)),
    "n": ("no_data", "sensor_lost", ("odometry",)),
}


def seconds(letters):
    """A verdict for each."""
    for t, (state, cause, lost) in enumerate(map(STATES.get, letters)):
        yield Verdict(t, state, 0, cause, (), nan, nan, nan, {}, lost=lost)


@pytest.mark.parametrize(
    ("letters", "delay_s", "already_on", "false_alarms"),
    [
        ("......AA...", 1, False, 0),
        ("....AAAA...", 0, False, 0),
        (".AAAAAAAAA.", None, True, 1),
        (".AAAAA.AA..", 2, True, 1),
        (".........A.", None, False, 1),
    ],
)
def test_an_event_is_found_by_an_alarm_that_begins_in_it(
    letters, delay_s, already_on, false_alarms
):
    result = score(seconds(letters), [Label(5, 7, "stop", margin=1)])
    (event,) = result.events
    assert (event.delay_s, event.already_on) == (delay_s, already_on)
    assert result.false_alarms == false_alarms


def test_time_in_alarm_and_time_not_judged_are_parts_of_the_engaged_time():
    assert score(seconds("--ccss..wAAAllllnnnnn--"), []).times == Times(17, 3, 1, 7, 4)


def test_labelled_spans_are_not_learned(tmp_path):
    samples = [Engagement(0, True, "AUTO"), *(Odometry(n / 10, n, 0) for n in range(400))]
    samples += [Engagement(12, True, "RTL"), Engagement(30, False, "RTL")]
    labels = [Label(10, 14, "stop", 1), Label(13, 18, "ignore"), Label(28, 33, "stop")]
    write_recording(tmp_path, sorted(samples, key=lambda s: s.t), labels)
    data = Collection()
    data.add(WithoutEvents(tmp_path))
    assert [(run.samples[0].t, run.samples[-1].t) for run in data.runs] == [(0, 8.9), (18, 27.9)]


def test_each_recording_is_judged_by_a_model_of_the_others(tmp_path, capsys, refusal):
    """Two have the same stop, which a model that learned it from the other would miss."""
    paths = [tmp_path / str(seed) for seed in range(3)]
    for seed, path in enumerate(paths):
        events = [Event("stop", 50, 10)] if seed else []
        Drive(seconds=100, seed=seed, camera=False, events=events).save(path)
    assert main(["evaluate", "--cross", *map(str, paths), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert list(found["recordings"]) == list(map(str, paths))
    total = found["total"]
    assert (total["events"], total["found"], total["false_alarms"]) == (2, 2, 0)
    assert total["times"]["engaged_s"] == pytest.approx(300, abs=1)
    assert 15 < total["times"]["alarm_s"] < 40
    assert "two or more different" in refusal("evaluate", "--cross", paths[0], f"{paths[0]}/")
    assert "need --cross" in refusal("evaluate", "bundle", paths[0], "--seed", "3")
