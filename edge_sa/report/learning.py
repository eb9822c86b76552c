"""The report of what a model learned."""

from math import degrees
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge_sa.bundle import Bundle, schema
from edge_sa.bundle.tables import section
from edge_sa.calibration.continual.merging import FRAMES
from edge_sa.calibration.limits.coverage import Stretch, evidence
from edge_sa.calibration.limits.false_alarms import tally
from edge_sa.calibration.model import SUMMARY, Model, Summary
from edge_sa.detectors.channels import parents_of
from edge_sa.detectors.registry import signals_of
from edge_sa.estimation.memory import FIRST, scenes_of
from edge_sa.report import maps
from edge_sa.report.colours import COLOURS, FAINT, INK, SERIES
from edge_sa.report.figures import Chart, Figure, Pin, axis, figure
from edge_sa.report.page import write_page
from edge_sa.report.pictures import Painter, Picture, scene_encoder
from edge_sa.report.planes import NOWHERE, feature_plane, site_plane
from edge_sa.report.readiness import readiness_of
from edge_sa.values import Array

MOST_STRETCHES = 8  # that are listed and have a pin
SHOWN = 3  # frames of each kind, besides the best and the worst


class SceneTraining(NamedTuple):
    """The training of one encoder. Each row is a frame, its reconstruction and their error."""

    name: str
    losses: Figure | None
    rows: list[list[Picture]]
    errors: dict[str, float]  # the median, for each kind of frame


def write_model_report(path: Path, model: Model, name: str, budget: float | None = None) -> None:
    """Create or replace the file. `budget` is the false alarms an hour that were aimed at."""
    bundle, manifest = model.bundle(), model.manifest
    learned = SUMMARY.find(model.tables) or Summary()
    info, size = manifest.odometry, bundle.clusters
    seconds = None if learned.seconds is None else _seconds(model, learned.seconds, size)
    readiness = readiness_of(manifest, learned, budget)
    write_page(
        path,
        "learning.html",
        title=name,
        manifest=manifest,
        clusters=size,
        seconds=None if seconds is None else float(np.nansum(seconds)),
        evidence=evidence(float(learned.held_out_s), budget) if learned.held_out_s else "",
        alarms="" if learned.alarms is None else tally(*learned.alarms),
        readiness=readiness,
        stretches=readiness.once[:MOST_STRETCHES],
        maps=_maps(bundle, learned, seconds, readiness.once),
        shares=None if seconds is None else _shares(seconds),
        scenes=[_scene(model, bundle, n) for n in scenes_of(manifest)] if manifest.camera else [],
        signals=[signal for signal in signals_of(manifest) if signal.name in manifest.limits],
        parents=parents_of(bundle) if manifest.groups else {},
        places=bool(info and info.places),
    )


def _seconds(model: Model, own: Array, size: int) -> Array:
    """For each cluster. Those of later pages are not known."""
    own = np.pad(own, (0, len(schema.CHAIN.read(model.tables).prior) - len(own)))
    return np.pad(own, (0, size - len(own)), constant_values=np.nan)


