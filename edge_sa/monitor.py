"""The monitor: samples in, one verdict for each tick out."""

from collections.abc import Collection, Iterable
from math import inf, nan

from edge_sa.bundle import TABLES, Bundle
from edge_sa.detectors.protocol import Findings
from edge_sa.detectors.registry import detectors_of, signals_of
from edge_sa.errors import InputError
from edge_sa.estimation.estimator import Estimate, Estimator
from edge_sa.estimation.evidence import Fusion, Judgement
from edge_sa.estimation.inputs import Sample, Sampler, TickInputs
from edge_sa.estimation.memory import FIRST, encoder_of
from edge_sa.estimation.signals import Measurement
from edge_sa.estimation.state import Stateful
from edge_sa.perception.backends import Backend, Runner, default_backend
from edge_sa.perception.encoder import Percept
from edge_sa.values import Advice, Frame, Shed, Vector, Verdict

STARTING_S = 2.0  # after the first tick, and after each spell of standby


class Monitor(Stateful):
    """Does no I/O, reads no clock, and gives the same verdicts for the same seed and samples.

    `relative` says that the odometry restarts anywhere, if the bundle does not say so already.
    `offset` is where the odometry's zero lies in the bundle's coordinates. Causes in `muted`
    are unavailable: their signals are NaN.
    """

    STATE = ("_sampler", "_estimator", "_detectors", "_fusion", "judgement", "_ready_t")

    inputs: TickInputs  # of the latest tick, as is the estimate
    estimate: Estimate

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
        self.runners: list[Runner] = []  # the networks that `step` runs
        info, signals, centre = manifest.odometry, signals_of(manifest), (0.0, 0.0, 0.0)
        relative = bool(info and (relative or info.frame == "relative"))
        if info and (info.places or not relative):
            x, y, z = (a - b for a, b in zip(info.centre, offset, strict=True))
            centre = x, y, z

        def runner(model: bytes) -> Runner:
            self.runners.append(backend(model))
            return self.runners[-1]

        try:
            self.encoder = encoder_of(bundle, backend) if manifest.camera else None
            self._detectors = [kind(bundle, seed + 2, runner) for kind in detectors_of(manifest)]
            self._estimator = Estimator(bundle, seed, centre, relative, self._detectors)
            self._fusion = Fusion(signals, *manifest.page_limits)
        except (IndexError, KeyError, TypeError, ValueError) as error:
            path = bundle.path / TABLES
            raise InputError(f"{path}: does not fit its manifest: {error}") from None
        self._sampler = Sampler(manifest, centre, self.perceive)
        self.signals = [d.described(s) for d in self._detectors for s in d.signals(manifest)]
        readouts = [name for detector in self._detectors for name in detector.readouts]
        self._blank = dict.fromkeys((*(signal.name for signal in signals), *readouts), nan)
        self._muted = {signal.name: nan for signal in signals if signal.cause in muted}
        self._pages = [FIRST, *(page.name for page in manifest.pages)] if manifest.pages else [""]
        self.judgement, self._ready_t = Judgement("starting"), -inf

    def perceive(self, frame: Frame) -> Percept:
        """Run the encoder. One other thread may call this while `step` runs."""
        if self.encoder is None:
            raise InputError("this bundle was learned without a camera")
        return self.encoder.perceive(frame)

    def step(self, t: float, samples: Iterable[Sample], shed: Shed = Shed.NOTHING) -> Verdict:
        """Take in the samples since the last tick, and judge the vehicle at time `t`."""
        self.inputs = inputs = self._sampler.take(t, samples, shed, self.judgement)
        self.estimate = estimate = self._estimator.step(inputs)
        found = self._ask(inputs, estimate)
        self.judgement = state, score, cause, _ = self._judge(inputs, estimate, found)
        if self.encoder:
            self.encoder.gains = found.gains
        advice = found.advice
        if advice and state in ("standby", "starting", "no_data"):
            advice = Advice.to_stop(len(advice.values))
        return Verdict(
            *(inputs.t, state, score, cause, found.health, *self._position(estimate, found)),
            *(found.signals, self._pages[estimate.page], found.style, advice),
            (cause,) if cause else (),
        )

    def measurements(self) -> dict[str, Measurement]:
        """Of the latest tick, for each signal that has a quantity and is known."""
        parts = (detector.measure(self.inputs, self.estimate) for detector in self._detectors)
        return {name: measurement for part in parts for name, measurement in part.items()}

    def _ask(self, inputs: TickInputs, estimate: Estimate) -> Findings:
        """What all the detectors find."""
        signals, health, position, style, advice, gains = self._blank.copy(), *Findings()[1:]
        for detector in self._detectors:
            found = detector.judge(inputs, estimate)
            signals.update(found.signals)
            health, style, gains = health + found.health, style + found.style, gains + found.gains
            position = position if found.position is None else found.position
            advice = advice or found.advice
        signals.update(self._muted)
        if inputs.shed:
            levels = [level for level in Shed if Shed.NOTHING < level <= inputs.shed]
            levels = [level for level in levels if self.encoder or level == Shed.PARTICLES]
            health += tuple(f"shed:{level.name.lower()}" for level in levels)
        return Findings(signals, health, position, style, advice, gains)

    def _judge(self, inputs: TickInputs, estimate: Estimate, found: Findings) -> Judgement:
        manifest = self.manifest
        if inputs.restarted or not inputs.engaged:
            self._ready_t = inputs.t + STARTING_S
        has_data = inputs.odometry is not None or inputs.view is not None
        if not (manifest.odometry or manifest.camera):
            has_data = any(
                f"stale:channel:{group}" not in found.health for group in manifest.groups
            )
        if inputs.t >= self._ready_t and has_data:
            return self._fusion.judge(found.signals, inputs.dt, estimate.page)
        self._fusion.clear()
        if not inputs.engaged:
            return Judgement("standby")
        return Judgement("starting" if inputs.t < self._ready_t else "no_data")

    def _position(self, estimate: Estimate, found: Findings) -> Vector:
        """In the odometry's coordinates: the filter's, or else one reckoned, or the camera's."""
        (east, north, up), block, fix = (
            estimate.layout.centre,
            estimate.layout.odometry,
            estimate.fix,
        )
        if block and estimate.motion:
            x, y, z, *rest = block.mean.tolist()
            return x + east, y + north, z + up if len(rest) == 3 else nan
        position, z = (fix.position, fix.height) if fix else (complex(nan, nan), nan)
        position = position if found.position is None else found.position
        return position.real + east, position.imag + north, z + up
