"""Which of several labelled styles the driving is most like (Slavic, 6.3)."""

from cmath import polar
from collections import deque
from collections.abc import Iterable, Sequence
from math import exp, log1p, remainder, tau
from typing import NamedTuple

import numpy as np

from edge_sa.bundle import Bundle
from edge_sa.bundle.manifest import Manifest
from edge_sa.bundle.schema import Section
from edge_sa.bundle.tables import Tables
from edge_sa.cython_ext import Block, Transitions
from edge_sa.detectors.protocol import NOTHING, Detector, Findings
from edge_sa.detectors.weaving import Sideways
from edge_sa.estimation.auxiliary import AuxiliaryFilter, Vocabulary
from edge_sa.estimation.estimator import Estimate
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.odometry import MOVING, Motion
from edge_sa.estimation.state import Stateful
from edge_sa.perception.backends import Backend
from edge_sa.values import Array, Verdict

WINDOW_S = 60.0  # of time under way
LEAST_S = 30.0  # before a style is named
SPEED_S, COURSE_S, TURN_S = 0.4, 0.15, 0.2  # over which their rates of change are taken
CORNER = 0.3  # rad/s
MANNER = 6  # values that describe it
PAIRS = np.triu_indices(MANNER, 1)
LEVELS = 3  # of anomaly: the cluster's likelihood, the state's innovation, and KLDA


class StyleTables(NamedTuple):
    chain: Transitions
    block: Block
    own: Array  # how far each cluster is from those of the other styles


class Discriminant(NamedTuple):
    weights: Array
    bias: Array


STYLE, DISCRIMINANT = Section("style", StyleTables), Section("style", Discriminant)


def cost_names(manifest: Manifest) -> tuple[str, ...]:
    """The readouts: the log odds against each style, over the last minute."""
    return tuple(f"style:{name}" for name in manifest.styles)


def classify(manifest: Manifest, verdicts: Iterable[Verdict]) -> dict[str, float]:
    """Each style's chance over a whole drive, the likeliest first; empty if none was named."""
    names = cost_names(manifest)
    rows = np.array([(v.t, *(v.signals[name] for name in names)) for v in verdicts if v.style])
    if not len(rows):
        return {}
    # Minutes that don't overlap, back from the end.
    ends = np.arange(rows[-1, 0], rows[0, 0] - 1e-6, -WINDOW_S)
    costs = rows[np.searchsorted(rows[:, 0], ends), 1:].mean(0)
    odds = np.exp(costs.min() - costs)
    return {manifest.styles[i]: float(odds[i] / odds.sum()) for i in np.argsort(costs)}


class Manner(Stateful):
    """How the vehicle is driven, wherever it is."""

    STATE = ("_sideways", "_t", "_smooth")

    def __init__(self, speed: float) -> None:
        self._sideways, self._speed = Sideways(), speed
        self._t = 0.0
        self._smooth: tuple[float, float, float] | None = None  # speed, course and turn

    def step(self, motion: Motion | None) -> tuple[float, ...] | None:
        """The speed and its gain, the size of the turn, that outside corners, its rate of change,
        and the sideways error; or None while at rest."""
        if motion is None or abs(motion.velocity) < MOVING * self._speed:
            self._smooth = None
            return None
        # Rates are over the samples' own times, or it would matter where the ticks fall.
        dt, self._t = motion.measured_t - self._t, motion.measured_t
        dt = dt if self._smooth and dt > 0 else 0.0
        speed, course = polar(motion.velocity)
        usual_speed, usual_course, usual_turn = self._smooth or (speed, course, motion.turn)
        usual_speed, gain = _trailing(speed, usual_speed, dt, SPEED_S)
        course = usual_course + remainder(course - usual_course, tau)
        usual_course, turn = _trailing(course, usual_course, dt, COURSE_S)
        usual_turn, jerk = _trailing(turn, usual_turn, dt, TURN_S)
        self._smooth = usual_speed, usual_course, usual_turn
        wander = abs(turn) * exp(-((motion.turn / CORNER) ** 2))
        sideways, _ = self._sideways.step(dt, motion, 0j)
        return speed, max(gain, 0.0), abs(turn), wander, jerk, sideways


