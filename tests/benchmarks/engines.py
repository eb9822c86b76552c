"""The error of each precision and, on a GPU, TensorRT against PyTorch eager from host to host.

The errors are the demo bundle's. The times are of the same architecture with seeded weights, as a
bundle holds no PyTorch module, and of the large encoder.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from edge_sa.bundle import PRECISIONS, Bundle
from edge_sa.calibration.model import Model
from edge_sa.calibration.vision.hub import HubBackbone
from edge_sa.calibration.vision.kvae import FrameEncoder
from edge_sa.calibration.vision.onnx_export import to_onnx
from edge_sa.demo import BUNDLE
from edge_sa.errors import InputError
from edge_sa.export.bundle import export
from edge_sa.export.precision import to_fp16
from edge_sa.perception.backends import cuda, default_backend
from edge_sa.perception.backends.plans import tensorrt
from edge_sa.perception.backends.tensor_rt import TensorRTRunner
from edge_sa.perception.encoder import OUTPUTS, THUMBNAIL
from edge_sa.runtime.selfcheck import NETWORK_TOLERANCE, deviations, trace
from tests.benchmarks import seasons
from tests.benchmarks.figures import at_least, at_most, median_us, print_row

RUNS = [()] * 1000


def errors(backend, label):
    demo = Bundle.open(BUNDLE)
    with tempfile.TemporaryDirectory() as folder:
        export(Model(demo.manifest, demo.tables, demo.networks), Path(folder, "b"), reduced=True)
        demo = replace(demo, reduced=Bundle.open(Path(folder, "b")).reduced)
    for name, calls in trace(demo).items():
        for source, model in dict(demo.narrowest(name, p) for p in PRECISIONS).items():
            found = deviations(backend(model), calls)
            worst = max(found, key=found.get)
            title = f"{source} on {label}: error in %"
            yield at_most(title, 100 * NETWORK_TOLERANCE, 100 * found[worst], worst)


def networks():
    """Each one's name, module, input and ONNX model."""
    torch.manual_seed(0)
    rng, own, large = np.random.default_rng(0), FrameEncoder(), HubBackbone(seasons.LARGE)
    frame = rng.uniform(0, 255, (1, *THUMBNAIL)).astype(np.float32)
    yield "default", own, frame, to_onnx(own, {"frame": frame.shape}, OUTPUTS)
    yield "large", large, rng.normal(size=(1, *large.shape)).astype(np.float32), large.exported()


def against_eager(device, backends, target):
    for name, network, frame, model in networks():
        network.to(device)

        def eager(network=network, frame=frame):
            return [output.cpu().numpy() for output in network(torch.from_numpy(frame).to(device))]

        with torch.inference_mode():
            expected, theirs = eager(), median_us(eager, RUNS)
        for label, backend in backends.items():
            runner = backend(model)

            def run(runner=runner, frame=frame):
                next(iter(runner.inputs.values()))[...] = frame
                runner.run()

            ours, first = median_us(run, RUNS), next(iter(runner.outputs.values()))
            assert np.abs(first - expected[0]).mean() < NETWORK_TOLERANCE * expected[0].std()
            if "latent" in runner.outputs:
                np.testing.assert_allclose(runner.outputs["latent"], expected[0], atol=0.01)
            title, detail = f"{name}, {label}: speed-up", f"{ours:.0f} against {theirs:.0f} µs"
            yield at_least(title, target, theirs / ours, detail)


def engine(model, graph=True):
    return TensorRTRunner(tensorrt().build(model), graph)


def figures():
    yield from errors(default_backend, "onnxruntime")
    yield from against_eager(
        "cpu", {"onnxruntime against eager, on the CPU": default_backend}, None
    )
    try:
        label = f"{tensorrt().version}, {cuda.gpu_name()}"
        if not torch.cuda.is_available():
            raise InputError("this PyTorch has no CUDA")
    except InputError as error:
        print(f"\nnothing was run on a GPU: {error}")
        return
    yield from errors(engine, label)
    backends = {
        "FP16 engine": lambda model: engine(to_fp16(model), False),
        "with a CUDA graph": lambda model: engine(to_fp16(model)),
    }
    yield from against_eager("cuda", backends, 3)


if __name__ == "__main__":
    print_row("figure", "target", "measured", "from", header=True)
    for figure in figures():
        print_row(figure.name, figure.goal, figure.shown(figure.value), figure.detail)
