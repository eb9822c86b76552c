"""The monitor: samples in, one verdict for each tick out."""

from collections.abc import Collection, Iterable
from math import ceil, inf, isfinite, nan

from edge_sa.bundle import DECODER, TABLES, Bundle
from edge_sa.bundle.manifest import Manifest
from edge_sa.bundle.networks import of_scene
from edge_sa.bundle.tables import section
from edge_sa.cython_ext import SwitchingFilter, Transitions
from edge_sa.detectors.channels import ChannelDetector, channel_signals
from edge_sa.detectors.extra import Now
from edge_sa.detectors.extras import extras_of
from edge_sa.detectors.locator import LOCATOR_SIGNALS, READOUTS, CameraFilter, Locator
from edge_sa.detectors.motion import MotionDetector, motion_signals
from edge_sa.detectors.video import FAMILIAR, VIDEO_SIGNALS, VideoDetector, feed_video, video_block
from edge_sa.errors import InputError
from edge_sa.estimation.evidence import Fusion
from edge_sa.estimation.memory import Memory, encoder_of, scenes_of
from edge_sa.estimation.signals import Signal
from edge_sa.perception.backends import Backend, default_backend
from edge_sa.perception.encoder import Percept
from edge_sa.values import (
    Advice,
    Channels,
    Engagement,
    Frame,
    Odometry,
    Reading,
    Shed,
    State,
    Vector,
    Verdict,
)

STARTING_S = 2.0  # after the first tick, and after each spell of standby
FUTURE_S = 1.0  # a sample stamped this far past its tick is invalid
VIDEO_WEIGHT = 0.1  # of the video block's likelihood, where there is no odometry to lead
DISAGREEMENT_FLOOR = 0.5  # seconds of travel at the typical speed
SHED_PARTICLES = 0.25  # the share that is kept
RESTART_SURPRISE, RESTART_SHARE = 3.0, 0.25  # when the odometry has left the particles behind

Sample = Reading | Frame | Percept


def signals_of(manifest: Manifest) -> list[Signal]:
    """Every signal that a monitor of this bundle reports."""
    signals = motion_signals(manifest.odometry) if manifest.odometry else []
    if manifest.camera:
        signals += VIDEO_SIGNALS
    if manifest.camera and manifest.odometry and manifest.odometry.places:
        signals += LOCATOR_SIGNALS
    signals += channel_signals(manifest.groups)
    return signals + [signal for extra in extras_of(manifest) for signal in extra.signals(manifest)]


