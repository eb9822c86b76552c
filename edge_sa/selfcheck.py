"""A bundle's few seconds of sample input, and the output that it must give on any machine."""

from collections.abc import Iterator
from operator import attrgetter

import numpy as np

from edge_sa.backends import Backend, default_backend
from edge_sa.bundle import ENCODER, Bundle
from edge_sa.errors import InputError
from edge_sa.loop import recorded_ticks, watch
from edge_sa.monitor import Monitor, Sample
from edge_sa.perception import Percept
from edge_sa.tables import Tables, prefixed
from edge_sa.values import Array, Channels, Odometry

ABSENT = 1e300  # stands for NaN, as tables are finite
NETWORK_TOLERANCE = 0.02  # of the spread of each output
SIGNAL_TOLERANCE = 0.25  # of the distance from typical to limit, in a signal's median
NETWORK_OUTPUTS = ("latent", "places", "condition")


def expected_outputs(bundle: Bundle) -> Tables:
    """What `check_bundle` will compare with, from the bundle's `sample/` tables."""
    monitor = Monitor(bundle)
    percepts = _percepts(bundle, monitor)
    return prefixed("expected", signals=_signals(bundle, monitor, percepts), **_outputs(percepts))


def check_encoder(bundle: Bundle, monitor: Monitor) -> list[Percept]:
    """Refuse a back end whose outputs would change what the limits mean. This also warms it up."""
    percepts = _percepts(bundle, monitor)
    for name, found in _outputs(percepts).items():
        expected = bundle.tables[f"expected/{name}"]
        if not np.abs(found - expected).mean() <= NETWORK_TOLERANCE * expected.std():
            raise InputError(f"{bundle.path / ENCODER}: does not give its sample's {name}")
    return percepts


def check_bundle(bundle: Bundle, backend: Backend = default_backend) -> None:
    """Run the sample through a whole monitor, and refuse a result that differs."""
    monitor, limits = Monitor(bundle, backend=backend), bundle.manifest.limits
    found = _signals(bundle, monitor, check_encoder(bundle, monitor))
    for name, value, expected in zip(limits, found, bundle.tables["expected/signals"], strict=True):
        typical, limit = limits[name]
        if abs(value - expected) > SIGNAL_TOLERANCE * max(limit - typical, abs(expected - typical)):
            raise InputError(
                f"{bundle.path}: its sample gives {name} {value:.4g}, not {expected:.4g}"
            )


def sample_frames(bundle: Bundle) -> list[tuple[float, Array]]:
    """The time and the thumbnail of each of the sample's frames."""
    if not bundle.manifest.camera:
        return []
    return list(
        zip(bundle.tables["sample/frame_t"].tolist(), bundle.tables["sample/frames"], strict=True)
    )


def _percepts(bundle: Bundle, monitor: Monitor) -> list[Percept]:
    encoder = monitor.encoder
    return [encoder.encode(*frame) for frame in sample_frames(bundle)] if encoder else []


def _outputs(percepts: list[Percept]) -> dict[str, Array]:
    names = NETWORK_OUTPUTS if percepts else ()
    return {name: np.array([getattr(percept, name) for percept in percepts]) for name in names}


def sample_readings(bundle: Bundle) -> Iterator[Odometry | Channels]:
    """The sample's odometry, and then each group's readings."""

    def rows(name: str) -> list[list[float]]:
        table = bundle.tables.get(f"sample/{name}", np.zeros(0))
        return list(np.where(table == ABSENT, np.nan, table).tolist())

    for t, x, y, z, yaw, vx, vy, vz in rows("odometry"):
        yield Odometry(t, x, y, z, yaw, vx, vy, vz)
    for i, (group, names) in enumerate(bundle.manifest.channels.items()):
        for t, *values in rows(f"group{i}"):
            yield Channels(t, group, names, tuple(values))


def _signals(bundle: Bundle, monitor: Monitor, percepts: list[Percept]) -> Array:
    """The median over the sample of each signal that has a limit."""
    samples: list[Sample] = sorted([*sample_readings(bundle), *percepts], key=attrgetter("t"))
    verdicts = watch(monitor, recorded_ticks(samples, bundle.manifest.tick_s))
    values = np.array([[v.signals[name] for name in bundle.manifest.limits] for v in verdicts])
    known = [column[np.isfinite(column)] for column in values.T]
    return np.array([np.median(column) if len(column) else ABSENT for column in known])
