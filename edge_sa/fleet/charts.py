"""The figures of a fleet's page."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import nan

import numpy as np

from edge_sa.bundle import Bundle
from edge_sa.fleet.flight import VIBRATION
from edge_sa.fleet.overview import Vehicle
from edge_sa.fleet.places import Place
from edge_sa.fleet.results import Result
from edge_sa.report import maps
from edge_sa.report.figures import Chart, Figure, Pin, Trace, axis, figure, literal
from edge_sa.report.planes import site_plane

MOST_MARKS = 3000  # alarms of one cause on the map


def reading_words(name: str) -> str:
    """As "trim_2" becomes "motor 2's trim"."""
    return re.sub(r"^trim_(\d+)$", r"motor \1's trim", name).replace("_", " ")


def unit_of(reading: str) -> str:
    """As it follows a number."""
    return " m/s²" if reading == VIBRATION else "%"


def trend_charts(vehicle: Vehicle) -> list[Chart]:
    """One for each kind of reading that it has, and one for its alarms."""
    flights = vehicle.flights
    families: defaultdict[tuple[str, str], dict[str, list[float]]] = defaultdict(dict)
    for name in dict.fromkeys(name for own in flights for name in own.flight.readings):
        family = (
            "Trims" if "trim" in name else "Vibration" if name == VIBRATION else "Wear and load"
        )
        values = [own.flight.readings.get(name, nan) for own in flights]
        families[family, unit_of(name).strip()][reading_words(name)] = values
    shares = [(own.flight.times, own.flight.times.engaged_s / 100 or nan) for own in flights]
    families["Share of each flight", "%"] = {
        "in alarm": [times.alarm_s / percent for times, percent in shares],
        "not judged": [times.unjudged_s / percent for times, percent in shares],
    }
    across = {"x": list(range(1, len(flights) + 1)), "mode": "lines+markers"}
    across |= {"text": [literal(own.job.name) for own in flights]}
    numbers = axis("flight", **({"dtick": 1} if len(flights) < 12 else {}))
    charts = []
    for (title, unit), lines in families.items():
        traces = (
            {**across, "y": np.array(y, np.float32), "name": literal(n)} for n, y in lines.items()
        )
        charts.append(
            Chart(figure(*traces, xaxis=numbers, yaxis=axis(unit), showlegend=True), title)
        )
    return charts


def alarm_map(
    bundle: Bundle, results: Sequence[Result], places: Sequence[Place], colours: Mapping[str, str]
) -> Figure | None:
    """Where each alarm began, if any has a place, over what the bundle knows of the site."""
    by_cause = defaultdict(list)
    for result in results:
        for alarm in result.flight.alarms:
            if alarm.place:
                by_cause[alarm.cause].append((*alarm.place, " / ".join(result.job[:2])))
    if not (by_cause and bundle.manifest.odometry):
        return None
    centre = complex(*bundle.manifest.odometry.centre[:2])
    plane = site_plane(bundle, centre)
    traces: list[Trace] = [
        *maps.lanes(bundle, centre),
        *(maps.clusters(bundle, plane) if plane else ()),
    ]
    for cause, marks in by_cause.items():
        x, y, names = zip(*marks[:: len(marks) // MOST_MARKS + 1], strict=True)
        marker = {"color": colours[cause], "size": 9, "opacity": 0.6}
        style = {"mode": "markers", "marker": marker, "hoverinfo": "text+name", "showlegend": False}
        texts = {"name": literal(cause), "text": list(map(literal, names))}
        traces.append({"x": np.array(x), "y": np.array(y), **style, **texts})
    pins = [
        Pin(own.centre.real, own.centre.imag, str(n), f"#place-{n}", colours[own.cause], own.cause)
        for n, own in enumerate(places, 1)
    ]
    return maps.plane_figure(traces, pins=pins)
