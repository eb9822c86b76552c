"""From samples at any rate to what each sensor says at a tick."""

from collections.abc import Callable, Iterable, Sequence
from math import inf, isfinite, nan
from typing import NamedTuple

from edge_sa.bundle.manifest import Manifest
from edge_sa.estimation.channels import ChannelTicks
from edge_sa.estimation.evidence import Judgement
from edge_sa.estimation.odometry import Jump, Motion, Track
from edge_sa.estimation.state import Stateful
from edge_sa.perception.encoder import Percept
from edge_sa.values import Array, Channels, Engagement, Frame, Odometry, Reading, Shed, Vector

FUTURE_S = 1.0  # a sample stamped this far past its tick is invalid
CAMERA_STALE_S = 1.0  # or four ticks, if that is longer

Sample = Reading | Frame | Percept


class TickInputs(NamedTuple):
    """What the sensors say at a tick. Arrays are valid until the next one."""

    t: float
    dt: float
    samples: Sequence[Sample]
    shed: Shed
    before: Judgement  # of the last tick
    restarted: bool  # the first tick, or a clock that has gone back
    engaged: bool
    odometry: Motion | None  # in its own coordinates, less the site's centre
    jump: Jump  # the odometry's latest
    percept: Percept | None  # of a new frame
    view: Array | None  # the latest frame's latent, while that is fresh
    channels: Array | None  # each one's value, and then the pace


def camera_stale_s(manifest: Manifest) -> float:
    """For how long a frame counts."""
    return max(CAMERA_STALE_S, 4 * manifest.tick_s)


class Sampler(Stateful):
    """Hands each valid sample to its sensor."""

    STATE = ("_t", "_track", "_channels", "_engaged", "_frame_t", "_view")

    def __init__(
        self, manifest: Manifest, centre: Vector, perceive: Callable[[Frame], Percept]
    ) -> None:
        self._manifest, self._perceive, self._stale_s = manifest, perceive, camera_stale_s(manifest)
        self._track = Track(manifest.odometry, centre) if manifest.odometry else None
        self._channels = ChannelTicks(manifest.groups) if manifest.groups else None
        self._t, self._frame_t, self._engaged = nan, -inf, True
        self._view: Array | None = None

    def take(
        self, t: float, samples: Iterable[Sample], shed: Shed, before: Judgement
    ) -> TickInputs:
        """Take in the samples since the last tick. A time that is not finite is the last one."""
        t, dt = (t, t - self._t) if isfinite(t) else (self._t, 0.0)
        if restarted := not dt > -FUTURE_S:
            dt, self._frame_t = self._manifest.tick_s, -inf
            if self._track:
                self._track.clear()
            if self._channels:
                self._channels.clear()
        self._t, samples, track = t, list(samples), self._track
        if percept := self._add(t, samples):
            self._frame_t, self._view = percept.t, percept.latent
        view = self._view if t - self._frame_t <= self._stale_s else None
        motion, jump = (track.motion(t), track.jump) if track else (None, Jump())
        row = self._channels.row(t, motion) if self._channels else None
        timing = t, max(dt, 0.0), samples, shed, before, restarted, self._engaged
        return TickInputs(*timing, motion, jump, percept, view, row)

    def _add(self, t: float, samples: Iterable[Sample]) -> Percept | None:
        """Return the newest frame's percept, if it is fresh."""
        newest: Frame | Percept | None = None
        for sample in samples:
            if isinstance(sample, Engagement):
                modes = self._manifest.modes
                known = not (modes and sample.mode) or sample.mode in modes
                self._engaged = sample.engaged and known
            elif not sample.t < t + FUTURE_S:
                continue
            elif isinstance(sample, Odometry):
                if self._track:
                    self._track.add(sample)
            elif isinstance(sample, Channels):
                if self._channels:
                    self._channels.add(sample)
            elif self._manifest.camera and sample.t > max(self._frame_t, t - self._stale_s):
                newest = sample
        percept = self._perceive(newest) if isinstance(newest, Frame) else newest
        return percept if percept and isfinite(percept.condition[0]) else None
