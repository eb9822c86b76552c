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
from edge_sa.recording.clock import FIXED_WIDTH_ROWS, check_unit, ends_early
from edge_sa.recording.formats.geodetic import bearing, rotated
from edge_sa.recording.formats.series import Contents, PoseSource, poses
from edge_sa.recording.table import ALIASES, BLANKS, HEADER_LINES, PEEK_ROWS, text_lines
from edge_sa.values import Array

TUM = ("t", "x", "y", "z", "qx", "qy", "qz", "qw")
EUROC = ("t", "x", "y", "z", "qw", "qx", "qy", "qz", "vx", "vy", "vz")
KITTI = tuple(f"m{row}{column}" for row in range(3) for column in range(4))
EUROC_WIDTH = 17  # with velocities and biases
COLUMN = re.compile(r"(?:t|p_[a-z]+_[a-z]_|(q)_?(?:[a-z]+_)?|(v)_[a-z]+_[a-z]_)([wxyz])(?:_\w+)?")
PARTING_COMMA = re.compile(r",\D")
NANOSECONDS = 1e18, 4e18  # Unix time in no other unit is this large
CAMERA_TO_UP = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])  # from right, down, forward
UPRIGHT = 0.85  # the cosine of a tilt within which a body's z axis is its vertical one

log = logging.getLogger(__name__)


class FileLayout(NamedTuple):
    """The column of each value, the cells in a row, and the number of lines above the first."""

    columns: dict[str, int]
    width: int
    skipped: int
    euroc: bool = False


def find_layout(lines: Iterable[str]) -> FileLayout | None:
    """What the first lines of a file show it to be, if it is a trajectory."""
    header: list[str] = []
    for number, line in enumerate(islice(lines, HEADER_LINES)):
        cells = _cells(line)
        numeric = sum(any(map(str.isdigit, cell)) for cell in cells)
        if line.lstrip().startswith("#") or numeric < len(TUM) - 1:
            words = _cells(re.sub(r"\[.*?]|\(.*?\)", "", line.lstrip('#";, \t')))
            header = words if len(words) >= len(TUM) and "t" in map(_column, words) else header
        elif header:
            return _by_header(header, len(cells), number)
        elif names := _by_shape(_numbers(cells)):
            return FileLayout(_indexed(names), len(cells), number, names == EUROC)
        elif len(cells) in (len(TUM), len(KITTI), EUROC_WIDTH):
            return None
    return None


def _by_header(words: list[str], width: int, skipped: int) -> FileLayout | None:
    names = list(map(_column, words))
    known = [name for name in names if name in EUROC]
    columns = _indexed(known if len(known) == width else names)  # a comment may say more
    if not columns.keys() >= set(TUM) or max(columns.values()) >= width:
        return None
    euroc = any(normalised(word).startswith("p_") for word in words)
    return FileLayout(columns, width, skipped, euroc)


def _by_shape(values: list[float]) -> tuple[str, ...]:
    def is_unit(vector: list[float]) -> bool:
        return abs(hypot(*vector) - 1) < 0.1

    if len(values) == EUROC_WIDTH and is_unit(values[4:8]):
        return EUROC
    if len(values) == len(TUM) and is_unit(values[4:]):
        return TUM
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
        contents.tracks = _stamped(path, dict(zip(layout.columns, table.T, strict=True)), layout)
    return contents


def read_times(path: Path) -> Array:
    """Read a list of seconds, one to a line."""
    times = _table(path, FileLayout({"t": 0}, 1, 0))[:, 0]
    check_unit(path, times[:PEEK_ROWS].tolist(), steady=True)
    return times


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
    return "".join(filter(None, match.groups())) if match else ALIASES.get(name, name)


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
    known = t[np.isfinite(t)][:PEEK_ROWS]
    unit = 1e9 if layout.euroc or (len(known) and NANOSECONDS[0] < known[0] < NANOSECONDS[1]) else 1
    if len(known) > 2 and not np.median(np.diff(known)):
        raise InputError(f"{path}: its times repeat, as if rounded; save them with every digit")
    check_unit(path, (known / unit).tolist(), steady=True)
    t, order = t / unit, np.arange(len(t))
    position = np.column_stack([columns[axis] for axis in "xyz"])
    quaternions = np.column_stack([columns[f"q{axis}"] for axis in "wxyz"])
    x_axis, z_axis = rotated(quaternions, (1, 0, 0)), rotated(quaternions, (0, 0, 1))
    # A camera, and the IMU of EuRoC's drone, look along their z axis; a vehicle along its x axis.
    upright = np.mean(abs(z_axis[:, 2]) > UPRIGHT) > 0.5
    velocity = {name: columns[name] for name in ("vx", "vy", "vz") if name in columns}
    yaw = bearing(x_axis if upright else z_axis)
    series = poses(t, order, **_named(position), yaw=yaw, **velocity)
    if position[0].any():
        return {"poses": PoseSource(0, "site", series)}
    # An estimate that starts at zero has the axes of whatever made it.
    turned = poses(t, order, **_from_camera(position, z_axis))
    _, across, along = np.ptp(np.nan_to_num(position), axis=0)
    return {
        "z-up": PoseSource(0, "relative", series),
        "camera-axes": PoseSource(0 if along > across else 1, "relative", turned),
    }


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
    columns = _from_camera(matrices[:, :, 3], matrices[:, :, 2])
    return PoseSource(0, "relative", poses(t, np.arange(len(t)), True, **columns))


def _named(position: Array) -> dict[str, Array]:
    return dict(zip("xyz", position.T, strict=True))


def _from_camera(position: Array, forward: Array) -> dict[str, Array]:
    return _named(position @ CAMERA_TO_UP.T) | {"yaw": bearing(forward @ CAMERA_TO_UP.T)}
