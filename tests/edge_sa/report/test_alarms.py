"""What a report says and shows of an alarm."""

import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from edge_sa.cython_ext import Block, Transitions
from edge_sa.detectors.neighbour import NEIGHBOUR, Neighbour, NeighbourTables
from edge_sa.detectors.wording import LEADS
from edge_sa.recording import write_recording
from edge_sa.report import alarms, occlusion, timeline
from edge_sa.report.pictures import Painter
from edge_sa.simulator import Drive, Event
from edge_sa.values import CAUSES, Channels, Frame
from tests.edge_sa.blackbox.boxes import keep, traced
from tests.support import changed


def numbers(words):
    return [float(text) for text in re.findall(r"-?\d+\.?\d*", words)]


@pytest.fixture
def told(watched, model, camera_bundle, tmp_path):
    """The sentence on each cause that an event raises."""

    def run(event, camera=False, change=None):
        stream = Drive(seconds=event.end + 3, seed=40, camera=camera, events=[event]).stream()
        write_recording(tmp_path / "drive", changed(stream, Channels, change or (lambda s: s)))
        return watched(camera_bundle if camera else model.bundle(), tmp_path / "drive").sentences

    return run


def test_every_cause_has_words():
    assert {*CAUSES} <= LEADS.keys()


def test_a_stop_an_obstacle_and_a_covered_lens(seen):
    said = seen.sentences
    assert re.fullmatch(
        r"Too slow: the speed is .* m/s where .* m/s is the least that is usual here\.",
        said["speed"],
    )
    assert numbers(said["speed"]) == pytest.approx([0, 2], abs=0.5)
    assert numbers(said["scene"]) == pytest.approx([100, 0], abs=5)
    assert numbers(said["camera_fault"]) == pytest.approx([0.05, 0.37], abs=0.04)


def test_a_jump_is_measured(told):
    metres, usual = numbers(told(Event("jump", 6, 5))["position_jump"])
    assert (metres, usual) == (pytest.approx(5, abs=0.3), pytest.approx(0.06, abs=0.03))


def test_a_u_turn_gives_its_angle_from_the_usual_direction(told):
    said = told(Event("uturn", 5, 9))
    (angle,) = numbers(said["wrong_way"])
    assert 170 < angle <= 180 and said["wrong_way"].endswith("° away from the usual direction.")
    assert re.search(r"turn to the left is \S+°/s where|the usual direction", said["turning"])


def test_weaving_gives_its_width(told):
    sway, most = numbers(told(Event("weave", 4, 25, 1.5))["weaving"])
    assert 0.2 < most < sway < 1


def test_sliding_off_the_route_gives_the_distance(told):
    distance, usual = numbers(told(Event("walk_off", 4, 30))["off_route"])
    assert usual < 1 and distance == pytest.approx(0.4 * 30, abs=4)


def test_the_camera_s_disagreement_is_in_metres(told):
    apart, most = numbers(told(Event("jump", 5, 6), camera=True)["camera_disagrees"])
    assert most < apart == pytest.approx(5, abs=1.2)


def test_a_frozen_picture_barely_changes(told):
    change, usual = numbers(told(Event("frozen", 4, 2), camera=True)["camera_fault"])
    assert change < 2 and 15 < usual <= 37


def test_a_channel_is_in_its_own_units(told):
    def stuck(s):
        return s._replace(values=(*s.values[:2], 35.0)) if s.t > 10 else s

    said = told(Event("dim", 10, 3), change=stuck)["channel:control"]
    assert said.startswith("The steering did not follow its command: ")
    assert "control:steering_deg is 35.0 where " in said
    assert "expected from control:steering_cmd_deg" in said
    assert abs(numbers(said)[1]) < 25


def test_a_neighbour_is_set_against_its_nearest_usual_place(camera_bundle):
    mean = np.array([[6.5, 0, 0, 0], [3, -2.5, 0, 0], [2, 1, 0, 0]])  # the last is for none
    unit, one = np.tile(np.eye(4), (3, 1, 1)), np.ones(3)
    block = Block(unit, 0 * mean, unit, np.ones((3, 2)), mean, unit / 8)
    own = NeighbourTables(Transitions(np.ones((1, 3, 3)), one, one), block, one, one[:1])
    detector = Neighbour(replace(camera_bundle, tables=NEIGHBOUR.write(own)), 0, None)
    inputs = SimpleNamespace(percept=SimpleNamespace(neighbour=(0.9, 3.0, 1.0)))
    assert detector.measure(inputs, None) == {"interaction": pytest.approx((3.5, 0.5))}


def test_a_signal_without_a_sentence_gives_its_value_and_limit(seen):
    moment = seen.report.alarms.all[0].moments[0]
    moment = moment._replace(
        signal=moment.signal._replace(name="latent_a", cause="scene", quantity=None)
    )
    value, limit = numbers(seen.report.history.sentence(moment.signal, moment.row))
    assert value == pytest.approx(moment.verdict.signals["latent_a"], rel=0.01)
    assert limit == pytest.approx(seen.report.history.limits[""]["latent_a"][1], rel=0.01)


