"""From many signals to one score, a state and its causes."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from math import inf
from typing import NamedTuple

import numpy as np

from edge_sa.bundle.manifest import Limits
from edge_sa.cython_ext import Cusum
from edge_sa.estimation.signals import SUDDEN, Signal
from edge_sa.estimation.state import Stateful
from edge_sa.values import CAUSES, Array, State

NONE_ACTIVE: frozenset[str] = frozenset()


class Tier(NamedTuple):
    """Evidence gathers while a signal is above the threshold, and fades while it is below."""

    threshold: float
    cap: float
    rise_per_s: float
    fall_per_s: float


class Judgement(NamedTuple):
    """The most telling of `causes` is first. `active` has each signal that holds, and its cause."""

    state: State
    score: float = 0.0
    causes: tuple[str, ...] = ()
    active: frozenset[str] = NONE_ACTIVE
    warnings: tuple[str, ...] = ()  # as in `Verdict`


# Signals are measured from 0 at their typical value to 1 at their limit.
VAGUE = 1.8  # the most that the cause `sequence` counts, so that a more telling one comes first
SHARP = Tier(threshold=1.0, cap=SUDDEN, rise_per_s=1.0, fall_per_s=4.0)
LASTING = Tier(threshold=0.65, cap=1.0, rise_per_s=0.4, fall_per_s=6.0)
CEILING = 1.25  # of the evidence, so that a long event is soon over
HINT, HINT_S = 0.25, 0.33  # the score of a signal that is briefly at its limit
ALARM, WARNING, CLEAR = 1.0, 0.6, 0.4  # scores: in to each state, and out of both
LOWERED = 0.9  # the most score from a cause that is lowered to a warning
HOLDS = 0.35  # evidence from which a cause holds, once there is a warning
CAUSE_S = 1.5  # a cause is named for this long after it last held
UNLEARNED = 2.0  # times as wide are the limits of channels, in a mode that has no route
HEALTH_CAUSES = ("position_jump", "camera_fault", "channel")  # which need no route
LONGEST_TICK_S = 0.25  # the most that one tick counts for


def cusum(signals: Sequence[Signal], typical: Array, limit: Array) -> Cusum:
    """The evidence sums, as both the monitor and its calibration use them."""
    strongest = np.array([VAGUE if s.cause == "sequence" else s.strongest for s in signals])
    return Cusum(typical, limit, strongest, (SHARP, LASTING), CEILING, HINT, HINT_S)


class Fusion(Stateful):
    """The score is the most evidence that any one signal has gathered."""

    STATE = ("_sums", "_page", "_excused", "_was_route", "_state", "_first", "_first_age",
             "_ages", "_totals", "_alarmed")  # fmt: skip

    def __init__(
        self, signals: Sequence[Signal], *pages: Limits, lowered: Collection[str] = ()
    ) -> None:
        """There are limits for each page of the memory. Causes that are `lowered` only warn."""
        voters = [signal for signal in signals if signal.cause and signal.name in pages[0]]
        self._voters = voters = sorted(voters, key=lambda signal: _rank(signal.cause))
        self._names = [signal.name for signal in voters]
        self._causes = [signal.cause for signal in voters]
        self._precedence = {signal.cause: signal.precedence for signal in voters}
        self._lowered = frozenset(lowered)
        self._can_alarm = np.array([cause not in lowered for cause in self._causes], bool)
        self._limits = [np.reshape([own[n] for n in self._names], (-1, 2)).T for own in pages]
        self._sums, self._page = cusum(voters, *self._limits[0]), 0
        self._of_route = {s.name: -inf for s in voters if not s.cause.startswith(HEALTH_CAUSES)}
        self._groups = frozenset(cause for cause in self._causes if cause.startswith("channel:"))
        self._route = self._was_route = True
        self._excused, self._blind = NONE_ACTIVE, set[str]()
        self.clear()

    def clear(self) -> None:
        """Forget all evidence."""
        self._sums.clear()
        self._state: State = "normal"
        self._first, self._first_age = 0, inf  # the signal that names the cause
        self._alarmed = NONE_ACTIVE  # the causes that have had the evidence for an alarm
        self._ages: dict[str, float] = {}  # of each cause, since it last held
        self._totals: dict[str, float] = {}  # of each group's strength, since all was normal

    def watch(self, route: bool, blind: Collection[str]) -> None:
        """Without `route`, only health counts. Signals of `blind` sources can't lose evidence."""
        self._route = route
        if blind != self._blind:
            self._blind = set(blind)
            self._sums.held[...] = [signal.source in blind for signal in self._voters]

    def judge(self, values: Mapping[str, float], dt: float, page: int = 0) -> Judgement:
        """Take in one tick's signals."""
        excused = NONE_ACTIVE
        if not self._route:  # a change of mode does not excuse a group that is out already
            excused = self._groups.difference(self._ages) if self._was_route else self._excused
        if page != self._page or excused != self._excused:
            self._page, self._excused, (typical, limit) = page, excused, self._limits[page]
            wide = [cause in excused for cause in self._causes]
            widened = typical + (limit - typical) * UNLEARNED
            self._sums.set_limits(typical, np.where(wide, widened, limit))
        self._was_route = self._route
        values = values if self._route else {**values, **self._of_route}
        row = [values[name] for name in self._names]
        score = alarming = self._sums.add(row, min(dt, LONGEST_TICK_S))
        if self._lowered:
            alarming = float(self._sums.evidence[self._can_alarm].max(initial=0.0))
            score = max(alarming, min(score, LOWERED))
        if self._state == "alarm" and alarming < CLEAR:
            # It goes on while another signal gathers evidence, so one event is one alarm.
            typical, limit = self._limits[page]
            rising = self._can_alarm & (row > typical + LASTING.threshold * (limit - typical))
            if rising.any():
                self._sums.evidence[rising], score, alarming = CLEAR, max(score, CLEAR), CLEAR
        if score < CLEAR:
            self._state = "normal"
        elif self._state == "alarm" and alarming < CLEAR:
            self._state = "warning"
        elif self._state == "warning" and score >= ALARM:
            self._state = "alarm"
        elif self._state == "normal" and score >= WARNING:
            self._state = "warning"
        active, holding = NONE_ACTIVE, {}
        if score >= HOLDS:
            holding = {i: own for i, own in enumerate(self._sums.evidence.tolist()) if own >= HOLDS}
            active = frozenset(word for i in holding for word in (self._names[i], self._causes[i]))
        if self._state != "normal":
            causes = self._named(row, holding, dt)
            alarmed = (self._causes[i] for i, evidence in holding.items() if evidence >= ALARM)
            self._alarmed = self._alarmed.union(alarmed).intersection(causes)
            lesser = self._lowered | (set(causes[1:]) - self._alarmed)
            warnings = tuple(cause for cause in causes if cause in lesser)
            return Judgement(self._state, score, causes, active, warnings)
        if self._ages:
            self._first_age, self._ages, self._totals, self._alarmed = inf, {}, {}, NONE_ACTIVE
        return Judgement("normal", score, (), active)

    def _named(self, row: list[float], holding: dict[int, float], dt: float) -> tuple[str, ...]:
        """The first cause that holds, and each that has had the evidence for a warning of its own.

        Among groups of channels, one that explains others comes first, and else the one that has
        been farthest beyond its limit. In an alarm, lowered causes come last.
        """
        last = self._lowered if self._state == "alarm" else NONE_ACTIVE

        def place(cause: str) -> tuple[bool, int]:
            return cause in last, _rank(cause)

        first = min(i for i in holding if self._causes[i] not in last)
        typical, limit = self._limits[self._page]
        self._first_age += dt
        if first <= self._first or self._first_age > CAUSE_S or self._causes[self._first] in last:
            self._first, self._first_age = first, 0.0
        ages = {cause: age + dt for cause, age in self._ages.items() if age + dt <= CAUSE_S}
        strengths: dict[str, float] = {}
        for i, evidence in holding.items():
            if (cause := self._causes[i]) in self._ages or evidence >= WARNING:
                ages[cause] = 0.0
            if cause.startswith("channel:") and row[i] > typical[i]:
                strength = float((row[i] - typical[i]) / (limit[i] - typical[i]))
                strengths[cause] = max(strengths.get(cause, 0.0), strength)
        self._ages, totals = ages, self._totals
        totals |= {cause: totals.get(cause, 0.0) + dt * own for cause, own in strengths.items()}
        causes = sorted(ages, key=lambda c: (place(c), self._precedence[c], -totals.get(c, 0.0)))
        lead = self._causes[self._first]
        if causes and place(causes[0]) == place(lead):
            return tuple(causes)
        return lead, *(cause for cause in causes if cause != lead)


@cache
def _rank(cause: str) -> int:
    return CAUSES.index(cause.partition(":")[0])
