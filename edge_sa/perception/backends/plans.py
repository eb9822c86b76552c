"""TensorRT plans: building one from ONNX, and keeping it under a name that says what it fits."""

import hashlib
import importlib
import os
import platform
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from edge_sa.atomic import staged
from edge_sa.errors import InputError

LIBRARIES = ("tensorrt", "tensorrt_rtx")  # in order of preference
OLDEST = 10  # the first version that takes each layer's precision from the ONNX file
WORKSPACE_BYTES = 256 << 20  # a Jetson's GPU shares its memory with everything else
INSTALL = "on a Jetson, `sudo apt install python3-libnvinfer`; elsewhere, install the [gpu] extra"


def installed_library() -> str | None:
    """The name of the TensorRT that is installed, found without the cost of importing it."""
    return next(filter(find_spec, LIBRARIES), None)


class TensorRT:
    """The installed library, with its errors collected instead of printed."""

    def __init__(self) -> None:
        if not (name := installed_library()):
            raise InputError(f"TensorRT is not installed; {INSTALL}")
        try:
            self.api: Any = importlib.import_module(name)
        except (ImportError, OSError) as error:
            raise InputError(f"{name} does not load ({error}); {INSTALL}") from error
        self.version = f"{name} {self.api.__version__}"
        if int(self.api.__version__.split(".")[0]) < OLDEST and name == "tensorrt":
            raise InputError(f"{self.version} is too old; {OLDEST} comes with JetPack 6.1 or later")
        self.portable = name == "tensorrt_rtx"  # it finishes compiling on the GPU that loads it
        errors: list[str] = []

        def collect(_: object, severity: Any, message: str) -> None:
            if int(severity) <= int(self.api.ILogger.Severity.ERROR):
                errors.append(" ".join(message.split()))

        self._errors = errors
        self.logger = type("Collector", (self.api.ILogger,), {"log": collect})()

    def failure(self, action: str) -> InputError:
        """An error that gives TensorRT's first complaint since the last one."""
        cause = self._errors[0] if self._errors else "it gave no reason"
        self._errors.clear()
        return InputError(f"{self.version} could not {action}: {cause}")

    def target(self) -> str:
        """Everything but the network that a plan depends on."""
        from edge_sa.perception.backends.cuda import gpu_name

        gpu = "any GPU" if self.portable else gpu_name()
        return re.sub(r"[^\w.]+", "-", f"{gpu} {platform.machine()} {self.version}", flags=re.ASCII)

    def build(self, model: bytes) -> bytes:
        """Compile an ONNX model, keeping the precision that it gives each layer."""
        api = self.api
        try:
            builder = api.Builder(self.logger)
        except TypeError as error:  # how the bindings report a null builder
            raise self.failure("start its builder") from error
        typed = getattr(api.NetworkDefinitionCreationFlag, "STRONGLY_TYPED", None)
        network = builder.create_network(0 if typed is None else 1 << int(typed))
        parser = api.OnnxParser(network, self.logger)
        if not parser.parse(model):
            self._errors[:0] = [parser.get_error(i).desc() for i in range(parser.num_errors)]
            raise self.failure("parse the network")
        config = builder.create_builder_config()
        config.set_memory_pool_limit(api.MemoryPoolType.WORKSPACE, WORKSPACE_BYTES)
        if (plan := builder.build_serialized_network(network, config)) is None:
            raise self.failure("build the engine")
        return bytes(plan)


@cache
def tensorrt() -> TensorRT:
    """TensorRT keeps a process's first logger for good, so there is one of these."""
    return TensorRT()


def cache_folder() -> Path:
    """Where plans that are built on board go: the service's state folder, or the user's cache."""
    if state := os.environ.get("STATE_DIRECTORY"):
        return Path(state.partition(":")[0], "engines")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "edge-sa", "engines")


def read_plan(folders: Iterable[Path], model: bytes, target: str) -> bytes | None:
    """The first plan of this model for this target that is intact. TensorRT sees no other."""
    for folder in folders:
        with suppress(OSError):
            for path in folder.glob(_name(model, target, "*")):
                plan = path.read_bytes()
                if path.name == _name(model, target, _digest(plan)):
                    return plan
    return None


def write_plan(folder: Path, model: bytes, target: str, plan: bytes) -> Path:
    """Store a plan, whole or not at all, in place of any other for this model and target."""
    path = folder / _name(model, target, _digest(plan))
    with staged(path) as new:
        new.write_bytes(plan)
    for old in {*folder.glob(_name(model, target, "*"))} - {path}:
        old.unlink()
    return path


def _name(model: bytes, target: str, checksum: str) -> str:
    return f"{_digest(model)}.{target}.{checksum}.plan"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
