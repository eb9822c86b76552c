"""A backbone from the model hub, from learning to a report and engines."""

import re
from dataclasses import replace

import numpy as np
import pytest
from huggingface_hub import constants

from edge_sa.bundle import Bundle, reduced_name
from edge_sa.bundle.networks import LARGE, LARGE_HEAD
from edge_sa.bundle.schema import VIEWS
from edge_sa.calibration.continual.pages import extend
from edge_sa.calibration.learn import Options, learn
from edge_sa.calibration.model import Model
from edge_sa.errors import InputError
from edge_sa.export.bundle import export
from edge_sa.export.engines import build_engines
from edge_sa.monitor import Monitor
from edge_sa.perception.pretrained import PATCH_STEPS
from edge_sa.recording import Recording, write_recording
from edge_sa.replay import begin_replay
from edge_sa.report.replay import ReplayReport
from edge_sa.runtime.selfcheck import check_bundle, trace
from edge_sa.simulator import Drive, Event
from edge_sa.values import UNRECOGNISED, Frame
from tests.benchmarks import objects, seasons
from tests.benchmarks.recordings import simulated
from tests.edge_sa.blackbox.boxes import assert_restores_anywhere, traced
from tests.support import between, changed, verdicts

LAPS, TEST = Drive(seconds=100, seed=3), Drive(seconds=24, seed=9, start=0.4)


@pytest.fixture(scope="module", autouse=True)
def _hub_timeout():
    """The hub's client overflows on a timeout of years, which some environments set."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 120)
        yield


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    learned = learn([simulated(LAPS)], Options(steps=300, encoder=seasons.LARGE))
    learned.save(folder := tmp_path_factory.mktemp("large") / "model")
    return Model.open(folder)


@pytest.fixture(scope="module")
def bundle(model, tmp_path_factory):
    export(model, folder := tmp_path_factory.mktemp("large") / "bundle", reduced=True)
    return Bundle.open(folder)


def with_a_cup(stream):
    def seen(frame):
        shown = objects.pasted(frame.image, objects.things()[4], 0.8, 0.2)
        return Frame(frame.t, shown) if 12 <= frame.t < 17 else frame

    return changed(stream, Frame, seen)


def test_a_small_thing_is_found_and_the_report_shows_where(bundle, tmp_path):
    write_recording(tmp_path / "run", with_a_cup(TEST.stream()))
    report = ReplayReport(bundle, recording := Recording(tmp_path / "run"))
    found = list(report.watch(*begin_replay(bundle, recording)))
    assert {v.cause for v in between(found, 14, 17)} == {"scene"}
    assert not any(v.state == "alarm" for v in between(found, 0, 12) + between(found, 21, 23))
    (alarm,) = report.alarms.pictured
    rows, columns = np.nonzero(alarm.moments[0].view.patches > 1)
    assert rows.mean() == pytest.approx(5.5, abs=1) and columns.mean() == pytest.approx(3.5, abs=1)
    report.write(tmp_path / "a.html")
    assert "New here" in re.findall(r"<figcaption><b>(.*?)<", (tmp_path / "a.html").read_text())


def test_another_light_over_the_whole_view_is_no_new_thing(bundle):
    def evening(frame):
        return Frame(frame.t, (frame.image * [0.5, 0.65, 0.8] + 15).astype(np.uint8))

    found = between(verdicts(bundle, changed(TEST.stream(), Frame, evening)), 5, 23)
    assert max(v.signals["new_object"] for v in found) < bundle.manifest.limits["new_object"][1]


def test_dim_frames_have_the_same_patches_in_any_light(bundle):
    frame = next(sample for sample in TEST.stream() if isinstance(sample, Frame))
    perceive, dark = Monitor(bundle).perceive, frame.image // 5
    patches = [perceive(Frame(0, image)).patches for image in (dark, 2 * dark)]
    assert np.abs(patches[0] - 1.0 * patches[1]).mean() < PATCH_STEPS / 2


def test_it_keeps_the_signals_of_camera_faults(bundle):
    found = verdicts(bundle, replace(TEST, events=[Event("blurred", 10, 5)]).stream())
    assert {v.cause for v in between(found, 12, 15)} == {"camera_fault"}
    signals = between(found, 8, 9)[0].signals
    assert np.isfinite([signals[n] for n in ("askew", "obstacle", "predicted_image")]).all()


def test_it_goes_through_each_precision(bundle):
    check_bundle(bundle)
    assert all(trace(bundle).values())
    assert {reduced_name(LARGE, p) for p in ("fp16", "int8")} <= bundle.reduced.keys()
    assert reduced_name(LARGE_HEAD, "fp16") in bundle.reduced


def test_engines_are_built_for_it(bundle):
    pytest.importorskip("tensorrt_rtx")
    assert len(build_engines(bundle, "int8")) == len(bundle.networks) == 4


def test_a_snapshot_holds_all_of_its_state(bundle, tmp_path):
    assert_restores_anywhere(tmp_path, *traced(bundle, with_a_cup(LAPS.stream())))


def test_a_page_adds_its_views_and_patches(model):
    def other_way(seed):
        return replace(TEST, seconds=45, seed=seed, events=[Event("uturn", 0, 100)])

    def unrecognised(model):
        found = between(verdicts(model.bundle(), other_way(5).stream()), 12, 40)
        return np.mean([UNRECOGNISED in verdict.health for verdict in found])

    more = extend(model, [simulated(other_way(4))], "back", Options(steps=100))
    views = VIEWS.read(more.bundle().tables)
    assert len(views.patches) == len(views.features) > len(VIEWS.read(model.tables).features)
    assert unrecognised(model) > 0.5 and unrecognised(more) < 0.05


def test_misshapen_views_are_refused(bundle):
    for name in filter(VIEWS.holds, bundle.tables):
        others = {key: table for key, table in bundle.tables.items() if key != name}
        table = bundle.tables[name]
        for wrong in ({}, {name: np.concatenate([table] * 2, -1)}):
            with pytest.raises(InputError, match=r"tables\.bin: does not fit"):
                Monitor(replace(bundle, tables=others | wrong))


def test_it_needs_a_camera_and_the_views():
    with pytest.raises(InputError, match="drop --without views"):
        learn([simulated(LAPS)], Options(encoder=seasons.LARGE, dropped=["views"]))
    with pytest.raises(InputError, match="--encoder needs a camera"):
        learn([simulated(replace(LAPS, camera=False))], Options(encoder=seasons.LARGE))
