"""`tables.bin`: named arrays in one flat, little-endian file. docs/formats.md has the layout."""

import mmap
import struct
import zlib
from collections.abc import Mapping
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from edge_sa.errors import InputError
from edge_sa.values import Array

MAGIC = b"EDGESATB"
VERSION = 1
ALIGNMENT = 64  # bytes
TYPES = (np.dtype("<f4"), np.dtype("<f8"), np.dtype("u1"))
HEADER = struct.Struct("<8sIIQI36x")  # magic, version, CRC-32 of all that follows it, size, count
CHECKED_FROM = 16
ENTRY = struct.Struct("<38sBB4IQ")  # name, type, number of axes, shape, offset

Tables = Mapping[str, Array]


def encode_tables(tables: Tables) -> bytes:
    """The file's content. Each array must have one of `TYPES`."""
    entries, body = bytearray(), bytearray()
    start = HEADER.size + ENTRY.size * len(tables)
    for name, array in tables.items():
        if len(name) > 38 or array.ndim > 4:
            raise ValueError(f"table {name} has too long a name or too many axes")
        shape = (*array.shape, 0, 0, 0, 0)[:4]
        kind = TYPES.index(array.dtype)
        entries += ENTRY.pack(name.encode("ascii"), kind, array.ndim, *shape, start + len(body))
        body += array.tobytes() + bytes(-array.nbytes % ALIGNMENT)
    content = HEADER.pack(MAGIC, VERSION, 0, start + len(body), len(tables)) + entries + body
    checksum = struct.pack("<I", zlib.crc32(content[CHECKED_FROM:]))
    return content[: CHECKED_FROM - 4] + checksum + content[CHECKED_FROM:]


def map_tables(path: Path) -> dict[str, Array]:
    """Map the file into memory, check all of it, and return read-only views."""
    if path.stat().st_size < HEADER.size:
        raise InputError(f"{path}: is cut short")
    with path.open("rb") as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    try:
        return _decode(memoryview(content))
    except (ValueError, struct.error) as error:
        raise InputError(f"{path}: {error}") from None


def _decode(content: memoryview) -> dict[str, Array]:
    magic, version, checksum, size, count = HEADER.unpack_from(content)
    if magic != MAGIC:
        raise ValueError("is not a table file")
    if version > VERSION:
        raise ValueError(f"has format {version}, and this edge-sa reads {VERSION}; upgrade it")
    if len(content) < size:
        raise ValueError(f"is cut short: {len(content)} of {size} bytes")
    if version < 1 or len(content) > size or zlib.crc32(content[CHECKED_FROM:]) != checksum:
        raise ValueError("is damaged: its checksum is wrong")
    tables: dict[str, Array] = {}
    free = HEADER.size + ENTRY.size * count
    if free > size:
        raise ValueError("is damaged: its index is longer than the file")
    for raw, kind, axes, *shape, offset in ENTRY.iter_unpack(content[HEADER.size : free]):
        name, shape = raw.rstrip(b"\0").decode("latin-1"), shape[:axes]
        if kind >= len(TYPES) or axes > 4 or name in tables:
            raise ValueError(f"is damaged: the entry for {name!r} is impossible")
        end = offset + prod(shape) * TYPES[kind].itemsize
        if offset < free or offset % ALIGNMENT or end > size:
            raise ValueError(f"is damaged: {name!r} lies outside its place")
        tables[name] = np.frombuffer(content[offset:end], TYPES[kind]).reshape(shape)
        if not np.isfinite(tables[name]).all():
            raise ValueError(f"is damaged: {name!r} is not finite")
        free = end
    return tables


def section(tables: Tables, prefix: str) -> dict[str, Any]:
    """The tables named `prefix/NAME`, by NAME."""
    start = prefix + "/"
    return {name[len(start) :]: array for name, array in tables.items() if name.startswith(start)}


def prefixed(prefix: str, **tables: Array) -> dict[str, Array]:
    """The inverse of `section`."""
    return {f"{prefix}/{name}": array for name, array in tables.items()}