def _maps(
    bundle: Bundle, learned: Summary, seconds: Array | None, once: list[Stretch]
) -> list[Chart]:
    info, charts = bundle.manifest.odometry, []
    x, y, speed, turn, run, _ = (np.zeros((0, 6)) if learned.track is None else learned.track).T
    ends = np.flatnonzero(np.diff(run)) + 1
    if info:
        centre = complex(*info.centre[:2])
        traces = maps.lanes(bundle, centre)
        if len(run):
            points = np.insert(x + 1j * y + centre, ends, NOWHERE)
            traces.append(maps.line(points, "recordings", FAINT, 0.9))
        if once:
            points = np.concatenate([np.r_[stretch.points, NOWHERE] for stretch in once])
            traces.append(maps.line(points, "passed only once", COLOURS["warning"], 4))
        if plane := site_plane(bundle, centre):
            traces += maps.clusters(bundle, plane, seconds)
        middles = [own.points[len(own.points) // 2] for own in once[:MOST_STRETCHES]]
        pins = [
            Pin(at.real, at.imag, str(n), f"#stretch-{n}", COLOURS["alarm"], "passed only once")
            for n, at in enumerate(middles, 1)
        ]
        charts.append(Chart(maps.plane_figure(traces, pins=pins), "Clusters" if plane else "Site"))
    if plane := feature_plane(bundle):
        traces = maps.clusters(bundle, plane, seconds)
        if len(run):
            dots = {"mode": "markers", "marker": {"size": 2, "color": FAINT, "opacity": 0.5}}
            points = maps.thinned(speed + 1j * degrees(1) * turn)
            traces.insert(0, maps.line(points, "recordings", FAINT, **dots))
        title = f"Clusters: {plane.title.lower()}"
        charts.append(Chart(maps.plane_figure(traces, plane.axes), title))
    return charts


def _shares(seconds: Array) -> Figure:
    order = np.argsort(-seconds)[: np.isfinite(seconds).sum()]
    bars = {
        "type": "bar",
        "y": seconds[order],
        "customdata": order,
        "marker": {"color": SERIES[0], "line": {"width": 0}},
        "hovertemplate": "cluster %{customdata}: %{y:.1f} s<extra></extra>",
    }
    return figure(bars, xaxis=axis("clusters, fullest first"), yaxis=axis("seconds"))


def _scene(model: Model, bundle: Bundle, number: int) -> SceneTraining:
    tables = section(model.tables, f"page{number}") if number else model.tables
    name = model.manifest.pages[number - 1].name if number else FIRST
    learned = SUMMARY.find(tables) or Summary()
    losses = _losses(learned.losses) if learned.losses is not None and learned.losses.size else None
    painter = Painter(bundle)
    frames = FRAMES.find(tables) if learned.frames is None else learned.frames
    if frames is None or not painter.draws:
        return SceneTraining(name, losses, [], {})
    encoder = scene_encoder(bundle, number)
    percepts = [encoder.encode(0.0, frame)._replace(scene=number) for frame in frames]
    errors = np.array([painter.draw(percept, percept.latent)[1].mean() for percept in percepts])
    kinds = {"from the clip": np.arange(len(frames))}
    if (unseen := learned.unseen) is not None:
        kinds = {"held out": np.flatnonzero(unseen), "trained on": np.flatnonzero(unseen == 0)}
    kinds = {kind: rows for kind, rows in kinds.items() if len(rows)}
    shown = {
        int(part[len(part) // 2]): kind
        for kind, rows in kinds.items()
        for part in np.array_split(rows, min(SHOWN, len(rows)))
    }
    for kind, i in (("best", int(errors.argmin())), ("worst", int(errors.argmax()))):
        shown[i] = f"the {kind} of {len(frames)}"
    rows = []
    for i, kind in shown.items():
        image, percept = painter.fitted(frames[i].transpose(1, 2, 0).copy()), percepts[i]
        compared = painter.compared(image, percept, percept.latent, "Reconstruction")
        rows.append([Picture(image, "Frame", kind), *compared])
    medians = {kind: float(np.median(errors[own])) for kind, own in kinds.items()}
    medians["for a blank picture"] = float(np.median([(p.picture**2).mean() for p in percepts]))
    return SceneTraining(name, losses, rows, medians)


def _losses(table: Array) -> Figure:
    steps, batch, held_out = table.T
    best, dot = [held_out.argmin()], {"color": INK, "size": 9}
    return figure(
        maps.line(steps + 1j * batch, "a training batch", FAINT, 2, hoverinfo="all"),
        maps.line(steps + 1j * held_out, "held out", SERIES[0], 2, hoverinfo="all"),
        {"x": steps[best], "y": held_out[best], "name": "kept", "mode": "markers", "marker": dot},
        xaxis=axis("step"),
        yaxis=axis("loss"),
    )
