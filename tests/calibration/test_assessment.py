"""What `learn` says of a model: the false alarms that it saw, and what it can detect."""

import logging
from math import inf

import numpy as np
import pytest

from edge_sa.calibration.limits.sensitivity import BRAKING_S, describe
from edge_sa.calibration.model import SUMMARY, Model
from edge_sa.report.learning import write_model_report
from tests.roads import detour, driven, learned, moved, road
from tests.support import between, states, verdicts

ROAD = road(800, bend_m=150)
DAYS = [driven(ROAD, 5.0, seed=seed) for seed in range(3)]


@pytest.fixture(scope="module")
def tidy():
    return learned(*DAYS)


def test_an_alarm_is_counted_and_named_with_its_recording(caplog):
    with caplog.at_level(logging.INFO):
        model = learned(*DAYS, moved(driven(ROAD, 5.0, seed=3), detour(60, 20, 10j)))
    count, seconds = SUMMARY.read(model.tables).alarms
    assert (count, seconds) == (1, pytest.approx(640, abs=15))
    assert "each recording judged by a model of the others: 1 in 11 min" in caplog.text
    (line,) = (message for message in caplog.messages if "where no other went" in message)
    assert "drive: 1 in 160 s: " in line and " at 6" in line


def test_a_habit_of_one_day_is_an_alarm_although_the_model_tolerates_it():
    """With limits from all the days, that day would have hidden its own alarm."""
    hurried = driven(ROAD, 9.0, seed=3)
    model = learned(*DAYS, hurried)
    assert SUMMARY.read(model.tables).alarms[0] >= 1
    assert "alarm" not in states(verdicts(model.bundle(), hurried))


def test_one_lap_is_not_counted_as_off_its_own_route(caplog):
    with caplog.at_level(logging.INFO):
        model = learned(DAYS[0], route="yes")
    assert SUMMARY.read(model.tables).alarms[0] == 0
    assert "the route itself is not tested" in caplog.text


def test_the_smallest_events_are_those_that_another_day_shows(tidy):
    detour_m, stop_s, overspeed = np.median(SUMMARY.read(tidy.tables).smallest, 0)
    bundle, day = tidy.bundle(), driven(ROAD, 5.0, seed=7)
    for factor, expected in (0.6, False), (1.6, True):
        for drive in (
            moved(day, detour(60, 20, 1j * factor * detour_m)),
            driven(ROAD, 5.0, seed=7, waits=[(300, factor * stop_s - BRAKING_S / 2)]),
            driven(ROAD, 5.0 * (1 + factor * overspeed), seed=7),
        ):
            found = between(verdicts(bundle, drive), 0, inf)
            assert ("alarm" in states(found)) == expected


def test_without_a_route_no_detour_is_promised(caplog):
    with caplog.at_level(logging.INFO):
        learned(*DAYS, route="no")
    assert "a detour, held for 10 s: not judged, as there is no route" in caplog.text
    assert "a stop: an alarm from " in caplog.text


def test_places_where_nothing_was_found_are_not_hidden():
    assert describe(np.array([[2, inf, 0.5], [4, inf, 0.5], [inf, inf, 0.5]])) == [
        "a detour, held for 10 s: an alarm from 4 m (2 m to 4 m, by the place), "
        "but none at 1 of 3 places",
        "a stop: raises no alarm",
        "overspeed, held for 10 s: an alarm from 50%",
    ]


def test_the_report_of_a_saved_model_repeats_both(tidy, tmp_path):
    tidy.save(tmp_path / "model")
    write_model_report(tmp_path / "report.html", Model.open(tmp_path / "model"), "tidy")
    text = (tmp_path / "report.html").read_text()
    assert "Alarms on held-out data: none in 4" in text and "a stop: an alarm from" in text
