"""Which reader a file needs. A reader, and so its library, is imported only when it is used."""

import importlib
import re
from pathlib import Path

import numpy as np

from edge_sa.recording import limits
from edge_sa.recording.base import Sensors, Sources

HEAD_BYTES = 65536
BY_SUFFIX = {".ulg": "ulog", ".bin": "dataflash", ".tlog": "tlog", ".gpx": "gpx", ".nmea": "nmea"}
BY_SUFFIX |= dict.fromkeys((".bag", ".active", ".db3", ".mcap"), "rosbag")
MOST_BYTES = {
    **dict.fromkeys(("ulog", "dataflash", "tlog"), limits.FLIGHT_LOG_BYTES),
    **dict.fromkeys(("gpx", "nmea", "trajectory", "tub"), limits.TEXT_LOG_BYTES),
    "rosbag": limits.BAG_BYTES,
}
DATAFLASH_MAGIC = b"\xa3\x95"
DATAFLASH_TEXT = re.compile(rb"(?m)^(\xef\xbb\xbf)?FMT, ?\d+, ?\d+,")
NMEA_SENTENCE = re.compile(rb"\$[A-Z]{2}(GGA|RMC|GS[AV]),")
TUB_RECORDS = re.compile(r"catalog_\d+\.catalog|record_\d+\.json")  # now, and before Donkeycar 4
KNOWN = (
    ".ulg, .bin, .log, .tlog, .bag, .db3, .mcap, .csv, GPX, NMEA, a video, "
    "or a TUM, KITTI or EuRoC trajectory"
)


def format_of(path: Path) -> str | None:
    """The name of the module that reads a file, judged by its suffix or else by how it begins."""
    name = BY_SUFFIX.get(path.suffix.lower())
    if name and name != "dataflash":
        return name
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    if name:
        return name if head.startswith(DATAFLASH_MAGIC) else None
    if DATAFLASH_TEXT.search(head):
        return "dataflash"
    if NMEA_SENTENCE.search(head):
        return "nmea"
    from edge_sa.recording.formats.trajectory import find_layout

    return "trajectory" if find_layout(head.decode("utf-8-sig", "replace").splitlines()) else None


def is_tub(entries: list[Path]) -> bool:
    """Whether a folder's entries are those of a Donkeycar tub."""
    return any(TUB_RECORDS.fullmatch(entry.name) for entry in entries)


def open_log(name: str, files: list[Path], sources: Sources) -> Sensors:
    """Read one file of a format, or the parts of a split bag."""
    from edge_sa.recording.formats.log import Log

    for file in files:
        limits.check_size(file, MOST_BYTES[name])
    reader = importlib.import_module(f"edge_sa.recording.formats.{name}")
    with np.errstate(all="ignore"):  # damage can give any number, and is counted as invalid
        return Log(files[0], reader.read(*files, sources=sources), sources)
