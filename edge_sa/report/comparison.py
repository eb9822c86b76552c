"""Expected against actual, around an alarm (Slavic, 9.3.2)."""

from math import ceil
from typing import NamedTuple

import numpy as np
from plotly.graph_objects import Figure, Scatter

from edge_sa.report.alarms import Moment
from edge_sa.report.history import History
from edge_sa.report.maps import apart, line, plane_figure
from edge_sa.report.page import COLOURS, FAINT, INK, USUAL, figure
from edge_sa.values import Array

AROUND_S, TRAIL_S = 8.0, 3.0  # either side of the moment: of a quantity, and of the track
ARROW_S = 1.0  # between arrows, and of travel that each stands for
HEAD = 9  # pixels
MOST_ROWS = 160
SPEEDS, WAYS = ("too_slow", "too_slow_here"), ("lane_against", "course")  # the last known counts


class Chart(NamedTuple):
    """A figure and what it shows."""

    figure: Figure
    title: str


class Comparison:
    """`centre` is the site's, in the verdicts' coordinates."""

    def __init__(self, history: History, centre: complex) -> None:
        self._history, self._centre = history, centre

    def charts(self, moment: Moment) -> list[Chart]:
        """The velocities along the track, and the quantity that the alarm is about."""
        return [*self._arrows(moment), self._quantity(moment)]

    def _expected(self, rows: Array) -> Array:
        """The usual velocity of the place or, without one, the usual speed or the lane's way."""
        actual, measured = self._history.velocities[rows], self._history.measured
        speed, way = abs(actual), np.degrees(np.angle(actual))
        for usual, names in ((speed, SPEEDS), (way, WAYS)):
            for name in names:
                np.copyto(usual, found := measured(name)[1, rows], where=np.isfinite(found))
        return np.asarray(speed * np.exp(1j * np.radians(way)))

    def _rows(self, moment: Moment, seconds: float) -> Array:
        rows = self._history.between(moment.verdict.t - seconds, moment.verdict.t + seconds)
        return np.asarray(rows[(rows - moment.row) % ceil(len(rows) / MOST_ROWS) == 0])

    def _arrows(self, moment: Moment) -> list[Chart]:
        if not np.isfinite(self._history.odometry[moment.row]):
            return []
        rows, columns = self._rows(moment, TRAIL_S), self._history.columns
        # Until it is located, the odometry is in coordinates of its own.
        located = columns["cluster"][moment.row] >= 0
        rows = rows[(columns["cluster"][rows] >= 0) == located]
        centre = self._centre if located else 0j
        wanted = moment.verdict.t + np.arange(-TRAIL_S, TRAIL_S, ARROW_S)
        marked = np.unique(rows[abs(columns["t"][rows] - wanted[:, None]).argmin(1)])
        start, usual = self._history.odometry[marked] + centre, self._expected(marked) * ARROW_S
        actual = self._history.velocities[marked] * ARROW_S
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
        (name, unit, basis), values = self._history.compared(moment.signal)
        rows, title = self._rows(moment, AROUND_S), name.removeprefix("the ").removeprefix("its ")
        values, title = values[:, rows], f"{title}, {unit}" if unit else title
        if unit == "°":  # the expected angle runs on past 180, but is as it was at the moment
            known = np.isfinite(values[1])
            turns = np.unwrap(values[1, known], period=360) - values[1, known]
            values[:, known] += turns - turns[(rows == moment.row)[known]].sum()
        names = "actual", "limit" if basis == "the limit" else "expected"
        t = self._history.columns["t"][rows]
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
    sizes = np.outer(lengths > np.nanmax(lengths) / 10, [0, HEAD, 0]).ravel()
    head = {"symbol": "arrow", "angleref": "previous", "size": sizes, "line": {"width": 0}}
    marker = {"color": colour, "opacity": 1, **head}
    return line(apart(np.c_[start, end]), name, colour, width, mode="lines+markers", marker=marker)
