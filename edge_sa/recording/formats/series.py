"""A log's contents as arrays, in file order, before any source is chosen or any time is mended."""

from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import nan
from typing import Any, Literal, NamedTuple

import numpy as np

from edge_sa.recording.accuracy import FIX_TYPES, accuracy_of
from edge_sa.recording.base import LoggedEvent, Origin, PassedOver
from edge_sa.recording.footage import Footage
from edge_sa.recording.stamps import coarse_tick, is_unix, spread
from edge_sa.topics import Topics
from edge_sa.values import Array, Odometry

POSE = Odometry._fields[1:]  # the columns of a track
DOUBTFUL = 100  # the rank of a source that is used only if it is chosen
LARGEST = 1e8  # in any of them; beyond it lies only damage


class Series(NamedTuple):
    """A row of `values` for each time. `order` is the row's place in the file, in any unit."""

    t: Array
    order: Array
    values: Array

    def take(self, rows: Array | slice) -> "Series":
        return Series(self.t[rows], self.order[rows], self.values[rows])

    def held_at(self, order: Array) -> Array:
        """The values of the latest row at each place in the file, or of the first before that."""
        latest = np.maximum(np.searchsorted(self.order, order, "right") - 1, 0)
        return np.asarray(self.values[latest])

    def beside(self, other: "Series | None") -> Array:
        """The first value of the row of `other` that is next to each row and has its time."""
        found = np.full(len(self.t), nan)
        if other and len(other.t):
            after = np.searchsorted(other.order, self.order)
            for near in np.clip([after - 1, after], 0, len(other.t) - 1):
                found = np.where(other.t[near] == self.t, other.values[near, 0], found)
        return found

    def changed(self) -> list[bool]:
        """Whether each row but the first differs from the one before."""
        return list(np.diff(np.nan_to_num(self.values), axis=0).any(1).tolist())

    def spread(self) -> "Series":
        """With even times, if its clock is too coarse to give each reading its own."""
        if (np.diff(self.t) != 0).all():
            return self
        times = spread(zip(self.t.tolist()), *coarse_tick(self.t.tolist(), self.changed()))
        return self._replace(t=np.array([t for (t,) in times]))

    def with_values(self, *columns: Array) -> "Series":
        return Series(self.t, self.order, np.column_stack(columns).astype(float))


class Rows:
    """Collects a series one row at a time, at 8 bytes a number."""

    def __init__(self) -> None:
        self._numbers, self._width = array("d"), 2

    def add(self, t: float, order: float, values: Sequence[float]) -> None:
        self._width = 2 + len(values)
        self._numbers.extend((t, order, *values))

    def series(self) -> Series:
        table = np.array(self._numbers).reshape(-1, self._width)
        return Series(table[:, 0], table[:, 1], table[:, 2:])


class PoseSource(NamedTuple):
    """A source of positions, with the columns of `POSE`. An invalid row has NaN for x.

    `kind` is "fixes" for latitude, longitude and altitude; "north" for east, north and up from
    some unknown place; and otherwise a recording's frame. The lowest `rank` is preferred.
    """

    rank: int
    kind: Literal["fixes", "north", "site", "relative", "geo"]
    series: Series


@dataclass
class Contents:
    """`lacks` says what is missing from a log that holds nothing of use.

    `engagement` has two columns: whether engaged, and an index into `modes`. `cameras` have the
    times of each topic's images, and `open_camera` makes footage of those that are kept. `origin`
    and `reboots` are for a reader that has dealt with them itself. Each of `events` follows its
    place in the file, as in a series' `order`.
    """

    lacks: str
    tracks: dict[str, PoseSource] = field(default_factory=dict)
    groups: dict[str, tuple[tuple[str, ...], Series]] = field(default_factory=dict)
    engagement: Series | None = None
    modes: Sequence[str] = ("",)
    cameras: dict[str, tuple[int, Series]] = field(default_factory=dict)  # with their ranks
    open_camera: Callable[[str, Series], Footage] | None = None
    origin: Origin | None = None
    reboots: int = 0
    airframe: str = ""
    topics: Topics | None = (
        None  # of a bag, but for the odometry and images that are yet to be chosen
    )
    events: list[tuple[float, LoggedEvent]] = field(default_factory=list)
    passed_over: list[PassedOver] = field(default_factory=list)
    epoch: float | None = None

    def date(self, t: Array, unix: Array) -> None:
        """Set the `epoch` from some of its times and what a calendar said then, if that is sane."""
        sane = np.array(list(map(is_unix, unix.tolist())), bool) & np.isfinite(t)
        if sane.any():
            self.epoch = float(np.median((unix - t)[sane]))

    def add_fixes(
        self, name: str, rank: int, rows: Series, valid: Any = True, accuracy: Any = nan
    ) -> None:
        """Rows begin with latitude, longitude and altitude. Receivers say 0, 0 without a fix."""
        x, y, z = rows.values.T[:3]
        real = (abs(x) <= 90) & (abs(y) <= 180) & ((x != 0) | (y != 0))
        series = poses(rows.t, rows.order, real & valid, x=x, y=y, z=z, accuracy=accuracy)
        self.tracks[name] = PoseSource(rank, "fixes", series)


def poses(t: Array, order: Array, valid: Any = True, **columns: Any) -> Series:
    """The series of a track. Columns of `POSE` that are not given are unknown."""
    given = {"resets": 0.0} | columns
    values = np.column_stack([np.broadcast_to(given.get(n, nan), t.shape) for n in POSE])
    values = values.astype(float)
    values[~(abs(values) < LARGEST)] = nan
    values[~np.broadcast_to(valid, t.shape), 0] = nan
    return Series(t, order, values)


def as_odometry(*row: float) -> Odometry:
    """From a time and the columns of `POSE`."""
    *pose, resets, accuracy = row
    return Odometry._make((*pose, int(resets), accuracy))


def positive(errors: Array) -> Array:
    """Sources write 0 or -1 for an error or a variance that they don't know."""
    return np.where(errors > 0, errors, nan)


def fix_accuracy(types: Array, hdop: Array, reported: Array) -> Array:
    """Of an autopilot's raw GPS rows."""
    fixes = [FIX_TYPES.get(number, "") for number in types.tolist()]
    return np.array(list(map(accuracy_of, fixes, hdop.tolist(), reported.tolist())))


def from_ned(
    position: Sequence[Array], velocity: Sequence[Array], heading: Array
) -> dict[str, Any]:
    """The columns for `poses`, from north-east-down and a heading clockwise from north."""
    (north, east, down), (vn, ve, vd) = position, velocity
    yaw = np.angle(np.exp(1j * (np.pi / 2 - heading.astype(float))))
    return {"x": east, "y": north, "z": -down, "yaw": yaw, "vx": ve, "vy": vn, "vz": -vd}


def changes(*counters: Array) -> Array:
    """How often any of these counters has changed, up to each row."""
    table = np.column_stack(counters)
    return np.asarray(np.cumsum((np.diff(table, axis=0, prepend=table[:1]) != 0).any(1)))
