"""A bundle's few seconds of sample input, and the output that it must give on any machine."""

from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from edge_sa.bundle import ENCODER, Bundle, schema
from edge_sa.bundle.tables import Tables
from edge_sa.errors import InputError
from edge_sa.estimation.inputs import Sample
from edge_sa.monitor import Monitor
from edge_sa.perception.backends import Backend, Runner, default_backend
from edge_sa.perception.encoder import Percept
from edge_sa.runtime.loop import recorded_ticks, watch
from edge_sa.values import Array, Channels, Odometry

ABSENT = 1e300  # stands for NaN, as tables are finite
NETWORK_TOLERANCE = 0.02  # of the spread of each output
LEAST_SPREAD = 0.05  # of an output's mean size, for one that hardly varies over the sample
SIGNAL_TOLERANCE = 0.25  # of the distance from typical to limit, in a signal's median
NETWORK_OUTPUTS = ("latent", "places", "condition")


class Call(NamedTuple):
    """One run of a network."""

    inputs: dict[str, Array]
    outputs: dict[str, Array]


class _RecordingRunner:
    def __init__(self, model: bytes, calls: list[Call]) -> None:
        self._runner, self._calls = default_backend(model), calls
        self.inputs, self.outputs = self._runner.inputs, self._runner.outputs

    def run(self) -> None:
        self._runner.run()
        sides = self.inputs, self.outputs
        self._calls.append(Call(*({n: a.copy() for n, a in side.items()} for side in sides)))


def trace(bundle: Bundle, thumbnails: Array | None = None) -> dict[str, list[Call]]:
    """Each network's runs on the CPU, as a monitor sees the sample or else these frames."""
    calls: dict[bytes, list[Call]] = {model: [] for model in bundle.networks.values()}
    monitor = Monitor(bundle, backend=lambda model: _RecordingRunner(model, calls[model]))
    for warm_up in calls.values():
        warm_up.clear()
    if thumbnails is None:
        _signals(bundle, monitor, _percepts(bundle, monitor))
    elif encoder := monitor.encoder:
        for number, thumbnail in enumerate(thumbnails):
            t = number * bundle.manifest.tick_s
            monitor.step(t, [encoder.encode(t, thumbnail)])
    return {name: calls[model] for name, model in bundle.networks.items()}


def repeat(runner: Runner, calls: list[Call]) -> Iterator[Call]:
    """Run each call's inputs again, and yield it while the runner holds the new outputs."""
    for call in calls:
        for name, array in call.inputs.items():
            runner.inputs[name][...] = array
        runner.run()
        yield call


def deviations(runner: Runner, calls: list[Call]) -> dict[str, float]:
    """How far each of a runner's outputs is from the traced ones, as a share of their spread."""
    pairs: dict[str, list[tuple[Array, Array]]] = {name: [] for name in runner.outputs}
    for call in repeat(runner, calls):
        for name, output in runner.outputs.items():
            pairs[name].append((output.copy(), call.outputs[name]))
    return {name: _deviation(*np.stack(own, 1)) for name, own in pairs.items()}


def check_network(runner: Runner, calls: list[Call], subject: str) -> None:
    """Refuse a runner, called `subject`, any of whose outputs differs from the traced ones."""
    if not calls:
        raise InputError(f"{subject} can't be checked, as the bundle's sample never runs it")
    for name, deviation in deviations(runner, calls).items():
        if deviation > NETWORK_TOLERANCE:
            raise InputError(
                f"{subject} misses the sample's {name} by {deviation:.1%} of its spread, "
                f"and {NETWORK_TOLERANCE:.0%} is allowed"
            )


def _deviation(found: Array, expected: Array) -> float:
    spread = max(expected.std(), LEAST_SPREAD * np.abs(expected).mean(), np.finfo("f").tiny)
    return float(np.nan_to_num(np.abs(found - expected).mean(dtype=float) / spread, nan=np.inf))


