"""A folder of JPEG or PNG files as a video. It may have been cut off while it was written."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edge_sa.errors import InputError
from edge_sa.recording.clock import in_order, set_clock
from edge_sa.recording.footage import Footage
from edge_sa.recording.formats.trajectory import read_times
from edge_sa.recording.limits import check_frame
from edge_sa.recording.quiet import quiet
from edge_sa.recording.stamps import is_unix
from edge_sa.recording.table import Table
from edge_sa.recording.tones import Tones
from edge_sa.recording.video import quiet_opencv
from edge_sa.values import Array, Frame

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png")
STAMP = re.compile(r"\D*(\d+(?:\.\d+)?)")
JPEG_SCAN, JPEG_END, PNG_START, PNG_END = b"\xff\xda", b"\xff\xd9", b"\x89PNG", b"IEND\xaeB`\x82"

log = logging.getLogger(__name__)

Listing = list[tuple[float, Path]]


def natural(path: Path) -> list[int | str]:
    """A sorting key by which 9.png comes before 10.png."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", path.name))]


def has_images(folder: Path) -> bool:
    """Whether a folder holds an image."""
    return any(map(_is_image, folder.iterdir()))


def decode(data: bytes, path: Path) -> Array | None:
    """The picture in a file's content, with 8 or 16 bits, or None if that is damaged."""
    cv2 = quiet_opencv()
    if not _is_whole(data):
        return None
    try:
        with quiet():
            form = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
            image: Array | None = cv2.imdecode(np.frombuffer(data, np.uint8), form)
    except cv2.error:
        return None
    if image is not None:
        check_frame(path, image.shape[1], image.shape[0])
    return image


def list_images(folder: Path, table: Path | None, times: Path | None) -> Listing:
    """Times come from `table`, or else from the files' names, or else from a list of `times`."""
    return _listed(folder, table) if table else _named(folder, times)


class ImageFolder(Footage):
    """Any last images that are not whole are left out."""

    def __init__(self, path: Path, listing: Listing) -> None:
        super().__init__(path)
        whole = len(listing)
        while whole and not _is_whole(_content(listing[whole - 1][1])):
            whole -= 1
        if whole < len(listing):
            log.warning("%s: ends before %s, which is not whole", path, listing[whole][1].name)
        self._listing = listing[:whole]

    def save(self, folder: Path) -> None:
        self._save_images(folder, ((p.suffix, p.read_bytes()) for _, p in self._listing))

    def _times(self) -> list[float]:
        return [t for t, _ in self._listing]

    def _frames(self) -> Iterator[Frame]:
        tones = Tones()
        for t, file in self._listing:
            if (image := decode(_content(file), file)) is None:
                raise InputError(f"{file}: is missing, damaged or cut short")
            yield Frame(t, tones.in_bytes(image))


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")


def _content(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""


def _is_whole(data: bytes) -> bool:
    """A decoder would fill in the rest of a JPEG file with grey."""
    if data.startswith(PNG_START):
        return data.rfind(PNG_END) > 0
    return data.rfind(JPEG_END) > data.rfind(JPEG_SCAN) > 0


def _images(folder: Path) -> list[Path]:
    return sorted(filter(_is_image, folder.iterdir()), key=natural)


def _listed(folder: Path, path: Path) -> Listing:
    with path.open(encoding="utf-8", errors="replace") as file:
        if not file.readline().endswith("\n"):  # cut off in its header
            return []
    table = Table(path, ("t",), ("file",))
    set_clock(table, steady=True)
    rows = in_order(table, steady=True)
    if (column := table.columns.get("file")) is not None:
        names = ((t, row.cells[column].strip().replace("\\", "/")) for t, _, row in rows)
        return [(t, folder / name.rpartition("/")[2]) for t, name in names]
    files, count = _images(folder), sum(1 for _ in table.rows())
    if len(files) != count:
        raise InputError(
            f"{folder}: has {len(files)} images, but {path.name} has {count} rows; "
            "add a column named file"
        )
    return [(t, files[index]) for t, index, _ in rows]


def _named(folder: Path, times_path: Path | None) -> Listing:
    files = _images(folder)
    if not files:
        raise InputError(f"{folder}: holds no JPEG or PNG files")
    stamps = [t for file in files if (t := _stamp(file.stem)) is not None]
    if len(stamps) == len(files):
        return sorted(zip(stamps, files, strict=True))
    times_path = times_path or folder.absolute().with_name("times.txt")
    if not times_path.is_file():
        raise InputError(
            f"{folder}: names like {files[0].name} don't say when, or in what unit; "
            "add frames.csv with t and file, or name a list of seconds with --times"
        )
    times = read_times(times_path)
    if len(times) != len(files) or not (np.diff(times) >= 0).all():
        raise InputError(
            f"{folder}: has {len(files)} images, which need as many times in order, "
            f"and {times_path.name} has {len(times)}"
        )
    return list(zip(times.tolist(), files, strict=True))


def _stamp(stem: str) -> float | None:
    """Seconds with decimals, as in TUM, or Unix time in any unit, as in EuRoC."""
    if not (match := STAMP.fullmatch(stem)):
        return None
    value = float(match[1])
    in_units = (value / 1000**power for power in range(4))
    unix = next(filter(is_unix, in_units), None)
    return unix or (value if "." in match[1] else None)
