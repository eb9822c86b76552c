"""When particles start again, from the clusters that fit the evidence."""

from collections.abc import Callable
from math import exp, inf

import numpy as np

from edge_sa.cython_ext import SwitchingFilter
from edge_sa.estimation.state import Stateful
from edge_sa.perception.encoder import Percept
from edge_sa.values import Array

SURPRISE = 3.0  # log odds against the particles, from which the evidence has left them behind
SHARE, GAP_SHARE = 0.25, 0.5  # of the particles that restart then, and after a gap in the evidence

# A frame is less sure than a position, so its surprise is summed.
USUAL_SURPRISE = 1.5  # of each frame
SURE = 0.5  # the encoder's confidence, below which a frame is no ground for a restart
HOLD_S = 0.7  # after a restart, resampling is held back so that look-alike places stay in play
RESAMPLE_HELD, RESAMPLE = 0.1, 0.6  # shares of effective particles
GAP_S = 1.0  # without frames
# A vehicle can't leap, so frames must insist on a place for longer the farther away it is.
NEAR, INSIST_S = 0.05, 0.3  # a nearness that needs no wait, and the wait for each factor e below it
UNPROVEN_S = 3.0  # of that wait, which is waived after a gap, as the first guess may be wrong


def step_on_evidence(kernel: SwitchingFilter, dt: float) -> bool:
    """Step a filter whose `evidence` is set. Return whether some particles had to restart."""
    kernel.step(dt, True)
    if surprised := kernel.surprise > SURPRISE:
        kernel.restart(SHARE)
    return surprised


class CameraFilter(Stateful):
    """Policy for a filter that the camera leads: when to restart particles, and to resample.

    `recognition`, from 0 to 1, is how surely the latest frame showed the particles' own place.
    """

    STATE = ("recognition", "_surprise", "_insisted_s", "_since_restart", "_since_frame")

    def __init__(self, kernel: SwitchingFilter, trust: float, tick_s: float) -> None:
        self.recognition = 0.0
        self._kernel, self._trust, self._tick_s = kernel, trust, tick_s
        self._prior = kernel.prior.copy()
        self._surprise = self._insisted_s = self._since_restart = 0.0
        self._since_frame = inf

    def step(
        self, dt: float, percept: Percept | None, nearness: Callable[[], Array] | None = None
    ) -> None:
        """Advance the filter, whose blocks have been fed. `nearness` weighs clusters' restarts."""
        kernel = self._kernel
        self._since_frame += dt
        self._since_restart += dt
        if percept is None:
            kernel.step(dt)
            if self._since_frame >= GAP_S:
                self.recognition = 0.0
            return
        sure = float(percept.condition[0])
        lost = self._surprise > SURPRISE and self._since_restart > HOLD_S and sure > SURE
        weights = nearness() if lost and nearness else None
        if weights is not None:
            lost = weights[percept.places.argmax()] > NEAR * exp(-self._insisted_s / INSIST_S)
        if self._since_frame > GAP_S:
            kernel.restart(1.0 if self._since_frame == inf else GAP_SHARE)
            self._surprise, self._insisted_s, self._since_restart = 0.0, UNPROVEN_S, 0.0
        elif lost:
            kernel.restart(SHARE)
            kernel.prior[...] = self._prior * (1.0 if weights is None else weights)
            self._surprise = self._since_restart = 0.0
        kernel.resample_below = RESAMPLE_HELD if self._since_restart < HOLD_S else RESAMPLE
        power = sure**2 * self._trust * min(self._since_frame / self._tick_s, 2.0)
        np.multiply(percept.places, power, out=kernel.evidence)
        kernel.step(dt, True)
        if lost:
            kernel.prior[...] = self._prior
        excess = kernel.surprise - USUAL_SURPRISE
        self._surprise = max(0.0, self._surprise + excess)
        insisting = self._since_frame if excess > 0 and sure > SURE else -self._since_frame
        if self._since_frame <= GAP_S:
            self._insisted_s = min(max(self._insisted_s + insisting, 0.0), 2 * UNPROVEN_S)
        self.recognition = sure**3 * (exp(-excess) if excess > 0 else 1.0)
        self._since_frame = 0.0
