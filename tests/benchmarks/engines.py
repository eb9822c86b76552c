"""The error of each precision and, on a GPU, TensorRT against PyTorch eager from host to host.

The errors are the demo bundle's. The times are of the same architecture with seeded weights, as a
bundle holds no PyTorch module.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from edge_sa.bundle import PRECISIONS, Bundle
from edge_sa.calibration.model import Model
from edge_sa.calibration.vision.kvae import FrameEncoder
from edge_sa.calibration.vision.onnx_export import to_onnx
from edge_sa.demo import BUNDLE
from edge_sa.errors import InputError
from edge_sa.export.bundle import export
from edge_sa.export.precision import to_fp16
from edge_sa.perception.backends import cuda, default_backend
from edge_sa.perception.backends.plans import tensorrt
from edge_sa.perception.backends.tensor_rt import TensorRTRunner
from edge_sa.perception.encoder import THUMBNAIL, Percept
from edge_sa.runtime.selfcheck import NETWORK_TOLERANCE, deviations, trace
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


def against_eager(device, backends):
    torch.manual_seed(0)
    network, shape = FrameEncoder(), (1, *THUMBNAIL)
    model = to_fp16(to_onnx(network, {"frame": shape}, Percept._fields[1:]))
    network.to(device)
    frame = np.random.default_rng(0).uniform(0, 255, shape).astype(np.float32)

    def eager():
        return [output.cpu().numpy() for output in network(torch.from_numpy(frame).to(device))]

    with torch.inference_mode():
        expected, theirs = eager(), median_us(eager, RUNS)
    for label, backend in backends.items():
        runner = backend(model)

        def run(runner=runner):
            runner.inputs["frame"][...] = frame
            runner.run()

        ours = median_us(run, RUNS)
        np.testing.assert_allclose(runner.outputs["latent"], expected[0], atol=0.01)
        yield at_least(
            f"{label}: speed-up", 3, theirs / ours, f"{ours:.0f} against {theirs:.0f} µs"
        )


def engine(model, graph=True):
    return TensorRTRunner(tensorrt().build(model), graph)


def figures():
    yield from errors(default_backend, "onnxruntime")
    try:
        label = f"{tensorrt().version}, {cuda.gpu_name()}"
        if not torch.cuda.is_available():
            raise InputError("this PyTorch has no CUDA")
    except InputError as error:
        print(f"\nnothing was run on a GPU: {error}")
        return
    yield from errors(engine, label)
    yield from against_eager(
        "cuda", {"FP16 engine": lambda model: engine(model, False), "with a CUDA graph": engine}
    )


if __name__ == "__main__":
    print_row("figure", "target", "measured", "from", header=True)
    for figure in figures():
        print_row(figure.name, figure.goal, figure.shown(figure.value), figure.detail)
