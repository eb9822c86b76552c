"""A second cart on the route, and how the driver deals with it."""

from bisect import bisect_right
from collections.abc import Sequence
from operator import attrgetter
from random import Random

import numpy as np

from edge_sa.simulator.events import Event
from edge_sa.simulator.noise import Wander
from edge_sa.simulator.route import Point, lap_m, lead_m, route

TRAFFIC = {"following": 0.85, "overtaking": 0.4}  # its pace, against the route's
SIZE_M = 1.9, 1.1, 1.7  # length, width and height of either cart
GAP_M, GAP_SPREAD_M, GAP_LAG_S = 6.5, 0.6, 2.0  # while following
FIRST_LEAD_M = 16.0, 30.0  # of a cart that is to be overtaken
PASSING_M = -2.6  # to the left, so on the outside of most corners
PASSING_LEADS_M = -6.0, -3.0, 6.0, 9.0  # the driver is out between the middle two
CUT_IN_TIMES_S = 0.0, 1.0, 2.5
CUT_IN_LEADS_M, CUT_IN_LEFT_M = (1.5, 3.0, 2.8), (2.5, 2.2, 0.0)  # at each of those times


class OtherCart:
    """`pose` is its x, y and heading."""

    def __init__(self, random: Random, traffic: str, along: float, events: Sequence[Event]) -> None:
        self._follows, self._pace = traffic == "following", TRAFFIC[traffic]
        self._along = along + (GAP_M if self._follows else random.uniform(*FIRST_LEAD_M))
        self._line, self._hurry = Wander(random, 0.2, 6.0), Wander(random, 0.08, 10.0)
        self._gap = Wander(random, GAP_SPREAD_M, 10.0)
        self._cut_ins = [event for event in events if event.kind == "cut_in"]
        self.pose = (0.0, 0.0, 0.0)

    def advance(self, t: float, dt: float, own: Point) -> tuple[float, float]:
        """Drive on. Return how far left the driver at `own` should keep, and their top speed."""
        speed = self._point().speed * self._pace * (1 + self._hurry.after(dt))
        self._along += speed * dt
        left, lead = self._line.after(dt), lead_m(own.along, self._along)
        if self._follows:
            reaction = 0.0, max(speed + (lead - GAP_M - self._gap.after(dt)) / GAP_LAG_S, 0.0)
        else:
            reaction = PASSING_M * float(np.interp(lead, PASSING_LEADS_M, (0, 1, 1, 0))), np.inf
        for event in self._cut_ins:
            if event.covers(t):
                lead = float(np.interp(t - event.start, CUT_IN_TIMES_S, CUT_IN_LEADS_M))
                left = float(np.interp(t - event.start, CUT_IN_TIMES_S, CUT_IN_LEFT_M))
                self._along, reaction = own.along + lead, (0.0, np.inf)
        point = self._point()
        beyond = self._along % lap_m() - point.along
        x, y = point.beside(left)
        heading = point.heading
        self.pose = x + beyond * np.cos(heading), y + beyond * np.sin(heading), heading
        return reaction

    def _point(self) -> Point:
        return route()[bisect_right(route(), self._along % lap_m(), key=attrgetter("along")) - 1]
