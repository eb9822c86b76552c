"""Trajectories in the text formats of the TUM, KITTI and EuRoC benchmarks."""

import logging
import re
from array import array
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import islice
from math import hypot, nan
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge_sa.errors import InputError
from edge_sa.names import normalised
from edge_sa.recording.base import Sources
from edge_sa.recording.clock import FIXED_WIDTH_ROWS, ends_early
from edge_sa.recording.columns import TIME, meaning
from edge_sa.recording.formats.axes import UPRIGHT, from_camera, has_camera_axes, named, travel
from edge_sa.recording.formats.geodetic import bearing, rotated
from edge_sa.recording.formats.series import Contents, PoseSource, poses
from edge_sa.recording.stamps import PER_SECOND, is_unix, per_second
from edge_sa.recording.table import BLANKS, HEADER_LINES, PEEK_ROWS, text_lines
from edge_sa.values import Array

TUM = ("t", "x", "y", "z", "qx", "qy", "qz", "qw")
EUROC = ("t", "x", "y", "z", "qw", "qx", "qy", "qz", "vx", "vy", "vz")
KITTI = tuple(f"m{row}{column}" for row in range(3) for column in range(4))
EUROC_WIDTH = 17  # with velocities and biases
COLUMN = re.compile(r"(?:t|p_[a-z]+_[a-z]_|(q)_?(?:[a-z]+_)?|(v)_[a-z]+_[a-z]_)([wxyz])(?:_\w+)?")
PARTING_COMMA = re.compile(r",\D")
STATED_UNIT = re.compile(r"(?i)time\w*\s*[\[(](\w+)[])]")
AT_ZERO_M = 0.01  # from which an estimate starts, if it has the axes of whatever made it
# The other order of a quaternion is taken if travel then strays this many times less in the body's
# axes, and strays by at least so much otherwise.
STEADIER, LEAST_STRAY = 4.0, 0.05

log = logging.getLogger(__name__)


class FileLayout(NamedTuple):
    """The column of each value, the cells in a row, and the number of lines above the first."""

    columns: dict[str, int]
    width: int
    skipped: int
    unit: float = 0.0  # of its times, in seconds, if the header says
    has_header: bool = False


def find_layout(lines: Iterable[str]) -> FileLayout | None:
    """What the first lines of a file show it to be, if it is a trajectory."""
    header: list[str] = []
    unit = 0.0
    for number, line in enumerate(islice(lines, HEADER_LINES)):
        cells = _cells(line)
        numeric = sum(any(map(str.isdigit, cell)) for cell in cells)
        if line.lstrip().startswith("#") or numeric < len(TUM) - 1:
            words = _cells(re.sub(r"\[.*?]|\(.*?\)", "", line.lstrip('#";, \t')))
            if len(words) >= len(TUM) and "t" in map(_column, words):
                stated = STATED_UNIT.search(line)
                header, unit = words, TIME.get(stated[1].casefold(), 0.0) if stated else 0.0
        elif header:
            return _by_header(header, len(cells), number, unit)
        elif names := _by_shape(
            _numbers(cells), has_commas="," in line and " " not in line.strip()
        ):
            return FileLayout(_indexed(names), len(cells), number)
        elif len(cells) in (len(TUM), len(KITTI), EUROC_WIDTH):
            return None
    return None


def _by_header(words: list[str], width: int, skipped: int, unit: float) -> FileLayout | None:
    names = list(map(_column, words))
    known = [name for name in names if name in EUROC]
    columns = _indexed(known if len(known) == width else names)  # a comment may say more
    if not columns.keys() >= set(TUM) or max(columns.values()) >= width:
        return None
    is_euroc = any(normalised(word).startswith("p_") for word in words)
    time = meaning(normalised(words[names.index("t")]), ("t",))
    if time and time.scale > 0:
        unit = time.scale
    return FileLayout(columns, width, skipped, unit or (TIME["ns"] if is_euroc else 0.0), True)


def _by_shape(values: list[float], *, has_commas: bool) -> tuple[str, ...]:
    """VINS writes EuRoC's first columns, and like it has commas and nanoseconds."""

    def is_unit(vector: list[float]) -> bool:
        return abs(hypot(*vector) - 1) < 0.1

    if len(values) in (len(EUROC), EUROC_WIDTH) and is_unit(values[4:8]):
        return EUROC
    if len(values) == len(TUM) and is_unit(values[4:]):
        return EUROC[: len(TUM)] if has_commas and is_unix(values[0] / 1e9) else TUM
    return KITTI if len(values) == len(KITTI) and is_unit(values[:3]) else ()


def _indexed(names: Sequence[str]) -> dict[str, int]:
    return {name: i for i, name in enumerate(names) if name in (*EUROC, *KITTI)}


def read(path: Path, *, sources: Sources) -> Contents:
    """Read a file for which `find_layout` finds one."""
    layout = find_layout(text_lines(path))
    assert layout
    table = _table(path, layout)
    contents = Contents("holds no whole pose")
    if tuple(layout.columns) == KITTI:
        contents.tracks["poses"] = _kitti(path, table, sources.times)
    elif len(table):
        if sources.time_unit and not layout.unit:
            layout = layout._replace(unit=1 / PER_SECOND[sources.time_unit])
        contents.tracks = _stamped(path, dict(zip(layout.columns, table.T, strict=True)), layout)
    return contents


