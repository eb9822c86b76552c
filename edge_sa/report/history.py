"""The numbers of every tick of a replay. No frame is among them."""

from array import array
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, groupby, repeat
from math import nan
from typing import Literal, NamedTuple

import numpy as np

from edge_sa.bundle import Bundle
from edge_sa.detectors.registry import limits_of
from edge_sa.detectors.sentences import sentence
from edge_sa.estimation.memory import FIRST
from edge_sa.estimation.odometry import Motion
from edge_sa.estimation.signals import Measurement, Signal
from edge_sa.monitor import Monitor
from edge_sa.report.planes import NOWHERE, feature_plane
from edge_sa.values import STATES, Array, Engagement, Verdict

NO_MOTION = Motion(NOWHERE, nan, NOWHERE, nan, NOWHERE, nan, NOWHERE)
UNKNOWN = Measurement(nan, nan)
FIELDS = ("t", "state", "score", "z", "cluster", "recognised")


@dataclass
class Spell:
    """An unbroken run of ticks with the same word. It ends where the next begins."""

    word: str
    start: float
    end: float


class Words(NamedTuple):
    """What a verdict says besides its numbers."""

    state: str
    mode: str
    page: str
    style: str
    advice: str
    causes: tuple[str, ...]
    health: tuple[str, ...]
    lost: tuple[str, ...]


class History:
    """Read it only after the last tick."""

    def __init__(self, bundle: Bundle) -> None:
        manifest = bundle.manifest
        names, limits = (FIRST, *(page.name for page in manifest.pages)), limits_of(manifest)
        self.limits = {"": limits[0], **dict(zip(names, limits, strict=True))}
        self.plane = feature_plane(bundle)
        self._measured: list[str] = []  # the signals whose quantity a card can show
        self.ticks, self._mode = 0, ""
        self._changes: list[tuple[float, Words]] = []
        self._t = nan  # of the latest tick
        self._actions = [f"advice:{name}" for name in ("confidence", *manifest.actions)]
        self._names: list[str] = []
        self._numbers, self._vectors, self._compared = array("d"), array("d"), array("d")

    def add(self, verdict: Verdict, monitor: Monitor) -> None:
        """Take in a tick."""
        t, advice, estimate = verdict.t, verdict.advice, monitor.estimate
        if not self.ticks:
            self._names = [*FIELDS, *verdict.signals, *self._actions * (len(self._actions) > 1)]
            shown = (s for s in monitor.signals if s.cause or s.source == "motion")
            self._measured = [signal.name for signal in shown if signal.quantity]
        self.ticks += 1
        cluster = estimate.cluster if estimate.located else -1
        state = STATES.index(verdict.state)
        self._numbers.extend((t, state, verdict.score, verdict.z, cluster, estimate.recognised))
        self._numbers.extend(verdict.signals.values())
        if len(self._actions) > 1:
            blank = [nan] * len(self._actions)
            self._numbers.extend((advice.confidence, *advice.values) if advice else blank)
        point = self.plane.point(monitor) if self.plane else NOWHERE
        motion = estimate.fit.motion if estimate.fit else NO_MOTION
        self._vectors.extend((verdict.x, verdict.y))
        for vector in (point, motion.position, motion.velocity):
            self._vectors.extend((vector.real, vector.imag))
        found = map(monitor.measurements().get, self._measured, repeat(UNKNOWN))
        self._compared.extend(chain.from_iterable(found))
        for sample in monitor.inputs.samples:
            if isinstance(sample, Engagement):
                self._mode = sample.mode
        advised = ("stop" if advice.stop else "go") if advice else ""
        single = verdict.state, self._mode, verdict.page, verdict.style, advised
        words = Words(*single, verdict.causes, verdict.health, verdict.lost)
        if not self._changes or self._changes[-1][1] != words:
            self._changes.append((t, words))
        self._t = t

    @cached_property
    def spells(self) -> dict[str, list[Spell]]:
        """For each kind of which a tick has one word: state, mode, page, style and advice."""
        kinds = "state", "mode", "page", "style", "advice"
        return {kind: self._spells([getattr(w, kind) for _, w in self._changes]) for kind in kinds}

    def spans(self, kind: Literal["causes", "health", "lost"]) -> dict[str, list[Spell]]:
        """When each word of that kind held while the vehicle was engaged, in order of first use."""
        held = [() if w.state == "standby" else getattr(w, kind) for _, w in self._changes]
        return {
            word: [s for s in self._spells([word if word in own else "" for own in held]) if s.word]
            for word in dict.fromkeys(chain.from_iterable(held))
        }

    def _spells(self, words: list[str]) -> list[Spell]:
        """From a word for each change."""
        times, spells, i = [*(t for t, _ in self._changes), self._t], [], 0
        for word, run in groupby(words):
            first, i = i, i + len([*run])
            spells.append(Spell(word, times[first], times[i]))
        return spells

    @cached_property
    def columns(self) -> dict[str, Array]:
        """`FIELDS`, each signal and readout, and the advice."""
        table = np.frombuffer(self._numbers).reshape(self.ticks, -1)
        return dict(zip(self._names, table.T, strict=True))

    @cached_property
    def seconds(self) -> Array:
        """Of each tick, from the first."""
        return np.asarray(self.columns["t"] - self.columns["t"][0])

    @property
    def positions(self) -> Array:
        """The verdicts' own."""
        return self._table[:, 0]

    @property
    def points(self) -> Array:
        """On `plane`."""
        return self._table[:, 1]

    @property
    def odometry(self) -> Array:
        """The motions' positions."""
        return self._table[:, 2]

    @property
    def velocities(self) -> Array:
        """And their velocities."""
        return self._table[:, 3]

    def measured(self, name: str) -> Array:
        """A row of a signal's actual quantity and one of the expected, or NaN if it has none."""
        if name not in self._measured:
            return np.full((2, self.ticks), nan)
        table = np.frombuffer(self._compared).reshape(self.ticks, -1, 2)
        return table[:, self._measured.index(name)].T

    def compared(self, signal: Signal) -> Array:
        """What sentences and charts show: a signal's quantity, or else itself and its limit."""
        if signal.quantity:
            return self.measured(signal.name)
        limit = np.full(self.ticks, nan)
        for spell in self.spells["page"]:
            limit[self.between(spell.start, spell.end)] = self.limits[spell.word][signal.name][1]
        return np.array([self.columns[signal.name], limit])

    def sentence(self, signal: Signal, row: int) -> str:
        """Its numbers are those of the signal's chart, at that tick."""
        return sentence(signal, *self.compared(signal)[:, row].tolist())

    def between(self, start: float, end: float) -> Array:
        """The rows of a span of time."""
        return np.flatnonzero((self.columns["t"] >= start) & (self.columns["t"] <= end))

    @cached_property
    def _table(self) -> Array:
        return np.frombuffer(self._vectors, complex).reshape(self.ticks, -1)
