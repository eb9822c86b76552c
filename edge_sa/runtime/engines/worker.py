"""The process that owns the GPU, so that nothing which CUDA does can stall or end the monitor."""

import logging
import signal
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from edge_sa.bundle import Bundle
from edge_sa.errors import InputError
from edge_sa.perception.backends import Runner, default_backend
from edge_sa.runtime.selfcheck import check_bundle, check_network, trace
from edge_sa.values import Array

Opener = Callable[[bytes, Path], Runner]  # given an ONNX model, and a folder that may hold its plan


class EnginePipe(NamedTuple):
    """One end of the pipe between a network's caller and its engine, with their shared memory.

    An empty message asks for a run, or says that it is done. Any other is the cause of a failure.
    """

    end: Connection
    memory: Any  # shared: the inputs and then the outputs, each in the order of their names

    def copies(self, runner: Runner) -> list[list[tuple[Array, Array]]]:
        """For the inputs and for the outputs, each of the runner's arrays with its shared twin."""
        free, sides = np.frombuffer(self.memory, np.float32), []
        for arrays in (runner.inputs, runner.outputs):
            pairs = []
            for _, array in sorted(arrays.items()):
                pairs.append((array, free[: array.size].reshape(array.shape)))
                free = free[array.size :]
            sides.append(pairs)
        return sides


class _Relay(logging.Handler):
    def __init__(self, pipe: Connection) -> None:
        super().__init__()
        self._pipe = pipe

    def emit(self, record: logging.LogRecord) -> None:
        self._pipe.send(record.getMessage())


def serve(
    bundle: Bundle,
    precision: str,
    opener: Opener,
    reports: Connection,
    pipes: Mapping[str, EnginePipe],
) -> None:
    """Load and check an engine for each pipe, and run them until the monitor ends.

    `reports` takes warnings, and last a dict of the file that each usable engine was built from.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal sends it to both processes
    logging.getLogger("edge_sa").addHandler(_Relay(reports))
    with suppress(EOFError, ConnectionError):
        engines, sources = {}, {}
        try:
            traces = trace(bundle)
            for name in pipes:
                source, model = bundle.narrowest(name, precision)
                try:
                    engine = opener(model, bundle.path)
                    check_network(engine, traces[name], source)
                    engines[name], sources[name] = engine, source
                except InputError as error:
                    reports.send(f"{name} stays on onnxruntime: {error}")
            by_model = {bundle.networks[name]: engine for name, engine in engines.items()}
            check_bundle(bundle, lambda model: by_model.get(model) or default_backend(model))
        except Exception as error:
            reports.send(f"the networks stay on onnxruntime: {error}")
            engines, sources = {}, {}
        reports.send(sources)
        _answer({pipes[name].end: (e, *pipes[name].copies(e)) for name, e in engines.items()})


def _answer(engines: Mapping[Any, tuple[Any, ...]]) -> None:
    while engines:
        pipe: Any
        for pipe in wait(list(engines)):
            pipe.recv_bytes()
            engine, inputs, outputs = engines[pipe]
            try:
                for own, shared in inputs:
                    own[...] = shared
                engine.run()
                for own, shared in outputs:
                    if not np.isfinite(own).all():
                        raise OverflowError("an output is not finite")
                    shared[...] = own
            except Exception as error:  # a CUDA error spoils the context for good
                pipe.send_bytes((str(error) or repr(error)).encode())
                return
            pipe.send_bytes(b"")
