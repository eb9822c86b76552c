"""The report of a replay."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import cycle
from math import inf
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge_sa.bundle import Bundle
from edge_sa.detectors.registry import signals_of
from edge_sa.errors import InputError
from edge_sa.estimation.evidence import ALARM, WARNING
from edge_sa.monitor import Monitor
from edge_sa.recording import Recording
from edge_sa.report.alarms import Alarm, Alarms, CameraView
from edge_sa.report.clock import Clock
from edge_sa.report.colours import COLOURS, FAINT, SERIES, cause_colours
from edge_sa.report.comparison import AROUND_S, Comparison
from edge_sa.report.figures import Chart, Figure
from edge_sa.report.history import FIELDS, History, Spell
from edge_sa.report.occlusion import Occlusion
from edge_sa.report.outcome import Outcome, outcome_of
from edge_sa.report.page import counted, write_page
from edge_sa.report.pictures import Painter, Picture
from edge_sa.report.timeline import Strip, Timeline
from edge_sa.report.tracks import Tracks
from edge_sa.values import CAUSES, SENSOR_LOST, Array, Verdict

UNJUDGED, READOUTS = "not in the score", "readouts"


class Card(NamedTuple):
    """What the page shows of a pictured alarm."""

    alarm: Alarm
    pictures: list[Picture]
    attention: list[Picture]
    quantity: Chart
    places: list[Chart]


class Group(NamedTuple):
    """The signals of a cause, and in how many alarms and warnings it was named."""

    name: str
    figures: dict[str, Figure]
    quantities: dict[str, Chart]  # of those that a sentence gives in another unit
    alarms: int
    warnings: int

    @property
    def finding(self) -> str:
        """In words, unless its signals take no part in the verdict."""
        counts = (self.alarms, "alarm"), (self.warnings, "warning")
        found = " and ".join(counted(count, noun) for count, noun in counts if count)
        return "" if self.name in (UNJUDGED, READOUTS) else found or "nothing found"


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
        self._left_out: Collection[str] = ()

    def watch(self, monitor: Monitor, verdicts: Iterable[Verdict]) -> Iterator[Verdict]:
        """Take what `begin_replay` returns, and yield its verdicts as they come."""
        for verdict in verdicts:
            self.alarms.add(self.history.ticks, verdict, monitor)
            self.history.add(verdict, monitor)
            yield verdict
        if self.history.ticks:
            layout = monitor.estimate.layout
            self._centre, self._left_out = complex(*layout.centre[:2]), layout.left_out
        self.alarms.close()
        if footage := self._recording.footage:
            self.alarms.find_frames(footage.frames())

    def write(self, path: Path, shared: Path | None = None, back: str | None = None) -> None:
        """Create or replace the file, whole or not at all.

        With `shared`, the page loads Plotly's script from that folder instead of holding it.
        `back` is the relative URL of the fleet's page.
        """
        history, alarms = self.history, self.alarms
        if not history.ticks:
            raise InputError(f"{self._recording.path}: has no samples to report on")
        colours, timeline = self._colours(), Timeline(history, self._detail())
        strips = self._strips(colours)
        write_page(
            path,
            "replay.html",
            shared=shared,
            back=back,
            title=self._recording.path.resolve().name,
            bundle=self._bundle.path.resolve().name,
            ticks=history.ticks,
            clock=self._clock,
            outcome=self.outcome(),
            alarms=alarms.all,
            warnings=alarms.warnings,
            about=lambda moment: history.sentence(moment.signal, moment.row),
            cause_colours=colours,
            cards=self._cards(colours),
            calm=[self._pictures(view) for view in alarms.calm] if self._occlusion else [],
            maps=self.maps(),
            timeline=timeline.shared(self._recording.unix_time(self._clock.start)),
            score=timeline.score(WARNING, ALARM),
            words=timeline.strips(strips),
            strips=len(strips),
            groups=self._groups(timeline),
            thinned=timeline.thinned,
        )

    def outcome(self) -> Outcome:
        """Whether all was well, and what was not judged."""
        manifest = self._bundle.manifest
        return outcome_of(self.history, self.alarms, manifest, self._left_out, self._clock)

    def maps(self) -> list[Chart]:
        """An alarm's pin leads to its card or, without one, to its entry in the list."""
        alarms = self.alarms
        links = {alarm.number: f"#entry-{alarm.number}" for alarm in alarms.all}
        links |= {alarm.number: f"#alarm-{alarm.number}" for alarm in alarms.pictured}
        return self._tracks().maps(alarms.all, self._colours(), links)

    @property
    def _clock(self) -> Clock:
        return Clock(float(self.history.columns["t"][0]), self._recording.unix_time)

    def _tracks(self) -> Tracks:
        return Tracks(self._bundle, self.history, self._centre, "odometry" in self._left_out)

    def _colours(self) -> dict[str, str]:
        return cause_colours(self.history.spans("causes").keys() - {SENSOR_LOST})

    def _cards(self, colours: Mapping[str, str]) -> list[Card]:
        comparison, tracks, cards = Comparison(self.history, self._centre), self._tracks(), []
        for alarm in self.alarms.pictured:
            moment = alarm.moments[0]
            places = tracks.card(alarm, colours[alarm.cause]) + comparison.velocities(moment)
            pictures, attention = self._pictures(moment.view)
            cards.append(Card(alarm, pictures, attention, comparison.quantity(moment), places))
        return cards

    def _strips(self, colours: Mapping[str, str]) -> list[Strip]:
        """The state, each cause, each flag of health, and the other words that it has."""
        history, spells = self.history, self.history.spells
        strips = [Strip("state", spells["state"], COLOURS, named=False)]
        causes = history.spans("causes").items()
        strips += [Strip("cause", own, colours) for cause, own in causes if cause in colours]
        first = spells["state"][0]  # in which every sensor is still coming up
        ready_t = first.end if first.word == "starting" and spells["state"][1:] else -inf
        flags = [(f, own) for f, own in history.spans("health").items() if own[-1].end > ready_t]
        strips += [Strip("health", own, {flag: COLOURS["no_data"]}) for flag, own in flags]
        for kind, own in spells.items():
            words = dict.fromkeys(spell.word for spell in own if spell.word)
            if words and kind != "state":
                strips.append(Strip(kind, own, dict(zip(words, cycle(SERIES)))))
        if labels := [Spell(label.kind, label.start, label.end) for label in self._labels]:
            strips.append(Strip("label", labels, {spell.word: FAINT for spell in labels}))
        return strips

    def _pictures(self, view: CameraView | None) -> tuple[list[Picture], list[Picture]]:
        if not (view and (painter := self._painter)):
            return [], []
        percept = view.percepts[-1]
        image = painter.frame(view.image, percept)
        note = f"at {self._clock.at(percept.t)}"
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

    def _groups(self, timeline: Timeline) -> dict[str, Group]:
        """Every column that ever had a value, by its cause in order of precedence."""
        manifest, columns = self._bundle.manifest, self.history.columns
        judged = self.history.limits[""]
        causes = {
            s.name: s.cause if s.cause and s.name in judged else UNJUDGED
            for s in signals_of(manifest)
        }
        names = [name for name in columns if name == "z" or name not in FIELDS]
        order = (*CAUSES, UNJUDGED, READOUTS)
        figures: dict[str, dict[str, Figure]] = {}
        for name in sorted(names, key=lambda n: order.index(causes.get(n, READOUTS).split(":")[0])):
            if np.isfinite(columns[name]).any():
                figures.setdefault(causes.get(name, READOUTS), {})[name] = timeline.signal(name)
        alarms, warnings = (
            Counter(cause for each in own for cause in each.causes)
            for own in (self.alarms.all, self.alarms.warnings)
        )
        every = (*self.alarms.all, *self.alarms.warnings)
        told = {m.signal.name: m for each in every for m in each.moments if m.signal.quantity}
        quantities = {name: timeline.quantity(m.signal, m.row) for name, m in told.items()}
        return {
            c: Group(c, own, {n: quantities[n] for n in own if n in told}, alarms[c], warnings[c])
            for c, own in figures.items()
        }
