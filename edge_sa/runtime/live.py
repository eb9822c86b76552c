"""Ticks from live sensors. The camera and the encoder run in a thread that can't hold them up."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from math import inf
from typing import TYPE_CHECKING

from edge_sa.bundle.manifest import CameraInfo
from edge_sa.errors import InputError
from edge_sa.estimation.inputs import Sample
from edge_sa.firmware_bridge.link import LiveLink
from edge_sa.monitor import Monitor
from edge_sa.perception.encoder import Percept
from edge_sa.runtime import realtime
from edge_sa.runtime.budget import Budget
from edge_sa.runtime.loop import FRAME_WAIT
from edge_sa.values import Frame

if TYPE_CHECKING:
    from edge_sa.runtime.camera import Camera

# Without frames, a tick follows the arrival of odometry, so that it is judged without a wait.
SOONEST, LATEST = 0.85, 1.25  # ticks after one that followed odometry
REPEAT_S = 0.15  # between slow ticks; a controller is promised five verdicts a second
LEAST_WAIT_S = 0.0005  # so that it does not spin on a simulation's clock that has paused
STOP_WAIT_S = 0.3  # for a camera that may be hung
COMPLAINT_S = 60.0  # between two about the frames' shape

log = logging.getLogger(__name__)


class LiveTicks:
    """Pass `wake` to the link as its `on_odometry`.

    `frame` is the one behind the latest tick's percept, if it had one. Frames of another shape
    than the learned one are an error or, with `persist`, are left out.
    """

    def __init__(
        self, monitor: Monitor, camera: "Camera | None", budget: Budget, persist: bool = False
    ) -> None:
        self._persist, self._complained = persist, -inf
        self._monitor, self._camera, self._budget = monitor, camera, budget
        self._news = threading.Event()
        self.wake = self._news.set
        self.frame: Frame | None = None
        self._seen: tuple[Frame, Percept, float] | None = None  # and when the frame arrived
        self._failure: Exception | None = None
        self._stopped = False

    def stop(self) -> None:
        """End the ticks. Safe to call from a signal handler."""
        self._stopped = True

    def ticks(self, link: LiveLink | None) -> Iterator[tuple[float, list[Sample]]]:
        """Yield ticks until stopped, or until a video file ends.

        Between slow ticks the link repeats its verdict. That is done here, in the loop's own
        thread, so that a loop which hangs falls silent.
        """
        tick_s, clock = self._monitor.manifest.tick_s, link.clock if link else time.monotonic
        self._budget.clock = clock
        worker = threading.Thread(target=self._perceive, name="camera", daemon=True)
        worker.start()
        taken, last = None, -inf
        due = soonest = repeat_at = clock()
        while not self._stopped:
            left = min(due, repeat_at) - clock()
            woken = self._news.wait(max(left, LEAST_WAIT_S) if left > 0 else 0)
            self._news.clear()
            t = now = clock()
            seen, self.frame, self._budget.delay_s = self._seen, None, 0.0
            samples: list[Sample] = []
            if seen and seen is not taken:
                self.frame, percept, arrived = taken = seen
                due = soonest = now + FRAME_WAIT * tick_s
                t, samples = max(percept.t, last), [percept]
                self._budget.delay_s = max(0.0, arrived - t)
            elif now >= due:
                due, soonest = now + tick_s, now
            elif woken and now >= soonest:
                due, soonest = now + LATEST * tick_s, now + SOONEST * tick_s
            else:
                if now >= repeat_at:
                    repeat_at = now + REPEAT_S
                    if link:
                        link.repeat()
                continue
            last, repeat_at = t, now + REPEAT_S
            yield t, [*link.receive(), *samples] if link else samples
        worker.join(STOP_WAIT_S)
        if self._failure:
            raise self._failure

    def _perceive(self) -> None:
        camera, learned = self._camera, self._monitor.manifest.camera
        if not (camera and learned):
            return
        try:
            with closing(camera):
                realtime.step_back()
                while not (self._stopped or camera.ended):
                    frame, arrived = camera.read(), self._budget.clock()
                    if frame and self._budget.wants_frame() and self._fits(frame, learned):
                        self._seen = frame, self._monitor.perceive(frame), arrived
                        self._news.set()
        except Exception as error:
            self._failure = error
        finally:
            self.stop()

    def _fits(self, frame: Frame, learned: CameraInfo) -> bool:
        try:
            learned.check(frame.image.shape[1], frame.image.shape[0], "the camera")
        except InputError as error:
            if not self._persist:
                raise
            if frame.t - self._complained > COMPLAINT_S:
                self._complained = frame.t
                log.error("%s; going on without its frames", error)
            return False
        return True
