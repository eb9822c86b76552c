"""From a template and its figures to a page that needs no network.

A template extends page.html, and draws each figure with the macro `plot` of parts.html. page.js
and page.css then fit its figures and tables to a phone, to touch and to paper.
"""

import os
from base64 import b64encode
from functools import cache
from pathlib import Path
from urllib.parse import quote

import cv2
from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs, get_plotlyjs_version

from edge_sa import __version__
from edge_sa.atomic import staged
from edge_sa.report.clock import minutes
from edge_sa.report.colours import COLOURS
from edge_sa.report.figures import THEME, plain
from edge_sa.terminal import duration
from edge_sa.values import Array

JPEG_QUALITY = 88


def write_page(
    path: Path,
    template: str,
    *,
    shared: Path | None = None,
    back: str | None = None,
    **content: object,
) -> None:
    """Create or replace the file, whole or not at all. `content` must have a `title`.

    The page holds Plotly's script, or loads it from the folder `shared`. `back` is the relative
    URL of a page that leads to this one.
    """
    script = _shared_script(shared, path) if shared else ""
    plotly = "" if shared else get_plotlyjs()
    own = _environment().get_template(template)
    text = own.render(script=script, plotly=plotly, back=back, **content)
    with staged(path) as new:
        new.write_bytes(text.encode(errors="replace"))  # a file's name need not be valid Unicode


def relative_url(target: Path, page: Path) -> str:
    """By which `page` reaches `target`, wherever both are moved together."""
    return quote(os.fsencode(os.path.relpath(target.resolve(), page.resolve().parent)))


def number(value: float) -> str:
    """Three significant digits, with an exponent only where it is shorter."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e7 else f"{value:.3g}"


def counted(count: int, noun: str) -> str:
    """So many of them: "1 alarm", "2 alarms"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _shared_script(folder: Path, page: Path) -> str:
    """Writers that race each put the same whole file in its place."""
    file = folder / f"plotly-{get_plotlyjs_version()}.min.js"
    if not file.is_file():
        with staged(file) as new:
            new.write_text(get_plotlyjs(), encoding="utf-8")
    return relative_url(file, page)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(plain=plain, jpeg=_jpeg, number=number, counted=counted)
    environment.filters.update(duration=duration, minutes=minutes)
    environment.globals.update(theme=THEME, colours=COLOURS, version=__version__)
    return environment


def _jpeg(image: Array) -> str:
    _, content = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
    return f"data:image/jpeg;base64,{b64encode(content.tobytes()).decode()}"
