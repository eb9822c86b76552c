"""The installed bundles: a folder with links to the current one, and to the one before."""

import logging
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from edge_sa.atomic import exchange, link, staged
from edge_sa.bundle import PLANS, STORE, Bundle
from edge_sa.errors import InputError
from edge_sa.runtime.selfcheck import check_bundle

NAME = re.compile(r"bundle-(\d+)")  # numbered, as the board's date can't be trusted

log = logging.getLogger(__name__)


def open_checked(path: Path) -> Bundle:
    """Open a bundle, and refuse it unless it reproduces its sample."""
    try:
        bundle = Bundle.open(path)
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror}") from error
    check_bundle(bundle)
    return bundle


class BundleSlots:
    """A bundle is never changed once it is here, so a running monitor is not disturbed."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.current, self.previous = folder, folder / "current", folder / "previous"

    def stamp(self) -> object:
        """Something that changes with every installation, and is None before the first."""
        try:
            status = self.current.lstat()
            return self.current.readlink(), status.st_ino, status.st_mtime_ns
        except OSError:
            return None

    def open(self) -> Bundle:
        """The current bundle or, if that fails its self-check, the one before."""
        try:
            return open_checked(self.current.resolve())
        except InputError as error:
            if not self.previous.exists():
                raise
            log.error("%s; using the bundle before it", error)
            return self.open_previous()

    def add(self, bundle: Bundle) -> Path:
        """Copy a checked bundle here and make it current. The last good one becomes previous."""
        good = None
        for pointer in (self.previous, self.current):
            with suppress(InputError):
                good = open_checked(pointer.resolve()).path
        if good == self.current.resolve() and _contents(good) == _contents(bundle.path):
            target = self.current.resolve()
        else:
            target = self.folder / f"bundle-{max(self._numbered(), default=0) + 1}"
            with staged(target) as new:
                new.mkdir()
                for name, data in _contents(bundle.path).items():
                    (new / name).write_bytes(data)
                open_checked(new)
            if good:
                link(self.previous, good.name)
        link(self.current, target.name)
        kept = self.current.resolve(), self.previous.resolve()
        for path in self._numbered().values():
            if path.resolve() not in kept:
                with suppress(InputError):  # it holds something that was not put there by `add`
                    STORE.check_target(path)
                    shutil.rmtree(path)
        return target

    def open_previous(self) -> Bundle:
        """The bundle that `roll_back` would return to."""
        if not self.previous.exists():
            raise InputError(f"{self.folder}: has no earlier bundle to roll back to")
        return open_checked(self.previous.resolve())

    def roll_back(self) -> Path:
        """Swap the current bundle with the one before."""
        if not exchange(self.current, self.previous):
            newer = self.current.readlink()
            link(self.current, self.previous.readlink())
            link(self.previous, newer)
        os.sync()
        return self.folder / self.current.readlink()

    def _numbered(self) -> dict[int, Path]:
        paths = self.folder.glob("*")
        return {int(match[1]): path for path in paths if (match := NAME.fullmatch(path.name))}


def _contents(folder: Path) -> dict[str, bytes]:
    """A bundle's own files and its plans, without whatever else lies beside them."""
    names = [STORE.index, *STORE.read(folder)[1], *(path.name for path in folder.glob(PLANS))]
    return {name: (folder / name).read_bytes() for name in names}
