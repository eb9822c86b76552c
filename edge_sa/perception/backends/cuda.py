"""The GPU: its context through pycuda, and graphs through cuda-bindings, as pycuda has none."""

import atexit
import importlib
import logging
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from edge_sa.errors import InputError

INSTALL = "with nvcc on the PATH, run `pip install pycuda`"
ACCESS = "check the driver, and that this user is in the groups video and render"

log = logging.getLogger(__name__)


@cache
def driver() -> Any:
    """pycuda's driver, with the context that TensorRT uses made current in the calling thread."""
    try:
        cuda = importlib.import_module("pycuda.driver")
    except ImportError as error:
        raise InputError(f"pycuda does not load ({error}); {INSTALL}") from error
    try:
        cuda.init()
        context = cuda.Device(0).retain_primary_context()
        context.push()
    except cuda.Error as error:
        raise InputError(f"no usable GPU ({error}); {ACCESS}") from error
    atexit.register(context.pop)  # pycuda aborts a process that ends with a context current
    return cuda


def gpu_name() -> str:
    """With its size, as every Orin module has the same name and compute capability."""
    device, attribute = driver().Device(0), driver().device_attribute
    processors = device.get_attribute(attribute.MULTIPROCESSOR_COUNT)
    bus_bits = device.get_attribute(attribute.GLOBAL_MEMORY_BUS_WIDTH)
    size = f"{processors} SMs, {device.total_memory() / 2**30:.0f} GiB on {bus_bits} bits"
    return "{} sm{}{}, {}".format(device.name(), *device.compute_capability(), size)


def captured(stream: int, enqueue: Callable[[], None]) -> Callable[[], object] | None:
    """Record what `enqueue` puts on a stream, and return a call that launches it all at once.

    None means that cuda-bindings is missing, or that this work can't be captured.
    """
    try:
        api = importlib.import_module("cuda.bindings.driver")
        handle = api.CUstream(stream)
        mode = api.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        _call(api.cuStreamBeginCapture, handle, mode)
        try:
            enqueue()
        finally:
            (graph,) = _call(api.cuStreamEndCapture, handle)
        (executable,) = _call(api.cuGraphInstantiate, graph, 0)
        _call(api.cuGraphDestroy, graph)
    except ModuleNotFoundError:
        return None
    except Exception as error:  # each of the three libraries has its own kinds
        log.warning("running without a CUDA graph: %s", error)
        return None
    return partial(_call, api.cuGraphLaunch, executable, handle)


def _call(function: Any, *arguments: object) -> list[Any]:
    status, *results = function(*arguments)
    if int(status):
        raise RuntimeError(f"{function.__name__}: {status.name}")
    return list(results)
