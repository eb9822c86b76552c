"""The numbers of every tick of a replay. No frame is among them."""

from array import array
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from math import nan

import numpy as np

from edge_sa.bundle import Bundle
from edge_sa.bundle.manifest import Limits
from edge_sa.detectors.extra import Now
from edge_sa.estimation.memory import FIRST
from edge_sa.estimation.odometry import Motion
from edge_sa.report.planes import NOWHERE, feature_plane
from edge_sa.report.usual import UsualChannels
from edge_sa.values import STATES, Array, Engagement, Verdict

NO_MOTION = Motion(NOWHERE, nan, NOWHERE, nan, NOWHERE, nan, NOWHERE)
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
        self.limits: dict[str, Limits] = dict.fromkeys(("", FIRST), manifest.limits)
        self.limits |= {page.name: page.limits for page in manifest.pages}
        self.plane = feature_plane(bundle)
        self.channels = UsualChannels(bundle) if manifest.groups else None
        self.spells: dict[str, list[Spell]] = defaultdict(list)
        self.ticks, self._mode = 0, ""
        self._actions = [f"advice:{name}" for name in ("confidence", *manifest.actions)]
        self._names: list[str] = []
        self._numbers, self._vectors, self._compared = array("d"), array("d"), array("f")

    def add(self, verdict: Verdict, now: Now) -> None:
        """Take in a tick."""
        t, advice = verdict.t, verdict.advice
        if not self.ticks:
            self._names = [*FIELDS, *verdict.signals, *self._actions * (len(self._actions) > 1)]
        self.ticks += 1
        cluster = now.cluster if now.located else -1
        self._numbers.extend((t, STATES.index(verdict.state), verdict.score, verdict.z, cluster))
        self._numbers.extend(verdict.signals.values())
        if len(self._actions) > 1:
            blank = [nan] * len(self._actions)
            self._numbers.extend((advice.confidence, *advice.values) if advice else blank)
        point = self.plane.point(now) if self.plane else NOWHERE
        vectors = complex(verdict.x, verdict.y), point, *(now.motion or NO_MOTION)
        self._vectors.frombytes(np.array(vectors, complex).tobytes())
        if self.channels and now.channels is not None and now.filtered is not None:
            compared = self.channels.compare(now.channels, now.filtered)
            self._compared.frombytes(compared.astype(np.float32).tobytes())
        for sample in now.samples:
            if isinstance(sample, Engagement):
                self._mode = sample.mode
        words = {
            "state": verdict.state,
            "cause": verdict.cause,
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

    def motion(self, row: int) -> Motion | None:
        """At one tick."""
        position, height, velocity, climb, direction, turn, facing = self._table[row, 2:9].tolist()
        if position != position:
            return None
        return Motion(position, height.real, velocity, climb.real, direction, turn.real, facing)

    def channel(self, name: str) -> Array:
        """A row of its values, and one of those that were expected."""
        assert self.channels
        table = np.frombuffer(self._compared, np.float32).reshape(self.ticks, 2, -1)
        return table[..., self.channels.names.index(name)].T

    def between(self, start: float, end: float) -> Array:
        """The rows of a span of time."""
        return np.flatnonzero((self.columns["t"] >= start) & (self.columns["t"] <= end))

    @cached_property
    def _table(self) -> Array:
        return np.frombuffer(self._vectors, complex).reshape(self.ticks, -1)