def expected_outputs(bundle: Bundle) -> Tables:
    """What `check_bundle` will compare with, from the bundle's `sample/` tables."""
    monitor = Monitor(bundle)
    percepts = _percepts(bundle, monitor)
    signals = _signals(bundle, monitor, percepts)
    return schema.EXPECTED.write(schema.Expected(signals, **_outputs(percepts)))


def check_encoder(bundle: Bundle, monitor: Monitor) -> list[Percept]:
    """Refuse a back end whose outputs would change what the limits mean. This also warms it up."""
    percepts = _percepts(bundle, monitor)
    for name, found in _outputs(percepts).items():
        expected = getattr(schema.EXPECTED.read(bundle.tables), name)
        if _deviation(found, expected) > NETWORK_TOLERANCE:
            raise InputError(f"{bundle.path / ENCODER}: does not give its sample's {name}")
    return percepts


def check_bundle(bundle: Bundle, backend: Backend = default_backend) -> None:
    """Run the sample through a whole monitor, and refuse a result that differs."""
    monitor, limits = Monitor(bundle, backend=backend), bundle.manifest.limits
    found = _signals(bundle, monitor, check_encoder(bundle, monitor))
    stored = schema.EXPECTED.read(bundle.tables).signals
    for name, value, expected in zip(limits, found, stored, strict=True):
        typical, limit = limits[name]
        if expected == schema.UNCHECKED:
            continue
        if abs(value - expected) > SIGNAL_TOLERANCE * max(limit - typical, abs(expected - typical)):
            raise InputError(
                f"{bundle.path}: its sample gives {name} {value:.4g}, not {expected:.4g}"
            )


def sample_frames(bundle: Bundle) -> list[tuple[float, Array]]:
    """The time and the thumbnail of each of the sample's frames."""
    if not bundle.manifest.camera:
        return []
    times, frames = schema.SAMPLE_FRAMES.read(bundle.tables)
    return list(zip(times.tolist(), frames, strict=True))


def _percepts(bundle: Bundle, monitor: Monitor) -> list[Percept]:
    encoder = monitor.encoder
    return [encoder.encode(*frame) for frame in sample_frames(bundle)] if encoder else []


def _outputs(percepts: list[Percept]) -> dict[str, Array]:
    names = NETWORK_OUTPUTS if percepts else ()
    # The encoders of different scenes know different numbers of places.
    sizes = {name: len(getattr(percepts[0], name)) for name in names}
    return {n: np.array([np.resize(getattr(p, n), sizes[n]) for p in percepts]) for n in names}


def sample_readings(bundle: Bundle) -> Iterator[Odometry | Channels]:
    """The sample's odometry, and then each group's readings."""

    def rows(section: schema.Section[Array]) -> list[list[float]]:
        table = bundle.tables.get(section.name, np.zeros(0))
        return list(np.where(table == ABSENT, np.nan, table).tolist())

    for t, x, y, z, yaw, vx, vy, vz in rows(schema.SAMPLE_ODOMETRY):
        yield Odometry(t, x, y, z, yaw, vx, vy, vz)
    for i, (group, names) in enumerate(bundle.manifest.channels.items()):
        for t, *values in rows(schema.SAMPLE_GROUP.numbered(i)):
            yield Channels(t, group, names, tuple(values))


def _signals(bundle: Bundle, monitor: Monitor, percepts: list[Percept]) -> Array:
    """The median over the sample of each signal that has a limit."""
    samples: list[Sample] = sorted([*sample_readings(bundle), *percepts], key=attrgetter("t"))
    verdicts = watch(monitor, recorded_ticks(samples, bundle.manifest.tick_s))
    values = np.array([[v.signals[name] for name in bundle.manifest.limits] for v in verdicts])
    known = [column[np.isfinite(column)] for column in values.T]
    return np.array([np.median(column) if len(column) else ABSENT for column in known])
