"""The TensorRT back end."""

from math import prod

import numpy as np

from edge_sa.perception.backends import cuda
from edge_sa.perception.backends.plans import tensorrt
from edge_sa.values import Array

ALIGNMENT = 64  # floats, as TensorRT wants each tensor at a multiple of 256 bytes


class TensorRTRunner:
    """For use in the thread that first called `cuda.driver`. A CUDA error is raised from `run`.

    All inputs share one pinned buffer and all outputs another, so a run makes one copy each way.
    """

    def __init__(self, plan: bytes, graph: bool = True) -> None:
        self._cuda, self._library = cuda.driver(), tensorrt()
        api = self._library.api
        self._runtime = api.Runtime(self._library.logger)
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        self._context = None if self._engine is None else self._engine.create_execution_context()
        if self._context is None:
            raise self._library.failure("load the plan")
        self._execute = self._context.execute_async_v3
        self._bind = self._context.set_tensor_address
        self._stream = self._cuda.Stream()
        self.inputs, self._host_in, self._device_in = self._allocate(api.TensorIOMode.INPUT)
        self.outputs, self._host_out, self._device_out = self._allocate(api.TensorIOMode.OUTPUT)
        self._enqueue()  # the first run sets things up, which a capture must not see
        self._stream.synchronize()
        self.replay = cuda.captured(self._stream.handle, self._enqueue) if graph else None

    def run(self) -> None:
        """Compute the outputs, from host memory to host memory."""
        (self.replay or self._enqueue)()
        self._stream.synchronize()

    def _allocate(self, mode: object) -> tuple[dict[str, Array], Array, object]:
        engine, places, size = self._engine, {}, 0
        for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
            if engine.get_tensor_mode(name) == mode:
                shape = tuple(engine.get_tensor_shape(name))
                places[name] = size, shape
                size += prod(shape) + -prod(shape) % ALIGNMENT
        host = self._cuda.pagelocked_zeros(size, np.float32)
        device, arrays = self._cuda.mem_alloc(host.nbytes), {}
        for name, (start, shape) in places.items():
            arrays[name] = host[start : start + prod(shape)].reshape(shape)
            if not self._bind(name, int(device) + start * host.itemsize):
                raise self._library.failure(f"bind {name}")
        return arrays, host, device

    def _enqueue(self) -> None:
        self._cuda.memcpy_htod_async(self._device_in, self._host_in, self._stream)
        if not self._execute(self._stream.handle):
            raise self._library.failure("run the engine")
        self._cuda.memcpy_dtoh_async(self._host_out, self._device_out, self._stream)
