"""Output that appears whole or not at all."""

import ctypes
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from edge_sa.errors import InputError

AT_CWD, RENAME_EXCHANGE = -100, 2  # Linux


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield an unused path beside `target`, and move what is written there into its place."""
    if target.exists() and not (target.is_file() or target.is_dir()):
        raise InputError(f"{target}: is a device or a pipe; name a file")
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{target.name}.", dir=target.parent))
    new, old = scratch / "new", scratch / "old"
    try:
        yield new
        for path in (*new.rglob("*"), new):
            sync(path)
        if not (new.is_dir() and target.is_dir()):
            new.replace(target)
        elif not exchange(new, target):
            target.rename(old)
            new.replace(target)
        sync(target.parent)
    finally:
        if old.exists() and not target.exists():
            old.rename(target)
        shutil.rmtree(scratch)


def check_replaceable(folder: Path, index: str, own: Callable[[str], bool]) -> None:
    """Refuse `folder` unless it is absent, empty, or holds `index` and only its `own` files."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder}: is a file; name a new folder")
    names = {path.name for path in folder.iterdir()}
    if foreign := sorted(name for name in names if not (index in names and own(name))):
        raise InputError(f"{folder}: holds {foreign[0]}, which would be lost; name a new folder")


def link(path: Path, target: str | Path) -> None:
    """Make `path` a symbolic link to `target`, in one step that outlasts a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as scratch:
        Path(scratch, "new").symlink_to(target)
        Path(scratch, "new").replace(path)
    sync(path.parent)


def exchange(first: Path, second: Path) -> bool:
    """Swap two names in one step, if the file system can, so that a power cut loses neither."""
    swap = getattr(ctypes.CDLL(None), "renameat2", None)
    return bool(swap and swap(AT_CWD, bytes(first), AT_CWD, bytes(second), RENAME_EXCHANGE) == 0)


def sync(path: Path) -> None:
    """Have a file or a folder written to its disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
