"""Back ends that run a network. Each is one small class that follows `Runner`."""

from collections.abc import Callable, Mapping
from typing import Protocol

from edge_sa.values import Array


class Runner(Protocol):
    """A network with fixed buffers, made once: fill `inputs`, call `run`, read `outputs`."""

    @property
    def inputs(self) -> Mapping[str, Array]: ...

    @property
    def outputs(self) -> Mapping[str, Array]: ...

    def run(self) -> None:
        """Compute the outputs, without holding the GIL."""


Backend = Callable[[bytes], Runner]  # given an ONNX model


def default_backend(model: bytes) -> Runner:
    """Run on the CPU. onnxruntime is imported here, as a bundle without a camera needs none."""
    from edge_sa.perception.backends.onnx_runtime import OnnxRunner

    return OnnxRunner(model)
