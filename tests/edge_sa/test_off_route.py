"""A vehicle that has left its route, or never finds it, is an alarm until that is mended."""

from dataclasses import replace

import numpy as np
import pytest

from edge_sa.bundle import Bundle
from edge_sa.simulator import Drive
from edge_sa.values import Engagement, Odometry
from tests.support import (
    FORMAT1,
    after,
    between,
    causes,
    changed,
    states,
    summary,
    verdicts,
)

DRIVE = Drive(seconds=60, seed=20, start=0.4, camera=False)


@pytest.fixture(scope="module")
def bundle(model):
    return model.bundle()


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
