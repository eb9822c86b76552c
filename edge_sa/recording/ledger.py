"""A private folder that is only ever added to, with a ledger of the files that were put there."""

import errno
import os
from collections.abc import Callable, Mapping
from pathlib import Path

from edge_sa.atomic import sync

LEDGER = ".written"  # the folder's name, and then each file's, one to a line
SCRATCH = ".new"
BLOCK = 4096  # bytes; a file takes a whole number of these


class Ledger:
    """`reserve` is told of the bytes that are about to be written, and may raise OSError.

    Names may hold one slash. The folder at `path` must exist, and may be moved by setting `path`.
    """

    def __init__(self, path: Path, name: str, reserve: Callable[[int], None] | None = None) -> None:
        self.path, self.size, self._reserve = path, 0, reserve
        self._lengths: dict[str, int] = {}
        self._unsynced: set[str] = set()
        self._write(LEDGER, head := os.fsencode(f"{name}\n{SCRATCH}\n"), os.O_EXCL)
        self._lengths[LEDGER] = len(head)

    def __contains__(self, name: str) -> bool:
        return name in self._lengths

    def append(self, name: str, data: bytes) -> None:
        """Add to a file. A new one appears with all of `data`, or not at all."""
        if name not in self._lengths:
            self.put(name, data)
        else:
            self._write(name, data, os.O_APPEND)

    def put(self, name: str, data: bytes) -> None:
        """Make a file appear whole, or replace one of our own."""
        if name not in self._lengths:
            if os.path.lexists(self.path / name):
                raise OSError(errno.EEXIST, "someone else put it there", str(self.path / name))
            self._enter([name])
        self._write(SCRATCH, data, os.O_EXCL)
        self.sync()
        (self.path / SCRATCH).replace(self.path / name)
        self._lengths[name] = len(data)
        self._unsynced.add(".")

    def add(self, files: Mapping[str, bytes]) -> None:
        """Write files that nothing refers to yet, and that will not grow."""
        self._enter(list(files))
        for name, data in files.items():
            self._write(name, data, os.O_EXCL)
        self.sync()

    def make_folder(self, name: str) -> None:
        """Add a folder inside."""
        self._enter([name])
        self._grow(BLOCK)
        (self.path / name).mkdir(0o700)

    def sync(self) -> None:
        """Return once all that was written will outlast a power cut."""
        while self._unsynced:
            sync(self.path / self._unsynced.pop())

    def _enter(self, names: list[str]) -> None:
        """The ledger is on the disk before the files are, so that none is ever unaccounted for."""
        self._write(LEDGER, os.fsencode("\n".join([*names, ""])), os.O_APPEND)
        self.sync()

    def _write(self, name: str, data: bytes, mode: int) -> None:
        before = self._lengths.get(name, 0)
        self._grow(on_disk(before + len(data)) - on_disk(before))
        flags = os.O_WRONLY | os.O_NOFOLLOW | mode | (os.O_CREAT if mode == os.O_EXCL else 0)
        try:
            with os.fdopen(os.open(self.path / name, flags, 0o600), "wb") as file:
                file.write(data)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.path / name)) from None
        self._unsynced.add(name)
        if mode == os.O_EXCL:
            self._unsynced.add(name.rpartition("/")[0] or ".")
        else:
            self._lengths[name] = before + len(data)

    def _grow(self, size: int) -> None:
        if self._reserve and size:
            self._reserve(size)
        self.size += size


def on_disk(size: int) -> int:
    """The space that a file of so many bytes takes."""
    return -(-size // BLOCK) * BLOCK


def is_listed(file: Path) -> bool:
    """Whether the ledger of its folder has this file."""
    ledger = file.with_name(LEDGER)
    return ledger.is_file() and os.fsencode(file.name) in ledger.read_bytes().split(b"\n")[1:]


def own_files(folder: Path, name: str) -> list[Path] | None:
    """All that is in a folder, with its ledger last; or None, unless it was written under this
    `name` and holds only what its ledger lists."""
    if folder.is_symlink() or not folder.is_dir():
        return None
    found = sorted(folder.rglob("*"), key=lambda path: (path.name == LEDGER, -len(path.parts)))
    ledger = folder / LEDGER
    if any(path.is_symlink() for path in found) or not ledger.is_file():
        return None
    first, *names = os.fsdecode(ledger.read_bytes()).split("\n")
    listed = {ledger, *(folder / own for own in names)}
    named = first == name if names else name.startswith(first)  # or it was cut off as it began
    return found if named and listed.issuperset(found) else None
