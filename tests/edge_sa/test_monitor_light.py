"""Adapting to new light, on the demo's bundle."""

from dataclasses import replace

import pytest

from edge_sa.calibration.evaluation import score
from edge_sa.simulator import Drive, Event
from tests.support import between, states, verdicts

DUSK = Event("dusk", 5, 70)
DRIVE = Drive(seconds=100, seed=31, events=[DUSK])


def light(found, t):
    return between(found, t, t + 0.5)[0].signals["light"]


def test_dusk_is_no_alarm_and_faults_are_still_found_in_it(camera_bundle):
    drive = replace(DRIVE, events=[Event("obstacle", 45, 4), Event("covered", 80, 8), DUSK])
    found = verdicts(camera_bundle, drive.stream())
    result = score(found, drive.labels())
    assert [event.cause for event in result.events] == ["scene", "camera_fault"]
    assert (result.false_alarms, found[-1].state) == (0, "normal")
    assert light(found, 70) < 0.15
    assert light(found, 87) >= light(found, 81), "it must not learn a covered lens"


def test_without_adapting_the_same_dusk_is_an_alarm(camera_bundle):
    features = tuple(name for name in camera_bundle.manifest.features if name != "light")
    fixed = replace(camera_bundle, manifest=replace(camera_bundle.manifest, features=features))
    assert "alarm" in states(verdicts(fixed, DRIVE.stream()))


def test_it_is_bounded_so_night_is_an_alarm(camera_bundle):
    found = verdicts(camera_bundle, replace(DRIVE, events=[Event("dusk", 0, 95, 2.5)]).stream())
    assert (found[-1].state, light(found, 99)) == ("alarm", pytest.approx(1 / 16, rel=0.05))


def test_it_goes_back_when_the_lights_come_on(camera_bundle):
    dark, bright = DRIVE.stream(), replace(DRIVE, events=()).stream()
    found = verdicts(
        camera_bundle, (a if a.t < 78 else b for a, b in zip(dark, bright, strict=True))
    )
    assert states(between(found, 88, 100)) == {"normal"}
    assert light(found, 99) == pytest.approx(1, abs=0.15)


def test_a_lens_that_is_covered_in_standby_is_found_on_setting_off(camera_bundle):
    events = [Event("disengaged", 3, 50), Event("covered", 4, 100)]
    last = verdicts(camera_bundle, replace(DRIVE, seconds=60, events=events).stream())[-1]
    assert (last.state, last.cause) == ("alarm", "camera_fault")
