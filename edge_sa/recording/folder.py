"""The files in a recording's folder that describe it: its labels and its coordinates."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from math import isfinite, nan
from pathlib import Path
from typing import Any

from edge_sa.errors import InputError
from edge_sa.names import normalised
from edge_sa.recording.base import Label, Origin
from edge_sa.recording.table import Table
from edge_sa.topics import Topics

COORDINATE_FRAMES = ("site", "relative", "geo")
ORIGIN_KEYS = ("latitude", "longitude", "altitude")


def read_labels(path: Path) -> list[Label]:
    """Read a table of labelled spans."""
    table = Table(path, ("start", "end", "kind"))
    margins = [table.columns["margin"]] if "margin" in table.columns else []
    labels = []
    for row in table.rows():
        if not row.cells:
            raise table.error(row.line, "fewer cells than the header has")
        start, end = (table.seconds(row, table.columns[name]) for name in ("start", "end"))
        if not start <= end:
            raise table.error(row.line, "start and end must be seconds, with start first")
        kind = row.cells[table.columns["kind"]].strip().casefold()
        margin = sum(filter(isfinite, table.numbers(row, margins)), 0.0)
        labels.append(Label(start, end, kind, margin))
    return labels


def named_files(paths: Iterable[Path]) -> dict[str, Path]:
    """The CSV and JSON files among `paths`, by normalised name."""
    files: dict[str, Path] = {}
    for path in paths:
        if (suffix := path.suffix.lower()) in (".csv", ".json"):
            stem = path.stem.lower()
            role = next((r for r in ("frames", "labels") if stem.endswith(f".{r}")), None)
            other = files.setdefault((role or normalised(stem)) + suffix, path)
            if other != path:
                raise InputError(f"{path}: has the same name as {other.name}; rename one")
    return files


def read_settings(path: Path) -> tuple[str, Origin | None, Topics | None]:
    """Read the frame, the origin and the topics in a recording.json."""
    try:
        settings = json.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path}: is not JSON: {error}") from None
    frame = str(settings.get("frame", "site")).lower() if isinstance(settings, dict) else None
    if frame not in COORDINATE_FRAMES:
        raise InputError(f'{path}: "frame" must be "site", "relative" or "geo"')
    if frame != "geo":
        return frame, None, _topics(path, settings.get("topics"))
    origin = settings.get("origin")
    try:
        values = [origin[key] for key in ORIGIN_KEYS] if isinstance(origin, dict) else origin
        latitude, longitude, altitude = map(float, values)
    except (KeyError, TypeError, ValueError):
        latitude = longitude = altitude = nan
    if not (abs(latitude) <= 90 and abs(longitude) <= 180 and isfinite(altitude)):
        raise InputError(f'{path}: "geo" needs "origin": [latitude, longitude, altitude]')
    return frame, (latitude, longitude, altitude), _topics(path, settings.get("topics"))


def _topics(path: Path, topics: Any) -> Topics | None:
    if topics is None:
        return None
    import msgspec  # the camera's tests import this on a distribution's Python, which lacks it

    try:
        return msgspec.convert(topics, Topics)
    except msgspec.ValidationError as error:
        raise InputError(f'{path}: "topics": {error}') from None


def coordinates_text(frame: str, origin: Origin | None, topics: Topics | None = None) -> str:
    """The content of a recording.json."""
    content = {"frame": frame, "origin": origin, "topics": topics and asdict(topics)}
    return json.dumps({key: value for key, value in content.items() if value}) + "\n"
