"""The deadline, and how much work is shed to keep it."""

import time
from collections.abc import Callable
from math import inf

from edge_sa.values import Shed

THREAT, SAFE = 0.8, 0.5  # shares of the deadline
THREATS = 2  # late ticks, without a calm spell between them, before more is shed
CALM_S = 2.0  # of safe ticks before some work comes back
RETRY_S = 10.0  # the same for ticks that are neither safe nor late


class Budget:
    """Follows the time from each tick's capture to the end of its verdict.

    `delay_s` is how much of that had passed when the camera handed the tick's frame over. It counts
    towards a missed deadline, but sheds nothing, as no shedding can shorten it.
    """

    def __init__(self, deadline_s: float, clock: Callable[[], float] = time.monotonic) -> None:
        self.shed = Shed.NOTHING
        self.ticks = self.missed = 0
        self.delay_s = 0.0
        self._deadline_s, self.clock = deadline_s, clock
        self._threats = self._frames = 0
        self._calm_since = self._timely_since = -inf

    def wants_frame(self) -> bool:
        """Whether the next frame is to be encoded."""
        self._frames += 1
        return self.shed < Shed.FRAMES or self._frames % 2 == 0

    def finish(self, captured: float) -> None:
        """Note that the tick which began at `captured` has just been sent."""
        now = self.clock()
        self.ticks += 1
        self.missed += now - captured > self._deadline_s
        share = (now - captured - self.delay_s) / self._deadline_s
        if share > SAFE:
            self._calm_since = now
        if share > THREAT:
            self._timely_since = now
            self._threats += 1
        if self._threats == THREATS:
            self._change(1, now)
        elif now - self._calm_since >= CALM_S or now - self._timely_since >= RETRY_S:
            self._change(-1, now)

    def _change(self, levels: int, now: float) -> None:
        self.shed = Shed(min(max(self.shed + levels, Shed.NOTHING), Shed.FRAMES))
        self._threats, self._calm_since, self._timely_since = 0, now, now
