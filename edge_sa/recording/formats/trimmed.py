"""A binary file without the tail of zeros that a power cut leaves."""

import io
from pathlib import Path
from typing import Any, BinaryIO

BLOCK_BYTES = 65536
TAIL_BYTES = 256  # fewer zeros may be the values of a last message


class _Trimmed(io.FileIO):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        size = end = self.seek(0, io.SEEK_END)
        block = b""
        while end and not block:
            start = self.seek(max(0, end - BLOCK_BYTES))
            block = self.read(end - start).rstrip(b"\0")
            end = start + len(block)
        self._end = end if size - end >= TAIL_BYTES else size
        self.seek(0)

    def readinto(self, buffer: Any) -> int:
        return super().readinto(memoryview(buffer)[: max(0, self._end - self.tell())]) or 0


def open_trimmed(path: Path) -> BinaryIO:
    """Open a file for reads of a given size. The zeros would complete its last message wrongly."""
    return io.BufferedReader(_Trimmed(path), BLOCK_BYTES)
