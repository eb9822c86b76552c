"""Expected against actual, around an alarm (Slavic, 9.3.2)."""

from math import ceil

import numpy as np

from edge_sa.detectors.sentences import amounts, as_told, title_of
from edge_sa.estimation.signals import LIMIT, Quantity
from edge_sa.report.alarms import Moment
from edge_sa.report.colours import COLOURS, FAINT, INK, USUAL
from edge_sa.report.figures import Chart, Trace, figure
from edge_sa.report.history import History
from edge_sa.report.maps import apart, line, plane_figure
from edge_sa.values import Array

AROUND_S, TRAIL_S = 8.0, 3.0  # either side of the moment: of a quantity, and of the track
ARROW_S = 1.0  # between arrows, and of travel that each stands for
HEAD = 9  # pixels
MOST_ROWS = 160
SPEEDS, WAYS = ("too_slow", "too_slow_here"), ("lane_against", "course")  # the last known counts
MOTION_SOURCES = "place", "motion"  # of the signals that a velocity says something about
FLAG_AXIS = {"tickvals": [0, 1], "ticktext": ["no", "yes"], "range": [-0.2, 1.2]}


class Comparison:
    """`centre` is the site's, in the verdicts' coordinates."""

    def __init__(self, history: History, centre: complex) -> None:
        self._history, self._centre = history, centre

    def quantity(self, moment: Moment) -> Chart:
        """What the moment's sentence is about, in its unit, with its numbers marked."""
        history, rows = self._history, self._rows(moment, AROUND_S)
        at = int(np.searchsorted(rows, moment.row))
        quantity, values = as_told(moment.signal, history.compared(moment.signal)[:, rows], at)
        seconds, traces = history.seconds[rows], []
        names = "actual", "limit" if quantity.basis == LIMIT else "expected"
        styles = {"color": INK}, {"color": USUAL, "dash": "dash"}
        for own, name, style in zip(values, names, styles, strict=True):
            hover = {"clock": "x", "hovertemplate": "%{y:.4~g} at %{text}"}
            stroke = {"width": 1.8, **style}
            traces.append({"x": seconds, "y": own, "name": name, "mode": "lines", "line": stroke})
            traces[-1] |= hover
        mark = {"x0": seconds[at], "x1": seconds[at], "y0": 0, "y1": 1, "yref": "paper"}
        shape = {"type": "line", "line": {"color": COLOURS["alarm"], "width": 1}, **mark}
        layout = {"shapes": [shape], "xaxis": {"range": [seconds[0], seconds[-1]]}}
        if quantity.form == "flag":
            return Chart(figure(traces[0], yaxis=FLAG_AXIS, **layout), title_of(quantity))
        labels = _labels(quantity, seconds, at, *values[:, at].tolist())
        return Chart(figure(*traces, annotations=labels, **layout), title_of(quantity))

    def velocities(self, moment: Moment) -> list[Chart]:
        """Along the track, if the moment is about the motion and one was expected."""
        if moment.signal.source not in MOTION_SOURCES or moment.signal.part:
            return []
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


def _labels(
    quantity: Quantity, seconds: Array, at: int, actual: float, expected: float
) -> list[dict[str, object]]:
    """The sentence's numbers at their points, each on the side away from the other."""
    if not np.isfinite(actual + expected):
        return []
    now, then = amounts(quantity, actual, expected)
    up = -1 if actual >= expected else 1  # pixels count downwards
    side = -1 if 2 * seconds[at] > seconds[0] + seconds[-1] else 1
    labels = [(now, actual, INK, up)]
    if now != then and quantity.form != "direction":
        labels.append((then, expected, USUAL, -up))
    return [
        {"text": text, "x": seconds[at], "y": y, "ax": 42 * side, "ay": 12 * way}
        | {"font": {"color": colour}, "arrowcolor": colour, "arrowwidth": 1, "arrowhead": 6}
        | {"bgcolor": "rgba(255, 255, 255, 0.85)"}
        for text, y, colour, way in labels
    ]


def _arrow(start: Array, end: Array, name: str, colour: str, width: float = 2) -> Trace:
    lengths = abs(end - start)
    sizes = np.outer(lengths > np.nanmax(lengths) / 10, [0, HEAD, 0]).ravel()
    head = {"symbol": "arrow", "angleref": "previous", "size": sizes, "line": {"width": 0}}
    marker = {"color": colour, "opacity": 1, **head}
    return line(apart(np.c_[start, end]), name, colour, width, mode="lines+markers", marker=marker)
