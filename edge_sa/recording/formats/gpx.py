"""GPX tracks."""

import json
import re
from datetime import timezone
from math import nan
from pathlib import Path

import gpxpy
import numpy as np
from gpxpy.gpx import GPXException

from edge_sa.errors import InputError
from edge_sa.recording.accuracy import accuracy_of
from edge_sa.recording.base import Sources
from edge_sa.recording.formats.series import Contents, Rows
from edge_sa.recording.stamps import STUCK_ROWS

POINT_END, FILE_END = "</trkpt>", "</gpx>"
DECLARATION = re.compile(r"^<\?xml[^>]*>\s*")  # whose encoding no longer holds
ZONE_NAME = re.compile(r"\[[\w/+-]+](?=\s*</time>)")  # which Java puts after the offset


def read(path: Path, *, sources: Sources) -> Contents:
    """Read the points of every track, in Unix time. A time without an offset is UTC."""
    contents = Contents("holds no track points; routes and waypoints are not a drive")
    data = path.read_bytes()
    text = data.decode(json.detect_encoding(data), "replace").strip("\0 \t\r\n")
    text = ZONE_NAME.sub("", DECLARATION.sub("", text))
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
    if len((found := rows.series()).t) >= STUCK_ROWS and not np.ptp(found.t):
        raise InputError(f"{path}: all of its points have one time, as a planned route's may")
    if len((found := found.spread()).t):
        contents.add_fixes("trkpt", 0, found, accuracy=found.values[:, 3])
    return contents
