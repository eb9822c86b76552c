"""What is kept of a flight once it is judged."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import isfinite
from statistics import median

from edge_sa.tally import Episode, Tally, Times
from edge_sa.values import Verdict

VIBRATION = "vibration"  # the signal, and its place among the readings
MOST_ALARMS = 50  # that are kept with their places, the longest first


@dataclass(frozen=True, slots=True)
class Alarm:
    """`start_s` is from the flight's start, and `place` in the bundle's coordinates."""

    start_s: float
    seconds: float
    cause: str
    parts: tuple[str, ...]
    place: tuple[float, float] | None


@dataclass(slots=True)
class Flight:
    """`problem` is why it could not be judged. `unix` is when it began, if it tells.

    `causes` counts its alarms by their first cause. `readings` are for trends across flights.
    """

    problem: str = ""
    unix: float | None = None
    times: Times = field(default_factory=Times)
    causes: dict[str, int] = field(default_factory=dict)
    alarms: list[Alarm] = field(default_factory=list)
    lost_s: dict[str, float] = field(default_factory=dict)
    readings: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    start: float = 0.0  # on its own clock


def summarised(verdicts: Iterable[Verdict], offset: complex | None) -> Flight:
    """`offset` takes its positions to the bundle's coordinates, if anything does."""
    tally, flight, levels = Tally(), Flight(), array("d")
    for verdict in verdicts:
        if not tally.latest:
            flight.start = verdict.t
        tally.add(verdict)
        is_grounded = verdict.state == "standby" or verdict.signals.get("phase_ground", 0.0) > 0.5
        if (level := verdict.signals.get(VIBRATION, -1.0)) >= 0 and not is_grounded:
            levels.append(level)
    flight.times, flight.lost_s = tally.times, dict(tally.lost_s)
    for figures in tally.upkeep.values():
        flight.readings |= figures
    if levels:
        flight.readings[VIBRATION] = median(levels)
    alarms = [_alarm(episode, flight.start, offset) for episode in tally.alarms]
    alarms.sort(key=lambda alarm: -alarm.seconds)
    for alarm in alarms:
        flight.causes[alarm.cause] = flight.causes.get(alarm.cause, 0) + 1
    flight.alarms = alarms[:MOST_ALARMS]
    return flight


def _alarm(episode: Episode, start: float, offset: complex | None) -> Alarm:
    first, place = episode.first, None
    if offset is not None and isfinite(first.x + first.y):
        place = first.x + offset.real, first.y + offset.imag
    return Alarm(first.t - start, episode.end - first.t, episode.causes[0], episode.parts, place)
