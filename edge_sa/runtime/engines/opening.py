"""An engine from a cached plan, or from one that is built in spare time."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from edge_sa.errors import InputError
from edge_sa.perception.backends import Runner, cuda
from edge_sa.perception.backends.plans import cache_folder, read_plan, tensorrt, write_plan
from edge_sa.perception.backends.tensor_rt import TensorRTRunner
from edge_sa.runtime import realtime

log = logging.getLogger(__name__)


def open_engine(model: bytes, folder: Path) -> Runner:
    """Load the plan that the cache or `folder` holds for this model, or else build it."""
    cuda.driver()  # without a GPU, a plan is not worth building
    return load_or_build(model, folder, TensorRTRunner)


def load_or_build(model: bytes, folder: Path, load: Callable[[bytes], Runner]) -> Runner:
    """A plan that is missing, stale, damaged or refused by `load` is built again, and cached."""
    library, cache = tensorrt(), cache_folder()
    target, cause = library.target(), "no intact plan fits this GPU and TensorRT"
    if plan := read_plan((cache, folder), model, target):
        try:
            return load(plan)
        except InputError as error:
            cause = str(error)
    log.warning("%s; building one, and running on onnxruntime meanwhile", cause)
    with ThreadPoolExecutor(1, initializer=realtime.use_spare_time) as pool:
        plan = pool.submit(library.build, model).result()
    try:
        write_plan(cache, model, target, plan)
    except OSError as error:
        log.warning("%s: %s, so the plan will be built at each start", cache, error.strerror)
    return load(plan)
