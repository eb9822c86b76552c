"""Building a bundle's engines. This needs TensorRT, and neither PyTorch nor onnx."""

import logging
from pathlib import Path

from edge_sa.bundle import Bundle, reduced_name
from edge_sa.errors import InputError
from edge_sa.perception.backends import cuda
from edge_sa.perception.backends.plans import tensorrt, write_plan
from edge_sa.perception.backends.tensor_rt import TensorRTRunner
from edge_sa.runtime.selfcheck import check_network, trace

log = logging.getLogger(__name__)


def build_engines(bundle: Bundle, precision: str = "fp16") -> list[Path]:
    """Add a plan for each network to the bundle's folder. Given a GPU, each is checked first."""
    if not bundle.networks:
        log.info("%s: was learned without a camera, so it needs no engine", bundle.path)
        return []
    library, paths = tensorrt(), []
    target = library.target()
    try:
        cuda.driver()
    except InputError as error:
        log.info("the engines will be checked when they are first loaded: %s", error)
        traces = None
    else:
        traces = trace(bundle)
    for name in bundle.networks:
        source, model = bundle.narrowest(name, precision)
        if source != reduced_name(name, precision):
            log.warning("%s: has no %s in %s; using %s", bundle.path, name, precision, source)
        try:
            plan = library.build(model)
            if traces:
                check_network(TensorRTRunner(plan), traces[name], "its engine")
        except InputError as error:
            raise InputError(f"{bundle.path / source}: {error}") from error
        paths.append(write_plan(bundle.path, model, target, plan))
    return paths
