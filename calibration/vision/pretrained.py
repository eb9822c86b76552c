"""The user's own trained image encoder, in place of the VAE."""

from math import prod
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime import InferenceSession
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from edge_sa.calibration.vision.kvae import FAULTS, LATENT, Perceiver, even_light
from edge_sa.calibration.vision.optimiser import as_tensor
from edge_sa.errors import InputError
from edge_sa.perception.backends import default_backend
from edge_sa.perception.encoder import THUMBNAIL, normalise
from edge_sa.values import Array

LARGEST_BYTES, LARGEST_SIDE, USUAL_SIDE = 1_000_000_000, 1024, 224
DROPOUT, VARIANCE = 0.3, 0.02
NO_FAULT = -20.0  # log odds


class Backbone:
    """`network` takes one image of `shape`, and has one output of `features_shape`."""

    def __init__(self, path: Path) -> None:
        if path.stat().st_size > LARGEST_BYTES:
            raise InputError(f"{path}: is larger than {LARGEST_BYTES // 10**9} GB")
        try:
            self.network = _with_fixed_shapes(onnx.load(path))
        except Exception as error:  # protobuf, onnx and onnxruntime each have their own
            raise InputError(f"{path}: is no image encoder: {str(error).splitlines()[0]}") from None
        self._runner = default_backend(self.network)
        (self._image,) = self._runner.inputs.values()
        (self._features,) = self._runner.outputs.values()
        self.shape, self.features_shape = self._image.shape[1:], self._features.shape

    def features(self, frames: list[Array]) -> Tensor:
        """A row for each frame."""
        rows = []
        for frame in tqdm(frames, "your encoder", unit="frame", mininterval=1):
            normalise(frame, self._image[0])
            self._runner.run()
            rows.append(pooled(as_tensor(self._features)))
        return torch.cat(rows)


def pooled(features: Tensor) -> Tensor:
    """The mean over a feature map's cells, or over a transformer's tokens."""
    return features.mean((2, 3) if features.ndim == 4 else 1) if features.ndim > 2 else features


def _with_fixed_shapes(model: onnx.ModelProto) -> bytes:
    graph = model.graph
    weights = {tensor.name for tensor in graph.initializer}
    images = [value for value in graph.input if value.name not in weights]
    axes = images[0].type.tensor_type.shape.dim if len(images) == 1 else []
    if len(axes) != 4 or images[0].type.tensor_type.elem_type != onnx.TensorProto.FLOAT:
        raise ValueError("it must take one float32 input of 1 x 3 x height x width")
    for axis, usual in zip(axes, (1, 3, USUAL_SIDE, USUAL_SIDE), strict=True):
        axis.dim_value = axis.dim_value if axis.dim_value > 0 else usual
    shape = [axis.dim_value for axis in axes]
    if shape[:2] != [1, 3] or max(shape) > LARGEST_SIDE:
        raise ValueError(f"its input is {shape}, not 1 x 3 x height x width up to {LARGEST_SIDE}")
    session = InferenceSession(model.SerializeToString(), None, ["CPUExecutionProvider"])
    found = session.run(None, {images[0].name: np.zeros(shape, np.float32)})
    flattest = np.argmin([output.ndim for output in found])
    name, features = graph.output[int(flattest)].name, found[flattest]
    if not (2 <= features.ndim <= 4 and prod(features.shape) > 1 and features.dtype == np.float32):
        raise ValueError(f"its output {name} holds no float32 features")
    del graph.output[:]
    output = onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, features.shape)
    graph.output.append(output)
    return bytes(model.SerializeToString())


class Head(Perceiver):
    """The latent is the features' leading principal components, and only the places are trained."""

    def __init__(self, features: Tensor, shape: tuple[int, ...]) -> None:
        super().__init__()
        spread = features.std(0)
        self.mean = nn.Buffer(features.mean(0))
        self.spread = nn.Buffer(spread + spread.mean() + 1e-6)
        standard = (features - self.mean) / self.spread
        power, components = torch.linalg.eigh(standard.T @ standard / len(standard))
        leading = components[:, -LATENT:] / (power[-LATENT:].mean() + 1e-9).sqrt()
        self.components = nn.Buffer(functional.pad(leading, (LATENT - leading.shape[1], 0)))
        self.dropout, self.places = nn.Dropout(DROPOUT), nn.Linear(features.shape[1], 1)
        # Matrices that shrink the frame to our own thumbnail.
        self.down = nn.Buffer(functional.adaptive_avg_pool1d(torch.eye(shape[1]), THUMBNAIL[1]))
        self.across = nn.Buffer(functional.adaptive_avg_pool1d(torch.eye(shape[2]), THUMBNAIL[2]))

    def forward(self, features: Tensor, frame: Tensor) -> tuple[Tensor, ...]:
        return self.percept(pooled(features), *even_light(self.down.T @ frame @ self.across))

    def heads(self, seen: Tensor) -> tuple[Tensor, ...]:
        standard = (seen - self.mean) / self.spread
        latent = standard @ self.components
        places = self.places(self.dropout(standard))
        return latent, latent * 0 + VARIANCE, places, latent[:, :FAULTS] * 0 + NO_FAULT
