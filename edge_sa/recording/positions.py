"""The positions in a CSV file: metres on any known axes, or latitudes and longitudes."""

import logging
from collections.abc import Iterator, Mapping
from math import atan2, isfinite, nan, pi, remainder
from operator import itemgetter, mul
from pathlib import Path

from edge_sa.geodesy import is_fix, project
from edge_sa.names import normalised
from edge_sa.recording.accuracy import FIX_ERROR_M, accuracy_of
from edge_sa.recording.base import Origin
from edge_sa.recording.clock import in_order
from edge_sa.recording.columns import GEODETIC, LENGTH, Meaning
from edge_sa.recording.table import Row, Table
from edge_sa.topics import FIXED_FRAME
from edge_sa.values import Odometry

# The columns that give x, y and z, in the order in which they are preferred.
LOCAL, COMPASS, GEOGRAPHIC = AXES = (
    ("x", "y", "z"),
    ("east", "north", "down"),
    ("longitude", "latitude", "altitude"),
)
MOTION, QUATERNION = ("yaw", "vx", "vy", "vz"), ("qw", "qx", "qy", "qz")
QUALITY = ("resets", "accuracy", "hdop")
ROLES = (*LOCAL, *COMPASS, *GEOGRAPHIC, *MOTION, *QUATERNION, "accuracy", "hdop")
NED_MARKS = {"xy_valid", "pose_frame", "vehiclename"}  # of PX4's and AirSim's north, east and down
SOURCE_NUMBERS = ("i", "id", "instance", "sysid", "drone", "vehicle", "vehiclename")
HEMISPHERES = {"n_s": ("latitude", "S"), "e_w": ("longitude", "W")}
FIX_2D = 2  # the least `fix_type` that is a fix
WIDEST_YAW = 2 * pi + 0.1
INTEGER_DEGREES = "fix_type", "time_boot_ms"  # beside which PX4 and MAVLink have degE7 and mm

NOWHERE = nan, nan, nan

log = logging.getLogger(__name__)


def position_table(path: Path, chosen: Mapping[str, Meaning]) -> Table:
    """A table with every column that may belong to a position."""
    return Table(path, ("t",), ROLES, chosen)


def axes_of(table: Table, chosen: Mapping[str, Meaning]) -> tuple[str, ...] | None:
    """Those of `AXES` that a table has both horizontal columns for, or else one."""
    named = {own.role for name, own in chosen.items() if name in table.names}

    def fit(axes: tuple[str, ...]) -> tuple[bool, int]:
        return bool(named & {*axes[:2]}), len(table.columns.keys() & {*axes[:2]})

    best = max(AXES, key=fit)
    return best if fit(best)[1] else None


