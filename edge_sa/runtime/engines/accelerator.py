"""Networks that start on the CPU, move to an engine that has proved itself, and can move back."""

import logging
import multiprocessing
import os
import select
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from statistics import median

from edge_sa.bundle import Bundle
from edge_sa.perception.backends import Runner, default_backend
from edge_sa.runtime.engines.networks import BackendTimes, Networks
from edge_sa.runtime.engines.opening import open_engine
from edge_sa.runtime.engines.settings import EngineSettings
from edge_sa.runtime.engines.worker import EnginePipe, Opener, serve

PATIENCE_S = 0.2  # for an engine's answer; a controller gives up on the monitor after 0.5 s
ROUNDS, PAUSE_S = 31, 0.003  # of a comparison; the pauses stand for those between frames

log = logging.getLogger(__name__)


class SwitchableRunner:
    """A runner whose buffers stay put while `run` changes. On the CPU it costs nothing."""

    def __init__(self, model: bytes) -> None:
        self.cpu = default_backend(model)
        self.inputs, self.outputs = self.cpu.inputs, self.cpu.outputs
        self.run: Callable[[], None] = self.cpu.run


class Accelerator(Networks):
    """The engines live in a process of their own, which a thread starts and then times."""

    def __init__(
        self, bundle: Bundle, settings: EngineSettings, opener: Opener = open_engine
    ) -> None:
        super().__init__()
        self._bundle, self._settings, self._opener = bundle, settings, opener
        self._switches: dict[str, SwitchableRunner] = {}
        self._process: multiprocessing.process.BaseProcess | None = None
        self._pipes: dict[str, EnginePipe] = {}  # kept open, as the worker ends when one closes
        self._closed = False
        self._thread = threading.Thread(target=self._prepare, name="engines", daemon=True)

    def __call__(self, model: bytes) -> Runner:
        names = [name for name, known in self._bundle.networks.items() if known == model]
        switch = SwitchableRunner(model)
        if unused := [name for name in names if name not in self._switches]:
            self._switches[unused[0]] = switch
        return switch

    def start(self) -> None:
        self._thread.start()

    def wait(self) -> None:
        self._thread.join()

    def close(self) -> None:
        self._closed = True
        if self._process:
            self._process.kill()

    def _prepare(self) -> None:
        try:
            reports = self._spawn()
            while isinstance(message := reports.recv(), str):
                log.warning("%s", message)
            for name, source in message.items():
                self._choose(name, source, self._pipes[name])
        except (EOFError, OSError, RuntimeError) as error:
            if not self._closed:
                log.warning("the GPU's process failed (%r); running on onnxruntime", error)
        if all(comparison.chosen != "tensorrt" for comparison in self.comparisons.values()):
            self.close()

    def _spawn(self) -> Connection:
        context, far = multiprocessing.get_context("spawn"), {}
        for name, switch in self._switches.items():
            size = sum(a.size for a in (*switch.inputs.values(), *switch.outputs.values()))
            memory = context.RawArray("f", size)
            self._pipes[name], far[name] = (EnginePipe(end, memory) for end in context.Pipe())
        reports, sender = context.Pipe(duplex=False)
        bundle = replace(self._bundle, tables=dict(self._bundle.tables))
        arguments = bundle, self._settings.precision, self._opener, sender, far
        process = context.Process(target=serve, args=arguments, daemon=True)
        process.start()
        self._process = process
        for end in (sender, *(pipe.end for pipe in far.values())):
            end.close()
        if self._closed:
            self.close()
        return reports

    def _choose(self, name: str, source: str, pipe: EnginePipe) -> None:
        spare = default_backend(self._bundle.networks[name])  # the monitor's own is in use
        cpu_us, gpu_us = _median_us(spare.run, _remote(pipe, spare))
        faster = gpu_us < cpu_us or self._settings.backend == "tensorrt"
        chosen = "tensorrt" if faster else "onnxruntime"
        self.comparisons[name] = BackendTimes(cpu_us, gpu_us, source, chosen)
        message = "%s runs on %s: it takes %.0f us on onnxruntime, and %.0f us on TensorRT as %s"
        log.info(message, name, chosen, cpu_us, gpu_us, source)
        if faster:
            self._adopt(name, pipe)

    def _adopt(self, name: str, pipe: EnginePipe) -> None:
        switch = self._switches[name]
        remote = _remote(pipe, switch)

        def run() -> None:
            try:
                remote()
            except (EOFError, OSError, RuntimeError) as error:
                for other in self._switches.values():
                    other.run = other.cpu.run
                self.close()
                switch.cpu.run()
                cause = str(error) or "its process ended"
                log.warning("the engine of %s failed (%s); running on onnxruntime", name, cause)

        with suppress(OSError):  # the loop waits for the worker, so they share one priority
            loop, worker = os.getpid(), self._process and self._process.pid
            if worker:
                os.sched_setscheduler(worker, os.sched_getscheduler(loop), os.sched_getparam(loop))
        switch.run = run


def _remote(pipe: EnginePipe, buffers: Runner) -> Callable[[], None]:
    """A call that has the worker compute these buffers' outputs."""
    (inputs, outputs), end = pipe.copies(buffers), pipe.end

    def run() -> None:
        for own, shared in inputs:
            shared[...] = own
        end.send_bytes(b"")
        if not select.select([end], [], [], PATIENCE_S)[0]:
            raise TimeoutError(f"no answer in {PATIENCE_S:g} s")
        if failure := end.recv_bytes():
            raise RuntimeError(" ".join(failure.decode().split()))
        for own, shared in outputs:
            own[...] = shared

    return run


def _median_us(*runs: Callable[[], None]) -> list[float]:
    """Taken in turns, so that any other load falls on all alike."""
    times: list[list[float]] = [[] for _ in runs]
    for _ in range(ROUNDS):
        for run, taken in zip(runs, times, strict=True):
            time.sleep(PAUSE_S)
            start = time.perf_counter()
            run()
            taken.append(1e6 * (time.perf_counter() - start))
    return [round(median(taken), 1) for taken in times]
