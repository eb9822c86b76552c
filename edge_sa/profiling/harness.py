"""Timing the loop, from a frame in hand to its verdict written to a pseudo-terminal."""

import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from time import perf_counter

import numpy as np

from edge_sa.bundle import Bundle
from edge_sa.estimation.inputs import Sample
from edge_sa.firmware_bridge import LinkSettings, open_link
from edge_sa.firmware_bridge.controller import Controller
from edge_sa.perception.backends import Runner
from edge_sa.runtime import machine, realtime
from edge_sa.runtime.blackbox.trace import Tracer
from edge_sa.runtime.budget import Budget
from edge_sa.runtime.engines.networks import Networks
from edge_sa.runtime.loop import recorded_ticks, watch
from edge_sa.runtime.selfcheck import check_encoder
from edge_sa.values import Array, Frame, Reading

STAGES = ("wait", "resize", "encoder", "filters", "decoder", "link")
HANDSHAKE_S = 5.0
LOAD = (
    "import os, numpy\na, p = numpy.ones(2**22), os.getppid()\nwhile os.getppid() == p: a.cumsum()"
)


class TimedRunner:
    """A back end that adds up the time that it runs for."""

    def __init__(self, runner: Runner) -> None:
        self.inputs, self.outputs, self._runner = runner.inputs, runner.outputs, runner
        self.seconds = 0.0

    def run(self) -> None:
        start = perf_counter()
        self._runner.run()
        self.seconds += perf_counter() - start


class Harness:
    """Paced, it keeps the input's timing and sheds as `run` does. Flat out, it never sheds."""

    def __init__(
        self, bundle: Bundle, settings: realtime.RealtimeSettings, paced: bool, backend: Networks
    ) -> None:
        self._backend = backend
        self._runners: list[TimedRunner] = []
        self._tracer = Tracer(bundle, self._timed_backend)
        self._monitor = self._tracer.monitor
        self._paced, self._zero = paced, 0.0
        self._due = self._began = self._perceived = self._encoder_s = 0.0
        self._budget = Budget(settings.deadline_ms / 1000, lambda: perf_counter() - self._zero)
        self.shed_ticks, self.startup_s = 0, 0.0
        backend.start()
        realtime.enter(settings, lambda: check_encoder(bundle, self._monitor))
        began = perf_counter()
        backend.wait()
        self._waited_s = perf_counter() - began  # which `run` does not do

    def measure(self, stream: Iterable[Reading | Frame], count: int) -> tuple[Array, Array]:
        """For each of `count` ticks, seconds in each of the STAGES and then for the black box."""
        tracing = np.zeros(count)
        times, manifest = np.zeros((count, len(STAGES))), self._monitor.manifest
        with closing(Controller(manifest.channels)) as controller:
            settings = LinkSettings(controller.port, "frames")
            with closing(open_link(settings, channels=manifest.channels)) as link:
                controller.greet(HANDSHAKE_S)
                ticks = self._ticks(islice(recorded_ticks(stream, manifest.tick_s), count))
                for row, verdict in enumerate(
                    watch(self._monitor, ticks, self._budget if self._paced else None)
                ):
                    judged = perf_counter()
                    link.send(verdict)
                    sent = perf_counter()
                    self._tracer.tick(verdict, None)
                    tracing[row] = perf_counter() - sent
                    encoder, decoder = self._encoder_s, self._networks_s()
                    times[row] = (
                        self._began - self._due,
                        self._perceived - self._began - encoder,
                        encoder,
                        judged - self._perceived - decoder,
                        decoder,
                        sent - judged,
                    )
                    self.shed_ticks += bool(self._budget.shed)
                    self.startup_s = self.startup_s or machine.age_s() - self._waited_s
                    controller.poll()
        return times, tracing

    def _timed_backend(self, network: bytes) -> Runner:
        self._runners.append(TimedRunner(self._backend(network)))
        return self._runners[-1]

    def _networks_s(self) -> float:
        """The time in all networks since this was last asked."""
        seconds = 0.0
        for runner in self._runners:
            seconds, runner.seconds = seconds + runner.seconds, 0.0
        return seconds

    def _ticks(
        self, ticks: Iterable[tuple[float, list[Reading | Frame]]]
    ) -> Iterator[tuple[float, list[Sample]]]:
        for t, samples in ticks:
            self._networks_s()
            self._zero = self._zero or perf_counter() - t
            if self._paced:
                time.sleep(max(0.0, self._zero + t - perf_counter()))
            self._began = perf_counter()
            self._due = self._zero + t if self._paced else self._began
            taken: list[Sample] = list(samples)
            if taken and isinstance(frame := taken[-1], Frame):
                taken[-1:] = [self._monitor.perceive(frame)] if self._budget.wants_frame() else []
            self._encoder_s = self._networks_s()
            self._perceived = perf_counter()
            yield t, taken


@contextmanager
def competing_load(processes: int) -> Iterator[None]:
    """Keep so many processes busy with arithmetic over more memory than the caches hold."""
    with ExitStack() as stack:
        for _ in range(processes):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", LOAD]))
            stack.callback(process.kill)
        yield
