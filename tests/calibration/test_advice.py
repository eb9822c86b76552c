"""A simulated cart that does only what the monitor advises."""

from dataclasses import replace
from math import isnan

import numpy as np
import pytest

from edge_sa.bundle.schema import DiagonalGaussians
from edge_sa.calibration.continual.pages import extend
from edge_sa.calibration.learn import Options, learn
from edge_sa.detectors.goals import Goals, Passing
from edge_sa.recording import Recording
from edge_sa.simulator import Drive, Event
from edge_sa.values import Odometry
from tests.closed_loop import ACTIONS, advised_lap, demonstrated_s
from tests.support import between, changed, verdicts

DRIVE = Drive(seconds=45, seed=40, camera=False)


@pytest.fixture(scope="module")
def advising(laps):
    return learn([Recording(laps)], Options(actions=ACTIONS))


@pytest.fixture(scope="module")
def bundle(advising):
    return advising.bundle()


def test_there_is_no_advice_unless_it_was_learned(model):
    assert {v.advice for v in verdicts(model.bundle(), replace(DRIVE, seconds=5).stream())} == {
        None
    }


@pytest.mark.parametrize(("start", "beside"), [(0.0, 1), (0.3, -1), (0.6, 1)])
def test_it_returns_to_the_route_and_finishes_a_lap(bundle, start, beside):
    drive = replace(DRIVE, start=start, beside=beside)
    assert advised_lap(bundle, drive).seconds < 1.25 * demonstrated_s(drive)


def test_it_stays_in_range_and_proposes_a_stop_when_lost(bundle):
    drive = replace(DRIVE, seconds=80, events=[Event("uturn", 20, 15), Event("disengaged", 65, 8)])
    found = verdicts(
        bundle, changed(drive.stream(), Odometry, lambda s: None if 55 < s.t < 60 else s)
    )
    for start, end in ((0, 1.9), (26, 34), (56, 60), (65.2, 73)):
        assert all(v.advice.stop and isnan(v.advice.values[0]) for v in between(found, start, end))
    assert all(not v.advice.stop and 0 < v.advice.confidence <= 1 for v in between(found, 3, 20))
    values = np.array([verdict.advice.values for verdict in found if not verdict.advice.stop])
    low, high = bundle.tables["action/range"]
    assert (low <= values).all() and (values <= high).all() and 15 < high[0] <= 42.5


def test_a_page_takes_no_advice_away_and_adds_none(advising, tmp_path):
    turning = replace(DRIVE, seconds=60, events=[Event("stop", 8, 4), Event("uturn", 20, 100)])
    turning.save(tmp_path / "clip")
    bundle = extend(advising, [Recording(tmp_path / "clip")]).bundle()
    found = between(verdicts(bundle, replace(DRIVE, seed=41).stream()), 3, 45)
    assert "clip" in {v.page for v in found} and not any(v.advice.stop for v in found)
    backwards = between(verdicts(bundle, turning.stream()), 30, 60)
    assert {(v.state, v.advice.stop) for v in backwards} == {("normal", True)}


@pytest.mark.parametrize("at_the_edge", [None, 9 + 7j])
def test_it_stays_out_until_a_neighbour_that_it_no_longer_sees_is_behind(at_the_edge):
    """On a straight road to the east, at 2 m/s past a neighbour at 1 m/s."""
    east, leads = np.arange(0.0, 100), np.arange(-8.0, 9)
    goals = Goals(np.array([[x, 1, x + 2, 1, 2] for x in east], complex).view(float), 2)
    words = DiagonalGaussians(np.c_[leads, np.ones(len(leads))], np.full((len(leads), 2), 0.1))
    aside = np.c_[-2.0 * (abs(leads) < 5), 0 * leads]
    passing, lefts = Passing(goals, words, aside, 2), {}
    for t in np.arange(0, 25, 0.1):
        lead = 10 - t
        seen = lead + 2j if lead > 2.8 else at_the_edge if lead > 1 else None
        lefts[round(lead, 1)] = passing.step(0.1, 2 * t - 2j, 1, seen)[0]
    assert [round(lefts[lead]) for lead in (8, 4, 0, -4, -12)] == [0, -2, -2, -2, 0]
