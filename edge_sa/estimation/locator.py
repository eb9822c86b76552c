"""Position from the camera alone: the coupled filter of Slavic, section 8.2.4."""

from math import exp, hypot, nan, sqrt
from typing import NamedTuple

import numpy as np

from edge_sa.bundle import schema
from edge_sa.bundle.manifest import Manifest
from edge_sa.bundle.tables import Tables
from edge_sa.cython_ext import Block, SwitchingFilter
from edge_sa.estimation.restarts import CameraFilter
from edge_sa.estimation.state import Stateful
from edge_sa.estimation.video import feed_video, video_block
from edge_sa.perception.encoder import Percept
from edge_sa.values import Array

VIDEO_WEIGHT, POSITION_WEIGHT = 0.02, 0.3  # errors persist from frame to frame, so they count less
REACH_S = 3.0  # of travel; a restart farther away than this is ever less likely
REGAIN_S = 0.6  # of recognised frames, in which most of the uncertainty from blind travel goes


class VisualFix(NamedTuple):
    """`position` is relative to the site's centre, and `sigma` is its horizontal uncertainty."""

    position: complex = complex(nan, nan)
    height: float = nan
    velocity: complex = complex(nan, nan)
    sigma: float = nan


class Locator(Stateful):
    """A filter of its own, which never sees the odometry."""

    STATE = ("kernel", "fix", "_filter", "_blind_m")

    def __init__(self, manifest: Manifest, tables: Tables, seed: int) -> None:
        assert manifest.odometry and manifest.camera
        tick_s, motion = manifest.tick_s, schema.MOTION.read(tables)
        position = Block(**schema.LOCATOR.read(tables)._asdict(), mean=motion.mean, cov=motion.cov)
        position = position._replace(source=0, tick_s=tick_s, dof=3.0, weight=POSITION_WEIGHT)
        blocks = [video_block(tables, tick_s, VIDEO_WEIGHT)._replace(signals=False), position]
        self.kernel = SwitchingFilter(schema.CHAIN.read(tables), blocks, manifest.particles, seed)
        self._filter = CameraFilter(self.kernel, manifest.camera.trust, tick_s)
        self._axes, self._scale = manifest.odometry.axes, manifest.camera.sigma_scale
        self._places = position.mean[:, :2] @ [1, 1j]
        self.fix, self._speed, self._blind_m = VisualFix(), manifest.odometry.speed, 0.0

    def step(self, dt: float, percept: Percept | None) -> None:
        """Advance by a tick. Without a frame the position coasts, and its uncertainty grows."""
        video, position = self.kernel.blocks
        if percept is None and self.fix.sigma != self.fix.sigma:
            return
        feed_video(video, percept)
        position.y[...] = 0.0 if percept else nan
        self._filter.step(dt, percept, self._nearness)
        x, y, z, *_ = state = position.mean.tolist()
        across, along = position.variance[:2].tolist()
        # The filter follows the learned paths, and can't know that the vehicle may have left them.
        recognition = self._filter.recognition
        self._blind_m += (1 - recognition) * self._speed * dt
        self._blind_m *= exp(-recognition * dt / REGAIN_S)
        sigma = hypot(self._scale * sqrt(abs(across + along)), self._blind_m)
        velocity = complex(*state[self._axes :][:2])
        self.fix = VisualFix(complex(x, y), z if self._axes == 3 else nan, velocity, sigma)

    def _nearness(self) -> Array:
        squares = np.abs(self._places - self.fix.position) ** 2
        return np.asarray((1 + squares / (REACH_S * self._speed) ** 2) ** -2)
