"""Figures over the time from the start. The page gives them one shared axis."""

from collections.abc import Mapping, Sequence
from math import ceil, nan
from typing import NamedTuple

import numpy as np

from edge_sa.detectors.sentences import as_told, title_of
from edge_sa.estimation.signals import Signal
from edge_sa.report.colours import COLOURS, INK, USUAL
from edge_sa.report.figures import Chart, Figure, Trace, figure, literal
from edge_sa.report.history import History, Spell
from edge_sa.values import Array

ALL_POINTS = 300_000  # of all signals together: in their overviews, and again in their details
LEAST_BINS, MOST_BINS = 400, 1500
MOST_NAMED = 40  # spells of a strip
LATE = 0.6  # share of the whole time after which a name runs to the left
MARGIN = {"l": 64, "r": 12, "t": 4, "b": 22, "autoexpand": False}


class Strip(NamedTuple):
    """A row of spells, and the colour of each of their words."""

    title: str
    spells: Sequence[Spell]
    colours: Mapping[str, str]
    named: bool = True  # whether the words are written along it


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
        self._history, self._start = history, float(history.columns["t"][0])
        each = ALL_POINTS // len(history.columns)
        self._bins, self._detail = min(max(each // 2, LEAST_BINS), MOST_BINS), detail[:each]
        self._span = [0.0, float(history.seconds[-1])]
        self.thinned = history.ticks > 2 * self._bins

    def shared(self, unix: float | None) -> dict[str, object]:
        """What the page keeps once for all these figures. `unix` is the time at the start."""
        spells, start = self._history.spells["state"], self._start
        spans = {
            state: [(s.start - start, s.end - start) for s in spells if s.word == state]
            for state in ("no_data", "warning", "alarm")
        }
        return {
            "span": self._span,
            "unix": unix,
            "ticks": None if self.thinned else self._history.seconds,
            "bands": [{"colour": COLOURS[state], "spans": own} for state, own in spans.items()],
        }

    def signal(self, name: str) -> Figure:
        """A signal or a readout, under the limit of the page that was in force."""
        traces = [self._series(self._history.columns[name])]
        spells = self._history.spells["page"]
        limits = [self._history.limits[spell.word].get(name, (nan, nan))[1] for spell in spells]
        if np.isfinite(limits).any():
            times = [*(spell.start - self._start for spell in spells), self._span[1]]
            traces.append(_limit(times, [*limits, limits[-1]], "limit", COLOURS["alarm"]))
        return _over_time(traces, {"nticks": 4})

    def quantity(self, signal: Signal, row: int) -> Chart:
        """What the signal's sentence at that tick is about, and what was expected."""
        quantity, (actual, expected) = as_told(signal, self._history.compared(signal), row)
        dashes = {"line": {"color": USUAL, "width": 1.2, "dash": "dash"}}
        traces = [self._series(actual), self._series(expected) | dashes]
        return Chart(_over_time(traces, {"nticks": 4}), title_of(quantity))

    def score(self, warning: float, alarm: float) -> Figure:
        """The fused evidence, and the scores at which each state begins."""
        score = self._series(self._history.columns["score"])
        warns = _limit(self._span, [warning, warning], "warning", COLOURS["warning"])
        alarms = _limit(self._span, [alarm, alarm], "alarm", COLOURS["alarm"])
        return _over_time([score, warns, alarms], {"rangemode": "tozero"})

    def strips(self, strips: Sequence[Strip]) -> Figure:
        """One below another."""
        traces = []
        for row, (_, spells, colours, named) in enumerate(strips):
            spells = [Spell(s.word, s.start - self._start, s.end - self._start) for s in spells]
            for word in dict.fromkeys(spell.word for spell in spells if spell.word):
                traces.append(_boxes([s for s in spells if s.word == word], row, colours[word]))
            if named:
                traces.append(_names(spells, row, self._span[1]))
        titles = [strip.title for strip in strips]
        titles = [title if titles.index(title) == row else "" for row, title in enumerate(titles)]
        axis = {"tickvals": [*range(len(strips))], "ticktext": titles, "showgrid": False}
        return _over_time(traces, {**axis, "range": [len(strips) - 0.6, -0.8]})

    def _series(self, values: Array) -> Trace:
        """Unless it is thinned, it has the page's shared ticks."""
        times = {}
        if self.thinned:
            rows = np.union1d(peaks(values, self._bins), self._detail)
            values, times = values[rows], {"x": self._history.seconds[rows]}
        small = not (np.abs(values) > 1e4).any()  # coordinates need every digit
        return {
            **times,
            "y": values.astype(np.float32 if small else np.float64),
            "mode": "lines",
            "line": {"color": INK, "width": 1.2},
            "clock": "x",
            "hovertemplate": "%{y:.5~g} at %{text}<extra></extra>",
        }


def _over_time(traces: Sequence[Trace], yaxis: Mapping[str, object]) -> Figure:
    yaxis = {"fixedrange": True, **yaxis}
    return figure(*traces, margin=MARGIN, showlegend=False, xaxis={}, yaxis=yaxis)


def _limit(times: Sequence[float], values: Sequence[float], name: str, colour: str) -> Trace:
    style = {"color": colour, "width": 1.2, "dash": "dash", "shape": "hv"}
    trace = {"x": times, "y": values, "name": name, "mode": "lines"}
    return {**trace, "line": style, "hoverinfo": "y+name"}


def _boxes(spells: Sequence[Spell], row: int, colour: str) -> Trace:
    """With an outline, so that the shortest spell of an hour still shows."""
    return {
        "x": np.ravel([[s.start, s.end, s.end, s.start, s.start, nan] for s in spells]),
        "y": np.tile(row + np.array([-1, -1, 1, 1, -1, nan]) * 0.14, len(spells)),
        "mode": "lines",
        "line": {"color": colour, "width": 1},
        "fill": "toself",
        "fillcolor": colour,
        "text": literal(spells[0].word),
        "hoverinfo": "text",
        "hoveron": "points+fills",
    }


def _names(spells: Sequence[Spell], row: int, last: float) -> Trace:
    """Of the longest spells, longest first. The page hides those that have no room."""
    named = sorted((s for s in spells if s.word), key=lambda s: s.start - s.end)[:MOST_NAMED]
    late = [spell.start > LATE * last for spell in named]
    return {
        "x": np.where(late, [s.end for s in named], [s.start for s in named]).clip(0, last),
        "y": [row - 0.45] * len(named),
        "text": [literal(spell.word) for spell in named],
        "mode": "text",
        "textposition": ["middle left" if own else "middle right" for own in late],
        "textfont": {"size": 10},
        "hoverinfo": "skip",
    }
