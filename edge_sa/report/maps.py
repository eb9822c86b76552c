"""Figures of a plane: the clusters, the lanes, and tracks over them."""

from collections.abc import Sequence
from math import ceil, degrees

import numpy as np

from edge_sa.bundle import Bundle, schema
from edge_sa.detectors.lanes import LANES
from edge_sa.report.colours import CLUSTER, COLOURS, FAINT
from edge_sa.report.figures import Figure, Pin, Trace, axis, figure
from edge_sa.report.planes import NOWHERE, Plane
from edge_sa.values import STATES, Array

MOST_POINTS = 8000  # of a track, besides those where its state changes
CIRCLE = np.exp(1j * np.linspace(0, 2 * np.pi, 25))
METRES = "x, m", "y, m"
FAR_M, FAR_MARGIN = 1e4, 100  # coordinates such as UTM need so many pixels


def plane_figure(
    traces: Sequence[Trace], axes: tuple[str, str] = METRES, pins: Sequence[Pin] = ()
) -> Figure:
    """Metres are drawn to scale."""
    scale = {"scaleanchor": "x"} if axes == METRES else {}
    is_far = any((abs(trace["y"]) > FAR_M).any() for trace in traces)
    return figure(
        *traces,
        xaxis=axis(axes[0]),
        yaxis=axis(axes[1], **scale),
        showlegend=True,
        margin={"l": FAR_MARGIN} if is_far else {},
    )._replace(pins=tuple(pins))


def line(points: Array, name: str, colour: str, width: float = 1.5, /, **more: object) -> Trace:
    """Through complex points, with a gap at each NaN."""
    style = {"mode": "lines", "hoverinfo": "skip", "line": {"color": colour, "width": width}}
    return {"x": points.real, "y": points.imag, "name": name, **style, **more}


def apart(pieces: Array) -> Array:
    """The rows end to end, with a gap after each."""
    return np.asarray(np.c_[pieces, np.full(len(pieces), NOWHERE)].ravel())


def thinned(points: Array, most: int = MOST_POINTS) -> Array:
    """Evenly, to at most so many."""
    return points[:: ceil(len(points) / most) or 1]


def clusters(bundle: Bundle, plane: Plane, seconds: Array | None = None) -> list[Trace]:
    """An ellipse of one standard deviation for each, and its middle, coloured by `seconds`."""
    sizes, directions = np.linalg.eigh(plane.spreads.astype(float))
    axes = [1, 1j] @ directions * np.sqrt(sizes.clip(0))
    ellipses = plane.middles[:, None] + axes @ [CIRCLE.real, CIRCLE.imag]
    texts = [f"cluster {k}" for k in plane.numbers]
    marker: dict[str, object] = {"color": CLUSTER, "size": 5}
    if bundle.manifest.odometry:
        paces = schema.PACE.read(bundle.tables).mean[plane.numbers, :2].tolist()
        for i, (speed, turn) in enumerate(paces):
            texts[i] += f": {speed:.1f} m/s, {degrees(turn):.0f}°/s"
    if plane.axes == METRES:
        assert bundle.manifest.odometry
        way = schema.PLACE.read(bundle.tables).mean[plane.numbers, bundle.manifest.odometry.axes :]
        angles = np.degrees(np.arctan2(way[:, 0], way[:, 1]))  # Plotly's are clockwise from up
        marker |= {"symbol": "arrow-wide", "angle": angles.tolist(), "size": 8}
    if seconds is not None:
        own = seconds[plane.numbers]
        for i in np.flatnonzero(np.isfinite(own)).tolist():
            texts[i] += f"<br>{own[i]:.1f} s of data"
        bar = {"title": {"text": "seconds"}, "thickness": 10, "len": 0.6, "outlinewidth": 0}
        marker |= {"color": own, "colorscale": "Viridis", "colorbar": bar, "size": 12}
    group = {"legendgroup": "clusters"}
    fill = {"fill": "toself", "fillcolor": "rgba(127, 151, 189, 0.13)"}
    middles = {"mode": "markers", "marker": marker, "text": texts, "hoverinfo": "text"}
    return [
        line(apart(ellipses), "clusters", "rgba(127, 151, 189, 0.55)", 0.8, **group, **fill),
        line(plane.middles, "middles", CLUSTER, showlegend=False, **group, **middles),
    ]


def lanes(bundle: Bundle, centre: complex) -> list[Trace]:
    """Each lane's surface and middle, if the bundle has lanes."""
    if not (tables := LANES.find(bundle.tables)):
        return []
    segments = tables.segments.astype(float)
    start, end = (segments[:, i : i + 2] @ [1, 1j] + centre for i in (0, 2))
    side = np.exp(1j * np.angle(end - start)) * 0.5j * segments[:, 4]
    firsts = np.flatnonzero(abs(start[1:] - end[:-1]) > 1e-3 * segments[1:, 4]) + 1
    surfaces, middles = [], []
    for rows in np.split(np.arange(len(start)), firsts):
        middle, out = np.r_[start[rows], end[rows[-1]]], np.r_[side[rows], side[rows[-1]]]
        surfaces += [middle + out, (middle - out)[::-1], np.array([NOWHERE])]
        middles += [middle, np.array([NOWHERE])]
    fill = {"fill": "toself", "fillcolor": "rgba(136, 148, 162, 0.2)", "legendgroup": "lanes"}
    dashes = {"line": {"color": FAINT, "width": 0.8, "dash": "dot"}, "legendgroup": "lanes"}
    return [
        line(np.concatenate(surfaces), "lanes", FAINT, 0, **fill),
        line(np.concatenate(middles), "middles", FAINT, showlegend=False, **dashes),
    ]


def track(points: Array, states: Array, seconds: Array) -> list[Trace]:
    """One trace for each state. Thinning keeps every change of state."""
    known = np.isfinite(points)
    changes = np.flatnonzero((np.diff(states) != 0) | np.diff(known))
    rows = np.unique(np.r_[thinned(np.arange(len(points))), changes, changes + 1, len(points) - 1])
    points, states, seconds, traces = points[rows], states[rows], seconds[rows], []
    for state, colour in COLOURS.items():
        own = states == STATES.index(state)
        if not (own & known[rows]).any():
            continue
        shown = own | np.r_[False, own[:-1]]  # up to the tick at which it ends
        kept = shown | np.r_[False, shown[:-1]]
        hover = {"hoverinfo": "all", "hovertemplate": "%{text}", "clock": "customdata"}
        width = 4 if state in ("warning", "alarm") else 1.8
        traces.append(line(np.where(shown, points, NOWHERE)[kept], state, colour, width, **hover))
        traces[-1]["customdata"] = seconds[kept].astype(np.float32)
    return traces