class Positions:
    """`frame` and `origin` are as for a recording. `unused` are the table's other columns."""

    def __init__(self, table: Table, axes: tuple[str, ...]) -> None:
        table.require(axes[:2])
        self.table, self._axes, columns = table, axes, table.columns
        self._is_ned = axes == LOCAL and bool(columns.keys() & NED_MARKS)
        # On a map, a yaw is some compass's, and a velocity is along unknown axes.
        motion = (*MOTION, *QUATERNION) if axes == LOCAL else ("",) * 8
        fields = [*axes, *motion, *QUALITY, "xy_valid", "fix_type"]
        if self._is_ned and "heading" in columns:
            fields[fields.index("yaw")] = "heading"
        present = [name for name in fields if name in columns and name not in table.rivals]
        self._columns = [columns[name] for name in present]
        self._scales = dict.fromkeys(present, 1.0) | self._stated_scales(present)
        # An absent field is read from the NaN that follows the row's values.
        self._spread = itemgetter(*(present.index(n) if n in present else -1 for n in fields))
        self.unused = [
            table.names[i] for n, i in columns.items() if n not in ("t", "fix", *present)
        ]
        self._signs = [
            (columns[name], present.index(role), letter)
            for name, (role, letter) in HEMISPHERES.items()
            if name in columns and role in present
        ]
        self.unused = [name for name in self.unused if name not in HEMISPHERES]
        self._refuse_doubts()
        self.origin: Origin | None = self._first_fix() if axes == GEOGRAPHIC else None
        self.frame = "geo" if self.origin else "relative" if self._restarts() else "site"
        if unknown := {self._fix(row) for row in table.first_rows} - {"", *FIX_ERROR_M}:
            text = "%s: the fix %r counts as unknown; write one of %s"
            log.warning(text, table.path, min(unknown), ", ".join(FIX_ERROR_M))

    def stream(self) -> Iterator[Odometry]:
        """Each row, with NaN for x if it has no position."""
        resets = 0
        for t, _, row in in_order(self.table, steady=True):
            x, y, z, yaw, vx, vy, vz, w, i, j, k, count, reported, hdop, valid = self._values(row)
            if not isfinite(yaw) and isfinite(w):
                yaw = atan2(2 * (w * k + i * j), w * w + i * i - j * j - k * k)
            if self._axes == GEOGRAPHIC:
                x, y, z = (
                    project((y, x, z), self.origin) if self.origin and is_fix(y, x) else NOWHERE
                )
            elif self._axes == COMPASS:
                z = -z
            elif self._is_ned:
                x, y, z, vx, vy, vz = y if valid else nan, x, -z, vy, vx, -vz
                yaw = remainder(pi / 2 - yaw, 2 * pi) if isfinite(yaw) else nan
            resets = int(count) if isfinite(count) else resets
            accuracy = accuracy_of(self._fix(row), hdop, reported)
            yield Odometry(t, x, y, z, yaw, vx, vy, vz, resets, accuracy)

    def _values(self, row: Row) -> list[float]:
        """Without a fix, x and y are NaN."""
        numbers = list(map(mul, self.table.numbers(row, self._columns), self._scales.values()))
        for column, field, letter in self._signs:
            if row.cells[column].strip().upper() == letter:
                numbers[field] = -abs(numbers[field])
        *values, fix_type = self._spread([*numbers, nan])
        return [nan, nan, *values[2:]] if fix_type < FIX_2D else values

    def _refuse_doubts(self) -> None:
        """Our own format, with `t`, leaves none."""
        table, rows = self.table, self.table.first_rows
        if table.names[table.columns["t"]] == "t":
            return
        for name in filter(table.columns.__contains__, SOURCE_NUMBERS):
            cells = [row.cells[table.columns[name]] for row in rows]
            if 1 < len({*cells}) <= len(cells) / 4:
                cause = f"{name} has several vehicles or receivers; save each in a file of its own"
                raise table.error(rows[0].line, cause)
        if "yaw" in self._scales and "yaw" not in table.scales:
            for row in rows:
                if abs(yaw := table.numbers(row, [table.columns["yaw"]])[0]) > WIDEST_YAW:
                    cause = f"a yaw of {yaw:g} may be degrees; say so with --column yaw=yaw:deg"
                    raise table.error(row.line, f"{cause}, or else :rad")

    def _fix(self, row: Row) -> str:
        column = self.table.columns.get("fix")
        return "" if column is None else normalised(row.cells[column])

    def _stated_scales(self, present: list[str]) -> dict[str, float]:
        table, scales = self.table, self.table.scales
        if self._axes == GEOGRAPHIC and any(name.endswith(INTEGER_DEGREES) for name in table.names):
            column = table.columns["latitude"]
            cells = (row.cells[column].strip().lstrip("-") for row in table.first_rows)
            if all(map(str.isdigit, cells)) and table.names[column].endswith("lat"):
                degrees = dict.fromkeys(GEOGRAPHIC[:2], GEODETIC["dege7"])
                scales = degrees | {"altitude": LENGTH["mm"]} | scales
        if "gps_coord_0" in table.names:  # Betaflight's and INAV's hundredths
            scales = scales | {"hdop": 0.01}
        return {name: scales[name] for name in present if name in scales}

    def _first_fix(self) -> Origin | None:
        """Its altitude is the first that is known, or 0."""
        place, wrong = None, None
        for row in self.table.rows():
            longitude, latitude, altitude = self._values(row)[:3] if row.cells else NOWHERE
            if is_fix(latitude, longitude):
                place = place or (latitude, longitude)
                if isfinite(altitude) or "altitude" not in self._scales:
                    return *place, altitude if isfinite(altitude) else 0.0
            elif abs(latitude) > 90 or abs(longitude) > 180:
                wrong = wrong or (row.line, f"{latitude:.10g}, {longitude:.10g}")
        if wrong and not place:
            raise self.table.error(
                wrong[0],
                f"{wrong[1]} are not degrees; convert them, or name their unit as in "
                "--column latitude=NAME:degE7",
            )
        return (*place, 0.0) if place else None

    def _restarts(self) -> bool:
        """Whether its zero is wherever an estimator started."""
        named = [i for name, i in self.table.columns.items() if name.endswith("header_frame_id")]
        frames = [row.cells[i].strip() for row in self.table.first_rows[:1] for i in named]
        return self._is_ned or not all(map(FIXED_FRAME.fullmatch, frames))
