"""A GPS receiver's NMEA 0183 sentences."""

import re
from collections import Counter, defaultdict
from datetime import date, time
from functools import lru_cache, reduce
from itertools import islice
from math import hypot, isfinite, nan
from operator import xor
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
TIMED = re.compile(rb"\$\w{5},\d{6}[.,]")
PLACE = re.compile(rb",\d+\.\d+,[NS],\d+\.\d+,[EW],")
SAMPLED = 2000  # sentences, which show how a receiver writes
CHECKED, DAMAGED, USUAL = 0.1, 0.02, 0.05  # shares with a checksum, a wrong one, and one shape
DATE_FIELD = 8  # of RMC
DAY_S = 86400
EPOCH = date(1970, 1, 1)


def read(path: Path, *, sources: Sources) -> Contents:
    """Read GGA and RMC. Time is Unix time or, if no sentence has a date, seconds from midnight."""
    rows: defaultdict[str, Rows] = defaultdict(Rows)
    dates, errors = Rows(), {"GGA": Rows(), "GST": Rows()}
    data = path.read_bytes()
    has_checksums, shapes = _habits(data)
    for match in SENTENCE.finditer(data):
        kind, order = match[1].decode(), match.start()
        try:
            sentence = pynmea2.parse(match[0].decode(), check=has_checksums)
            if kind != "GST" and not _is_well_formed(match[0], shapes):
                raise ValueError(match[0])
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
        dated = series._replace(t=_dated(series, dates.series())).spread()
        accuracy = np.where(reported > 0, reported, nominal)
        contents.add_fixes(kind, ranks[kind], dated, accuracy=accuracy)
    return contents


def _shape(sentence: bytes) -> bytes:
    """Its form, without its digits and the size of the numbers that follow its position."""
    body = sentence[3:].partition(b"*")[0]
    end = place.end() if (place := PLACE.search(body)) else 0
    return re.sub(
        rb"\d|(?<=,)[NSEW](?=,)", b"0", body[:end] + re.sub(rb"-?\d+\.", b"0.", body[end:])
    )


def _habits(data: bytes) -> tuple[bool, set[bytes]]:
    """Whether the receiver sends checksums and, if the file is damaged, the shapes to trust.

    A checksum misses the loss of two like characters.
    """
    sample = [match[0] for match in islice(SENTENCE.finditer(data), SAMPLED)]
    summed = [own for own in sample if b"*" in own]
    if len(summed) <= CHECKED * len(sample):
        return False, set()
    whole = [own for own in summed if reduce(xor, own[1:-3]) == int(own[-2:], 16)]
    if len(whole) >= (1 - DAMAGED) * len(sample):
        return True, set()
    shapes = Counter(_shape(own) for own in whole if PLACE.search(own))
    return True, {shape for shape, count in shapes.items() if count > USUAL * shapes.total()}


def _is_well_formed(sentence: bytes, shapes: set[bytes]) -> bool:
    is_usual = not shapes or _shape(sentence) in shapes
    return bool(TIMED.match(sentence) and PLACE.search(sentence) and is_usual)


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
