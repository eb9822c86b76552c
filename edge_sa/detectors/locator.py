"""Position from the camera alone: the coupled filter of Slavic, section 8.2.4."""

from collections.abc import Callable
from math import exp, hypot, inf, nan, sqrt

import numpy as np

from edge_sa.bundle.manifest import Manifest
from edge_sa.bundle.tables import Tables, section
from edge_sa.cython_ext import Block, SwitchingFilter, Transitions
from edge_sa.detectors.video import feed_video, video_block
from edge_sa.estimation.signals import Signal
from edge_sa.perception.encoder import Percept
from edge_sa.values import Array

VIDEO_WEIGHT, POSITION_WEIGHT = 0.02, 0.3  # errors persist from frame to frame, so they count less
SURE = 0.5  # the encoder's confidence, below which a frame is no ground for a restart
HOLD_S = 0.7  # after a restart, resampling is held back so that look-alike places stay in play
RESAMPLE_HELD, RESAMPLE = 0.1, 0.6  # shares of effective particles
USUAL_SURPRISE, RESTART_SURPRISE = (
    1.5,
    3.0,
)  # log odds against the particles: each frame, and summed
RESTART_SHARE = 0.25  # of the particles
REACH_S = 3.0  # of travel; a restart farther away than this is ever less likely
GAP_S = 1.0  # without frames; after it, half restart and weigh as much as the rest
REGAIN_S = 0.4  # of recognised frames, in which most of the doubt from blind travel goes

LOCATOR_SIGNALS = (Signal("camera_odometry", "state", "camera", "camera_disagrees", 2.0),)
READOUTS = ("camera_x", "camera_y", "camera_z", "camera_sigma", "camera_vx", "camera_vy")


class CameraFilter:
    """Policy for a filter that the camera leads: when to restart particles, and to resample.

    `recognition`, from 0 to 1, is how surely the latest frame showed the particles' own place.
    """

    def __init__(self, kernel: SwitchingFilter, trust: float, tick_s: float) -> None:
        self.recognition = 0.0
        self._kernel, self._trust, self._tick_s = kernel, trust, tick_s
        self._prior = kernel.prior.copy()
        self._doubt = self._since_restart = 0.0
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
            self.recognition *= self._since_frame < GAP_S
            return
        sure = float(percept.condition[0])
        doubts = self._doubt > RESTART_SURPRISE and self._since_restart > HOLD_S and sure > SURE
        if self._since_frame > GAP_S:
            kernel.restart(1.0 if self._since_frame == inf else 0.5)
            self._doubt = self._since_restart = 0.0
        elif doubts:
            kernel.restart(RESTART_SHARE)
            kernel.prior[...] = self._prior * (nearness() if nearness else 1.0)
            self._doubt = self._since_restart = 0.0
        kernel.resample_below = RESAMPLE_HELD if self._since_restart < HOLD_S else RESAMPLE
        power = sure**2 * self._trust * min(self._since_frame / self._tick_s, 2.0)
        np.multiply(percept.places, power, out=kernel.evidence)
        kernel.step(dt, True)
        if doubts:
            kernel.prior[...] = self._prior
        excess = kernel.surprise - USUAL_SURPRISE
        self._doubt = max(0.0, self._doubt + excess)
        self.recognition = sure**3 * (exp(-excess) if excess > 0 else 1.0)
        self._since_frame = 0.0


class Locator:
    """`position` is relative to the site's centre, and `sigma` is its horizontal uncertainty."""

    def __init__(self, manifest: Manifest, tables: Tables, seed: int) -> None:
        assert manifest.odometry and manifest.camera
        tick_s = manifest.tick_s
        position = Block(
            **section(tables, "sight"),
            mean=tables["motion/mean"],
            cov=tables["motion/cov"],
            source=0,
            tick_s=tick_s,
            dof=3.0,
            weight=POSITION_WEIGHT,
        )
        video = video_block(tables, tick_s, VIDEO_WEIGHT)._replace(signals=False)
        chain = Transitions(**section(tables, "chain"))
        self.kernel = SwitchingFilter(chain, [video, position], manifest.particles, seed)
        self._filter = CameraFilter(self.kernel, manifest.camera.trust, tick_s)
        self._axes, self._scale = manifest.odometry.axes, manifest.camera.sigma_scale
        self._places = position.mean[:, :2] @ [1, 1j]
        self._speed, self._blind_m = manifest.odometry.speed, 0.0
        self.position = self.velocity = complex(nan, nan)
        self.height = self.sigma = nan

    def step(self, dt: float, percept: Percept | None) -> None:
        """Advance by a tick. Without a frame the position coasts, and its uncertainty grows."""
        video, position = self.kernel.blocks
        if percept is None and self.sigma != self.sigma:
            return
        feed_video(video, percept)
        position.y[...] = 0.0 if percept else nan
        self._filter.step(dt, percept, self._nearness)
        x, y, z, *_ = state = position.mean.tolist()
        self.velocity = complex(*state[self._axes :][:2])
        across, along = position.variance[:2].tolist()
        self.position, self.height = complex(x, y), z if self._axes == 3 else nan
        # The filter follows the learned paths, and can't know that the vehicle may have left them.
        recognition = self._filter.recognition
        self._blind_m += (1 - recognition) * self._speed * dt
        self._blind_m *= exp(-recognition * dt / REGAIN_S)
        self.sigma = hypot(self._scale * sqrt(abs(across + along)), self._blind_m)

    def _nearness(self) -> Array:
        return np.asarray(
            (1 + np.abs(self._places - self.position) ** 2 / (REACH_S * self._speed) ** 2) ** -2
        )

    def disagreement(self, position: complex, floor: float) -> float:
        """How far odometry's position is from the camera's, in standard deviations."""
        return abs(position - self.position) / hypot(self.sigma, floor)
