"""Which of several labelled styles the driving is most like (Slavic, 6.3)."""

from collections import deque
from collections.abc import Iterable, Sequence
from math import exp, log1p

import numpy as np

from edge_sa.backends import Backend
from edge_sa.bundle import Bundle
from edge_sa.detectors.extra import Extra, Now
from edge_sa.detectors.watcher import Watcher
from edge_sa.detectors.weaving import Sideways
from edge_sa.manifest import Manifest
from edge_sa.odometry import MOVING, Motion
from edge_sa.tables import Tables
from edge_sa.values import Array, Verdict

WINDOW_S = 60.0  # of time under way
LEAST_S = 30.0  # before a style is named
RATE_S = 0.4  # over which rates of change are taken
MANNER = 5  # values that describe it
PAIRS = np.triu_indices(MANNER, 1)
LEVELS = 3  # of anomaly: the cluster's likelihood, the state's innovation, and KLDA


def cost_names(manifest: Manifest) -> tuple[str, ...]:
    """The readouts: the log odds against each style, over the last minute."""
    return tuple(f"style:{name}" for name in manifest.styles)


def classify(manifest: Manifest, verdicts: Iterable[Verdict]) -> dict[str, float]:
    """Each style's chance over a whole drive, the likeliest first; empty if none was named."""
    names, total, count = cost_names(manifest), np.zeros(len(manifest.styles)), 0
    for verdict in verdicts:
        if verdict.style:
            total, count = total + [verdict.signals[name] for name in names], count + 1
    if not count:
        return {}
    odds = np.exp((total.min() - total) / count)
    return {manifest.styles[i]: float(odds[i] / odds.sum()) for i in np.argsort(total)}


class Manner:
    """How the vehicle is driven, wherever it is."""

    def __init__(self, speed: float) -> None:
        self._sideways, self._speed = Sideways(speed, None), speed
        self._smooth: tuple[float, float] | None = None

    def step(self, dt: float, motion: Motion | None) -> tuple[float, ...] | None:
        """Speed and turn, the rates of both, and the sideways error; or None while at rest."""
        if motion is None:
            self._smooth = None
            return None
        speed, turn = abs(motion.velocity), motion.turn
        last_speed, last_turn = self._smooth or (speed, turn)
        gain = 1 - exp(-dt / RATE_S)
        self._smooth = (
            last_speed + gain * (speed - last_speed),
            last_turn + gain * (turn - last_turn),
        )
        rates = (speed - self._smooth[0]) / RATE_S, (turn - self._smooth[1]) / RATE_S
        error, _ = self._sideways.step(dt, motion, -1)
        return (speed, turn, *rates, error) if speed > MOVING * self._speed else None


class Rivals:
    """One filter for each style, side by side."""

    def __init__(self, tables: Tables, count: int, tick_s: float, seed: int) -> None:
        self._watchers = [Watcher(tables, f"style{i}", tick_s, seed) for i in range(count)]
        self._own = [tables[f"style{i}/own"].tolist() for i in range(count)]

    def step(self, dt: float, manner: Sequence[float]) -> Array:
        """What `summary` needs the sum of over time: the products of the manner's values, and each
        filter's anomalies, plain and weighed by how much its cluster is that style's own (6.9)."""
        row = [a * b for a in (1, *manner) for b in (1, *manner)]
        for watcher, own in zip(self._watchers, self._own, strict=True):
            weight = own[watcher.step(dt, manner)]
            levels = -watcher.words.best_score, log1p(watcher.block.innovation), watcher.kernel.klda
            row += *levels, *[weight * level for level in levels]
        return dt * np.nan_to_num(row)


def summary(sums: Array) -> Array:
    """The mean speed, the spreads and correlations of the manner, and then the mean anomalies."""
    means = sums / sums[0]
    products, anomalies = np.split(means, [(MANNER + 1) ** 2])
    products, anomalies = products.reshape(MANNER + 1, -1), anomalies.reshape(-1, 2 * LEVELS)
    cov = products[1:, 1:] - np.outer(products[0, 1:], products[0, 1:])
    spreads = np.sqrt(np.maximum(cov.diagonal(), 1e-12))
    correlations = (cov / np.outer(spreads, spreads))[PAIRS]
    rivalry = (anomalies - anomalies.mean(0))[1:].ravel()
    return np.concatenate([products[0, 1:2], np.log(spreads), correlations, rivalry])


class Style(Extra):
    """A style is no alarm: it is named in the verdict, afresh for each second under way."""

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None:
        manifest, tables = bundle.manifest, bundle.tables
        assert manifest.odometry
        self._names, self.readouts = manifest.styles, cost_names(manifest)
        self._manner = Manner(manifest.odometry.speed)
        self._rivals = Rivals(tables, len(self._names), manifest.tick_s, seed)
        self._weights = tables["style/weights"].reshape(len(self._names), -1)
        self._bias = tables["style/bias"].reshape(len(self._names))
        self._second = np.zeros((MANNER + 1) ** 2 + 2 * LEVELS * len(self._names))
        self._seconds: deque[Array] = deque(maxlen=round(WINDOW_S))
        self._costs: list[float] = []

    def judge(self, now: Now, signals: dict[str, float]) -> None:
        manner = self._manner.step(now.dt, now.motion)
        if manner and now.state != "standby":
            self._second += self._rivals.step(now.dt, manner)
        if self._second[0] >= 1:
            self._seconds.append(self._second.copy())
            self._second[...] = 0
            if len(self._seconds) >= LEAST_S:
                costs = self._weights @ summary(np.sum(self._seconds, 0)) + self._bias
                self._costs = (costs - costs.mean()).tolist()
        if self._costs:
            signals.update(zip(self.readouts, self._costs, strict=True))
            now.style = self._names[self._costs.index(min(self._costs))]
