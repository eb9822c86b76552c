"""The one filter: its blocks, the sensor that leads it, and what it concludes at a tick."""

from collections.abc import Collection, Sequence
from math import ceil, inf, nan
from typing import NamedTuple, Protocol

from edge_sa.bundle import Bundle, schema
from edge_sa.cython_ext import Block, BlockFilter, SwitchingFilter
from edge_sa.estimation import video
from edge_sa.estimation.channels import ChannelEstimator, ChannelFit, check_predictors
from edge_sa.estimation.controls import ControlEstimator, ControlFit
from edge_sa.estimation.inputs import TickInputs, camera_stale_s
from edge_sa.estimation.locator import Locator, VisualFix
from edge_sa.estimation.memory import Memory, scenes_of
from edge_sa.estimation.motion import MotionEstimator, MotionFit
from edge_sa.estimation.odometry import Motion
from edge_sa.estimation.pace import PaceFit
from edge_sa.estimation.recognition import Recogniser, Recognition
from edge_sa.estimation.responses import RESPONSES
from edge_sa.estimation.restarts import CameraFilter, step_on_evidence
from edge_sa.estimation.rotors import RotorEstimator, RotorFit
from edge_sa.estimation.state import Stateful
from edge_sa.perception.encoder import Percept
from edge_sa.values import Shed, Vector

DOF = 4.0  # of the odometry's block and the channels'
SHED_PARTICLES = 0.25  # the share that is kept


class BlockOwner(Protocol):
    """Its `block`, if it has one, joins the filter."""

    block: Block | None = None

    def feed(self, inputs: TickInputs, block: BlockFilter) -> None:
        """Give the block its observation, before the filter's step."""
        return


class Layout(NamedTuple):
    """What is the same at every tick. Detectors only read the filter and its blocks."""

    centre: Vector  # in the odometry's coordinates; every position is relative to it
    relative: bool  # whether those restart anywhere
    left_out: Collection[str]  # sensors
    kernel: SwitchingFilter
    odometry: BlockFilter | None
    video: BlockFilter | None
    groups: Sequence[BlockFilter]  # of `Manifest.filtered`


class Estimate(NamedTuple):
    """What the filter concludes at a tick. Arrays are valid until the next one."""

    layout: Layout
    fit: MotionFit | None
    pace: PaceFit | None
    located: bool
    predicted: bool  # whether the odometry led a step that followed on from the last
    cluster: int  # the particles' likeliest, when the odometry or the camera last led them
    fix: VisualFix | None
    unfamiliarity: float  # of the latest frame
    recognised: bool  # whether that frame is fresh, and of a known place; see `_recognises`
    video_klda: float
    channels: ChannelFit | None
    page: int
    rotors: RotorFit | None
    controls: ControlFit | None
    recognition: Recognition | None

    @property
    def motion(self) -> Motion | None:
        """In the site's coordinates, if there is fresh odometry and it is located."""
        return self.fit.motion if self.fit and self.located else None


