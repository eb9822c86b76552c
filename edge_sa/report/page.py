"""From a template and its figures to one file that needs no network."""

import json
from base64 import b64encode
from html import escape
from pathlib import Path
from typing import Any

import cv2
import plotly.io
from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.graph_objects import Figure
from plotly.offline import get_plotlyjs

from edge_sa import __version__
from edge_sa.atomic import staged
from edge_sa.terminal import duration
from edge_sa.values import Array

INK, FAINT, USUAL, CLUSTER = "#1c2733", "#8894a2", "#0797b5", "#7f97bd"
COLOURS = {  # in the order that they are drawn, so that an alarm is never hidden
    "standby": "#b4bcc6",
    "starting": "#7ea6d8",
    "no_data": "#8d6bb8",
    "normal": "#2b9771",
    "warning": "#eda321",
    "alarm": "#d6332f",
}
SERIES = ("#2f62ad", "#c2702a", "#8d6bb8", "#3aa0b8", "#b8467e", "#6f7b2b")
JPEG_QUALITY = 88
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


def write_page(path: Path, template: str, **content: object) -> None:
    """Create or replace the file, whole or not at all."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(plain=_plain, jpeg=_jpeg, number=number, duration=duration)
    shared = {"plotly": get_plotlyjs(), "theme": THEME, "colours": COLOURS, "version": __version__}
    with staged(path) as new:
        # A file's name need not be valid Unicode.
        stream = environment.get_template(template).stream(**shared, **content)
        stream.dump(str(new), "utf-8", "replace")


def figure(*traces: object, **layout: object) -> Figure:
    """The page adds its theme, once for all figures."""
    return Figure(traces, {"template": {}, **layout})


def literal(name: str) -> str:
    """Plotly draws tags in any text, links among them. This keeps a user's name as it is."""
    return escape(name, quote=False)


def number(value: float) -> str:
    """Three significant digits, with an exponent only where it is shorter."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e7 else f"{value:.3g}"


def _plain(chart: Figure) -> Any:
    return json.loads(plotly.io.to_json(chart))


def _jpeg(image: Array) -> str:
    _, content = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
    return f"data:image/jpeg;base64,{b64encode(content.tobytes()).decode()}"
