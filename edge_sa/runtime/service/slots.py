"""The installed bundles: a folder with links to the current one, and to the one before.

Each has the configuration that goes with it, so that one rename switches both.
"""

import logging
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from edge_sa.atomic import exchange, link, staged, sync
from edge_sa.bundle import PLANS, STORE, Bundle
from edge_sa.errors import InputError
from edge_sa.runtime.selfcheck import check_bundle

NAME = re.compile(r"bundle-(\d+)")  # numbered, as the board's date can't be trusted
# Beside a bundle's own files. The last is a link to the code, if that came in a package.
CONFIG, RULES, RUNTIME = "edge-sa.toml", "edge-sa.rules", "runtime"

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

    def prepare(
        self, bundle: Bundle, files: Mapping[str, bytes], runtime: Path | None, like: Path | None
    ) -> Path:
        """Copy a checked bundle here with these `files`, unless the current one is the same.

        `runtime` is the link's target, and the configuration gets the permissions of `like`.
        """
        current, contents = self.current.resolve(), {**bundle_files(bundle.path), **files}
        with suppress(InputError, OSError):
            own = {name: (current / name).read_bytes() for name in files}
            if {**bundle_files(current), **own} == contents and runtime_of(current) == runtime:
                return current
        target = self.folder / f"bundle-{max(self._numbered(), default=0) + 1}"
        with staged(target) as new:
            new.mkdir()
            for name, data in contents.items():
                with staged(new / name, like if name == CONFIG else None) as file:
                    file.write_bytes(data)
            if runtime:
                link(new / RUNTIME, runtime)
            open_checked(new)
        return target

    def switch(self, target: Path) -> None:
        """Make it current in one step. The last good one becomes previous."""
        before = self.current.resolve()
        if target != self.previous.resolve():
            with suppress(InputError):
                if target != before:
                    link(self.previous, open_checked(before).path.name)
            link(self.current, target.name)
        elif not exchange(self.current, self.previous):
            link(self.current, target.name)
            link(self.previous, before.name)
        sync(self.folder)

    def prune(self) -> None:
        """Remove the others, and what an interrupted installation left."""
        kept = self.current.resolve(), self.previous.resolve()
        for path in self._numbered().values():
            if path.resolve() not in kept:
                for name in (CONFIG, RULES, RUNTIME):
                    (path / name).unlink(missing_ok=True)
                with suppress(InputError):  # it holds something that was not put there by `prepare`
                    STORE.check_target(path)
                    shutil.rmtree(path)
        for path in self.folder.glob(".bundle-*.*"):
            shutil.rmtree(path)

    def open_previous(self) -> Bundle:
        """The bundle that a rollback would return to."""
        if not self.previous.exists():
            raise InputError(f"{self.folder}: has no earlier bundle to roll back to")
        return open_checked(self.previous.resolve())

    def _numbered(self) -> dict[int, Path]:
        paths = self.folder.glob("*")
        return {int(match[1]): path for path in paths if (match := NAME.fullmatch(path.name))}


def runtime_of(slot: Path) -> Path | None:
    """The target of its link to a package's code."""
    return (slot / RUNTIME).readlink() if (slot / RUNTIME).is_symlink() else None


def bundle_files(folder: Path) -> dict[str, bytes]:
    """A bundle's own files and its plans, without whatever else lies beside them."""
    names = [STORE.index, *STORE.read(folder)[1], *(path.name for path in folder.glob(PLANS))]
    return {name: (folder / name).read_bytes() for name in names}