class Estimator(Stateful):
    """The odometry leads the filter if it can, then the camera, and else the channels."""

    STATE = ("_kernel", "_motion", "_channels", "_camera_filter", "_locator", "_memory",
             "_cluster", "_surprised", "_shed", "_unfamiliarity", "_frame_t", "_rotors",
             "_controls", "_recogniser")  # fmt: skip

    def __init__(
        self,
        bundle: Bundle,
        seed: int,
        centre: Vector,
        relative: bool,
        left_out: Collection[str],
        more: Sequence[BlockOwner],
    ) -> None:
        manifest, tables, tick_s = bundle.manifest, bundle.tables, bundle.manifest.tick_s
        info, camera, blocks = manifest.odometry, manifest.camera, []
        if info:
            blocks.append(schema.MOTION.read(tables)._replace(tick_s=tick_s, dof=DOF))
        if camera:
            blocks.append(video.video_block(tables, tick_s, 0.0 if info else video.LEADING_WEIGHT))
        self._filtered = [i for i, name in enumerate(manifest.groups) if name in manifest.filtered]
        for number in self._filtered:
            group = schema.GROUP.numbered(number).read(tables)
            blocks.append(group._replace(tick_s=tick_s, dof=DOF, weight=0 if info or camera else 1))
        blocks += [owner.block for owner in more if owner.block]
        kernel = SwitchingFilter(schema.CHAIN.read(tables), blocks, manifest.particles, seed)
        each = iter(kernel.blocks)
        leaders = next(each) if info else None, next(each) if camera else None
        self.layout = Layout(
            centre, relative, left_out, kernel, *leaders, [next(each) for _ in self._filtered]
        )
        self._owners = [(owner, next(each)) for owner in more if owner.block]
        self._kernel, self._particles = kernel, manifest.particles
        self._motion = MotionEstimator(manifest, tables, relative, seed + 2) if info else None
        if manifest.groups and left_out:
            check_predictors(bundle, left_out)
        self._channels = ChannelEstimator(bundle) if manifest.groups else None
        airframe = manifest.airframe
        self._rotors = RotorEstimator(bundle, seed + 3) if airframe == "multirotor" else None
        self._controls = ControlEstimator(bundle, seed + 3) if airframe in RESPONSES else None
        self._camera_filter = CameraFilter(kernel, camera.trust, tick_s) if camera else None
        self._locator = Locator(manifest, tables, seed + 1) if manifest.locates else None
        views = schema.VIEWS.read(tables) if "views" in manifest.features else None
        self._recogniser = Recogniser(manifest, views) if views else None
        self._roams = manifest.roams
        self._memory = Memory(bundle) if manifest.pages else None
        self._scenes = {n: video.latent_scores(tables, n) for n in scenes_of(manifest) if camera}
        self._familiar = [own.get(video.FAMILIAR, (0.0, inf))[1] for own in manifest.page_limits]
        self._cluster, self._surprised, self._shed = -1, False, Shed.NOTHING
        self._unfamiliarity, self._frame_t, self._stale_s = nan, -inf, camera_stale_s(manifest)

    def step(self, inputs: TickInputs) -> Estimate:
        """Feed every block, and advance the filter by a tick."""
        layout, motion, locator, memory = self.layout, self._motion, self._locator, self._memory
        percept, fit, channels = self._prepare(inputs), None, None
        recognition = self._recogniser.step(inputs.dt, percept) if self._recogniser else None
        fix = None
        if locator:
            locator.step(inputs.dt, percept)
            fix = self._recogniser.refined(locator.fix) if self._recogniser else locator.fix
        if motion and layout.odometry:
            seen = fix.position if fix and self._recognises(inputs.t) else None
            fit = motion.step(inputs, seen, layout.odometry)
        if layout.video:
            video.feed_video(layout.video, percept)
        if self._channels and inputs.channels is not None:
            channels = self._channels.step(inputs.dt, inputs.channels)
            for block, number in zip(layout.groups, self._filtered, strict=True):
                block.y[...] = self._channels.observations[number]
        for owner, block in self._owners:
            owner.feed(inputs, block)
        predicted = self._advance(inputs, percept)
        pace = motion.pace.fit(inputs.dt, self._kernel) if motion and fit else None
        if percept:
            self._frame_t = percept.t
            self._unfamiliarity = video.unfamiliarity(self._scenes[percept.scene], percept.latent)
        if memory:
            memory.choose(inputs.t, self._cluster, channels.page if channels else 0)
        odometry = fit, pace, bool(motion and motion.located), predicted, self._cluster
        klda = locator.kernel.klda if locator else self._kernel.klda
        camera = fix, self._unfamiliarity, self._recognises(inputs.t), klda
        rotors = self._rotors.step(inputs) if self._rotors else None
        controls = self._controls.step(inputs) if self._controls else None
        page = memory.page if memory else 0
        return Estimate(layout, *odometry, *camera, channels, page, rotors, controls, recognition)

    def _prepare(self, inputs: TickInputs) -> Percept | None:
        """Follow the shedding and the scene. Return the percept, with every page's clusters."""
        kernels = [self._kernel, self._locator.kernel] if self._locator else [self._kernel]
        percept, memory = inputs.percept, self._memory
        if inputs.restarted:
            self._frame_t = -inf
        if inputs.shed != self._shed:
            self._shed, share = inputs.shed, SHED_PARTICLES if inputs.shed >= Shed.PARTICLES else 1
            for kernel in kernels:
                kernel.use(ceil(self._particles * share))
        if not (percept and memory):
            return percept
        if percept.scene != memory.scene:
            memory.scene = percept.scene
            for kernel in kernels:
                kernel.restart()
        return percept._replace(places=memory.places(percept))

    def _advance(self, inputs: TickInputs, percept: Percept | None) -> bool:
        """Return whether the particles predicted the odometry, which restarted ones have not."""
        kernel, motion, predicted = self._kernel, self._motion, False
        if motion and (evidence := motion.evidence) is not None:
            if self._memory and inputs.view is not None:
                evidence = self._memory.in_scene(evidence)
            if motion.restart:
                kernel.restart()
            kernel.evidence[...] = evidence
            predicted = not (motion.restart or self._surprised)
            self._surprised = step_on_evidence(kernel, inputs.dt)
        elif self._camera_filter:
            self._camera_filter.step(inputs.dt, percept)
        else:
            kernel.step(inputs.dt)
        if percept or (motion and motion.evidence is not None):
            self._cluster = int(kernel.cluster_weights().argmax())
        return predicted

    def _recognises(self, t: float) -> bool:
        """Without views, or for a vehicle that roams, a familiar scene is enough."""
        fresh = t - self._frame_t <= self._stale_s
        if self._recogniser and (self._recogniser.latest.recognised or not self._roams):
            return fresh and self._recogniser.latest.recognised
        limit = self._familiar[self._memory.scene if self._memory else 0]
        return fresh and self._unfamiliarity < limit
