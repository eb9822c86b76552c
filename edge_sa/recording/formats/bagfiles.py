"""The messages in a bag's file, from its start to its end or to where it was cut off.

A bag's index is written last, and the libraries' readers refuse a file without one. So these walk
through the records instead.
"""

import bz2
import io
import logging
import sqlite3
import struct
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import lz4.frame
import zstandard
from mcap import records
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.stream_reader import StreamReader, breakup_chunk
from rosbags.rosbag1 import ReaderError
from rosbags.rosbag1.reader import Header, RecordType, read_bytes, read_uint32

from edge_sa.errors import InputError
from edge_sa.recording.formats.trimmed import open_trimmed
from edge_sa.recording.limits import RECORD_BYTES

ROS1_MAGIC, MCAP_MAGIC, SQLITE_MAGIC = b"#ROSBAG V2.0\n", b"\x89MCAP0\r\n", b"SQLite format 3\0"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
PACKAGES = ("nav_msgs", "geometry_msgs", "sensor_msgs", "tf2_msgs", "tf", "mavros_msgs", "std_msgs")
MCAP_CHUNK = struct.Struct("<B8x28xI")  # opcode; length, times, size and sum; the next's length
DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "bz2": bz2.BZ2Decompressor,
    "lz4": lz4.frame.LZ4FrameDecompressor,
    "zstd": lambda: zstandard.ZstdDecompressor().decompressobj(),
}
# What the libraries raise where a file stops making sense.
LIBRARY_ERRORS = (ReaderError, McapError, zstandard.ZstdError, sqlite3.DatabaseError, struct.error)
DAMAGE = (*LIBRARY_ERRORS, EOFError, KeyError, OSError, OverflowError, RuntimeError, ValueError)

log = logging.getLogger(__name__)


class Topic(NamedTuple):
    """`kind` is a standard `type` without its package: "Odometry". Few bags lack `definition`."""

    name: str
    kind: str
    encoding: str
    type: str
    definition: str


BagMessage = tuple[Topic, float, bytes]  # with the time at which it was recorded
Wanted = Callable[[Topic], bool]


def messages(path: Path, wanted: Wanted, *, warn: bool = False) -> Iterator[BagMessage]:
    """Yield the messages of the topics that are `wanted`, in the order of the file."""
    with open_trimmed(path) as file:
        head = file.read(len(SQLITE_MAGIC))
        if head.startswith(ROS1_MAGIC):
            file.seek(len(ROS1_MAGIC))
            found = _ros1(file, wanted, {})
        elif head.startswith(MCAP_MAGIC):
            file.seek(len(MCAP_MAGIC))
            found = _mcap(file, wanted)
        elif head == SQLITE_MAGIC:
            found = _sqlite(path, wanted)
        else:
            raise InputError(f"{path}: is not a ROS 1 bag, an MCAP file or an SQLite database")
        try:
            for topic, t, data in found:
                packed = topic.encoding == "cdr" and data[:4] == ZSTD_MAGIC
                yield topic, t, _unpacked("zstd", data) if packed else data
        except DAMAGE:
            if warn:
                log.warning("%s: is cut off or damaged; it is read up to there", path)


def _topic(name: str, message_type: str, encoding: str, definition: str = "") -> Topic:
    package, *_, kind = f"{message_type}/".replace("/msg/", "/").split("/")[:2]
    standard = package in PACKAGES and encoding in ("ros1", "cdr")
    standard |= package == "px4_msgs" and bool(definition)  # which each release changes
    return Topic(name, kind if standard else "", encoding, f"{package}/msg/{kind}", definition)


def _unpacked(compression: str, data: bytes) -> bytes:
    """As much as can be had from data that may be cut short."""
    return bytes(DECOMPRESSORS[compression]().decompress(data)) if compression else data


