"""Figures over time. The page gives them one shared axis."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from math import ceil, nan

import numpy as np
from plotly.graph_objects import Figure, Scatter

from edge_sa.report.history import History, Spell
from edge_sa.report.page import COLOURS, FAINT, INK, SERIES, figure, literal
from edge_sa.values import Array

ALL_POINTS = 300_000  # of all signals together: in their overviews, and again in their details
LEAST_BINS, MOST_BINS = 400, 1500
MOST_NAMED = 40  # spells of a strip
NAMED_SHARE = 0.006  # of the whole time, for each letter of a name that is drawn
MARGIN = {"l": 64, "r": 12, "t": 4, "b": 22, "autoexpand": False}


def peaks(values: Array, bins: int) -> Array:
    """The rows of each bin's highest and lowest value. A bin that is all NaN stays a gap."""
    size = ceil(len(values) / bins)
    table = np.r_[values, np.full(-len(values) % size, nan)].reshape(-1, size)
    missing, starts = np.isnan(table), np.arange(0, len(values), size)
    highest = np.where(missing, -np.inf, table).argmax(1)
    lowest = np.where(missing, np.inf, table).argmin(1)
    return np.union1d(starts + highest, starts + lowest)


class Timeline:
    """A long recording is thinned to its peaks, but for the rows of `detail`, nearest first."""

    def __init__(self, history: History, detail: Array) -> None:
        self._history, self._t = history, history.columns["t"]
        each = ALL_POINTS // len(history.columns)
        self._bins, self._detail = min(max(each // 2, LEAST_BINS), MOST_BINS), detail[:each]
        self.thinned = history.ticks > 2 * self._bins

    def signal(self, name: str) -> Figure:
        """A signal or a readout, under the limit of the page that was in force."""
        traces = [self._series(name)]
        spells = self._history.spells["page"]
        limits = [self._history.limits[spell.word].get(name, (nan, nan))[1] for spell in spells]
        if np.isfinite(limits).any():
            times = [*(spell.start for spell in spells), spells[-1].end]
            traces.append(_limit(times, [*limits, limits[-1]], "limit", COLOURS["alarm"]))
        return _over_time(traces, {"nticks": 4})

    def score(self, warning: float, alarm: float) -> Figure:
        """The fused evidence, and the scores at which each state begins."""
        span = [self._t[0], self._t[-1]]
        warns = _limit(span, [warning, warning], "warning", COLOURS["warning"])
        alarms = _limit(span, [alarm, alarm], "alarm", COLOURS["alarm"])
        return _over_time([self._series("score"), warns, alarms], {"rangemode": "tozero"})

    def words(self, kinds: Mapping[str, Sequence[Spell]]) -> Figure:
        """A strip for each kind of word."""
        traces, colours = [], cycle(SERIES)
        for row, (kind, spells) in enumerate(kinds.items()):
            for word in dict.fromkeys(spell.word for spell in spells if spell.word):
                own = [spell for spell in spells if spell.word == word]
                colour = COLOURS[word] if kind == "state" else next(colours)
                traces.append(_strip(own, row, FAINT if kind == "label" else colour))
            if kind != "state":
                traces.append(_names(spells, row, self._t[0], self._t[-1]))
        axis = {"tickvals": [*range(len(kinds))], "ticktext": [*kinds], "showgrid": False}
        return _over_time(traces, {**axis, "range": [len(kinds) - 0.6, -0.8]})

    def _series(self, name: str) -> Scatter:
        values = self._history.columns[name]
        rows = np.union1d(peaks(values, self._bins), self._detail) if self.thinned else slice(None)
        shown = values[rows]
        small = not (np.abs(shown) > 1e4).any()  # coordinates need every digit
        return Scatter(
            x=self._t[rows].copy(),
            y=shown.astype(np.float32 if small else np.float64),
            mode="lines",
            line={"color": INK, "width": 1.2},
            hovertemplate="%{y:.5~g} at %{x:.2f} s<extra></extra>",
        )


def _over_time(traces: Sequence[Scatter], yaxis: Mapping[str, object]) -> Figure:
    xaxis, yaxis = {"ticksuffix": " s"}, {"fixedrange": True, **yaxis}
    return figure(*traces, margin=MARGIN, showlegend=False, xaxis=xaxis, yaxis=yaxis)


def _limit(times: Sequence[float], values: Sequence[float], name: str, colour: str) -> Scatter:
    style = {"color": colour, "width": 1.2, "dash": "dash", "shape": "hv"}
    return Scatter(x=times, y=values, name=name, mode="lines", line=style, hoverinfo="y+name")


def _strip(spells: Sequence[Spell], row: int, colour: str) -> Scatter:
    """Boxes with an outline, so that the shortest spell of an hour still shows."""
    x = [[s.start, s.end, s.end, s.start, s.start, nan] for s in spells]
    y = np.tile(row + np.array([-1, -1, 1, 1, -1, nan]) * 0.14, len(spells))
    return Scatter(
        x=np.ravel(x),
        y=y,
        mode="lines",
        line={"color": colour, "width": 1},
        fill="toself",
        fillcolor=colour,
        text=literal(spells[0].word),
        hoverinfo="text",
        hoveron="points+fills",
    )


def _names(spells: Sequence[Spell], row: int, first: float, last: float) -> Scatter:
    """Those of the longest spells that have room. The rest are named on hovering."""
    named: list[Spell] = []  # each spans its text
    for spell in sorted((s for s in spells if s.word), key=lambda s: s.start - s.end)[:MOST_NAMED]:
        half = NAMED_SHARE * (last - first) * len(spell.word) / 2
        middle = min(max((spell.start + spell.end) / 2, first + half), last - half)
        if all(middle + half < other.start or middle - half > other.end for other in named):
            named.append(Spell(spell.word, middle - half, middle + half))
    return Scatter(
        x=[(spell.start + spell.end) / 2 for spell in named],
        y=[row - 0.45] * len(named),
        text=[literal(spell.word) for spell in named],
        mode="text",
        textfont={"size": 10},
        hoverinfo="skip",
    )
