"""Arrays that are kept in a temporary file, so that long videos need little memory."""

import mmap
import tempfile

import numpy as np

from edge_sa.values import Array

CHUNK_BYTES = 2**25


class FrameCache:
    """The file has no name, and goes when the last of its arrays does."""

    def __init__(self) -> None:
        self._free = np.zeros(0, np.uint8)
        self._chunks: list[mmap.mmap] = []

    def keep(self, array: Array) -> Array:
        """A copy of `array` in the file."""
        if array.nbytes > len(self._free):
            self.release()
            with tempfile.TemporaryFile() as file:
                # Written out, so that a full disk is an error here and no crash later.
                file.write(bytes(max(CHUNK_BYTES, array.nbytes)))
                file.flush()
                self._chunks.append(mmap.mmap(file.fileno(), 0))
            self._free = np.frombuffer(self._chunks[-1], np.uint8)
        kept, self._free = self._free[: array.nbytes], self._free[array.nbytes :]
        kept = kept.view(array.dtype).reshape(array.shape)
        kept[...] = array
        return kept

    def release(self) -> None:
        """Give back the memory of what has been read or written. It stays in the file."""
        for chunk in self._chunks:
            chunk.madvise(mmap.MADV_DONTNEED)
