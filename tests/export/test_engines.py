"""Reduced precision through onnxruntime, plans through the real builder, and runs on a GPU."""

import shutil
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from edge_sa.bundle import DECODER, ENCODER, PRECISIONS, Bundle
from edge_sa.calibration.model import Model
from edge_sa.cli import main
from edge_sa.errors import InputError
from edge_sa.export.bundle import export
from edge_sa.export.precision import to_fp16, to_int8
from edge_sa.monitor import Monitor
from edge_sa.perception.backends import cuda, default_backend, plans
from edge_sa.perception.backends.tensor_rt import TensorRTRunner
from edge_sa.runtime.engines.choice import open_backend
from edge_sa.runtime.engines.opening import load_or_build
from edge_sa.runtime.engines.settings import EngineSettings
from edge_sa.runtime.selfcheck import (
    Call,
    check_bundle,
    check_encoder,
    check_network,
    deviations,
    trace,
)


@pytest.fixture(scope="module")
def camera_model(camera_bundle):
    tables = {n: t for n, t in camera_bundle.tables.items() if not n.startswith("expected/")}
    return Model(camera_bundle.manifest, tables, camera_bundle.networks)


@pytest.fixture(scope="module")
def bundle(camera_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reduced")
    camera_model.save(folder / "model")
    assert main(["export", str(folder / "model"), "-o", str(folder / "bundle")]) == 0
    return Bundle.open(folder / "bundle")


@pytest.fixture
def gpu():
    try:
        plans.tensorrt(), cuda.driver()
    except InputError as error:
        pytest.skip(f"needs a GPU: {error}")


@pytest.fixture
def library(request, tmp_path, monkeypatch):
    monkeypatch.setenv("STATE_DIRECTORY", str(tmp_path / "state"))
    if plans.installed_library() != "tensorrt_rtx":  # the only builder that needs no GPU
        request.getfixturevalue("gpu")
    return plans.tensorrt()


def constants(model):
    return {
        t.name: numpy_helper.to_array(t) for t in onnx.load_from_string(model).graph.initializer
    }


@pytest.mark.parametrize(
    ("precision", "most", "share"), [("fp16", 0.01, 0.55), ("int8", 0.02, 0.5)]
)
def test_reduced_networks_are_smaller_and_give_the_same_signals(bundle, precision, most, share):
    calls, narrow = trace(bundle), {}
    for name, model in bundle.networks.items():
        source, narrow[name] = bundle.narrowest(name, precision)
        onnx.checker.check_model(narrow[name], full_check=True)
        assert source == name.replace(".onnx", f".{precision}.onnx")
        assert len(narrow[name]) < share * len(model)
        assert 0 < max(deviations(default_backend(narrow[name]), calls[name]).values()) < most
    check_bundle(replace(bundle, networks=narrow))


def test_a_precision_that_a_bundle_lacks_gives_way_to_a_wider_one(bundle):
    half = replace(bundle, reduced={"encoder.fp16.onnx": b"half"})
    assert half.narrowest(ENCODER, "int8") == ("encoder.fp16.onnx", b"half")
    assert half.narrowest(DECODER, "int8") == (DECODER, bundle.networks[DECODER])
    assert half.narrowest(ENCODER, "fp32")[0] == ENCODER


def test_int8_ranges_come_from_the_learned_frames(camera_model, bundle, tmp_path):
    frames = np.array(camera_model.tables["sample/frames"])
    frames[:, :, 4:7, 8:11] = 255  # a lamp, which the sample never shows
    frames[:, :, 8:] //= 8
    export(
        replace(camera_model, tables={**camera_model.tables, "learned/frames": frames}),
        tmp_path / "lit",
        reduced=True,
    )
    lit = Bundle.open(tmp_path / "lit")
    assert len(trace(lit, frames)[DECODER]) == len(frames)
    found, before = (constants(b.reduced["decoder.int8.onnx"]) for b in (lit, bundle))
    steps = [name for name in found.keys() & before.keys() if name.endswith("x_step")]
    assert any(found[name] != before[name] for name in steps)


def test_a_network_that_cannot_be_narrowed_is_left_out(camera_model, tmp_path, monkeypatch, caplog):
    caplog.set_level("INFO", "edge_sa")
    monkeypatch.setattr("edge_sa.export.precision.to_fp16", lambda model: model[:100])
    export(camera_model, tmp_path / "bundle", reduced=True)
    assert sorted(Bundle.open(tmp_path / "bundle").reduced) == [
        "decoder.int8.onnx",
        "encoder.int8.onnx",
    ]
    assert "encoder.fp16.onnx is left out" in caplog.text


def product(weights, inputs):
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, (1, 2)) for n in "xy")
    weights = np.array(weights, np.float32)
    node = helper.make_node("MatMul", ["x", "w"], ["y"])
    graph = helper.make_graph([node], "g", [x], [y], [numpy_helper.from_array(weights, "w")])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 18)])
    calls = [Call({"x": row}, {"y": row @ weights}) for row in inputs.astype("f")[:, None]]
    return model.SerializeToString(), calls


def test_int8_is_symmetric_with_a_step_for_each_output_and_spares_a_layer_that_it_would_spoil():
    inputs = np.random.default_rng(0).uniform(-12.7, 12.7, (200, 2))
    found = constants(to_int8(*product([[1.27, 0.5], [0.1, -2.54]], inputs)))
    assert found["y/int8/w"].tolist() == [[127, 25], [10, -127]]
    assert found["y/int8/w_step"] == pytest.approx([0.01, 0.02])
    assert (found["y/int8/x_step"], found["y/int8/x_zero"]) == (pytest.approx(0.1, 0.02), 0)
    assert to_int8(*product([[0, 0], [1, 1]], inputs * [1000, 1])) is None