def read_times(path: Path) -> Array:
    """Read a list of seconds, one to a line."""
    times = _table(path, FileLayout({"t": 0}, 1, 0))[:, 0]
    return times / per_second(path, times[:PEEK_ROWS].tolist(), 0.0, steady=True, guess=True)


def _cells(line: str) -> list[str]:
    """Commas part cells, unless something else does and they are decimal marks."""
    line = line.replace('"', "").replace("−", "-").strip()
    if ";" in line or "\t" in line:
        cells = line.replace(",", ".").replace(";", "\t").split("\t")
    elif "," in line and ("." in line or " " not in line or PARTING_COMMA.search(line)):
        cells = line.split(",")
    else:
        return line.replace(",", ".").split()
    while cells and not cells[-1].strip():
        cells.pop()
    return [cell.strip() for cell in cells]


def _numbers(cells: list[str]) -> list[float]:
    """The cells as numbers, or none of them if one is text."""
    try:
        return list(map(float, cells))
    except ValueError:
        if not any(cell.casefold() in BLANKS for cell in cells):
            return []
    return _numbers(["nan" if cell.casefold() in BLANKS else cell for cell in cells])


def _column(word: str) -> str:
    name = normalised(word)
    match = COLUMN.fullmatch(name)
    return (
        "".join(filter(None, match.groups())) if match else "t" if meaning(name, ("t",)) else name
    )


def _table(path: Path, layout: FileLayout) -> Array:
    numbers, columns = array("d"), list(layout.columns.values())
    above: deque[str] = deque(maxlen=FIXED_WIDTH_ROWS)
    heading = set()
    for number, line in enumerate(text_lines(path), 1):
        cells = _cells(line)
        if number <= layout.skipped:
            heading.add(line.strip())
        if not cells or line.lstrip().startswith("#") or line.strip() in heading:
            continue
        values = _numbers([cells[i] for i in columns]) if len(cells) == layout.width else []
        if not line.endswith("\n") and (not values or ends_early(cells[-1], above)):
            log.warning("%s: dropped line %d, which ends early", path, number)
        elif values:
            numbers.extend(values)
            above.append(cells[-1])
        else:
            raise InputError(
                f"{path}: line {number}: is not {layout.width} plain numbers like 1234.5"
            )
    return np.array(numbers).reshape(-1, len(columns))


def _stamped(path: Path, columns: dict[str, Array], layout: FileLayout) -> dict[str, PoseSource]:
    t = columns["t"]
    known = t[np.isfinite(t)][:PEEK_ROWS].tolist()
    t, order = t / per_second(path, known, layout.unit, steady=True, guess=True), np.arange(len(t))
    position = np.column_stack([columns[axis] for axis in "xyz"])
    quaternions = np.column_stack([columns[f"q{axis}"] for axis in "wxyz"])
    if not layout.has_header:
        quaternions = _in_order(position, quaternions, w_first="qw" in [*columns][:5])
    x_axis, z_axis = rotated(quaternions, (1, 0, 0)), rotated(quaternions, (0, 0, 1))
    # A camera, and the IMU of EuRoC's drone, look along their z axis; a vehicle along its x axis.
    upright = np.mean(abs(z_axis[:, 2]) > UPRIGHT) > 0.5
    velocity = {name: columns[name] for name in ("vx", "vy", "vz") if name in columns}
    yaw = bearing(x_axis if upright else z_axis)
    series = poses(t, order, **named(position), yaw=yaw, **velocity).spread()
    camera = has_camera_axes(position, quaternions)
    if camera == "no" and not hypot(*position[0]) < AT_ZERO_M:
        return {"poses": PoseSource(0, "site", series)}
    turned = poses(series.t, order, **from_camera(position, z_axis))
    return {
        "z-up": PoseSource(int(camera == "yes"), "relative", series),
        "camera-axes": PoseSource(int(camera == "no"), "relative", turned),
    }


def _in_order(position: Array, quaternions: Array, *, w_first: bool) -> Array:
    """A file may have w at the other end than its format does. Vehicles face where they go."""
    other = np.roll(quaternions, 1 if w_first else -1, axis=1)
    usual, swapped = (1 - hypot(*travel(position, own)) for own in (quaternions, other))
    return other if usual > max(STEADIER * swapped, LEAST_STRAY) else quaternions


def _kitti(path: Path, table: Array, times_path: Path | None) -> PoseSource:
    nearby = (
        path.with_name(path.name.replace("poses", "times")),
        path.with_name(f"{path.stem}_times.txt"),
        path.with_name("times.txt"),
        path.absolute().parent.parent / "sequences" / path.stem / "times.txt",
    )
    times_path = times_path or next((p for p in nearby if p != path and p.is_file()), None)
    if not times_path:
        raise InputError(f"{path}: KITTI poses have no times; name times.txt with --times")
    t = read_times(times_path)
    if len(t) != len(table):
        log.warning("%s: has %d poses for the %d times in %s", path, len(table), len(t), times_path)
    t = np.append(t, np.full(len(table), nan))[: len(table)]
    matrices = table.reshape(-1, 3, 4)
    columns = from_camera(matrices[:, :, 3], matrices[:, :, 2])
    return PoseSource(0, "relative", poses(t, np.arange(len(t)), True, **columns))
