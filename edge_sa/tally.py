"""What a run of verdicts adds up to: its time in each condition, its alarms and its wear."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from math import inf, isfinite

from edge_sa.values import SENSOR_LOST, Verdict

UPKEEP = re.compile(r"trim_\d+|payload|battery_drain|\w+_gain|\w+_trim")  # readouts, in percent


@dataclass
class Times:
    """Seconds. All but `engaged_s` are parts of it, and may overlap."""

    engaged_s: float = 0.0
    alarm_s: float = 0.0
    warning_s: float = 0.0  # for a cause other than a lost sensor
    unjudged_s: float = 0.0  # starting, or without data
    partly_judged_s: float = 0.0  # with a sensor lost


@dataclass
class Episode:
    """One alarm. `first` is the verdict with which it began."""

    first: Verdict
    end: float
    parts: tuple[str, ...] = ()  # that were blamed first...
    blamed: tuple[str, ...] = ()  # ...and the cause that led then
    leading: Counter[str] = field(default_factory=Counter)
    every: Counter[str] = field(default_factory=Counter)

    @property
    def causes(self) -> list[str]:
        """By how often they led. A part's goes first, as a crash names others for longer."""
        counted = self.leading.most_common() + self.every.most_common()
        return list(dict.fromkeys((*self.blamed, *(cause for cause, _ in counted))))


class Tally:
    """Takes the verdicts in order. Each holds until the next.

    `losses` has the end of each, by its start and its sensor. `upkeep` has an airframe's slow
    states as they last were while all was normal, by the start of each flight.
    """

    def __init__(self) -> None:
        self.times, self.ticks, self.alarms = Times(), Counter[str](), list[Episode]()
        self.losses: dict[tuple[float, str], float] = {}
        self.lost_s: defaultdict[str, float] = defaultdict(float)  # by sensor
        self.upkeep: dict[float, dict[str, float]] = {}
        self.latest: Verdict | None = None
        self._lost_since: dict[str, float] = {}
        self._readouts: list[str] = []
        self._flight = inf

    def add(self, verdict: Verdict) -> None:
        """Take in the next one."""
        before, self.latest = self.latest, verdict
        if before:
            self._count(before, max(verdict.t - before.t, 0.0))
        else:
            self._readouts = [name for name in verdict.signals if UPKEEP.fullmatch(name)]
        self.ticks[verdict.state] += 1
        if verdict.state == "alarm":
            if not (before and before.state == "alarm"):
                self.alarms.append(Episode(verdict, verdict.t))
            alarm = self.alarms[-1]
            alarm.end = verdict.t
            if verdict.parts and not alarm.parts:
                alarm.parts, alarm.blamed = verdict.parts, (verdict.cause,)
            alarm.leading[verdict.cause] += 1
            alarm.every.update(verdict.causes)
        if verdict.lost or self._lost_since:
            self._lost_since = {own: self._lost_since.get(own, verdict.t) for own in verdict.lost}
            self.losses |= {(start, own): verdict.t for own, start in self._lost_since.items()}
        if self._readouts:
            self._keep_readouts(verdict)

    def _count(self, verdict: Verdict, seconds: float) -> None:
        if verdict.state == "standby" or verdict.lost == ("controller",):  # or switched off in it
            return
        times = self.times
        times.engaged_s += seconds
        if verdict.state in ("starting", "no_data"):
            times.unjudged_s += seconds
        elif verdict.lost:
            times.partly_judged_s += seconds
        if verdict.state == "alarm":
            times.alarm_s += seconds
        elif verdict.state == "warning" and verdict.cause != SENSOR_LOST:
            times.warning_s += seconds
        for sensor in verdict.lost:
            self.lost_s[sensor] += seconds

    def _keep_readouts(self, verdict: Verdict) -> None:
        if verdict.state == "standby" or verdict.signals.get("phase_ground", 0.0) > 0.5:
            self._flight = inf
        elif verdict.causes in ((), (SENSOR_LOST,)):
            found = ((name, verdict.signals[name]) for name in self._readouts)
            if figures := {name: value for name, value in found if isfinite(value)}:
                self._flight = min(self._flight, verdict.t)
                self.upkeep.setdefault(self._flight, {}).update(figures)
