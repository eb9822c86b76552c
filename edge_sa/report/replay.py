"""The report of a replay."""

from collections import Counter
from collections.abc import Iterable, Iterator
from math import nan
from pathlib import Path
from typing import NamedTuple

import numpy as np
from plotly.graph_objects import Figure, Scatter

from edge_sa.bundle import Bundle
from edge_sa.detectors.registry import signals_of
from edge_sa.errors import InputError
from edge_sa.estimation.evidence import ALARM, WARNING
from edge_sa.monitor import Monitor
from edge_sa.recording import Recording
from edge_sa.report import maps
from edge_sa.report.alarms import Alarm, Alarms, CameraView
from edge_sa.report.comparison import AROUND_S, Chart, Comparison
from edge_sa.report.history import FIELDS, History, Spell
from edge_sa.report.occlusion import Occlusion
from edge_sa.report.page import COLOURS, SERIES, write_page
from edge_sa.report.pictures import Painter, Picture
from edge_sa.report.planes import site_plane
from edge_sa.report.timeline import Timeline
from edge_sa.values import CAUSES, Array, Verdict

UNJUDGED, READOUTS = "not in the score", "readouts"
OTHER_TRACKS = {"camera": ("camera alone", "legendonly"), "neighbour": ("neighbour", True)}


class Card(NamedTuple):
    """What the page shows of a pictured alarm."""

    alarm: Alarm
    pictures: list[Picture]
    attention: list[Picture]
    charts: list[Chart]


