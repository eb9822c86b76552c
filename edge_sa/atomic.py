"""Output that appears whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge_sa.errors import InputError


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield an unused path beside `target`, and move what is written there into its place."""
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{target.name}.", dir=target.parent))
    new, old = scratch / "new", scratch / "old"
    try:
        yield new
        for path in (*new.rglob("*"), new):
            _sync(path)
        if new.is_dir() and target.is_dir():
            target.rename(old)
        new.replace(target)
        _sync(target.parent)
    finally:
        if old.exists() and not target.exists():
            old.rename(target)
        shutil.rmtree(scratch)


def check_replaceable(folder: Path, index: str, own: frozenset[str]) -> None:
    """Refuse `folder` unless it is absent, empty, or holds `index` and only files in `own`."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder}: is a file; name a new folder")
    names = {path.name for path in folder.iterdir()}
    if foreign := sorted(names - own if index in names else names):
        raise InputError(f"{folder}: holds {foreign[0]}, which would be lost; name a new folder")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
