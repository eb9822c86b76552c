"""Sizes beyond which a file is refused. docs/logs.md states them."""

from pathlib import Path

from edge_sa.errors import InputError

GB = 10**9
FLIGHT_LOG_BYTES = 8 * GB  # .ulg, .bin and .tlog
TEXT_LOG_BYTES = GB  # trajectories, GPX and NMEA
TABLE_BYTES = 16 * GB
BAG_BYTES = 2000 * GB
BAG_SAMPLES = 50_000_000  # times, positions and IMU readings are held in memory
RECORD_BYTES = GB  # one message or chunk of a bag
LINE_CHARACTERS = 100_000
FRAME_PIXELS = 8192 * 8192


def check_size(path: Path, most_bytes: int) -> None:
    """Refuse a file that is too large, without reading it."""
    if (size := path.stat().st_size) > most_bytes:
        raise InputError(
            f"{path}: has {size / GB:.1f} GB, and the most is {most_bytes / GB:g} GB; split it"
        )


def check_frame(path: Path, width: int, height: int) -> None:
    """Refuse a frame that is too large."""
    if width * height > FRAME_PIXELS:
        raise InputError(
            f"{path}: has frames of {width}x{height}, and the most is {FRAME_PIXELS:,} pixels"
        )
