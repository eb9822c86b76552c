"""When a network moves to an engine, and back. onnxruntime plays the engine: no GPU is involved."""

import multiprocessing
import os
import signal
import time
from contextlib import closing
from functools import partial

import numpy as np
import pytest

from edge_sa.errors import InputError
from edge_sa.monitor import Monitor
from edge_sa.perception.backends import default_backend
from edge_sa.runtime.engines.accelerator import Accelerator
from edge_sa.runtime.engines.choice import open_backend
from edge_sa.runtime.engines.settings import EngineSettings
from edge_sa.runtime.selfcheck import check_encoder, sample_frames

pytestmark = pytest.mark.realtime  # an engine's process must answer within a deadline

MARK = 1e-3  # added to the stand-in's latent, which shows who computed it
TRIGGER = 7  # a frame of this grey sets the stand-in's fault off


class StandIn:
    def __init__(self, fault, model, folder):
        self.fault, self.exact = fault, default_backend(model)
        self.inputs, self.outputs = self.exact.inputs, self.exact.outputs
        if fault == "no plan" and "frame" in self.inputs:
            raise InputError("the plan does not load")
        if fault == "crash on loading":
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == "endless build":
            time.sleep(600)

    def run(self):
        self.exact.run()
        self.outputs.get("latent", np.zeros(1))[:] += MARK
        if self.fault == "slow":
            time.sleep(0.01)
        if self.fault == "drift":
            self.outputs.get("errors", np.zeros(1))[:] *= 1.1
        if (self.inputs.get("frame", np.zeros(1)) == TRIGGER).all():
            if self.fault == "error":
                raise RuntimeError("cuStreamSynchronize failed:\nunspecified launch failure")
            if self.fault == "overflow":
                self.outputs["places"][0, 0] = np.inf
            if self.fault == "crash":
                os.kill(os.getpid(), signal.SIGKILL)
            if self.fault == "hang":
                time.sleep(600)


@pytest.fixture
def start(camera_bundle):
    backends = []

    def start(fault, choice="tensorrt", wait=True):
        backend = Accelerator(camera_bundle, EngineSettings(choice), partial(StandIn, fault))
        backends.append(backend)
        monitor = Monitor(camera_bundle, backend=backend)
        backend.start()
        if wait:
            backend.wait()
        return backend, monitor

    yield start
    for backend in backends:
        backend.close()
        backend.wait()
    assert all(map(ends, multiprocessing.active_children()))


def ends(process):
    process.join(10)
    return not process.is_alive()


def offset(monitor, bundle, thumbnail):
    found, exact = (m.encoder.encode(0, thumbnail).latent for m in (monitor, Monitor(bundle)))
    return pytest.approx(float((found - exact).mean()), abs=MARK / 10)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("error", "cuStreamSynchronize failed: unspecified launch failure"),
        ("overflow", "an output is not finite"),
        ("crash", "its process ended"),
        ("hang", "no answer in 0.2 s"),
    ],
)
def test_a_failure_in_flight_costs_no_frame(start, camera_bundle, caplog, fault, cause):
    _, monitor = start(fault)
    (_, frame), *_ = sample_frames(camera_bundle)
    frames = frame, np.full_like(frame, TRIGGER), frame
    assert [offset(monitor, camera_bundle, each) for each in frames] == [MARK, 0, 0]
    assert [r.getMessage() for r in caplog.records if r.levelname == "WARNING"] == [
        f"the engine of encoder.onnx failed ({cause}); running on onnxruntime"
    ]


@pytest.mark.parametrize(
    ("fault", "kept", "message"),
    [
        ("drift", ["encoder.onnx"], "decoder.onnx misses the sample's errors by"),
        ("no plan", ["decoder.onnx"], "encoder.onnx stays on onnxruntime: the plan does not load"),
        ("crash on loading", [], "the GPU's process failed"),
    ],
)
def test_an_engine_that_fails_its_trial_is_never_used(
    start, camera_bundle, caplog, fault, kept, message
):
    backend, monitor = start(fault)
    assert (list(backend.comparisons), message in caplog.text) == (kept, True)
    check_encoder(camera_bundle, monitor)


def test_the_faster_back_end_is_the_default_and_an_unused_gpu_is_released(start, camera_bundle):
    backend, monitor = start("slow", "auto")
    found = backend.comparisons["encoder.onnx"]
    assert (found.chosen, found.tensorrt_us > 1e4) == ("onnxruntime", True)
    assert offset(monitor, camera_bundle, sample_frames(camera_bundle)[0][1]) == 0
    assert all(map(ends, multiprocessing.active_children()))


def test_frames_are_encoded_while_an_engine_is_built(start, camera_bundle):
    backend, monitor = start("endless build", wait=False)
    assert len(check_encoder(camera_bundle, monitor)) == len(sample_frames(camera_bundle))
    assert backend.comparisons == {}


def test_asking_for_tensorrt_where_there_is_none_is_said(camera_bundle, monkeypatch, caplog):
    monkeypatch.setattr("edge_sa.perception.backends.plans.LIBRARIES", ())
    with closing(open_backend(camera_bundle, EngineSettings("tensorrt"))) as backend:
        check_encoder(camera_bundle, Monitor(camera_bundle, backend=backend))
    assert "running on onnxruntime, as TensorRT or pycuda is not installed" in caplog.text
