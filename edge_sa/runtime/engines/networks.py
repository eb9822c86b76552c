"""The back end that every machine has, which `Accelerator` extends."""

from typing import NamedTuple

from edge_sa.perception.backends import Runner, default_backend


class BackendTimes(NamedTuple):
    """Median times of one network from host to host, and the back end that it got."""

    onnxruntime_us: float
    tensorrt_us: float
    source: str  # the file that the engine was built from
    chosen: str


class Networks:
    """The back end of one monitor, on the CPU. Make the monitor, and then call `start`."""

    def __init__(self) -> None:
        self.comparisons: dict[str, BackendTimes] = {}

    def __call__(self, model: bytes) -> Runner:
        return default_backend(model)

    def start(self) -> None:
        """Prepare any engines in the background. Call it before the real-time policy applies."""

    def wait(self) -> None:
        """Return once each network has the back end that it will keep."""

    def close(self) -> None:
        """Release the GPU, even in the middle of a build."""
