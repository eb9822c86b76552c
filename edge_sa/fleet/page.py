"""The page of a fleet."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from edge_sa.bundle import Bundle
from edge_sa.fleet.charts import alarm_map, reading_words, trend_charts, unit_of
from edge_sa.fleet.overview import Overview, lost_sensors, state_of
from edge_sa.fleet.places import Place, recurring
from edge_sa.geodesy import unproject
from edge_sa.report.clock import utc
from edge_sa.report.colours import cause_colours
from edge_sa.report.page import relative_url, write_page

MOST_PLACES = 30


class Accepting(NamedTuple):
    """How to run `learn` on a fleet's flights: the bundle's model, and the options for sources."""

    model: Path | None
    options: Sequence[str]

    def commands(self, place: Place, number: int) -> str:
        """For a shell."""
        model = str(self.model.absolute()) if self.model else "MODEL"
        flights, new = [str(own.job.paths[0]) for own in place.teachers], f"{model}-place{number}"
        learn = "edge-sa", "learn", *flights, *self.options, "--extend", model, "-o", new
        export = "edge-sa", "export", new, "-o", f"{new}-bundle"
        return f"{shlex.join(learn)} &&\n{shlex.join(export)}"


def write_fleet_page(
    path: Path, folder: Path, bundle: Bundle, overview: Overview, accepting: Accepting
) -> None:
    """`folder` holds the flights' own reports."""
    info = bundle.manifest.odometry
    places = recurring(overview.results, info.speed if info else 0.0)
    colours = cause_colours(c for result in overview.results for c in result.flight.causes)

    def where(place: Place) -> str:
        x, y = place.centre.real, place.centre.imag
        text = f"x {x:.0f} m, y {y:.0f} m"
        if info and info.geo_origin:
            text += " ({:.5f}°, {:.5f}°)".format(*unproject((x, y, 0.0), info.geo_origin))
        return text

    write_page(
        path,
        "fleet.html",
        shared=folder,
        title="Fleet",
        bundle=bundle.path.resolve().name,
        folder=relative_url(folder, path),
        overview=overview,
        cause_colours=colours,
        places=places[:MOST_PLACES],
        more_places=len(places[MOST_PLACES:]),
        site=alarm_map(bundle, overview.results, places[:MOST_PLACES], colours),
        accepting=accepting,
        trend_charts=trend_charts,
        state_of=state_of,
        lost_sensors=lost_sensors,
        reading_words=reading_words,
        unit_of=unit_of,
        where=where,
        utc=utc,
    )
