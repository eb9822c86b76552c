"""Whether engines are worth trying here. A machine without them imports none of their code."""

import logging
from importlib.util import find_spec
from typing import NamedTuple

from edge_sa.backends import Runner, default_backend
from edge_sa.backends.plans import installed_library
from edge_sa.backends.settings import EngineSettings
from edge_sa.bundle import Bundle

log = logging.getLogger(__name__)


class Comparison(NamedTuple):
    """Median times of one network from host to host, and the back end that it got."""

    onnxruntime_us: float
    tensorrt_us: float
    source: str  # the file that the engine was built from
    chosen: str


class Networks:
    """The back end of one monitor, on the CPU. Make the monitor, and then call `start`."""

    def __init__(self) -> None:
        self.comparisons: dict[str, Comparison] = {}

    def __call__(self, model: bytes) -> Runner:
        return default_backend(model)

    def start(self) -> None:
        """Prepare any engines in the background. Call it before the real-time policy applies."""

    def wait(self) -> None:
        """Return once each network has the back end that it will keep."""

    def close(self) -> None:
        """Release the GPU, even in the middle of a build."""


def open_backend(bundle: Bundle, settings: EngineSettings) -> Networks:
    """One that tries TensorRT, if that is installed and the settings allow it."""
    if not bundle.networks or settings.backend == "onnxruntime":
        return Networks()
    if not (installed_library() and find_spec("pycuda")):
        level = logging.WARNING if settings.backend == "tensorrt" else logging.DEBUG
        log.log(level, "running on onnxruntime, as TensorRT or pycuda is not installed")
        return Networks()
    from edge_sa.backends.accelerator import Accelerator

    return Accelerator(bundle, settings)
