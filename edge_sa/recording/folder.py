"""Reading a recording's folder."""

import heapq
import json
import logging
from collections.abc import Iterator
from math import isfinite, nan
from operator import itemgetter
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from edge_sa.errors import InputError
from edge_sa.recording.clock import check_seconds, in_order
from edge_sa.recording.table import ALIASES, NoHeader, Table, normalised
from edge_sa.recording.video import read_frames
from edge_sa.values import Channels, Engagement, Frame, Odometry, Reading

COORDINATE_FRAMES = ("site", "relative", "geo")
RESERVED_NAMES = ("odometry", "vehicle", "frames", "labels")
ORIGIN_KEYS = ("latitude", "longitude", "altitude")
ODOMETRY_UNITS = {"m": ("x", "y", "z"), "rad": ("yaw",), "m_s": ("vx", "vy", "vz")}

log = logging.getLogger(__name__)

Origin = tuple[float, float, float]


class Label(NamedTuple):
    """A span of time in which something happened, to be found within `margin` seconds of it."""

    start: float
    end: float
    kind: str
    margin: float = 0.0


class Recording:
    """A folder of sensor logs. Opening it reads only the top of each table."""

    def __new__(cls, path: str | PathLike[str]) -> "Recording":
        """Open a log file with its format's own subclass."""
        if Path(path).suffix.lower() == ".tlog" and not Path(path).is_dir():
            from edge_sa.recording.tlog import Tlog

            return super().__new__(Tlog)
        return super().__new__(cls)

    def __getnewargs__(self) -> tuple[Path]:
        return (self.path,)

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = path = Path(path)
        files = _files(path)
        self.frame, self.origin = _coordinates(files.get("recording.json"))
        self._labels = files.get("labels.csv")
        self._video = files.get("video.mp4")
        self._odometry = _odometry_table(files.get("odometry.csv"))
        self._vehicle = _timed_table(files.get("vehicle.csv"), "engaged", steady=False)
        self._frames = _timed_table(files.get("frames.csv"))
        if self._video and not self._frames:
            raise InputError(f"{self._video}: needs frames.csv beside it, with t for each frame")
        if self._frames and not self._video:
            raise InputError(f"{self._frames.path}: needs video.mp4 beside it")
        self.has_odometry = self._odometry is not None
        self.has_camera = self._video is not None
        self._groups = dict(sorted(_channel_tables(files), key=itemgetter(0)))
        self.channels = {group: names for group, (_, names) in self._groups.items()}
        if not (self.has_odometry or self.has_camera or self.channels):
            raise InputError(
                f"{path}: is not a recording: it has no odometry.csv, no video.mp4 "
                "and no other CSV file with a t column"
            )

    def stream(self, *, camera: bool = True, vehicle: bool = True) -> Iterator[Reading | Frame]:
        """Yield every sample in time order; at equal times engagement, odometry, channels, frame.

        Without `vehicle` there is no odometry and there are no channels, but engagement remains.
        """
        sources: list[Iterator[Reading | Frame]] = []
        if self._vehicle:
            sources.append(_engagement(self._vehicle))
        if vehicle and self._odometry:
            sources.append(_odometry(self._odometry))
        if vehicle:
            sources += [_channels(group, *source) for group, source in self._groups.items()]
        if camera and self._video and self._frames:
            sources.append(read_frames(self._video, self._frames))
        return heapq.merge(*sources, key=itemgetter(0))

    def frame_times(self) -> list[float]:
        """The time of each frame, without decoding any. The recording must have a camera."""
        assert self._frames
        return [t for t, _, _ in in_order(self._frames, steady=True)]

    def labels(self) -> list[Label]:
        """Read the labelled spans, if there are any."""
        if not self._labels:
            return []
        table = Table(self._labels, ("start", "end", "kind"))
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


def _files(folder: Path) -> dict[str, Path]:
    """The folder's files by normalised name."""
    if folder.is_file():
        raise InputError(f"{folder}: is a file; name a recording's folder, or a .tlog file")
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        suffix = path.suffix.lower()
        if suffix in (".csv", ".json", ".mp4") and not path.name.startswith((".", "~")):
            other = files.setdefault(normalised(path.stem) + suffix, path)
            if other != path:
                raise InputError(f"{path}: has the same name as {other.name}; rename one")
    return files


def _coordinates(path: Path | None) -> tuple[str, Origin | None]:
    if not path:
        return "site", None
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


def _timed_table(
    path: Path | None, *required: str, steady: bool = True, aliases: dict[str, str] = ALIASES
) -> Table | None:
    if not path:
        return None
    table = Table(path, ("t", *required), aliases)
    check_seconds(table, steady=steady)
    return table


def _odometry_table(path: Path | None) -> Table | None:
    with_units = {
        f"{name}_{unit}": name for unit, names in ODOMETRY_UNITS.items() for name in names
    }
    table = _timed_table(path, "x", "y", aliases=ALIASES | with_units)
    if table and (unused := [name for name in table.columns if name not in Odometry._fields]):
        log.warning("%s: unused columns: %s", path, ", ".join(unused))
    return table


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
    present = [name for name in Odometry._fields[1:] if name in table.columns]
    columns = [table.columns[name] for name in present]
    # An absent field is read from the NaN that follows the row's values.
    spread = itemgetter(*(present.index(n) if n in present else -1 for n in Odometry._fields[1:]))
    resets = 0
    for t, _, row in in_order(table, steady=True):
        x, y, z, yaw, vx, vy, vz, count = spread([*table.numbers(row, columns), nan])
        resets = int(count) if isfinite(count) else resets
        yield Odometry(t, x, y, z, yaw, vx, vy, vz, resets)


def _channels(group: str, table: Table, names: tuple[str, ...]) -> Iterator[Channels]:
    columns = [table.columns[name] for name in names]
    for t, _, row in in_order(table, steady=True):
        yield Channels(t, group, names, tuple(table.numbers(row, columns)))
