"""From samples at any rate to what each sensor says at a tick."""

from collections.abc import Callable, Collection, Iterable, Sequence
from math import inf, isfinite, nan
from typing import NamedTuple

from edge_sa.bundle.manifest import Manifest
from edge_sa.estimation.channels import ChannelTicks
from edge_sa.estimation.evidence import Judgement
from edge_sa.estimation.health import sensors_of
from edge_sa.estimation.odometry import Motion, Track
from edge_sa.estimation.state import Stateful
from edge_sa.estimation.telemetry import Telemetry, TelemetryTicks
from edge_sa.modes import mode_key, route_modes
from edge_sa.perception.encoder import Percept
from edge_sa.values import Array, Channels, Engagement, Frame, Odometry, Reading, Shed, Vector

FUTURE_S = 1.0  # a sample stamped this far past its tick is invalid
CAMERA_STALE_S = 1.0  # or four ticks, if that is longer
CONTROLLER_STALE_S = 3.0  # or four periods of its fastest sensor, if that is longer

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
    route_mode: bool  # whether the vehicle is in a mode in which it should do what it learned
    health: tuple[str, ...]  # of the controller, and of parts of the odometry
    odometry: Motion | None  # in its own coordinates, less the site's centre
    percept: Percept | None  # of a new frame
    view: Array | None  # the latest frame's latent, while that is fresh
    channels: Array | None  # each one's value, and then the pace
    telemetry: Telemetry | None = None


def camera_stale_s(manifest: Manifest) -> float:
    """For how long a frame counts."""
    return max(CAMERA_STALE_S, 4 * manifest.tick_s)


class Sampler(Stateful):
    """Hands each valid sample to its sensor, unless that is `left_out`."""

    STATE = ("_t", "_track", "_channels", "_frame_t", "_view", "_engaged", "_mode", "_heard_t",
             "_repeats", "_telemetry")  # fmt: skip

    def __init__(
        self,
        manifest: Manifest,
        centre: Vector,
        left_out: Collection[str],
        perceive: Callable[[Frame], Percept],
    ) -> None:
        self._manifest, self._perceive, self._stale_s = manifest, perceive, camera_stale_s(manifest)
        self._track = Track(manifest.odometry, centre) if manifest.odometry else None
        self._channels = ChannelTicks(manifest.groups) if manifest.groups else None
        self._telemetry = TelemetryTicks(manifest, left_out) if manifest.autopilot else None
        self._t, self._frame_t, self._engaged = nan, -inf, True
        self._view: Array | None = None
        self._sees = manifest.camera is not None and "camera" not in left_out
        self._left_out, self._route_modes = left_out, route_modes(manifest.modes)
        sensors = {k: v for k, v in sensors_of(manifest).items() if k not in (*left_out, "camera")}
        self._parts = [part for part in ("height", "heading") if part in sensors_of(manifest)]
        self._silence_s = max(CONTROLLER_STALE_S, 4 * min(sensors.values(), default=0))
        # A controller is only known to be silent if it has sensors, or repeats its engagement.
        self._mode: str | None = None
        self._heard_t, self._repeats = -inf, bool(sensors)

    def take(
        self, t: float, samples: Iterable[Sample], shed: Shed, before: Judgement
    ) -> TickInputs:
        """Take in the samples since the last tick. A time that is not finite is the last one."""
        t, dt = (t, t - self._t) if isfinite(t) else (self._t, 0.0)
        if restarted := not dt > -FUTURE_S:
            dt, self._frame_t, self._heard_t = self._manifest.tick_s, -inf, t
            for sensor in (self._track, self._channels, self._telemetry):
                if sensor:
                    sensor.clear()
        self._t, samples, track = t, list(samples), self._track
        if percept := self._add(t, samples):
            self._frame_t, self._view = percept.t, percept.latent
        view = self._view if t - self._frame_t <= self._stale_s else None
        motion = track.motion(t) if track else None
        row = self._channels.row(t, motion) if self._channels else None
        route_mode = not (self._mode and self._route_modes) or self._mode in self._route_modes
        state = restarted, self._engaged, route_mode, self._health(t, motion)
        telemetry = self._telemetry.at(t) if self._telemetry else None
        return TickInputs(
            t, max(dt, 0.0), samples, shed, before, *state, motion, percept, view, row, telemetry
        )

    def _health(self, t: float, motion: Motion | None) -> tuple[str, ...]:
        flags: tuple[str, ...] = ()
        if self._parts and motion and self._track and (stale := self._track.stale_parts()):
            flags = tuple(f"stale:{part}" for part in stale if part in self._parts)
        silent = not self._engaged and self._repeats and t - self._heard_t > self._silence_s
        return (*flags, "stale:controller") if silent else flags

    def _add(self, t: float, samples: Iterable[Sample]) -> Percept | None:
        """Return the newest frame's percept, if it is fresh."""
        newest: Frame | Percept | None = None
        for sample in samples:
            if not isinstance(sample, (Frame, Percept)):
                self._heard_t = t
            if isinstance(sample, Engagement):
                status = bool(sample.engaged), mode_key(sample.mode)
                self._repeats |= status == (self._engaged, self._mode)
                self._engaged, self._mode = status
            elif not sample.t < t + FUTURE_S:
                continue
            elif isinstance(sample, Odometry):
                if self._track and "odometry" not in self._left_out:
                    self._track.add(sample)
                if self._telemetry:
                    self._telemetry.add(sample)
            elif isinstance(sample, Channels):
                if self._channels and f"channel:{sample.group}" not in self._left_out:
                    self._channels.add(sample)
                if self._telemetry:
                    self._telemetry.add(sample)
            elif self._sees and sample.t > max(self._frame_t, t - self._stale_s):
                newest = sample
        percept = self._perceive(newest) if isinstance(newest, Frame) else newest
        return percept if percept and isfinite(percept.condition[0]) else None
