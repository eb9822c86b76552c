"""Short trainings of the optional networks: flow, cluster networks, a neighbour, a new scene."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from edge_sa.bundle import Bundle
from edge_sa.calibration.continual.pages import extend
from edge_sa.calibration.data.frame_cache import FrameCache
from edge_sa.calibration.data.ticks import MOST_FRAMES, Ticks
from edge_sa.calibration.learn import Options, learn
from edge_sa.calibration.model import without_page
from edge_sa.calibration.vision.cluster_networks import with_networks
from edge_sa.calibration.vision.flow import lucas_kanade
from edge_sa.cython_ext import Block
from edge_sa.export.bundle import export
from edge_sa.recording import Recording, write_recording
from edge_sa.runtime.selfcheck import check_bundle, trace
from edge_sa.simulator import Drive, Event
from edge_sa.values import NEIGHBOUR, Channels, Frame, Odometry
from tests.closed_loop import ACTIONS
from tests.edge_sa.blackbox.boxes import assert_restores_anywhere, traced
from tests.support import between, changed, verdicts

LAPS = Drive(seconds=100, seed=3, traffic="following")
TEST = replace(LAPS, seconds=30, seed=61)


def exported(model, folder):
    export(model, folder / "bundle")
    check_bundle(bundle := Bundle.open(folder / "bundle"))
    assert all(trace(bundle).values()), "an engine can only be checked if the sample runs it"
    return bundle


def column(found, name):
    return np.array([verdict.signals[name] for verdict in found])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    LAPS.save((path := tmp_path_factory.mktemp("features")) / "laps")
    return path


@pytest.fixture(scope="module")
def everything(folder):
    options = Options(steps=250, added=["flow", "networks", "coupling"], actions=ACTIONS)
    return learn([Recording(folder / "laps")], options)


@pytest.fixture(scope="module")
def bundle(everything, folder):
    return exported(everything, folder)


def test_the_camera_alone_places_the_neighbour(bundle):
    assert NEIGHBOUR not in bundle.manifest.groups
    track = np.array(
        [
            (s.t, *s.values)
            for s in TEST.stream()
            if isinstance(s, Channels) and s.group == NEIGHBOUR
        ]
    )
    found = between(verdicts(bundle, TEST.stream(vehicle=False)), 3, 30)
    true = np.interp([v.t for v in found], track[:, 0], track[:, 1:] @ [1, 1j])
    assert (
        np.nanmedian(abs(column(found, "neighbour_x") + 1j * column(found, "neighbour_y") - true))
        < 2
    )
    speeds = np.hypot(column(found, "neighbour_vx"), column(found, "neighbour_vy"))
    assert np.nanmedian(speeds) == pytest.approx(2.2, abs=0.6)


def test_the_flow_tells_forwards_from_backwards(bundle):
    frames = list(changed(TEST.stream(), Odometry | Channels, lambda _: None))[1:]
    backwards = [Frame(a.t, b.image) for a, b in zip(frames, frames[::-1], strict=True)]
    paces = [
        np.nanmedian(column(verdicts(bundle, each), "flow_pace")) for each in (frames, backwards)
    ]
    assert paces[0] == pytest.approx(1, abs=0.3) and paces[1] < -0.4


def test_a_new_scene_adds_an_encoder_and_new_motion_does_not(everything, tmp_path):
    def negative(drive):
        return changed(drive.stream(), Frame, lambda s: s._replace(image=255 - s.image[::-1]))

    write_recording(tmp_path / "night", negative(replace(LAPS, seconds=40, seed=4)))
    replace(TEST, seconds=20, events=[Event("stop", 8, 5)]).save(tmp_path / "stop")
    model = extend(everything, [Recording(tmp_path / "stop")])
    assert model.networks.keys() == everything.networks.keys()
    model = extend(model, [Recording(tmp_path / "night")], options=Options(steps=300))
    assert model.networks.keys() - everything.networks.keys() == {
        "page2.encoder.onnx",
        "page2.decoder.onnx",
    }
    assert "page1.encoder.onnx" in without_page(model, "stop").networks
    drive = replace(TEST, seconds=48)
    stream = [
        b if 15 < a.t < 30 else a for a, b in zip(drive.stream(), negative(drive), strict=True)
    ]
    tracer, ticks = traced(exported(model, tmp_path), stream)
    found = [tick.verdict for tick in ticks]
    for start, end, share in ((3, 15, 0), (16, 30, 1), (32, 48, 0)):
        assert np.mean([v.page == "night" for v in between(found, start, end)]) == pytest.approx(
            share, abs=0.15
        )
    assert_restores_anywhere(tmp_path, tracer, ticks)


def test_the_flow_of_a_shifted_picture_is_that_shift():
    y, x = torch.meshgrid(torch.arange(16.0), torch.arange(32.0), indexing="ij")
    before, after = (
        (2 * torch.sin((x - right) / 2.5) + 2 * torch.cos((y - down) / 2)).expand(1, 3, 16, 32)
        for right, down in ((0, 0), (0.5, -0.25))
    )
    flow = lucas_kanade(before, after)[0, :, 1:-1, 1:-1]
    np.testing.assert_allclose(flow.mean((1, 2)), [0.5, -0.25], atol=0.04)


def test_cluster_networks_learn_what_no_linear_model_can():
    torch.manual_seed(0)
    rng, states = np.random.default_rng(0), np.zeros((3000, 1))
    for t in range(1, len(states)):
        states[t] = 1 - 1.8 * abs(states[t - 1]) + 0.02 * rng.normal()
    mean, one = states.mean(0)[None], np.ones((1, 1, 1))
    block = Block(A=0 * one, b=mean, Q=one, R=one[0], mean=mean, cov=one)
    every = np.arange(len(states))
    found = with_networks(block, states, 0 * every, every > 0, every % 5 == 0)
    x = np.array([[-0.5], [0.2], [0.7]])
    moved = found.b + np.maximum(x @ found.W1[0].T + found.b1, 0) @ found.W2[0].T
    np.testing.assert_allclose(moved, 1 - 1.8 * abs(x), atol=0.1)
    assert found.Q.item() < 0.05


def test_a_long_video_waits_on_disk_and_trains_on_evenly_spread_stretches():
    cache, frames = (
        FrameCache(),
        np.random.default_rng(0).integers(0, 255, (7, 3, 2000, 1000), np.uint8),
    )
    kept = [cache.keep(frame) for frame in frames]
    cache.release()
    assert np.array_equal(kept, frames)
    count = 7 * MOST_FRAMES
    rows = Ticks(*[np.zeros(count)] * 5, [], np.zeros(0), [frames[0]] * count).framed(30)
    assert len(rows) == pytest.approx(MOST_FRAMES, rel=0.05) and np.diff(rows).max() < 250
    assert np.mean(np.diff(rows) == 1) > 0.95