class Monitor:
    """Does no I/O, reads no clock, and gives the same verdicts for the same seed and samples.

    `relative` says that the odometry restarts anywhere, if the bundle does not say so already.
    `offset` is where the odometry's zero lies in the bundle's coordinates. Causes in `muted`
    are unavailable: their signals are NaN.
    """

    def __init__(
        self,
        bundle: Bundle,
        *,
        seed: int = 0,
        relative: bool = False,
        offset: Vector = (0.0, 0.0, 0.0),
        muted: Collection[str] = (),
        backend: Backend = default_backend,
    ) -> None:
        self.manifest = manifest = bundle.manifest
        self.signals = signals_of(manifest)
        self._blank = dict.fromkeys((signal.name for signal in self.signals), nan)
        self._muted = {signal.name: nan for signal in self.signals if signal.cause in muted}
        limits = [manifest.limits, *(page.limits for page in manifest.pages)]
        self._familiar = [own.get(FAMILIAR, (0.0, inf))[1] for own in limits]
        try:
            self.encoder = encoder_of(bundle, backend) if manifest.camera else None
            self._memory = Memory(bundle) if manifest.pages else None
            self._fusion = Fusion(self.signals, *limits)
            self._assemble(bundle, seed, relative, offset, backend)
        except (IndexError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{bundle.path / TABLES}: does not fit its manifest: {error}"
            ) from None
        self._t = self._ready_t = nan
        self._engaged, self._left_behind = True, False
        self._set_shed(Shed.NOTHING)

    def _assemble(
        self, bundle: Bundle, seed: int, relative: bool, offset: Vector, backend: Backend
    ) -> None:
        manifest, tables, tick_s = bundle.manifest, bundle.tables, bundle.manifest.tick_s
        self._motion = self._video = self._locator = self._channels = self._camera_filter = None
        blocks = []
        if info := manifest.odometry:
            x, y, z = (a - b for a, b in zip(info.centre, offset, strict=True))
            relative = relative or info.frame == "relative"
            self._centre = (0.0, 0.0, 0.0) if relative and not info.places else (x, y, z)
            self._motion = MotionDetector(info, tables, tick_s, self._centre, relative)
            blocks.append(self._motion.block)
        if manifest.camera:
            decoders = {
                n: None
                if manifest.camera.borrowed
                else backend(bundle.networks[of_scene(DECODER, n)])
                for n in scenes_of(manifest)
            }
            self._video = VideoDetector(tables, tick_s, decoders)
            blocks.append(video_block(tables, tick_s, 0.0 if info else VIDEO_WEIGHT))
        first_group = len(blocks)
        if manifest.groups:
            self._channels = ChannelDetector(manifest, tables, leads=not blocks)
            blocks += self._channels.blocks
        chain = Transitions(**section(tables, "chain"))
        self._extras = [extra(bundle, seed + 2, backend) for extra in extras_of(manifest)]
        joining = [extra for extra in self._extras if extra.block]
        joined = [extra.block for extra in joining if extra.block]
        self._filter = SwitchingFilter(chain, blocks + joined, manifest.particles, seed)
        self._group_blocks = self._filter.blocks[first_group : len(blocks)]
        self._joined = list(zip(joining, self._filter.blocks[len(blocks) :], strict=True))
        self.now = Now(self._filter, relative=bool(self._motion and self._motion.relative))
        if self._channels:
            self.now.channels, self.now.filtered = self._channels.states, self._channels.filtered
        if manifest.camera:
            self._video_block = self._filter.blocks[first_group - 1]
            self._camera_filter = CameraFilter(self._filter, manifest.camera.trust, tick_s)
        if manifest.camera and info and info.places:
            self._locator = Locator(manifest, tables, seed + 1)
            self._blank |= dict.fromkeys(READOUTS, nan)
        self._blank |= {name: nan for extra in self._extras for name in extra.readouts}

    def perceive(self, frame: Frame) -> Percept:
        """Run the encoder. One other thread may call this while `step` runs."""
        if self.encoder is None:
            raise InputError("this bundle was learned without a camera")
        return self.encoder.perceive(frame)

    def step(self, t: float, samples: Iterable[Sample], shed: Shed = Shed.NOTHING) -> Verdict:
        """Take in the samples since the last tick, and judge the vehicle at time `t`."""
        if shed != self._shed:
            self._set_shed(shed)
        now, signals = self.now, self._blank.copy()
        now.t, now.dt = t, dt = self._advance(t)
        now.samples = samples = list(samples)
        now.shed, now.percept = shed, (percept := self._take(t, samples))
        if percept and self._memory:
            percept = self._in_memory(percept, self._memory)
        if locator := self._locator:
            locator.step(dt, percept)
            now.sight = locator.position, locator.velocity, locator.sigma
        self._filter_step(t, dt, percept, signals)
        health, has_data = self._health(t, signals)
        for extra in self._extras:
            extra.judge(now, signals)
        x, y, z = self._position(t, signals)
        signals.update(self._muted)
        page, name = 0, ""
        if memory := self._memory:
            memory.choose(t, now.cluster, self._channels.page if self._channels else 0)
            page, name = memory.page, memory.names[memory.page]
        state: State
        score, cause, advice = 0.0, "", now.advice
        if not self._engaged:
            state, self._ready_t = "standby", t + STARTING_S
        elif t < self._ready_t:
            state = "starting"
        elif not has_data:
            state = "no_data"
        else:
            state, score, cause = self._fusion.judge(signals, dt, page)
        if state in ("standby", "starting", "no_data"):
            self._fusion.clear()
            advice = advice and Advice.to_stop(len(advice.values))
        now.state, now.doubts = state, self._fusion.doubts()
        if self.encoder:
            self.encoder.gains = now.gains
        verdict = Verdict(t, state, score, cause, health, x, y, z, signals, name, now.style, advice)
        return verdict._replace(causes=(cause,) if cause else ())

    def _in_memory(self, percept: Percept, memory: Memory) -> Percept:
        """The percept with a likelihood for the clusters of every page."""
        if percept.scene != memory.scene:
            memory.scene = percept.scene
            self._filter.restart()
            if self._locator:
                self._locator.kernel.restart()
        return percept._replace(places=memory.places(percept))

    def _set_shed(self, shed: Shed) -> None:
        """Frames are dropped before they get here, so that level only shows in the health."""
        levels = [level for level in Shed if Shed.NOTHING < level <= shed]
        levels = [level for level in levels if self._video or level == Shed.PARTICLES]
        self._shed, self._shed_flags = shed, [f"shed:{level.name.lower()}" for level in levels]
        particles = ceil(
            self.manifest.particles * (SHED_PARTICLES if shed >= Shed.PARTICLES else 1)
        )
        self._filter.use(particles)
        if self._locator:
            self._locator.kernel.use(particles)

    def _advance(self, t: float) -> tuple[float, float]:
        if not isfinite(t):
            return self._t, 0.0
        dt, self._t = t - self._t, t
        if not dt > -FUTURE_S:  # the first tick, or a clock that has restarted
            dt, self._ready_t = self.manifest.tick_s, t + STARTING_S
            if self._motion:
                self._motion.track.clear()
            if self._video:
                self._video.clear()
            if self._channels:
                self._channels.ticks.clear()
        return t, max(dt, 0.0)

    def _take(self, t: float, samples: Iterable[Sample]) -> Percept | None:
        """Hand each sample to its sensor, and return the newest frame's percept if it is fresh."""
        newest: Frame | Percept | None = None
        for sample in samples:
            if isinstance(sample, Engagement):
                modes = self.manifest.modes
                known = not (modes and sample.mode) or sample.mode in modes
                self._engaged = sample.engaged and known
            elif not sample.t < t + FUTURE_S:
                continue
            elif isinstance(sample, Odometry):
                if self._motion:
                    self._motion.track.add(sample)
            elif isinstance(sample, Channels):
                if self._channels:
                    self._channels.ticks.add(sample)
            elif self._video and sample.t > max(self._video.latest_t, t - self._video.stale_s):
                newest = sample
        percept = self.perceive(newest) if isinstance(newest, Frame) else newest
        return percept if percept and isfinite(percept.condition[0]) else None

    def _filter_step(
        self, t: float, dt: float, percept: Percept | None, signals: dict[str, float]
    ) -> None:
        """One step of the filter, led by the odometry if it can and otherwise by the camera."""
        kernel, now, evidence, motion, restart = self._filter, self.now, None, None, False
        if self._motion:
            calm = now.state in ("starting", "normal")
            evidence, restart = self._motion.observe(t, self._sighting(t), calm, signals)
            self._motion.feed(kernel.blocks[0])
            motion = now.motion = self._motion.motion
            now.located, now.reported = self._motion.located, self._motion.reported
            if restart:
                kernel.restart()
        if self._video:
            feed_video(self._video_block, percept)
        if self._channels:
            self._channels.feed(t, dt, motion, self._group_blocks)
        for extra, block in self._joined:
            extra.feed(now, block)
        if self._motion and evidence is not None:
            now.cluster = self._motion.cluster
            if self._memory and now.view is not None:
                evidence = self._memory.in_scene(evidence)
                now.cluster = int(evidence.argmax())
            kernel.evidence[...] = evidence
            kernel.step(dt, True)
            if not (restart or self._left_behind):  # restarted particles have predicted nothing
                self._motion.report(dt, kernel.blocks[0], kernel.klda, signals)
            self._left_behind = kernel.surprise > RESTART_SURPRISE
            if self._left_behind:
                kernel.restart(RESTART_SHARE)
        elif self._camera_filter:
            self._camera_filter.step(dt, percept)
            if percept:
                now.cluster = int(kernel.cluster_weights().argmax())
        else:
            kernel.step(dt)
        if self._video and percept:
            klda = (self._locator.kernel if self._locator else kernel).klda
            info = self.manifest.odometry
            pace = abs(motion.velocity) / info.speed if motion and info else 1.0
            now.view = percept.latent
            self._video.judge(percept, self._video_block, klda, pace, self._shed)

    def _sighting(self, t: float) -> complex | None:
        """The camera's position, if its latest frame is fresh and of a familiar scene."""
        video = self._video
        if not (self._locator and video and t - video.latest_t <= video.stale_s):
            return None
        familiar = self._familiar[self._memory.scene if self._memory else 0]
        return self._locator.position if video.signals[FAMILIAR] < familiar else None

    def _health(self, t: float, signals: dict[str, float]) -> tuple[tuple[str, ...], bool]:
        """Add the signals of sensors that are fresh; return the flags, and whether to judge."""
        health = []
        if self._motion and self._motion.motion is None:
            health.append("stale:odometry")
        if self._video and t - self._video.latest_t > self._video.stale_s:
            health.append("stale:camera")
            self.now.view = None
        elif self._video and t <= self._video.due_t:
            signals.update(self._video.signals)
        leaders = bool(self._motion) + bool(self._video)
        has_data = len(health) < leaders
        if self._channels:
            health += self._channels.report(self._group_blocks, signals)
            has_data = has_data if leaders else len(health) < len(self._group_blocks)
        if self._motion and not self._motion.located:
            health.append("unlocated")
        return (*health, *self._shed_flags), has_data

    def _position(self, t: float, signals: dict[str, float]) -> Vector:
        """The best estimate in the odometry's coordinates; adds the camera's own to `signals`."""
        if not (self._motion and (info := self.manifest.odometry)):
            return nan, nan, nan
        east, north, up = self._centre
        position = nan, nan, nan
        motion = self._motion.motion if self._motion.located else None
        if locator := self._locator:
            position = (
                locator.position.real + east,
                locator.position.imag + north,
                locator.height + up,
            )
            readouts = *position, locator.sigma, locator.velocity.real, locator.velocity.imag
            signals.update(zip(READOUTS, readouts, strict=True))
            if motion and self._sighting(t) is not None:
                floor = DISAGREEMENT_FLOOR * info.speed
                signals["camera_odometry"] = locator.disagreement(motion.position, floor)
        if motion:
            x, y, z = self._filter.blocks[0].mean[:3].tolist()
            position = x + east, y + north, z + up if info.axes == 3 else nan
        elif isfinite((reckoned := self.now.position).real):
            position = reckoned.real + east, reckoned.imag + north, position[2]
        return position
