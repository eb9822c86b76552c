"""A check that the controller's velocities and positions use the same axes and units."""

import math

from edge_sa.values import Odometry

MIN_SPEED_M_S = 0.3
STEP_S = 0.5  # long enough for the motion to stand out from noise
MAX_STEP_S = 1.5
MAX_ERROR = 0.5  # of the distance covered
STEPS = 10  # this many more bad steps than good ones is no glitch


class MotionCheck:
    """Compares each step of the position with the velocities at its ends."""

    def __init__(self) -> None:
        self._start: Odometry | None = None
        self._bad = 0

    def disagrees(self, end: Odometry) -> bool:
        """Take a sample, and return whether the two have disagreed for some seconds."""
        start = self._start or end
        dt = end.t - start.t
        if STEP_S <= dt <= MAX_STEP_S:
            moved = (end.x - start.x) / dt, (end.y - start.y) / dt
            claimed = (end.vx + start.vx) / 2, (end.vy + start.vy) / 2
            speed = max(math.hypot(*moved), math.hypot(*claimed))
            if speed > MIN_SPEED_M_S:
                bad = math.dist(moved, claimed) > MAX_ERROR * speed
                self._bad = min(STEPS, max(0, self._bad + (1 if bad else -1)))
        self._start = start if 0 <= dt < STEP_S else end
        return self._bad == STEPS
