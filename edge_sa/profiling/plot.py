"""The picture of a profile's times."""

import io
import re
import zlib
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

from edge_sa.atomic import staged
from edge_sa.values import Array

TITLE = "edge-sa profile"  # in the file's metadata
TAIL_LABEL = "share of ticks that take as long"
PNG_SHAPE, LABEL_COLUMNS, LABEL_ROWS = (400, 1100), 18, slice(130, 230)  # pixels
LEAST_MATCH = 0.8  # correlation of two drawings of one label


def write_plot(path: Path, times: dict[str, Array]) -> None:
    """Create or replace a .png, .svg or .pdf file. `times` has "frame" and its stages."""
    with staged(path) as new:
        _figure(times).savefig(new, format=path.suffix[1:], metadata={"Title": TITLE})


def is_plot(data: bytes) -> bool:
    """Whether a file is such a plot. Those of edge-sa 0.1 are known only by their axes' labels."""
    if TITLE.encode() in data:
        return True
    if data.startswith(b"\x89PNG"):
        return b"Matplotlib" in data and _shows_label(data)
    if data.startswith(b"%PDF"):
        data = _pdf_text(data)
    return b"Matplotlib" in data and TAIL_LABEL.encode() in data


def _figure(times: dict[str, Array]) -> Figure:
    figure = Figure((11, 4), layout="constrained")
    history, tail = figure.subplots(1, 2)
    history.plot(times["frame"], linewidth=0.6)
    history.set(xlabel="tick", ylabel="frame (µs)", yscale="log")
    for name, values in times.items():
        tail.loglog(np.sort(values), np.arange(len(values), 0, -1) / len(values), label=name)
    tail.set(xlabel="µs", ylabel=TAIL_LABEL)
    tail.legend()
    return figure


def _shows_label(png: bytes) -> bool:
    """Look for the label at the left edge of a fresh plot."""
    _figure({"frame": np.array([1.0, 100.0])}).savefig(fresh := io.BytesIO(), format="png")
    found, own = (
        cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_GRAYSCALE)
        for data in (png, fresh.getvalue())
    )
    if found is None or own is None or found.shape != PNG_SHAPE:
        return False
    edge, label = found[:, :LABEL_COLUMNS], own[LABEL_ROWS, :LABEL_COLUMNS]
    return bool(cv2.matchTemplate(edge, label, cv2.TM_CCOEFF_NORMED).max() > LEAST_MATCH)


def _pdf_text(pdf: bytes) -> bytes:
    """Every string in the file and its compressed streams, joined: kerning splits a label."""
    strings = [pdf]
    for stream in re.findall(rb"(?s)stream\n(.*?)endstream", pdf):
        with suppress(zlib.error):
            strings += re.findall(rb"\((.*?)\)", zlib.decompress(stream))
    return b"".join(strings)
