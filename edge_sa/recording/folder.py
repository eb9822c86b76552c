"""The tables in a recording's folder."""

import json
import logging
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from math import isfinite, nan
from operator import itemgetter
from pathlib import Path

from edge_sa.errors import InputError
from edge_sa.names import RESERVED_NAMES, normalised
from edge_sa.recording.accuracy import FIX_ERROR_M, accuracy_of
from edge_sa.recording.base import Label, Origin, Sensors
from edge_sa.recording.clock import check_seconds, in_order
from edge_sa.recording.table import ALIASES, NoHeader, Row, Table
from edge_sa.telemetry import STATUS
from edge_sa.topics import Topics
from edge_sa.values import Channels, Engagement, Odometry, Reading

COORDINATE_FRAMES = ("site", "relative", "geo")
ORIGIN_KEYS = ("latitude", "longitude", "altitude")
ODOMETRY_UNITS = {"m": ("x", "y", "z", "accuracy"), "rad": ("yaw",), "m_s": ("vx", "vy", "vz")}
ODOMETRY_NUMBERS = (*Odometry._fields[1:], "hdop")

log = logging.getLogger(__name__)


class CsvSensors(Sensors):
    """CSV files by normalised name, which add to the `log` beside them. They are streamed."""

    def __init__(self, files: dict[str, Path], log: Sensors | None = None) -> None:
        super().__init__()
        self._odometry = _odometry_table(files.get("odometry.csv"))
        self._vehicle = _timed_table(files.get("vehicle.csv"), "engaged", steady=False)
        self._groups = dict(sorted(_channel_tables(files), key=itemgetter(0)))
        self._log = log
        self.has_odometry = self._odometry is not None
        self.channels = {group: names for group, (_, names) in self._groups.items()}
        if log:
            self._adopt(log)

    def streams(self, vehicle: bool) -> list[Iterator[Reading]]:
        streams = self._log.streams(vehicle) if self._log else []
        if self._log and (own := self._groups.keys() & self._log.channels.keys()):
            streams = [(r for r in s if getattr(r, "group", "") not in own) for s in streams]
        if self._vehicle:
            streams = [_engagement(self._vehicle), *streams[1:]]
        if vehicle and self._odometry:
            streams.append(_odometry(self._odometry))
        if vehicle:
            streams += [_channels(group, *source) for group, source in self._groups.items()]
        return streams

    def span(self) -> tuple[float, float] | None:
        if self._log:
            return self._log.span()
        tables = [self._odometry] if self._odometry else [t for t, _ in self._groups.values()]
        times = [t for table in tables for t, _, _ in in_order(table, steady=True)]
        return (min(times), max(times)) if times else None

    def _adopt(self, log: Sensors) -> None:
        """A file takes the place of a status group of its name, such as `battery`."""
        for group in sorted(self._groups.keys() & log.channels.keys() - STATUS.keys()):
            raise InputError(f"{self._groups[group][0].path}: the log has {group} too; rename it")
        self.channels = dict(sorted((log.channels | self.channels).items()))
        self.frame, self.origin, self.has_odometry = log.frame, log.origin, log.has_odometry
        self.source, self.other_sources = log.source, log.other_sources
        self.invalid, self.reboots, self.footage = log.invalid, log.reboots, log.footage
        self.events, self.airframe, self.topics = log.events, log.airframe, log.topics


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


def coordinates(path: Path) -> tuple[str, Origin | None]:
    """Read the frame and the origin in a recording.json."""
    try:
        settings = json.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path}: is not JSON: {error}") from None
    frame = str(settings.get("frame", "site")).lower() if isinstance(settings, dict) else None
    if frame not in COORDINATE_FRAMES:
        raise InputError(f'{path}: "frame" must be "site", "relative" or "geo"')
    if frame != "geo":
        return frame, None
    origin = settings.get("origin")
    try:
        values = [origin[key] for key in ORIGIN_KEYS] if isinstance(origin, dict) else origin
        latitude, longitude, altitude = map(float, values)
    except (KeyError, TypeError, ValueError):
        latitude = longitude = altitude = nan
    if not (abs(latitude) <= 90 and abs(longitude) <= 180 and isfinite(altitude)):
        raise InputError(f'{path}: "geo" needs "origin": [latitude, longitude, altitude]')
    return frame, (latitude, longitude, altitude)


