"""Where the vehicle went in a replay, and where its alarms were."""

from collections.abc import Mapping, Sequence
from math import nan

import numpy as np

from edge_sa.bundle import Bundle
from edge_sa.report import maps
from edge_sa.report.alarms import Alarm
from edge_sa.report.colours import COLOURS, FAINT, SERIES
from edge_sa.report.figures import Chart, Pin, Trace
from edge_sa.report.history import History
from edge_sa.report.planes import NOWHERE, site_plane
from edge_sa.values import Array

CARD_POINTS = 600  # of the whole track, on a card's map
NEAR_S = 1.0  # within which a tick's place stands for another's


class Tracks:
    """Only places that a sensor gave are drawn. What the monitor reckons without one is not."""

    def __init__(self, bundle: Bundle, history: History, centre: complex, by_camera: bool) -> None:
        """`by_camera` if the odometry was left out, so that the camera's track is the vehicle's."""
        self._bundle, self._history, self._centre = bundle, history, centre
        columns = history.columns
        self._seen = columns["recognised"] > 0
        for spell in history.spans("causes").get("camera_fault", ()):  # which can look like a place
            self._seen[history.between(spell.start, spell.end)] = False
        measured = np.isfinite(history.odometry) & (columns["cluster"] >= 0)
        self._track = np.where(self._seen if by_camera else measured, history.positions, NOWHERE)
        # Every place that is known, by the odometry or else by the camera.
        self._places = np.where(measured | self._seen, history.positions, NOWHERE)
        self._placed = bool(np.isfinite(self._places).any())
        if not self._placed:
            self._track = self._places = history.odometry

    def maps(
        self, alarms: Sequence[Alarm], colours: Mapping[str, str], links: Mapping[int, str]
    ) -> list[Chart]:
        """Over the site, and over the clusters if those have no place on it.

        `links` has the target of each alarm's pin, by its number.
        """
        history, bundle, charts = self._history, self._bundle, []

        def pins(points: Array) -> list[Pin]:
            places = [complex(points[self._row(alarm, points)]) for alarm in alarms]
            return [
                Pin(at.real, at.imag, str(a.number), links[a.number], colours[a.cause], a.cause)
                for a, at in zip(alarms, places, strict=True)
            ]

        if np.isfinite(self._places).any():
            title, under = "The odometry's own track, which was never placed on the route", []
            if self._placed:
                title, plane = "Route", site_plane(bundle, self._centre)
                under = maps.lanes(bundle, self._centre)
                under += [*(maps.clusters(bundle, plane) if plane else ()), *self._others()]
            losses = self._losses()
            figure = maps.plane_figure(
                [*under, *self._by_state(self._track), *losses], pins=pins(self._places)
            )
            note = "The track breaks off where no position was measured." if losses else ""
            charts.append(Chart(figure, title, note))
        if (plane := history.plane) and np.isfinite(history.points).any():
            traces = [*maps.clusters(bundle, plane), *self._by_state(history.points)]
            own = [] if charts else pins(history.points)
            charts.append(Chart(maps.plane_figure(traces, plane.axes, own), plane.title))
        return charts

    def card(self, alarm: Alarm, colour: str) -> list[Chart]:
        """The alarm's stretch of the whole track. Its pin leads back to the large map."""
        places, history = self._places, self._history
        if not np.isfinite(places).any():
            return []
        row, during = self._row(alarm, places), places[history.between(alarm.start, alarm.end)]
        traces = [
            maps.line(maps.thinned(places, CARD_POINTS), "track", FAINT, 1.2),
            maps.line(maps.thinned(during, CARD_POINTS), "this alarm", colour, 4),
        ]
        here = complex(places[row])
        pin = Pin(here.real, here.imag, str(alarm.number), "#map", colour, "Back to the map")
        is_near = abs(history.columns["t"][row] - alarm.moments[0].verdict.t) <= NEAR_S
        note = (
            "" if is_near else "No position was measured then. The pin is at the nearest in time."
        )
        return [Chart(maps.plane_figure(traces, pins=[pin]), "Where", note)]

    def _row(self, alarm: Alarm, points: Array) -> int:
        """That of its moment, or else the nearest that has a point."""
        known = np.flatnonzero(np.isfinite(points))
        return int(known[abs(known - alarm.moments[0].row).argmin()])

    def _by_state(self, points: Array) -> list[Trace]:
        return maps.track(points, self._history.columns["state"], self._history.seconds)

    def _losses(self) -> list[Trace]:
        """A cross where each loss of the odometry begins, and the camera's track from there."""
        spells, traces = self._history.spans("lost").get("odometry", ()), []
        known = np.flatnonzero(np.isfinite(self._track))
        before = np.searchsorted(self._history.columns["t"][known], [s.start for s in spells]) - 1
        if len(last := self._track[known[before[before >= 0]]]):
            cross = {"symbol": "x", "size": 12, "color": COLOURS["no_data"]}
            traces.append(maps.line(last, "odometry lost", FAINT, mode="markers", marker=cross))
        seen = np.where(np.isfinite(self._track), NOWHERE, self._places)
        if spells and np.isfinite(seen).any():
            dots = {"color": COLOURS["no_data"], "width": 2, "dash": "dot"}
            traces.append(maps.line(maps.thinned(seen), "by the camera", FAINT, line=dots))
        return traces

    def _others(self) -> list[Trace]:
        """The camera's own track, which shows on a click in the legend, and a neighbour's."""
        columns, traces = self._history.columns, []
        for prefix, name, colour, known, visible in (
            ("camera", "camera alone", SERIES[0], self._seen, "legendonly"),
            ("neighbour", "neighbour", SERIES[1], True, True),
        ):
            points = columns.get(f"{prefix}_x", nan) + 1j * columns.get(f"{prefix}_y", nan)
            if np.isfinite(points := np.where(known, points, NOWHERE)).any():
                traces.append(maps.line(maps.thinned(points), name, colour, 1.2, visible=visible))
        return traces
