"""Sentences are an operator's, and have the numbers of their charts."""

import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_sa.calibration.learn import learn
from edge_sa.detectors import lanes, motion, route, weaving
from edge_sa.detectors.registry import signals_of
from edge_sa.detectors.sentences import sentence
from edge_sa.detectors.wording import channel_lead, wording_of
from edge_sa.estimation.signals import Quantity, Signal
from edge_sa.monitor import Monitor
from edge_sa.recording import Recording, write_recording
from edge_sa.replay import begin_replay
from edge_sa.report.comparison import Comparison
from edge_sa.runtime.explanation import Explainer
from edge_sa.simulator import Drive, Event
from tests.airframes import copter, rover, since

AMOUNT = re.compile(
    r"(?: is| where| of) (-?\d[\d,]*\.?\d*)(°/s|°|%| m/s²| m/s| m| s|)( the other way)?"
)
FLIGHTS = {
    copter: {
        "weak": since(30, np.array([1, 1.1, 1, 1]), 1),
        "fix": lambda t: 2 * (55 < t < 58),
        "target": lambda t: 10 * (15 < t < 20),
    },
    rover: {"grip": lambda t: (1, 0.3 if t > 30 else 1)},
}


def signal_with(quantity, name="turn"):
    return Signal(name, "state", "place", "turning", quantity=quantity)


def check_every_signal(report, bundle):
    """At each alarm's moment and at ticks throughout. Return the names that had numbers."""
    history, checked = report.history, set()
    comparison, moments = Comparison(history, 0j), [m for a in report.alarms.all for m in a.moments]
    rows = {*(moment.row for moment in moments), *range(25, history.ticks, 60)}
    for signal in (s for s in Monitor(bundle).signals if s.cause and s.name in history.limits[""]):
        for row in rows:
            verdict = moments[0].verdict._replace(t=history.columns["t"][row])
            chart = comparison.quantity(
                moments[0]._replace(signal=signal, row=row, verdict=verdict)
            )
            at = chart.figure.data[0]["x"].tolist().index(history.seconds[row])
            drawn = [trace["y"][at] for trace in chart.figure.data]
            told = AMOUNT.findall(said := history.sentence(signal, row))
            if wording_of(signal).form == "flag" or not np.isfinite(drawn).all():
                assert not told, said
                continue
            checked.add(signal.name)
            assert told and len({*told}) == len(told), said
            for (text, unit, opposite), value in zip(told, drawn, strict=False):
                digits = len(text.partition(".")[2])
                number = float(text.replace(",", "")) * (-1 if opposite else 1)
                assert number == pytest.approx(value, abs=0.501 * 10**-digits), said
                assert f", {unit.strip()}" in chart.title or not unit, (said, chart.title)
            labels = [label["text"] for label in chart.figure.layout["annotations"]]
            assert all(label.lstrip("-") in said for label in labels) and labels, said
            assert chart.title.partition(",")[0].lower() in said.lower()
            if side := re.search(r"° (left of|right of|away from) ", said):
                assert side[0] in chart.title and drawn[1] == 0 <= drawn[0] <= 180
    return checked


@pytest.fixture(scope="module")
def flown(watched, tmp_path_factory):
    """For each airframe: its bundle, a run with faults, and the report of that."""
    found = {}
    for vehicle, faults in FLIGHTS.items():
        folder = tmp_path_factory.mktemp(vehicle.__name__)
        for seed, own in ((0, {}), (1, {}), (9, faults)):
            write_recording(folder / str(seed), vehicle(seed, **own))
        bundle = learn([Recording(folder / "0"), Recording(folder / "1")]).bundle()
        found[vehicle] = bundle, folder / "9", watched(bundle, folder / "9")
    return found


def test_a_cart_s_sentences_have_the_numbers_of_their_charts(watched, camera_bundle, tmp_path):
    events = [Event("stop", 4, 3), Event("covered", 12, 2), Event("uturn", 18, 9)]
    Drive(seconds=34, seed=40, events=events).save(tmp_path / "drive")
    checked = check_every_signal(watched(camera_bundle, tmp_path / "drive").report, camera_bundle)
    assert len(checked) > 20
    assert {"course", "wrong_way", "turn_here", "covered", "jump", "sway", "cut"} <= checked


@pytest.mark.parametrize(
    ("vehicle", "names"),
    [(copter, {"motor_2", "off_target", "gust", "battery_sag"}), (rover, {"steering_weak"})],
)
def test_an_autopilot_s_sentences_have_the_numbers_of_their_charts(flown, vehicle, names):
    bundle, _, found = flown[vehicle]
    assert names <= check_every_signal(found.report, bundle)


def test_an_autopilot_s_faults_are_told_by_their_part(flown):
    said = flown[copter][2].sentences
    needs = r"Motor 2 is weak: the extra output that it needs is (\S+)% where \S+% is the limit\."
    assert float(re.fullmatch(needs, said["channel:outputs"])[1]) == pytest.approx(10, abs=2)
    assert said["off_route"].startswith("The vehicle is off its target: the distance from the")
    assert " is 10.2 m where " in said["off_route"]
    assert said["channel:gps"] == "The GPS has lost its fix."
    assert flown[rover][2].sentences["channel:outputs"].startswith("The steering did not follow")