def _trailing(value: float, mean: float, dt: float, seconds: float) -> tuple[float, float]:
    """A mean that trails a value by so long, and the value's rate of change."""
    share = 1 - exp(-dt / seconds)
    return mean + share * (value - mean), (value - mean) * (share / dt if dt else 1 / seconds)


class StyleFilters(Stateful):
    """One filter for each style, side by side."""

    STATE = ("_filters",)

    def __init__(self, tables: Tables, count: int, tick_s: float, seed: int) -> None:
        styles = [STYLE.numbered(i).read(tables) for i in range(count)]
        self._filters = [AuxiliaryFilter(Vocabulary(*own[:2]), tick_s, seed) for own in styles]
        self._own = [style.own.tolist() for style in styles]

    def step(self, dt: float, manner: Sequence[float]) -> Array:
        """What `summary` needs the sum of over time: the products of the manner's values, and each
        filter's anomalies, plain and weighed by how much its cluster is that style's own (6.9)."""
        row = [a * b for a in (1, *manner) for b in (1, *manner)]
        for auxiliary, own in zip(self._filters, self._own, strict=True):
            weight = own[auxiliary.step(dt, manner)]
            likelihood, innovation = auxiliary.words.best_score, auxiliary.block.innovation
            levels = -likelihood, log1p(innovation), auxiliary.kernel.klda
            row += *levels, *[weight * level for level in levels]
        return dt * np.nan_to_num(row)


def summary(sums: Array) -> Array:
    """The manner's means, spreads and correlations, and then the mean anomalies."""
    means = sums / sums[0]
    products, anomalies = np.split(means, [(MANNER + 1) ** 2])
    products, anomalies = products.reshape(MANNER + 1, -1), anomalies.reshape(-1, 2 * LEVELS)
    cov = products[1:, 1:] - np.outer(products[0, 1:], products[0, 1:])
    spreads = np.sqrt(np.maximum(cov.diagonal(), 1e-12))
    correlations = (cov / np.outer(spreads, spreads))[PAIRS]
    differences = (anomalies - anomalies.mean(0))[1:].ravel()
    return np.concatenate([products[0, 1:], np.log(spreads), correlations, differences])


class Style(Detector):
    """It raises no alarm. The verdict names the style, which is updated each second under way."""

    STATE = ("_manner", "_rivals", "_second", "_seconds", "_costs")

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None:
        manifest, tables = bundle.manifest, bundle.tables
        assert manifest.odometry
        self._names, self.readouts = manifest.styles, cost_names(manifest)
        self._manner = Manner(manifest.odometry.speed)
        self._rivals = StyleFilters(tables, len(self._names), manifest.tick_s, seed)
        weights, bias = DISCRIMINANT.read(tables)
        self._weights = weights.reshape(len(self._names), -1)
        self._bias = bias.reshape(len(weights))
        self._second = np.zeros((MANNER + 1) ** 2 + 2 * LEVELS * len(self._names))
        self._seconds: deque[Array] = deque(maxlen=round(WINDOW_S))
        self._costs: list[float] = []

    def judge(self, inputs: TickInputs, estimate: Estimate) -> Findings:
        manner = self._manner.step(inputs.odometry)
        if manner and inputs.before.state != "standby":
            self._second += self._rivals.step(inputs.dt, manner)
        if self._second[0] >= 1:
            self._seconds.append(self._second.copy())
            self._second[...] = 0
            if len(self._seconds) >= LEAST_S:
                costs = self._weights @ summary(np.sum(self._seconds, 0)) + self._bias
                self._costs = (costs - costs.mean()).tolist()
        if not self._costs:
            return NOTHING
        style = self._names[self._costs.index(min(self._costs))]
        return Findings(dict(zip(self.readouts, self._costs, strict=True)), style=style)
