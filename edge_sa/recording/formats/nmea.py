"""A GPS receiver's NMEA 0183 sentences."""

import re
from collections import defaultdict
from datetime import date, time
from functools import lru_cache
from math import hypot, isfinite, nan
from pathlib import Path
from typing import Any

import numpy as np
import pynmea2
from pynmea2.nmea_utils import datestamp

from edge_sa.recording.accuracy import accuracy_of
from edge_sa.recording.base import Sources
from edge_sa.recording.formats.series import Contents, Rows, Series
from edge_sa.values import Array

# Found wherever it stands, as loggers add prefixes and receivers add binary messages. Its checksum
# or its line end shows that it is whole.
SENTENCE = re.compile(rb"\$[A-Z]{2}(GGA|RMC|GST),[-\w.,+ ]*(?:\*[0-9A-Fa-f]{2}|(?=[\r\n]))")
# By GGA's quality; the rest are guesses or no fix.
MEASURED = {"1": "3d", "2": "dgps", "3": "3d", "4": "rtk_fixed", "5": "rtk_float", "9": "dgps"}
DATE_FIELD = 8  # of RMC
DAY_S = 86400
EPOCH = date(1970, 1, 1)


def read(path: Path, *, sources: Sources) -> Contents:
    """Read GGA and RMC. Time is Unix time or, if no sentence has a date, seconds from midnight."""
    rows: defaultdict[str, Rows] = defaultdict(Rows)
    dates, errors = Rows(), {"GGA": Rows(), "GST": Rows()}
    for match in SENTENCE.finditer(path.read_bytes()):
        kind, order = match[1].decode(), match.start()
        try:
            sentence = pynmea2.parse(match[0].decode())
            t = _seconds(sentence.timestamp)
            if kind in errors:
                errors[kind].add(t, order, (_accuracy(kind, sentence),))
            if kind == "GST":
                continue
            fix = _fix(kind, sentence)
        except (TypeError, ValueError):
            if kind != "GST":
                rows[kind].add(nan, order, (nan, nan, nan))
            continue
        rows[kind].add(t, order, fix)
        if kind == "RMC" and isfinite(t + fix[0]):
            midnight = _midnight("".join(sentence.data[DATE_FIELD : DATE_FIELD + 1]))
            if midnight is not None:
                dates.add(t, order, (midnight + t,))
    contents = Contents("holds no GGA or RMC sentences")
    found = {kind: own.series() for kind, own in rows.items()}
    counts = {kind: int(np.isfinite(s.values[:, 0]).sum()) for kind, s in found.items()}
    # GGA has the altitude, so it is preferred unless it is much the rarer.
    ranks = {"RMC": 1, "GGA": 2 if 2 * counts.get("GGA", 0) < counts.get("RMC", 0) else 0}
    for kind, series in found.items():
        nominal, reported = (series.beside(errors[name].series()) for name in ("GGA", "GST"))
        dated = series._replace(t=_dated(series, dates.series()))
        accuracy = np.where(reported > 0, reported, nominal)
        contents.add_fixes(kind, ranks[kind], dated, accuracy=accuracy)
    return contents


@lru_cache
def _midnight(text: str) -> float | None:
    """The start of a date in Unix time."""
    try:
        return float((datestamp(text) - EPOCH).days * DAY_S)
    except ValueError:
        return None


def _seconds(stamp: Any) -> float:
    if not isinstance(stamp, time):
        return nan
    return 3600 * stamp.hour + 60 * stamp.minute + stamp.second + stamp.microsecond / 1e6


def _fix(kind: str, sentence: Any) -> tuple[float, float, float]:
    valid = sentence.status == "A" if kind == "RMC" else str(sentence.gps_qual) in MEASURED
    if not (valid and sentence.lat_dir in ("N", "S") and sentence.lon_dir in ("E", "W")):
        return nan, nan, nan
    altitude = sentence.altitude if kind == "GGA" else None
    return sentence.latitude, sentence.longitude, nan if altitude is None else float(altitude)


def _accuracy(kind: str, sentence: Any) -> float:
    if kind == "GST":
        return hypot(_number(sentence.std_dev_latitude), _number(sentence.std_dev_longitude))
    fix = MEASURED.get(str(sentence.gps_qual))
    return accuracy_of(fix, _number(sentence.horizontal_dil)) if fix else nan


def _number(field: Any) -> float:
    try:
        return float(field)
    except (TypeError, ValueError):
        return nan


def _dated(series: Series, dates: Series) -> Array:
    """Put each time of day on the day that brings it nearest to a dated sentence close by."""
    t = series.t.copy()
    if not len(dates.t):
        known = np.isfinite(t + series.values[:, 0])
        t[known] = np.unwrap(t[known], period=DAY_S)
        return t
    # A receiver sends GGA before or after the RMC of the same moment.
    following = np.minimum(np.searchsorted(dates.order, series.order), len(dates.t) - 1)
    same = dates.t[following] == t
    near = np.where(same, dates.values[following, 0], dates.held_at(series.order)[:, 0])
    return np.asarray(t + DAY_S * np.round((near - t) / DAY_S))
