"""Output that appears whole or not at all."""

import ctypes
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edge_sa.errors import InputError

AT_CWD, RENAME_EXCHANGE = -100, 2  # Linux
ACL = "system.posix_acl_access"  # the extended attribute in which Linux keeps a file's


@contextmanager
def staged(target: Path, like: Path | None = None) -> Iterator[Path]:
    """Yield an unused path beside `target`, and move what is written there into its place.

    It takes over the owner and the permissions of what it replaces, or else of `like`.
    """
    if target.exists() and not (target.is_file() or target.is_dir()):
        raise InputError(f"{target}: is a device or a pipe; name a file")
    if target.is_dir() and not os.access(target, os.W_OK):
        raise InputError(f"{target}: is write-protected; name a new folder")
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{target.name}.", dir=target.parent))
    new, old = scratch / "new", scratch / "old"
    try:
        yield new
        for path in (*new.rglob("*"), new):
            if not path.is_symlink():
                sync(path)
        if model := target if target.exists() else like:
            _inherit_access(new, model)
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
    paths, indexed = sorted(folder.iterdir()), (folder / index).is_file()
    if foreign := [p.name for p in paths if not (indexed and own(p.name) and p.is_file())]:
        raise InputError(f"{folder}: holds {foreign[0]}, which would be lost; name a new folder")


def _inherit_access(new: Path, old: Path) -> None:
    """Let nobody at `new` who could not get at `old`. A file that is new to a folder is as private
    as the most private one that was there."""
    if new.is_dir() and old.is_dir():
        before = {path.name: path for path in old.iterdir() if path.is_file()}
        private = min(before.values(), key=lambda path: path.stat().st_mode & 0o077, default=None)
        for path in new.iterdir():
            if path.is_file() and (model := before.get(path.name, private)):
                _inherit_access(path, model)
    status = old.stat()
    mode = stat.S_IMODE(status.st_mode)
    with suppress(OSError):  # only root may give a file away, and only a member to a group
        os.chown(new, -1, status.st_gid)
        os.chown(new, status.st_uid, -1)
    if new.stat().st_gid != status.st_gid:
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3  # another group gets what others had
    if hasattr(os, "getxattr"):
        with suppress(OSError):  # neither need have an ACL
            os.removexattr(new, ACL)
        with suppress(OSError):
            os.setxattr(new, ACL, os.getxattr(old, ACL))
    if stat.S_IMODE(new.stat().st_mode) != mode:  # FAT has one mode for all, and refuses chmod
        new.chmod(mode)


def check_link(path: Path) -> None:
    """Refuse a path at which a symbolic link would replace anything but another."""
    if path.exists() and not path.is_symlink():
        raise InputError(f"{path}: is not a symbolic link, and would be lost; move it away")


def link(path: Path, target: str | Path) -> None:
    """Make `path` a symbolic link to `target`, in one step that outlasts a power cut."""
    check_link(path)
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
