"""Figures as the plain data that plotly.js takes. Plotly's own classes check it too slowly."""

from base64 import b64encode
from collections.abc import Mapping
from html import escape
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from edge_sa.report.colours import INK, SERIES

Trace = dict[str, Any]

AXIS = {"gridcolor": "#edf0f4", "zeroline": False, "exponentformat": "none"}
THEME = {
    "font": {"family": "system-ui, Helvetica, Arial, sans-serif", "size": 12, "color": INK},
    "margin": {"l": 58, "r": 12, "t": 28, "b": 44},  # automatic ones never settle on some maps
    "legend": {
        "orientation": "h",
        "x": 0,
        "y": 1,
        "yanchor": "bottom",
        "font": {"size": 11},
        "tracegroupgap": 0,
    },
    "colorway": SERIES,
    "hoverlabel": {"namelength": -1},
    "xaxis": AXIS,
    "yaxis": {**AXIS, "ticklabelstandoff": 5},
}


class Pin(NamedTuple):
    """A link at a point of a figure. The page moves pins apart until each can be tapped."""

    x: float
    y: float
    text: str  # a few characters
    href: str
    colour: str
    title: str = ""


class Figure(NamedTuple):
    """The page adds its theme, once for all figures."""

    data: list[Trace]
    layout: dict[str, Any]
    pins: tuple[Pin, ...] = ()


class Chart(NamedTuple):
    """A figure, what it shows, and what a reader should know of it."""

    figure: Figure
    title: str
    note: str = ""


def figure(*traces: Trace, **layout: object) -> Figure:
    """A trace is a scatter unless it has a "type". Arrays may be NumPy's.

    If it has "clock": "x" or "customdata", those are seconds from the start, and its
    "hovertemplate" gets them as %{text} in minutes and seconds.
    """
    return Figure([*traces], layout)


def axis(title: str, **more: object) -> dict[str, object]:
    """One with a title."""
    return {"title": {"text": literal(title)}, **more}


def literal(name: str) -> str:
    """Plotly draws tags in any text, links among them. This keeps a user's name as it is."""
    return escape(name, quote=False)


def plain(value: Any) -> Any:
    """As JSON can hold it: arrays of floats in base64, and other unknown numbers as null."""
    if isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.ndim == 1 and value.size:
        kind = "f4" if value.itemsize <= 4 else "f8"
        return {"dtype": kind, "bdata": b64encode(value.astype(f"<{kind}").tobytes()).decode()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, Figure | Pin):
        return plain(value._asdict())
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not isfinite(value) else value
