"""ROS time and its stamps, on a clock that never steps back."""

import time
from collections.abc import Callable

from edge_sa.firmware_bridge.clock import REBOOT_BACK_S, ClockOffset


class SimulatedClock:
    """It goes as /clock does, and so stands still in a pause, but leaves out a step back."""

    def __init__(self, ros_time: Callable[[], float]) -> None:
        self._ros_time, self._latest, self._now = ros_time, 0.0, time.monotonic()

    @property
    def started(self) -> bool:
        return self._latest > 0

    def advance(self) -> None:
        """Call it from one thread, whenever /clock may have come."""
        now = self._ros_time()
        if self.started:
            self._now += max(now - self._latest, 0.0)
        self._latest = now

    def __call__(self) -> float:
        return self._now


class TopicClock:
    """Maps one topic's stamps, which may be from another machine's clock or an old bag's."""

    def __init__(self) -> None:
        self.restarts = 0
        self._offset, self._stamp, self._local = ClockOffset(), 0.0, 0.0

    def local(self, stamp: float, now: float) -> float:
        """A message without a stamp counts from its arrival."""
        if 0 < stamp < self._stamp - REBOOT_BACK_S:
            self._offset, self.restarts = ClockOffset(), self.restarts + 1
        self._stamp = stamp or self._stamp
        self._local = max(self._offset.local(stamp, now) if stamp else now, self._local)
        return self._local
