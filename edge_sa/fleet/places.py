"""Places at which the same alarm recurs, and the flights from which a model could accept it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from edge_sa.calibration.continual.surprises import UNLEARNED
from edge_sa.fleet.finding import Job
from edge_sa.fleet.flight import Alarm
from edge_sa.fleet.results import Result

LEAST_RADIUS_M, RADIUS_S = 3.0, 3.0  # a place reaches as far as the vehicle goes in that time
LEAST_FLIGHTS = 2
TEACHERS = 3  # flights in a command
# A page could take these in, but they are a fault of the vehicle's own wherever they happen.
FAULTS = (*UNLEARNED, "camera_fault")


class Place(NamedTuple):
    """`alarms` has each with its flight. `teachers` are none if no page should excuse it.

    `others` counts the teachers' alarms elsewhere, which a page would accept as well.
    """

    cause: str
    centre: complex
    alarms: list[tuple[Result, Alarm]]
    teachers: list[Result]
    others: int

    @property
    def flights(self) -> int:
        return len({result.job for result, _ in self.alarms})


def recurring(results: Sequence[Result], speed: float) -> list[Place]:
    """The place that the most flights share is first."""
    by_cause = defaultdict(list)
    for result in results:
        for alarm in result.flight.alarms:
            if alarm.place:
                by_cause[alarm.cause].append((result, alarm))
    radius = max(LEAST_RADIUS_M, RADIUS_S * speed)
    places = (_place(own) for alarms in by_cause.values() for own in _gathered(alarms, radius))
    found = [place for place in places if place.flights >= LEAST_FLIGHTS]
    return sorted(found, key=lambda place: -place.flights)


def _gathered(
    alarms: list[tuple[Result, Alarm]], radius: float
) -> Iterator[list[tuple[Result, Alarm]]]:
    """Groups around the alarms that have the most neighbours."""
    points = np.array([alarm.place for _, alarm in alarms])
    tree, free = KDTree(points), np.ones(len(points), bool)
    for seed in np.argsort(
        -tree.query_ball_point(points, radius, return_length=True), kind="stable"
    ):
        if free[seed]:
            near = [i for i in tree.query_ball_point(points[seed], radius) if free[i]]
            free[near] = False
            yield [alarms[i] for i in sorted(near)]


def _place(alarms: list[tuple[Result, Alarm]]) -> Place:
    cause, others = alarms[0][1].cause, dict[Job, int]()
    flights = {result.job: result for result, _ in alarms}
    for result, _ in alarms:
        others[result.job] = others.get(result.job, sum(result.flight.causes.values())) - 1
    x, y = np.median([alarm.place for _, alarm in alarms], axis=0)
    if cause in FAULTS or any(alarm.parts for _, alarm in alarms):
        return Place(cause, complex(x, y), alarms, [], 0)
    ranked = sorted(others, key=others.__getitem__)
    chosen = [job for job in ranked[:TEACHERS] if not others[job]] or ranked[:1]
    teachers = [flights[job] for job in chosen]
    return Place(cause, complex(x, y), alarms, teachers, sum(others[job] for job in chosen))
