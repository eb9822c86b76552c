"""Places by their recorded views, which are added to the demo's bundle."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from edge_sa.bundle.schema import VIEWS
from edge_sa.calibration.data.runs import Collection
from edge_sa.calibration.data.ticks import tabulate
from edge_sa.calibration.evaluation import score
from edge_sa.calibration.limits.heldout import ValidationReplay
from edge_sa.calibration.vision.views import learn_views
from edge_sa.demo import NORMAL_DRIVES
from edge_sa.perception.encoder import THUMBNAIL
from edge_sa.simulator import Drive, Event
from edge_sa.values import UNRECOGNISED, Frame, Odometry
from tests.benchmarks.recordings import altered, simulated
from tests.edge_sa.blackbox.boxes import assert_restores_anywhere, traced
from tests.support import between, changed, verdicts, with_manifest

DRIVE = Drive(seconds=50, seed=30, start=0.7)
ALONE = {"left_out": ["odometry", "channel:control"]}


def with_views(bundle, *recordings):
    manifest = bundle.manifest
    data = Collection.like(manifest, THUMBNAIL)
    for recording in recordings:
        data.add(recording)
    ticks = tabulate(data.runs, manifest)
    views = learn_views(ticks, ValidationReplay(data, ticks, bundle).percepts, manifest)
    manifest = replace(manifest, features=(*manifest.features, "views"))
    return replace(bundle, manifest=manifest, tables={**bundle.tables, **VIEWS.write(views)})


@pytest.fixture(scope="module")
def bundle(camera_bundle):
    return with_views(camera_bundle, simulated(NORMAL_DRIVES[0]))


def mean_error(found):
    truth = np.array([s[:3] for s in DRIVE.stream(camera=False) if isinstance(s, Odometry)])
    return score(found, [], truth[truth[:, 0] > 5]).position_error_m["mean"]


def seen_as(change, start=0, end=1e9, **stream):
    def changed_frame(frame):
        image = np.ascontiguousarray(change(frame)) if start <= frame.t < end else frame.image
        return Frame(frame.t, image)

    return changed(DRIVE.stream(**stream), Frame, changed_frame)


def test_places_are_known_when_dark_and_bright_change_sides(bundle):
    found = verdicts(bundle, seen_as(lambda f: 255 - f.image // 2, vehicle=False), **ALONE)
    truth = np.array([s[:3] for s in DRIVE.stream(camera=False) if isinstance(s, Odometry)])
    error = score(found, [], truth[truth[:, 0] > 5]).position_error_m
    assert error["mean"] < 0.6 and error["within_2_sigma"] > 0.9
    assert not any(UNRECOGNISED in verdict.health for verdict in between(found, 5, 49))


def test_an_unknown_place_is_said_and_never_blames_the_odometry(bundle):
    world = np.random.default_rng(0).integers(0, 256, (12, 200, 3), np.uint8).repeat(8, 0)
    world = world.repeat(8, 1)

    def elsewhere(frame):
        return world[:, round(20 * frame.t) :][:, :128]

    found = verdicts(bundle, seen_as(elsewhere, 20, 35))
    lost, before = between(found, 24, 35), between(found, 19, 20)[0]
    assert all(UNRECOGNISED in verdict.health for verdict in lost)
    assert lost[-1].signals["camera_sigma"] > 10 * before.signals["camera_sigma"]
    assert not any("camera_disagrees" in verdict.causes for verdict in found)
    assert {verdict.health for verdict in between(found, 40, 49)} == {()}


def test_backing_along_the_route_is_the_wrong_way_from_the_camera_alone(bundle):
    frames = [s for s in DRIVE.stream(vehicle=False) if isinstance(s, Frame)]
    backing = [Frame(now.t, then.image) for now, then in zip(frames, frames[::-1], strict=True)]
    assert {v.cause for v in between(verdicts(bundle, backing, **ALONE), 8, 49)} == {"wrong_way"}


def test_bends_that_go_the_other_way_are_the_wrong_way_too(bundle):
    found = verdicts(bundle, seen_as(lambda f: f.image[:, ::-1], vehicle=False), **ALONE)
    assert np.mean([v.cause == "wrong_way" for v in between(found, 8, 49)]) > 0.8


def test_a_long_stop_keeps_its_place(bundle):
    drive = replace(DRIVE, seconds=110, events=[Event("stop", 20, 80)])
    found = between(verdicts(bundle, drive.stream()), 10, 109)
    assert not any(UNRECOGNISED in v.health or "camera_disagrees" in v.causes for v in found)


def test_a_snapshot_holds_all_of_its_state(bundle, tmp_path):
    assert_restores_anywhere(tmp_path, *traced(bundle, DRIVE.stream()))


def test_two_conditions_make_one_model_that_is_better_than_each(camera_bundle):
    def by_day(frame):
        return frame.image

    def by_headlights(frame):
        """Little but the ground ahead is lit."""
        beam = np.clip(np.linspace(-2, 2, len(frame.image)), 0, 1)[:, None, None]
        noise = np.random.default_rng(round(100 * frame.t)).normal(10, 3, frame.image.shape)
        return (frame.image * beam + noise).clip(0, 255).astype(np.uint8)

    def filmed(drive, light):
        change = partial(changed, kind=Frame, change=lambda f: Frame(f.t, light(f)))
        return altered(simulated(drive), change)

    def errors(*recordings):
        own = with_views(camera_bundle, *recordings)
        runs = (seen_as(light, vehicle=False) for light in (by_day, by_headlights))
        return np.array([mean_error(verdicts(own, run, **ALONE)) for run in runs])

    day, night = map(filmed, NORMAL_DRIVES[:2], (by_day, by_headlights))
    each, both = np.array([errors(day), errors(night)]), errors(day, night)
    assert both.max() < each.max(1).min() and (both < 1.2 * each.min(0)).all()


@pytest.mark.parametrize(("roams", "unrecognised"), [(False, True), (True, False)])
def test_off_its_tracks_a_vehicle_that_roams_is_placed_by_the_network(
    camera_bundle, roams, unrecognised
):
    info = replace(camera_bundle.manifest.odometry, route=False, roams=roams)
    short = simulated(replace(NORMAL_DRIVES[0], seconds=8))
    own = with_views(with_manifest(camera_bundle, odometry=info), short)
    found = verdicts(own, DRIVE.stream(vehicle=False), **ALONE)
    assert (np.mean([UNRECOGNISED in v.health for v in found]) > 0.3) == unrecognised
    assert (mean_error(found) < 0.6) == roams


def test_laps_are_joined_where_they_pass_the_same_place(bundle):
    views = VIEWS.read(bundle.tables)
    (joined,) = views.joins.nonzero()
    places = views.states[:, :2] @ [1, 1j]
    apart = np.abs(places[joined] - places[joined + views.joins[joined].astype(int)])
    assert len(joined) > len(places) / 2
    assert np.quantile(apart, 0.95) < bundle.manifest.odometry.speed / 2