def recorded_topics(path: Path) -> Topics | None:
    """Those in a recording.json, which `coordinates` has accepted."""
    if (topics := json.loads(path.read_text(encoding="utf-8-sig")).get("topics")) is None:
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


def _timed_table(
    path: Path | None, *required: str, steady: bool = True, aliases: dict[str, str] = ALIASES
) -> Table | None:
    if not path:
        return None
    table = Table(path, ("t", *required), aliases)
    check_seconds(table, steady=steady)
    return table


def _odometry_table(path: Path | None) -> Table | None:
    with_units = {f"{n}_{unit}": n for unit, names in ODOMETRY_UNITS.items() for n in names}
    table = _timed_table(path, "x", "y", aliases=ALIASES | with_units)
    if not table:
        return None
    if unused := [name for name in table.columns if name not in ("t", *ODOMETRY_NUMBERS, "fix")]:
        log.warning("%s: unused columns: %s", path, ", ".join(unused))
    if unknown := {_fix(table, row) for row in table.first_rows} - {"", *FIX_ERROR_M}:
        known = ", ".join(FIX_ERROR_M)
        log.warning("%s: the fix %r counts as unknown; write one of %s", path, min(unknown), known)
    return table


def _fix(table: Table, row: Row) -> str:
    return normalised(row.cells[table.columns["fix"]]) if "fix" in table.columns else ""


def _channel_tables(files: dict[str, Path]) -> Iterator[tuple[str, tuple[Table, tuple[str, ...]]]]:
    for name, path in files.items():
        group, _, suffix = name.partition(".")
        if suffix != "csv" or group in RESERVED_NAMES:
            continue
        try:
            table = Table(path, ("t",))
        except NoHeader as error:
            log.warning("%s; skipped", error)
            continue
        if table.columns.keys() >= {"state", "score", "cause", "health"}:
            log.warning("%s: holds verdicts, and no channels; skipped", path)
            continue
        text = sorted(filter(table.holds_text, table.columns.keys() - {"t"}))
        names = tuple(sorted(table.columns.keys() - {"t", *text}))
        if not names:
            log.warning("%s: no column of numbers; skipped", path)
            continue
        if text:
            log.warning("%s: unused columns of text: %s", path, ", ".join(text))
        check_seconds(table, steady=True)
        yield group, (table, names)


def _engagement(table: Table) -> Iterator[Engagement]:
    column, mode = table.columns["engaged"], table.columns.get("mode")
    for t, _, row in in_order(table, steady=False):
        (engaged,) = table.numbers(row, [column])
        if engaged not in (0, 1):
            raise table.error(row.line, f"engaged is {row.cells[column]!r}; write 0 or 1")
        yield Engagement(t, bool(engaged), "" if mode is None else row.cells[mode].strip())


def _odometry(table: Table) -> Iterator[Odometry]:
    present = [name for name in ODOMETRY_NUMBERS if name in table.columns]
    columns = [table.columns[name] for name in present]
    # An absent field is read from the NaN that follows the row's values.
    spread = itemgetter(*(present.index(n) if n in present else -1 for n in ODOMETRY_NUMBERS))
    resets = 0
    for t, _, row in in_order(table, steady=True):
        *pose, count, reported, hdop = spread([*table.numbers(row, columns), nan])
        resets = int(count) if isfinite(count) else resets
        yield Odometry._make((t, *pose, resets, accuracy_of(_fix(table, row), hdop, reported)))


def _channels(group: str, table: Table, names: tuple[str, ...]) -> Iterator[Channels]:
    columns = [table.columns[name] for name in names]
    for t, _, row in in_order(table, steady=True):
        yield Channels(t, group, names, tuple(table.numbers(row, columns)))
