"""A fleet's flights and vehicles, worst first."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple
from typing import NamedTuple

from edge_sa.fleet.results import Result
from edge_sa.fleet.trends import Drift, drifts, in_order
from edge_sa.tally import Times

STARTING_S = 10.0  # of a flight, which may go unjudged without that counting against it
LEAST_LOST_S = 0.5


class Vehicle(NamedTuple):
    """`flights` are in the order in which they were made. `causes` counts alarms."""

    name: str
    flights: list[Result]
    times: Times
    causes: Counter[str]
    lost: Counter[str]  # flights, by sensor
    drifts: list[Drift]

    @property
    def state(self) -> str:
        return state_of(max(self.flights, key=badness))


def lost_sensors(result: Result) -> list[str]:
    """The one that was lost for longest is first."""
    lost = result.flight.lost_s
    return [own for own in sorted(lost, key=lambda own: -lost[own]) if lost[own] >= LEAST_LOST_S]


def state_of(result: Result) -> str:
    """As a colour. It is `normal` only if the flight was judged, and all of it fitted."""
    flight, times = result.flight, result.flight.times
    if flight.causes:
        return "alarm"
    is_short = times.unjudged_s > STARTING_S or times.unjudged_s >= times.engaged_s
    if lost_sensors(result) or is_short:
        return "no_data"
    return "warning" if times.warning_s else "normal"


def badness(result: Result) -> tuple[float, ...]:
    """Alarms count most, then time without a sensor or a verdict, and then warnings."""
    times, state = result.flight.times, state_of(result)
    blind_s = times.unjudged_s + times.partly_judged_s if state != "normal" else 0.0
    rank = ("normal", "warning", "no_data", "alarm").index(state)
    return rank, times.alarm_s, blind_s if state != "warning" else 0.0, times.warning_s


class Overview:
    """A clip of a run whose verdicts are at hand is among that run's `clips`, and no flight."""

    def __init__(self, results: Iterable[Result]) -> None:
        self.results = sorted(results, key=lambda result: result.job[:2])
        self.failed = [result for result in self.results if result.flight.problem]
        judged = [result for result in self.results if not result.flight.problem]
        runs = {result.job[:2] for result in judged if result.job.on_board}
        self.clips, self.flights = defaultdict[tuple[str, str], list[Result]](list), []
        by_vehicle = defaultdict(list)
        for result in judged:
            if (run := (result.job.vehicle, result.job.part_of)) in runs:
                self.clips[run].append(result)
            else:
                self.flights.append(result)
                by_vehicle[result.job.vehicle].append(result)
        self.flights.sort(key=badness, reverse=True)
        self.vehicles = [_vehicle(name, own) for name, own in by_vehicle.items()]
        self.vehicles.sort(key=_vehicle_badness, reverse=True)
        self.states = Counter(map(state_of, self.flights))
        self.times = _total(self.flights)


def _total(flights: Sequence[Result]) -> Times:
    return Times(*map(sum, zip(*(astuple(own.flight.times) for own in flights), strict=True)))


def _vehicle(name: str, flights: list[Result]) -> Vehicle:
    flights = in_order(flights)
    causes = sum((Counter(own.flight.causes) for own in flights), Counter[str]())
    lost = Counter(sensor for own in flights for sensor in lost_sensors(own))
    return Vehicle(name, flights, _total(flights), causes, lost, list(drifts(name, flights)))


def _vehicle_badness(vehicle: Vehicle) -> tuple[float, ...]:
    """By shares, so that one is not worse for having flown more."""
    times, whole = vehicle.times, vehicle.times.engaged_s or 1.0
    blind_s = times.unjudged_s + times.partly_judged_s
    rank = max(map(badness, vehicle.flights))[0]
    return rank, times.alarm_s / whole, len(vehicle.drifts), blind_s / whole