def test_the_part_that_failed_first_leads_however_long_its_effects_last(flown, watched, tmp_path):
    def weak(t):
        return np.array([1, 1.2, 1, 1]) if 30 < t < 35 else 1

    write_recording(tmp_path / "run", copter(9, weak=weak, target=since(33, 10)))
    (alarm,) = watched(flown[copter][0], tmp_path / "run").report.alarms.all
    assert alarm.causes.most_common(1)[0][0] == "off_route"
    assert [moment.signal.name for moment in alarm.moments] == ["motor_2", "off_target"]


def test_a_flag_is_drawn_as_yes_or_no(flown):
    report = flown[copter][2].report
    (moment,) = (m for a in report.alarms.all for m in a.moments if m.signal.name == "no_fix")
    figure = Comparison(report.history, 0j).quantity(moment).figure
    assert figure.layout["yaxis"]["ticktext"] == ["no", "yes"]
    assert [{*trace["y"]} for trace in figure.data] == [{0, 1}]


def test_the_live_sentence_is_the_report_s_at_the_same_tick(flown):
    bundle, path, found = flown[copter]
    monitor, verdicts = begin_replay(bundle, Recording(path))
    explain = Explainer(monitor)
    live = [explain(verdict) for verdict in verdicts]
    moments = [m for a in found.report.alarms.all for m in a.moments]
    named = [m for m in moments if m.signal.cause in m.verdict.causes]
    assert "motor_2" in {m.signal.name for m in named}
    for moment in named:
        assert found.report.history.sentence(moment.signal, moment.row) in live[moment.row]


def test_every_signal_of_an_autopilot_has_words_of_its_own(flown):
    manifest = flown[copter][0].manifest
    info = replace(manifest.autopilot, channels={**manifest.autopilot.channels, "rpm": ()})
    for airframe in ("multirotor", "rover", "plane"):
        signals = signals_of(replace(manifest, autopilot=replace(info, airframe=airframe)))
        words = [wording_of(signal) for signal in signals if signal.part]
        assert len({own.lead for own in words}) == len(words) > 20
        assert not any("anomaly" in own.name or "_" in own.lead for own in words)


@pytest.mark.parametrize(
    ("actual", "usual", "words"),
    [
        (54, 90, "36° right of the usual direction"),
        (200, 170, "30° left of the usual direction"),
        (-235, -60, "175° away from the usual direction"),
    ],
)
def test_a_direction_is_told_from_the_usual_one(actual, usual, words):
    said = sentence(signal_with(route.COURSE, "course"), actual, usual)
    assert said == f"The vehicle has veered: its course is {words}."


def test_a_turn_or_a_climb_is_told_the_way_that_it_goes():
    turn, climb = signal_with(route.TURN_HERE), signal_with(motion.CLIMB, "climb")
    assert "turn to the right is 35.0°/s where 2.0°/s the other way is" in sentence(turn, -35, 2)
    assert "the descent is 3.00 m/s where 0.50 m/s is usual" in sentence(climb, -3, -0.5)


def test_a_value_at_or_below_its_limit_says_so():
    sway = signal_with(weaving.SWAY, "sway")
    assert sentence(sway, 0.2301, 0.23).endswith("is 0.230 m, right at the limit.")
    assert sentence(sway, 0.21, 0.23).endswith("0.210 m, and stays close to the limit of 0.230 m.")


@given(
    st.sampled_from([weaving.SWAY, route.SLOWEST, route.TURN_HERE, lanes.OFFSET, Quantity("a:b")]),
    st.floats(-1e4, 1e4),
    st.sampled_from([0, 1e-12, 1e-7, -1e-5, 1e-3, -0.004, 0.3]),
)
def test_no_sentence_gives_the_same_number_twice(quantity, actual, difference):
    told = AMOUNT.findall(sentence(signal_with(quantity), actual, actual + difference))
    assert 1 <= len({*told}) == len(told)


def test_a_quantity_that_is_not_known_is_left_out():
    assert sentence(signal_with(route.COURSE, "course"), np.nan, 0) == "The vehicle has veered."


@pytest.mark.parametrize(
    ("channel", "parents", "lead"),
    [
        ("a:steering_deg", ["a:steering_cmd_deg"], "The steering did not follow its command"),
        ("a:steering_cmd_deg", ["a:steering_deg"], "The steering did not follow its command"),
        ("a:steering_deg", ["a:speed_cmd", "turn"], "The steering reading does not fit the others"),
        ("a:{0}_level", [], "The {0} level reading is unusual"),
    ],
)
def test_a_channel_is_named_in_words(channel, parents, lead):
    assert channel_lead(channel, parents) == lead
