"""Which sensors have been missing for too long, and which channels have frozen."""

from collections.abc import Collection, Iterable
from math import inf

import numpy as np

from edge_sa.bundle.manifest import Manifest
from edge_sa.errors import InputError
from edge_sa.estimation.state import Stateful
from edge_sa.values import Array

GRACE_S = 1.0  # for a stale sensor, or two of its periods if that is longer
SETTLE_S = 2.5  # until one that is back counts again, as its channels take that long to be judged
COMPARE_S, FROZEN_S = 0.5, 3.0  # between two looks at a noisy channel, and without a change in it
END_STOP = 2.0  # standard deviations; a channel that holds still farther out may be saturated
ROUNDING = 1e-9


def sensors_of(manifest: Manifest) -> dict[str, float]:
    """The period of each sensor that a bundle was learned with, by the name that users give it."""
    periods = {f"channel:{group}": info.period_s for group, info in manifest.groups.items()}
    if info := manifest.odometry:
        periods["odometry"] = info.period_s
        if info.axes == 3:
            periods["height"] = info.period_s
        if info.yaw and info.route:
            periods["heading"] = info.period_s
    if manifest.camera:
        periods["camera"] = manifest.tick_s
    return periods


def checked_left_out(manifest: Manifest, names: Collection[str]) -> frozenset[str]:
    """Refuse a sensor that the bundle lacks. Height and heading go with the odometry."""
    sensors = sensors_of(manifest)
    if unknown := sorted(set(names) - set(sensors)):
        raise InputError(f"can't leave out {unknown[0]}: this bundle has {', '.join(sensors)}")
    leaders = sensors.keys() & {"odometry", "camera"} or sensors.keys()
    if leaders <= set(names):
        raise InputError(
            f"can't leave out {' and '.join(sorted(leaders))}: nothing could be judged"
        )
    parts = sensors.keys() & {"height", "heading"} if "odometry" in names else ()
    return frozenset((*names, *parts))


def unchanged(values: Array, before: Array) -> Array:
    """Where two ticks' means of a channel differ by no more than rounding."""
    return np.asarray(np.abs(values - before) <= ROUNDING * np.abs(values))


class LostSensors(Stateful):
    """Gaps that follow one another closely add up, so a flickering sensor is lost too."""

    STATE = ("_missing",)

    def __init__(self, manifest: Manifest, left_out: Collection[str]) -> None:
        periods = sensors_of(manifest).items()
        self._grace = {name: max(GRACE_S, 2 * s) for name, s in periods if name not in left_out}
        self._missing: dict[str, tuple[float, float]] = {}  # seconds in all, and since the latest

    def stale(self, health: Iterable[str]) -> list[str]:
        """The sensors that these flags name, unless they were left out on purpose."""
        return [name for flag in health if (name := flag.removeprefix("stale:")) in self._grace]

    def step(self, dt: float, health: Iterable[str], judging: bool) -> tuple[str, ...]:
        """Those that are lost. One that came up before the `judging` began was only late."""
        if not ((stale := self.stale(health)) or self._missing):
            return ()
        before, settle_s = self._missing, SETTLE_S if judging else 0.0
        self._missing = {n: (s, age + dt) for n, (s, age) in before.items() if age + dt < settle_s}
        self._missing |= {name: (before.get(name, (0.0,))[0] + dt, 0.0) for name in stale}
        return tuple(sorted(n for n, (s, _) in self._missing.items() if s >= self._grace[n]))


class FrozenChannels(Stateful):
    """A channel that never held still in the recordings is `frozen` when it does so under way."""

    STATE = ("frozen", "_row", "_still_s", "_age_s")

    def __init__(self, manifest: Manifest) -> None:
        groups = manifest.groups.values()
        self._noisy = np.array([name in info.noisy for info in groups for name in info.names])
        self._row, self._still_s = np.full((2, len(self._noisy)), np.nan)
        self.frozen: list[int] = []
        self._age_s = inf

    def step(self, dt: float, row: Array, states: Array, moving: bool) -> None:
        """Take in each channel's value at a tick, and its standardised state."""
        self._age_s += dt
        if self._age_s >= COMPARE_S:
            still = self._noisy & unchanged(row, self._row)
            still &= np.abs(states[: len(row), 0]) < END_STOP
            self._still_s = np.where(still, self._still_s + (COMPARE_S if moving else 0.0), 0.0)
            self._row, self._age_s = row.copy(), 0.0
            self.frozen = np.flatnonzero(self._still_s >= FROZEN_S).tolist()
