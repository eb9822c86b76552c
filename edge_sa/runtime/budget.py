"""The deadline, and how much work is shed to keep it."""

import time
from collections.abc import Callable
from math import inf

from edge_sa.values import Shed

THREAT, SAFE = 0.8, 0.5  # shares of the deadline
THREATS = 2  # late ticks, without a calm spell between them, before more is shed
CALM_S = 2.0  # of safe ticks before some work comes back


class Budget:
    """Follows the time from each tick's capture to the end of its verdict."""

    def __init__(self, deadline_s: float, clock: Callable[[], float] = time.monotonic) -> None:
        self.shed = Shed.NOTHING
        self.ticks = self.missed = 0
        self._deadline_s, self._clock = deadline_s, clock
        self._threats = self._frames = 0
        self._calm_since = -inf

    def wants_frame(self) -> bool:
        """Whether the next frame is to be encoded."""
        self._frames += 1
        return self.shed < Shed.FRAMES or self._frames % 2 == 0

    def finish(self, captured: float) -> None:
        """Note that the tick which began at `captured` has just been sent."""
        now = self._clock()
        share = (now - captured) / self._deadline_s
        self.ticks += 1
        self.missed += share > 1
        if share > SAFE:
            self._calm_since = now
            self._threats += share > THREAT
            if self._threats == THREATS:
                self.shed, self._threats = Shed(min(self.shed + 1, Shed.FRAMES)), 0
        elif now - self._calm_since >= CALM_S:
            self.shed, self._threats, self._calm_since = Shed(max(self.shed - 1, 0)), 0, now