def _ros1(file: BinaryIO, wanted: Wanted, topics: dict[int, Topic | None]) -> Iterator[BagMessage]:
    while file.read(1):
        file.seek(-1, io.SEEK_CUR)
        header = Header.read(file)
        kind, size = header.get_uint8("op"), read_uint32(file)
        if size > RECORD_BYTES:
            raise ValueError(size)
        if kind == RecordType.MSGDATA and (topic := topics[header.get_uint32("conn")]):
            yield topic, header.get_time("time") / 1e9, read_bytes(file, size)
        elif kind == RecordType.CONNECTION:
            fields = Header.read(io.BytesIO(struct.pack("<I", size) + read_bytes(file, size)))
            definition = fields.get("message_definition", b"").decode(errors="replace")
            topic = _topic(
                header.get_string("topic"), fields.get_string("type"), "ros1", definition
            )
            topics[header.get_uint32("conn")] = topic if wanted(topic) else None
        elif kind != RecordType.CHUNK:
            file.seek(size, io.SEEK_CUR)
        elif (compression := header.get_string("compression")) != "none":
            # The size of a chunk that was never closed is 0.
            data = _unpacked(compression, file.read(size or RECORD_BYTES))
            yield from _ros1(io.BytesIO(data), wanted, topics)


def _mcap(file: BinaryIO, wanted: Wanted) -> Iterator[BagMessage]:
    types: dict[int, tuple[str, str]] = {}
    topics: dict[int, Topic | None] = {}
    for record in _mcap_records(file):
        if isinstance(record, records.Message):
            if topic := topics[record.channel_id]:
                yield topic, record.log_time / 1e9, record.data
        elif isinstance(record, records.Schema):
            is_text = record.encoding in ("ros1msg", "ros2msg")
            types[record.id] = record.name, record.data.decode(errors="replace") if is_text else ""
        elif isinstance(record, records.Channel):
            message_type, definition = types.get(record.schema_id, ("", ""))
            topic = _topic(record.topic, message_type, record.message_encoding, definition)
            topics[record.id] = topic if wanted(topic) else None


def _mcap_records(file: BinaryIO) -> Iterator[records.McapRecord]:
    start = file.tell()
    try:
        for record in _mcap_reader(file):
            yield from breakup_chunk(record) if isinstance(record, records.Chunk) else [record]
            start = file.tell()
    except DAMAGE:
        file.seek(start)
        opcode, length = MCAP_CHUNK.unpack(file.read(MCAP_CHUNK.size))
        if opcode == Opcode.CHUNK:  # the one that the cut fell in
            compression = file.read(length + 8)[:-8].decode()
            with suppress(*DAMAGE):
                yield from _mcap_reader(io.BytesIO(_unpacked(compression, file.read(RECORD_BYTES))))
        raise


def _mcap_reader(file: BinaryIO) -> Iterator[records.McapRecord]:
    reader = StreamReader(file, skip_magic=True, emit_chunks=True, record_size_limit=RECORD_BYTES)
    return reader.records


def _sqlite(path: Path, wanted: Wanted) -> Iterator[BagMessage]:
    # A recorder that was killed leaves its latest messages in a journal.
    access = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?{access}", uri=True)) as database:
        database.execute("PRAGMA writable_schema = ON")  # accepts a file that lacks its last pages
        rows = database.execute("SELECT id, name, type, serialization_format FROM topics")
        definitions = _sqlite_definitions(database)
        every = {
            int(number): _topic(str(name), str(kind), str(encoding), definitions.get(kind, ""))
            for number, name, kind, encoding in rows
            if number
        }
        topics = {number: topic for number, topic in every.items() if wanted(topic)}
        data = f"CASE WHEN topic_id IN ({','.join(map(str, topics))}) THEN data END"
        rows = database.execute(f"SELECT topic_id, timestamp, length(data), {data} FROM messages")
        (page,) = database.execute("PRAGMA page_size").fetchone()
        torn = path.stat().st_size % page > 0
        for number, ns, _, blob in _without_last(rows, page) if torn else rows:
            if isinstance(blob, bytes) and isinstance(ns, int):
                yield topics[number], ns / 1e9, blob


def _sqlite_definitions(database: sqlite3.Connection) -> dict[str, str]:
    """Bags from before ROS 2 Iron have none."""
    query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
    with suppress(sqlite3.DatabaseError):
        return dict(database.execute(f"{query} WHERE encoding = 'ros2msg'"))
    return {}


def _without_last(rows: Iterator[Any], size: int) -> Iterator[Any]:
    """Hold back the last `size` bytes of messages: SQLite fills a page that is cut with zeros."""
    held: deque[Any] = deque()
    total = 0
    for row in rows:
        held.append(row)
        total += row[2] or 0
        while total - (held[0][2] or 0) >= size:
            total -= held[0][2] or 0
            yield held.popleft()
    raise EOFError