def test_the_heat_map_is_the_monitor_s_own_error(seen, camera_bundle):
    moment, painter = seen.report.alarms.all[1].moments[0], Painter(camera_bundle)
    view, signals = moment.view, moment.verdict.signals
    percept = view.percepts[-1]
    errors = painter.draw(percept, view.predicted)[1]
    assert errors.mean() == pytest.approx(signals["predicted_image"], rel=1e-4)
    assert painter.draw(percept, percept.latent)[1].mean() == pytest.approx(
        signals["reconstruction"], rel=1e-4
    )
    clean = next(
        f for f in Drive(seconds=32, seed=40).stream(vehicle=False) if f.t > percept.t - 0.01
    )
    box = (abs(clean.image - view.image.astype(float)).mean(2) > 30).reshape(16, 6, 32, 4)
    inside = box.mean((1, 3)) > 0.5
    assert errors[inside].mean() > 4 * errors[~inside].mean()


def test_occlusion_finds_nothing_where_there_is_nothing_to_hide(seen, camera_bundle):
    view = seen.report.alarms.calm[0]
    image = view.image.copy()
    image[:, :64] = image[:, 64:].mean((0, 1))
    image[:, :64] = image.mean((0, 1))
    maps = occlusion.Occlusion(camera_bundle).maps(view._replace(image=image))
    assert (maps[:, :, 7:].mean((1, 2)) > 10 * maps[:, :, :3].mean((1, 2))).all()
    assert not np.allclose(maps[1], maps[2], rtol=0.05)


def test_few_alarms_keep_a_frame_and_each_cause_keeps_one(
    watched, camera_bundle, tmp_path, monkeypatch
):
    monkeypatch.setattr(alarms, "MOST_PICTURED", 2)
    monkeypatch.setattr(alarms, "WIDEST", 64)
    events = [Event("obstacle", 3, 1), *(Event("covered", t, 2) for t in (6, 11, 16))]
    Drive(seconds=20, seed=40, events=events).save(tmp_path / "drive")
    found = watched(camera_bundle, tmp_path / "drive").report.alarms
    kept = [m for alarm in found.all for m in alarm.moments if m.view]
    assert len(found.all) == 4 and len(found.calm) <= alarms.MOST_CALM
    assert [m.signal.cause for m in kept] == ["scene", "camera_fault"]
    assert {m.view.image.shape for m in kept} == {(48, 64, 3)}


def test_a_clip_from_the_black_box_shows_its_own_frame(watched, camera_bundle, tmp_path):
    drive = Drive(seconds=10, seed=40, events=[Event("obstacle", 5, 2)])
    (clip,) = keep(tmp_path / "box", *traced(camera_bundle, drive.stream()))
    found = watched(camera_bundle, clip)
    (alarm,) = found.report.alarms.all
    view = alarm.moments[0].view
    frames = (sample for sample in drive.stream() if isinstance(sample, Frame))
    frame = min(frames, key=lambda f: abs(view.image - f.image.astype(float)).mean())
    assert frame.t == view.percepts[-1].t == alarm.moments[0].verdict.t
    alarm.moments[0] = alarm.moments[0]._replace(view=view._replace(image=None))
    found.report.alarms.find_frames([frame._replace(t=frame.t + 0.1)])
    found.report.write(tmp_path / "a.html")
    assert "from the encoder&#39;s small copy" in (tmp_path / "a.html").read_text()


def test_thinning_keeps_peaks_and_gaps():
    values = np.random.default_rng(0).normal(size=36_001)
    values[[7, 20_001, 36_000]], values[9000:9100] = (50, -50, 40), np.nan
    rows = timeline.peaks(values, 1000)
    assert len(rows) <= 2000 and {7, 20_001, 36_000} <= {*rows}
    assert np.isnan(values[rows]).any()


def test_a_long_signal_is_whole_near_an_alarm(seen, monkeypatch):
    monkeypatch.setattr(timeline, "MOST_BINS", 10)
    history = seen.report.history
    trace = timeline.Timeline(history, np.arange(60, 90)).signal("too_slow_here").data[0]
    assert {*history.seconds[60:90]} <= {*trace["x"]} and len(trace["x"]) <= 50
    assert np.nanmax(trace["y"]) == pytest.approx(np.nanmax(history.columns["too_slow_here"]))


def test_a_bundle_without_a_vae_has_no_expected_frame(watched, camera_bundle, eventful, tmp_path):
    manifest = camera_bundle.manifest
    manifest = replace(manifest, camera=replace(manifest.camera, pretrained=True))
    watched(replace(camera_bundle, manifest=manifest), eventful).report.write(tmp_path / "a.html")
    assert {*re.findall(r"<figcaption><b>(.*?)<", (tmp_path / "a.html").read_text())} == {"Frame"}
