"""Whether engines are worth trying here. A machine without them imports none of their code."""

import logging
from importlib.util import find_spec

from edge_sa.bundle import Bundle
from edge_sa.perception.backends.plans import installed_library
from edge_sa.runtime.engines.networks import Networks
from edge_sa.runtime.engines.settings import EngineSettings

log = logging.getLogger(__name__)


def open_backend(bundle: Bundle, settings: EngineSettings) -> Networks:
    """One that tries TensorRT, if that is installed and the settings allow it."""
    if not bundle.networks or settings.backend == "onnxruntime":
        return Networks()
    if not (installed_library() and find_spec("pycuda")):
        level = logging.WARNING if settings.backend == "tensorrt" else logging.DEBUG
        log.log(level, "running on onnxruntime, as TensorRT or pycuda is not installed")
        return Networks()
    from edge_sa.runtime.engines.accelerator import Accelerator

    return Accelerator(bundle, settings)