class ReplayReport:
    """Pass every verdict through `watch`, and then `write`."""

    def __init__(self, bundle: Bundle, recording: Recording, *, occlusion: bool = False) -> None:
        if occlusion and not (bundle.manifest.camera and recording.has_camera):
            lacking = recording.path if bundle.manifest.camera else bundle.path
            raise InputError(f"{lacking}: has no camera, which --occlusion needs")
        self._bundle, self._recording, self._labels = bundle, recording, recording.labels()
        self._painter = Painter(bundle) if bundle.manifest.camera else None
        self._occlusion = Occlusion(bundle) if occlusion else None
        self.history = History(bundle)
        self.alarms = Alarms(self.history.limits)
        self._centre = 0j

    def watch(self, monitor: Monitor, verdicts: Iterable[Verdict]) -> Iterator[Verdict]:
        """Take what `begin_replay` returns, and yield its verdicts as they come."""
        for verdict in verdicts:
            self.alarms.add(self.history.ticks, verdict, monitor)
            self.history.add(verdict, monitor)
            yield verdict
            self._centre = complex(*monitor.estimate.layout.centre[:2])
        self.alarms.close()
        if footage := self._recording.footage:
            self.alarms.find_frames(footage.frames())

    def write(self, path: Path) -> None:
        """Create or replace the file, whole or not at all."""
        history, alarms = self.history, self.alarms
        if not history.ticks:
            raise InputError(f"{self._recording.path}: has no samples to report on")
        comparison = Comparison(history, self._centre)
        cards = [
            Card(alarm, *self._pictures(alarm.moments[0].view), comparison.charts(alarm.moments[0]))
            for alarm in alarms.pictured
        ]
        timeline, seconds = Timeline(history, self._detail()), Counter[str]()
        for spell in history.spells["state"]:
            seconds[spell.word] += spell.end - spell.start  # type: ignore[assignment]
        words = {k: spells for k, spells in history.spells.items() if any(s.word for s in spells)}
        if self._labels:
            words["label"] = [Spell(label.kind, label.start, label.end) for label in self._labels]
        write_page(
            path,
            "replay.html",
            title=self._recording.path.resolve().name,
            bundle=self._bundle.path.resolve().name,
            ticks=history.ticks,
            span=history.columns["t"][[0, -1]].tolist(),
            seconds=seconds,
            alarms=alarms.all,
            about=lambda moment: history.sentence(moment.signal, moment.row),
            cards=cards,
            calm=[self._pictures(view) for view in alarms.calm] if self._occlusion else [],
            maps=self.maps(),
            score=timeline.score(WARNING, ALARM),
            words=timeline.words(words),
            strips=len(words),
            bands=self._bands(),
            groups=self._groups(timeline),
            raised={cause for alarm in alarms.all for cause in alarm.causes},
            thinned=timeline.thinned,
        )

    def _pictures(self, view: CameraView | None) -> tuple[list[Picture], list[Picture]]:
        if not (view and (painter := self._painter)):
            return [], []
        percept = view.percepts[-1]
        image = painter.frame(view.image, percept)
        note = f"at {percept.t:.1f} s"
        if view.image is None:
            note += ", from the encoder's small copy"
        pictures = [Picture(image, "Frame", note)]
        if view.patches is not None:
            pictures.append(painter.new_things(image, view.patches))
        if compared := painter.compared(image, percept, view.predicted, "Expected frame"):
            pictures += [Picture(painter.lit(percept.picture), "As the model sees it"), *compared]
        return pictures, self._occlusion.pictures(view, painter) if self._occlusion else []

    def _detail(self) -> Array:
        """The rows around the pictured alarms' moments, nearest first."""
        t = self.history.columns["t"]
        gaps = np.full(len(t), np.inf)
        for alarm in self.alarms.pictured:
            gaps = np.minimum(gaps, abs(t - alarm.moments[0].verdict.t))
        return np.argsort(gaps)[: (gaps <= AROUND_S).sum()]

    def maps(self) -> list[Chart]:
        """The track over the site, and over the clusters if those have no place on it."""
        history, bundle, charts = self.history, self._bundle, []
        if np.isfinite(history.positions).any():
            plane = site_plane(bundle, self._centre)
            under = maps.lanes(bundle, self._centre) + (
                maps.clusters(bundle, plane) if plane else []
            )
            traces = [*under, *self._other_tracks(), *self._track(history.positions)]
            charts.append(Chart(maps.plane_figure(traces), "Route"))
        elif np.isfinite(history.odometry).any():
            title = "The odometry's own track, which was never placed on the route"
            charts.append(Chart(maps.plane_figure(self._track(history.odometry)), title))
        if plane := history.plane:
            traces = [*maps.clusters(bundle, plane), *self._track(history.points)]
            charts.append(Chart(maps.plane_figure(traces, plane.axes), plane.title))
        return charts

    def _track(self, points: Array) -> list[Scatter]:
        columns, pictured = self.history.columns, self.alarms.pictured
        places = points[[alarm.moments[0].row for alarm in pictured]]
        pins = maps.pins(places, [alarm.number for alarm in pictured])
        return [*maps.track(points, columns["state"], columns["t"]), pins]

    def _other_tracks(self) -> list[Scatter]:
        columns, traces = self.history.columns, []
        for (prefix, (name, visible)), colour in zip(OTHER_TRACKS.items(), SERIES, strict=False):
            if np.isfinite(x := columns.get(f"{prefix}_x", nan)).any():
                points = maps.thinned(x + 1j * columns[f"{prefix}_y"])
                traces.append(maps.line(points, name, colour, 1.2, visible=visible))
        return traces

    def _bands(self) -> list[dict[str, object]]:
        """The spells that are shaded behind every signal."""
        spells = self.history.spells["state"]
        spans = {
            s: [(own.start, own.end) for own in spells if own.word == s]
            for s in ("warning", "alarm")
        }
        return [{"colour": COLOURS[state], "spans": own} for state, own in spans.items()]

    def _groups(self, timeline: Timeline) -> dict[str, dict[str, Figure]]:
        """Every column that ever had a value, by its cause in order of precedence."""
        manifest, columns = self._bundle.manifest, self.history.columns
        judged = self.history.limits[""]
        causes = {
            s.name: s.cause if s.cause and s.name in judged else UNJUDGED
            for s in signals_of(manifest)
        }
        names = [name for name in columns if name == "z" or name not in FIELDS]
        order = (*CAUSES, UNJUDGED, READOUTS)
        groups: dict[str, dict[str, Figure]] = {}
        for name in sorted(names, key=lambda n: order.index(causes.get(n, READOUTS).split(":")[0])):
            if np.isfinite(columns[name]).any():
                groups.setdefault(causes.get(name, READOUTS), {})[name] = timeline.signal(name)
        return groups
