"""GPX tracks."""

from datetime import timezone
from math import nan
from pathlib import Path

import gpxpy
from gpxpy.gpx import GPXException

from edge_sa.errors import InputError
from edge_sa.recording.accuracy import accuracy_of
from edge_sa.recording.base import Sources
from edge_sa.recording.formats.series import Contents, Rows

POINT_END, FILE_END = "</trkpt>", "</gpx>"


def read(path: Path, *, sources: Sources) -> Contents:
    """Read the points of every track, in Unix time. A time without an offset is UTC."""
    contents = Contents("holds no track points; routes and waypoints are not a drive")
    text = path.read_text(encoding="utf-8-sig", errors="replace").strip("\0 \t\n")
    if FILE_END not in text and POINT_END in text:  # cut off
        text = f"{text.rpartition(POINT_END)[0]}{POINT_END}</trkseg></trk>{FILE_END}"
    try:
        document = gpxpy.parse(text)
    except (GPXException, ValueError) as error:
        raise InputError(f"{path}: is not GPX, or ends before its first point: {error}") from None
    rows = Rows()
    for order, point in enumerate(document.walk(only_points=True)):
        time = point.time
        t = time.replace(tzinfo=time.tzinfo or timezone.utc).timestamp() if time else nan
        latitude = nan if point.type_of_gpx_fix == "none" else point.latitude
        altitude = nan if point.elevation is None else point.elevation
        accuracy = accuracy_of(point.type_of_gpx_fix or "", point.horizontal_dilution or nan)
        rows.add(t, order, (latitude, point.longitude, altitude, accuracy))
    if len((found := rows.series()).t):
        contents.add_fixes("trkpt", 0, found, accuracy=found.values[:, 3])
    return contents