def test_an_overflow_in_fp16_fails_the_check():
    model, calls = product([[1e5, 0], [0, 1]], np.eye(2))
    with pytest.raises(InputError, match="it misses the sample's y"):
        check_network(default_backend(to_fp16(model)), calls, "it")


@pytest.mark.parametrize("precision", PRECISIONS)
def test_the_real_builder_takes_each_precision(library, bundle, tmp_path, precision):
    path = tmp_path / "with engines"
    assert main(["export", str(bundle.path), "-o", str(path), "--precision", precision]) == 0
    for name in bundle.networks:
        _, model = bundle.narrowest(name, precision)
        assert len(plans.read_plan([path], model, library.target())) > len(model)
    assert Bundle.open(path).reduced == bundle.reduced


def test_a_board_builds_in_place_without_pytorch_or_onnx(library, bundle, camera_model, tmp_path):
    path = shutil.copytree(bundle.path, tmp_path / "bundle")
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['torch', 'scipy', 'onnx', 'tqdm']));"
        "from edge_sa.cli import main; sys.exit(main(sys.argv[1:]))"
    )
    subprocess.run([sys.executable, "-c", script, "export", path, "--engine"], check=True)
    assert plans.read_plan([path], bundle.reduced["encoder.fp16.onnx"], library.target())
    (path / "mine.plan").touch()
    with pytest.raises(InputError, match=r"holds mine\.plan, which would be lost"):
        export(camera_model, path)
    (path / "mine.plan").unlink()
    export(camera_model, path)
    assert list(path.glob("*.plan")) == []


def test_what_the_parser_refuses_is_one_line(library):
    with pytest.raises(InputError, match=r"^tensorrt.* could not parse the network: .+$"):
        library.build(b"no network")


def test_tensorrts_own_complaint_is_passed_on_and_not_printed(library, capfd):
    assert library.api.Runtime(library.logger).deserialize_cuda_engine(b"no plan") is None
    assert "Error Code" in str(library.failure("load the plan"))
    assert capfd.readouterr() == ("", "")


def test_export_says_what_it_lacks(bundle, refusal, monkeypatch):
    assert "is a bundle already; --engine" in refusal("export", bundle.path)
    assert "name the bundle to write with -o" in refusal("export", bundle.path.with_name("model"))
    monkeypatch.setattr(plans, "LIBRARIES", ())
    plans.tensorrt.cache_clear()
    assert "TensorRT is not installed" in refusal("export", bundle.path, "--engine")


def test_a_plan_is_found_only_for_its_network_and_target_and_only_intact(tmp_path):
    target = "Orin-sm87-aarch64-tensorrt-10.3.0"
    plans.write_plan(tmp_path, b"network", target, b"old")
    path = plans.write_plan(tmp_path, b"network", target, b"plan")
    assert (list(tmp_path.iterdir()), plans.read_plan([tmp_path], b"network", target)) == (
        [path],
        b"plan",
    )
    assert plans.read_plan([tmp_path], b"another", target) is None
    for other in (target.replace("10.3", "10.16"), target.replace("Orin-sm87", "Thor-sm110")):
        assert plans.read_plan([tmp_path], b"network", other) is None
    path.write_bytes(b"pla")
    assert plans.read_plan([tmp_path, tmp_path / "absent"], b"network", target) is None


def test_a_plan_that_will_not_load_is_built_again_once(library, bundle, tmp_path, caplog):
    def load(plan):
        if plan == b"stale":
            raise InputError("it does not load")
        return plan

    model = bundle.networks[DECODER]
    plans.write_plan(tmp_path, model, library.target(), b"stale")
    assert load_or_build(model, tmp_path, load) == load_or_build(model, tmp_path, load) != b"stale"
    assert caplog.messages == [
        "it does not load; building one, and running on onnxruntime meanwhile"
    ]
    assert len(list((tmp_path / "state" / "engines").iterdir())) == 1


def test_a_disk_that_takes_no_plan_is_survived(library, bundle, tmp_path, caplog):
    (tmp_path / "state").touch()
    assert load_or_build(bundle.networks[DECODER], tmp_path, len) > 0
    assert "will be built at each start" in caplog.text


@pytest.mark.parametrize("graph", [False, True])
@pytest.mark.parametrize("precision", PRECISIONS)
def test_engines_reproduce_the_sample_on_a_gpu(gpu, library, bundle, precision, graph):
    if graph:
        pytest.importorskip("cuda.bindings.driver")
    for name, calls in trace(bundle).items():
        plan = library.build(bundle.narrowest(name, precision)[1])
        check_network(runner := TensorRTRunner(plan, graph), calls, name)
        assert bool(runner.replay) == graph


@pytest.mark.realtime
def test_a_monitor_moves_to_a_gpu(gpu, library, bundle):
    with closing(open_backend(bundle, EngineSettings("tensorrt"))) as backend:
        monitor = Monitor(bundle, backend=backend)
        backend.start()
        backend.wait()
        assert [found.chosen for found in backend.comparisons.values()] == ["tensorrt"] * 2
        check_encoder(bundle, monitor)
