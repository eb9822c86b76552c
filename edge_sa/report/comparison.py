"""Expected against actual, around an alarm (Slavic, 9.3.2)."""

from collections.abc import Callable
from math import ceil, degrees, nan
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from plotly.graph_objects import Figure, Scatter

from edge_sa.bundle import Bundle
from edge_sa.estimation.odometry import Motion
from edge_sa.report.alarms import Moment
from edge_sa.report.history import History
from edge_sa.report.maps import apart, line, plane_figure
from edge_sa.report.page import COLOURS, FAINT, INK, USUAL, figure
from edge_sa.report.usual import UsualMotion, bearing
from edge_sa.values import Array

AROUND_S, TRAIL_S = 8.0, 3.0  # either side of the moment: of a quantity, and of the track
ARROW_S = 1.0  # between arrows, and of travel that each stands for
HEAD = 9  # pixels
MOST_ROWS = 160


class Chart(NamedTuple):
    """A figure and what it shows."""

    figure: Figure
    title: str


class Quantity(NamedTuple):
    """One number of a motion."""

    title: str
    of: Callable[[Motion], float]


SPEED = Quantity("Speed, m/s", lambda motion: abs(motion.velocity))
TURN = Quantity("Turn to the left, °/s", lambda motion: degrees(motion.turn))
COURSE = Quantity("Direction of travel, °", lambda motion: bearing(motion.direction))
QUANTITIES = {
    **dict.fromkeys(("too_slow", "too_fast", "too_slow_here", "too_fast_here"), SPEED),
    **dict.fromkeys(("turn", "turn_here", "sway"), TURN),
    **dict.fromkeys(("wrong_way", "course", "lane_against", "lane_askew"), COURSE),
    "facing": Quantity("Heading, °", lambda motion: bearing(motion.facing)),
    "climb": Quantity("Climb, m/s", attrgetter("climb")),
}


class Comparison:
    """`centre` is the site's, in the verdicts' coordinates."""

    def __init__(self, bundle: Bundle, history: History, centre: complex) -> None:
        self._history, self._centre = history, centre
        self._usual = UsualMotion(bundle) if bundle.manifest.odometry else None

    def charts(self, moment: Moment) -> list[Chart]:
        """The velocities along the track, and the quantity that the alarm is about."""
        return [*self._arrows(moment), self._quantity(moment)]

    def _pair(self, row: int, moment: Moment) -> tuple[Motion, Motion] | None:
        if not (self._usual and (motion := self._history.motion(row))):
            return None
        cluster = int(self._history.columns["cluster"][row])
        return motion, self._usual.like(motion, cluster, moment.signal.name)

    def _rows(self, moment: Moment, seconds: float) -> Array:
        rows = self._history.between(moment.verdict.t - seconds, moment.verdict.t + seconds)
        return np.asarray(rows[(rows - moment.row) % ceil(len(rows) / MOST_ROWS) == 0])

    def _arrows(self, moment: Moment) -> list[Chart]:
        if not self._pair(moment.row, moment):
            return []
        rows, columns = self._rows(moment, TRAIL_S), self._history.columns
        # Until it is located, the odometry is in coordinates of its own.
        located = columns["cluster"][moment.row] >= 0
        rows, centre = rows[(columns["cluster"][rows] >= 0) == located], self._centre * located
        wanted = moment.verdict.t + np.arange(-TRAIL_S, TRAIL_S, ARROW_S)
        marked = np.unique(rows[abs(columns["t"][rows] - wanted[:, None]).argmin(1)])
        pairs = filter(None, (self._pair(row, moment) for row in marked))
        start, actual, usual = np.array([(m.position, m.velocity, u.velocity) for m, u in pairs]).T
        start, actual, usual = start + centre, actual * ARROW_S, usual * ARROW_S
        here = self._history.odometry[[moment.row]] + centre
        dot = {"size": 10, "color": COLOURS["alarm"], "line": {"color": "white", "width": 1.5}}
        traces = [
            line(self._history.odometry[rows] + centre, "track", FAINT, 1, showlegend=False),
            _arrow(start, start + usual, "expected", USUAL),
            _arrow(start, start + actual, "actual", INK),
            _arrow(start + usual, start + actual, "error", COLOURS["alarm"], 1),
            line(here, "moment", INK, mode="markers", marker=dot, showlegend=False),
        ]
        return [Chart(plane_figure(traces), "Velocity, as a second's travel")]

    def _quantity(self, moment: Moment) -> Chart:
        history, name, rows = self._history, moment.signal.name, self._rows(moment, AROUND_S)
        names = "actual", "expected"
        if history.channels and name in history.channels.names:
            title = name.removeprefix("channel:") + ", a second" * history.channels.rates[name]
            values = history.channel(name)[:, rows]
        elif quantity := QUANTITIES.get(name):
            pairs = (self._pair(row, moment) for row in rows)
            values = np.array(
                [[*map(quantity.of, pair)] if pair else [nan, nan] for pair in pairs]
            ).T
            title = quantity.title
            for angles in values if title.endswith("°") else ():
                angles[angles == angles] = np.unwrap(angles[angles == angles], period=360)
        else:
            limit = history.limits[moment.verdict.page][name][1]
            values = np.array([history.columns[name][rows], np.full(len(rows), limit)])
            title, names = name, ("actual", "limit")
        t = history.columns["t"][rows]
        styles = {"color": INK}, {"color": USUAL, "dash": "dash"}
        traces = [
            Scatter(x=t, y=row.copy(), name=label, mode="lines", line={"width": 1.8, **style})
            for row, label, style in zip(values, names, styles, strict=True)
        ]
        mark = {"x0": moment.verdict.t, "x1": moment.verdict.t, "y0": 0, "y1": 1, "yref": "paper"}
        shape = {"type": "line", "line": {"color": COLOURS["alarm"], "width": 1}, **mark}
        return Chart(figure(*traces, shapes=[shape], xaxis={"ticksuffix": " s"}), title)


def _arrow(start: Array, end: Array, name: str, colour: str, width: float = 2) -> Scatter:
    lengths = abs(end - start)
    sizes = np.outer(lengths > lengths.max() / 10, [0, HEAD, 0]).ravel()
    head = {"symbol": "arrow", "angleref": "previous", "size": sizes, "line": {"width": 0}}
    marker = {"color": colour, "opacity": 1, **head}
    return line(apart(np.c_[start, end]), name, colour, width, mode="lines+markers", marker=marker)
