"""The numbers of every tick of a replay. No frame is among them."""

from array import array
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from math import nan

import numpy as np

from edge_sa.bundle import Bundle
from edge_sa.detectors.registry import limits_of
from edge_sa.detectors.sentences import quantity_of, sentence
from edge_sa.estimation.memory import FIRST
from edge_sa.estimation.odometry import Motion
from edge_sa.estimation.signals import Measurement, Quantity, Signal
from edge_sa.monitor import Monitor
from edge_sa.report.planes import NOWHERE, feature_plane
from edge_sa.values import STATES, Array, Engagement, Verdict

NO_MOTION = Motion(NOWHERE, nan, NOWHERE, nan, NOWHERE, nan, NOWHERE)
UNKNOWN = Measurement(nan, nan)
FIELDS = ("t", "state", "score", "z", "cluster")


@dataclass
class Spell:
    """An unbroken run of ticks with the same word. It ends where the next begins."""

    word: str
    start: float
    end: float


class History:
    """`spells` has the words of the verdicts by their kind: state, health, page and so on."""

    def __init__(self, bundle: Bundle) -> None:
        manifest = bundle.manifest
        names, limits = (FIRST, *(page.name for page in manifest.pages)), limits_of(manifest)
        self.limits = {"": limits[0], **dict(zip(names, limits, strict=True))}
        self.plane = feature_plane(bundle)
        self._measured: list[str] = []  # the signals that have a quantity
        self.spells: dict[str, list[Spell]] = defaultdict(list)
        self.ticks, self._mode = 0, ""
        self._actions = [f"advice:{name}" for name in ("confidence", *manifest.actions)]
        self._names: list[str] = []
        self._numbers, self._vectors, self._compared = array("d"), array("d"), array("d")

    def add(self, verdict: Verdict, monitor: Monitor) -> None:
        """Take in a tick."""
        t, advice, estimate = verdict.t, verdict.advice, monitor.estimate
        if not self.ticks:
            self._names = [*FIELDS, *verdict.signals, *self._actions * (len(self._actions) > 1)]
            self._measured = [signal.name for signal in monitor.signals if signal.quantity]
        self.ticks += 1
        cluster = estimate.cluster if estimate.located else -1
        self._numbers.extend((t, STATES.index(verdict.state), verdict.score, verdict.z, cluster))
        self._numbers.extend(verdict.signals.values())
        if len(self._actions) > 1:
            blank = [nan] * len(self._actions)
            self._numbers.extend((advice.confidence, *advice.values) if advice else blank)
        point = self.plane.point(monitor) if self.plane else NOWHERE
        motion = estimate.fit.motion if estimate.fit else NO_MOTION
        vectors = complex(verdict.x, verdict.y), point, motion.position, motion.velocity
        self._vectors.frombytes(np.array(vectors, complex).tobytes())
        found = monitor.measurements()
        self._compared.extend(v for name in self._measured for v in found.get(name, UNKNOWN))
        for sample in monitor.inputs.samples:
            if isinstance(sample, Engagement):
                self._mode = sample.mode
        words = {
            "state": verdict.state,
            "cause": " ".join(verdict.causes),
            "health": " ".join(verdict.health),
            "mode": self._mode,
            "page": verdict.page,
            "style": verdict.style,
            "advice": ("stop" if advice.stop else "go") if advice else "",
        }
        for kind, word in words.items():
            if spells := self.spells[kind]:
                spells[-1].end = t
            if not spells or spells[-1].word != word:
                spells.append(Spell(word, t, t))

    @cached_property
    def columns(self) -> dict[str, Array]:
        """`FIELDS`, each signal and readout, and the advice. Read it after the last tick."""
        table = np.frombuffer(self._numbers).reshape(self.ticks, -1)
        return dict(zip(self._names, table.T, strict=True))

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

    def compared(self, signal: Signal) -> tuple[Quantity, Array]:
        """What sentences and charts show: a signal's quantity, or else itself and its limit."""
        if signal.quantity:
            return signal.quantity, self.measured(signal.name)
        limit = np.full(self.ticks, nan)
        for spell in self.spells["page"]:
            limit[self.between(spell.start, spell.end)] = self.limits[spell.word][signal.name][1]
        return quantity_of(signal), np.array([self.columns[signal.name], limit])

    def sentence(self, signal: Signal, row: int) -> str:
        """Its numbers are those of the signal's chart, at that tick."""
        return sentence(signal, *self.compared(signal)[1][:, row].tolist())

    def between(self, start: float, end: float) -> Array:
        """The rows of a span of time."""
        return np.flatnonzero((self.columns["t"] >= start) & (self.columns["t"] <= end))

    @cached_property
    def _table(self) -> Array:
        return np.frombuffer(self._vectors, complex).reshape(self.ticks, -1)
