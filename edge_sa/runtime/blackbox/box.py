"""The black box's threads. One packs ticks and one writes them, so a slow disk costs no frames."""

import logging
import threading
import time
from collections.abc import Callable

from edge_sa.recording.backlog import Backlog
from edge_sa.runtime import realtime
from edge_sa.runtime.blackbox.settings import BlackBoxSettings
from edge_sa.runtime.blackbox.trace import Tick, Tracer
from edge_sa.runtime.blackbox.writer import READING_BYTES, ClipWriter, PackedTick
from edge_sa.values import Frame, Verdict

RAW_BYTES, PACKED_BYTES = 8_000_000, 8_000_000  # that may wait for each thread
FRAME_SHARE = 0.7  # of that room; beyond it, ticks go on without their frames
TICK_BYTES = 16_000  # of a percept without patches, a verdict and the networks' outputs, roughly
COMMIT_S = 0.25  # the most that a kill loses, if the disk keeps up
CLOSE_S = 0.4  # that an exit waits for the disk

log = logging.getLogger(__name__)


class BlackBox:
    """Nothing that goes wrong here reaches the loop, and the loop never waits for it."""

    def __init__(self, settings: BlackBoxSettings, tracer: Tracer) -> None:
        self._tracer, self._writer = tracer, ClipWriter(settings, tracer)
        self._raw, self._packed = Backlog[Tick](RAW_BYTES), Backlog[PackedTick](PACKED_BYTES)
        self._all_packed = threading.Event()
        self._threads = [
            threading.Thread(target=self._work, args=(job,), name="black box", daemon=True)
            for job in (self._pack, self._write)
        ]
        for thread in self._threads:
            thread.start()

    def add(self, verdict: Verdict, frame: Frame | None) -> None:
        """Call it after each of the monitor's steps, with the frame of that step's percept."""
        tick = self._tracer.tick(verdict, frame)
        size = TICK_BYTES + READING_BYTES * len(tick.samples)
        if (percept := self._tracer.monitor.inputs.percept) and percept.patches is not None:
            size += percept.patches.nbytes
        if not (frame and self._raw.put(tick, size + frame.image.nbytes, FRAME_SHARE)):
            self._raw.put(tick._replace(frame=None), size)

    def close(self, patience_s: float = CLOSE_S) -> None:
        """Write what is waiting, unless that takes too long."""
        self._raw.close()
        deadline = time.monotonic() + patience_s
        for thread in self._threads:
            thread.join(max(0.0, deadline - time.monotonic()))

    @staticmethod
    def _work(job: Callable[[], None]) -> None:
        realtime.step_back(2)
        try:
            job()
        except Exception as error:
            log.error("black box: has stopped, and the monitor goes on: %r", error)

    def _pack(self) -> None:
        try:
            for tick in map(PackedTick.of, self._raw.take(wait=True)):
                if not (tick.picture and self._packed.put(tick, tick.size, FRAME_SHARE)):
                    tick = tick._replace(picture=None)
                    self._packed.put(tick, tick.size)
        finally:
            self._all_packed.set()

    def _write(self) -> None:
        last = False
        while not last:
            last = self._all_packed.wait(COMMIT_S)
            for tick in self._packed.take(wait=False):
                self._writer.add(tick)
            self._writer.commit(last)
