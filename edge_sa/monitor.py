"""The monitor: samples in, one verdict for each tick out."""

from collections.abc import Collection, Iterable, Mapping
from math import nan

from edge_sa.bundle import TABLES, Bundle
from edge_sa.detectors.protocol import NOTHING, Findings
from edge_sa.detectors.registry import detectors_of, limits_of, signals_of
from edge_sa.errors import InputError
from edge_sa.estimation.estimator import Estimate, Estimator
from edge_sa.estimation.evidence import Judgement
from edge_sa.estimation.health import checked_left_out
from edge_sa.estimation.inputs import Sample, Sampler, TickInputs
from edge_sa.estimation.memory import FIRST, encoder_of
from edge_sa.estimation.signals import Measurement
from edge_sa.estimation.state import Stateful
from edge_sa.estimation.verdict import Conclusion, Judge, cause_levels
from edge_sa.perception.backends import Backend, Runner, default_backend
from edge_sa.perception.encoder import Percept
from edge_sa.values import Advice, Frame, Shed, Vector, Verdict

NO_MORE = NOTHING[1:]  # than signals


class Monitor(Stateful):
    """Does no I/O, reads no clock, and gives the same verdicts for the same seed and samples.

    `relative` says that the odometry restarts anywhere, if the bundle does not say so already.
    `offset` is where the odometry's zero lies in the bundle's coordinates. Causes in `muted`
    are unavailable: their signals are NaN. Sensors that are `left_out` are neither judged nor
    missed: "odometry", "height", "heading", "camera" and "channel:GROUP". `causes` is the
    configuration's table of that name, in which "off" mutes a cause and "warning" lowers it.
    """

    STATE = ("_sampler", "_estimator", "_detectors", "_judge")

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
        left_out: Collection[str] = (),
        causes: Mapping[str, str] | None = None,
        backend: Backend = default_backend,
    ) -> None:
        self.manifest = manifest = bundle.manifest
        left_out = checked_left_out(manifest, left_out)
        self.runners: list[Runner] = []  # the networks that `step` runs
        info, signals, centre = manifest.odometry, signals_of(manifest), (0.0, 0.0, 0.0)
        causes = {**(causes or {}), **dict.fromkeys(muted, "off")}
        levels = cause_levels(manifest, signals, causes, left_out)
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
            self._estimator = Estimator(bundle, seed, centre, relative, left_out, self._detectors)
            self._judge = Judge(manifest, signals, limits_of(manifest), left_out, levels)
        except (IndexError, KeyError, TypeError, ValueError) as error:
            path = bundle.path / TABLES
            raise InputError(f"{path}: does not fit its manifest: {error}") from None
        self._sampler = Sampler(manifest, centre, left_out, self.perceive)
        self.signals = [d.described(s) for d in self._detectors for s in d.signals(manifest)]
        readouts = [name for detector in self._detectors for name in detector.readouts]
        self._blank = dict.fromkeys((*(signal.name for signal in signals), *readouts), nan)
        self._muted = {s.name: nan for s in signals if levels.get(s.cause) == "off"}
        self._pages = [FIRST, *(page.name for page in manifest.pages)] if manifest.pages else [""]

    @property
    def judgement(self) -> Judgement:
        """What the latest tick's signals say, whatever sensors are lost."""
        return self._judge.judgement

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
        conclusion = self._judge.step(inputs, found.signals, found.health, estimate.page)
        if self.encoder:
            self.encoder.gains = found.gains
        return self._verdict(inputs, estimate, found, conclusion)

    def measurements(self) -> dict[str, Measurement]:
        """Of the latest tick, for each signal that has a quantity and is known."""
        parts = (detector.measure(self.inputs, self.estimate) for detector in self._detectors)
        return {name: measurement for part in parts for name, measurement in part.items()}

    def _ask(self, inputs: TickInputs, estimate: Estimate) -> Findings:
        """What all the detectors find."""
        signals, merged = self._blank.copy(), NOTHING
        for detector in self._detectors:
            found = detector.judge(inputs, estimate)
            signals.update(found.signals)
            if found[1:] != NO_MORE:
                merged = merged.joined(found)
        _, health, position, style, advice, gains = merged
        signals.update(self._muted)
        health += inputs.health
        if inputs.engaged and not inputs.route_mode:
            health += ("health_only",)
        if inputs.shed:
            levels = [level for level in Shed if Shed.NOTHING < level <= inputs.shed]
            levels = [level for level in levels if self.encoder or level == Shed.PARTICLES]
            health += tuple(f"shed:{level.name.lower()}" for level in levels)
        return Findings(signals, health, position, style, advice, gains)

    def _verdict(
        self, inputs: TickInputs, estimate: Estimate, found: Findings, conclusion: Conclusion
    ) -> Verdict:
        (state, causes, lost), advice = conclusion, found.advice
        if advice and (state in ("standby", "starting", "no_data") or not inputs.route_mode):
            advice = Advice.to_stop(len(advice.values))
        (_, score, _, _, warnings), cause = self.judgement, causes[0] if causes else ""
        x, y, z = self._position(estimate, found)
        rest = found.signals, self._pages[estimate.page], found.style, advice, causes, lost
        blamed = warnings, self._judge.parts
        return Verdict(inputs.t, state, score, cause, found.health, x, y, z, *rest, *blamed)

    def _position(self, estimate: Estimate, found: Findings) -> Vector:
        """In the odometry's coordinates: the filter's, or else one reckoned, or the camera's."""
        block, fix = estimate.layout.odometry, estimate.fix
        east, north, up = estimate.layout.centre
        if block and estimate.motion:
            x, y, z, *rest = block.mean.tolist()
            has_height = len(rest) == 3 and "stale:height" not in found.health
            return x + east, y + north, z + up if has_height else nan
        position, z = (fix.position, fix.height) if fix else (complex(nan, nan), nan)
        position = position if found.position is None else found.position
        return position.real + east, position.imag + north, z + up
