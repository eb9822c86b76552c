"""Writing the service into a system: the running one, or an image that is mounted somewhere."""

import fcntl
import logging
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path

from edge_sa.atomic import check_link, link, staged
from edge_sa.errors import InputError
from edge_sa.runtime.camera_source import CameraSource
from edge_sa.runtime.config import Config, load_config
from edge_sa.runtime.service import units
from edge_sa.runtime.service.config_text import config_text
from edge_sa.runtime.service.devices import stabilise
from edge_sa.runtime.service.slots import BundleSlots

BOOTED = Path("/run/systemd/system")  # exists only where systemd is in charge
ACTIVATION = (
    ("udevadm", "control", "--reload"),
    ("udevadm", "trigger", "--subsystem-match=tty", "--subsystem-match=video4linux"),
    ("systemctl", "daemon-reload"),
    # Never a restart: a service that is running takes an update up by itself, when that is safe.
    ("systemctl", "start", "--no-block", units.UNIT.name),
)

log = logging.getLogger(__name__)


class Installation:
    """`plan` refuses whatever is wrong before `apply` writes anything."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self.live = self._root == Path("/")
        if self.live and not BOOTED.is_dir():
            raise InputError("this system is not run by systemd; write to an image with --root DIR")
        if self.live and os.geteuid():
            raise InputError(
                "installing needs root; use sudo, or write to an image with --root DIR"
            )
        self.slots = BundleSlots(self._at(units.BUNDLES))
        self.config_path = self._at(units.CONFIG)
        self._files: dict[Path, bytes] = {}

    def plan(self, config: Config, python: Path | None) -> None:
        """Work out each file. Without `python`, a unit that is there keeps its interpreter."""
        if config.camera and CameraSource.parse(config.camera).kind == "file":
            config = replace(config, camera=str(Path(config.camera).absolute()))
        config, rules = stabilise(config, self._own_text(units.RULES), self.live)
        texts = {units.RULES: rules, **units.system_files(self._interpreter(python), config)}
        old = {path: self._own_text(path) for path in texts}
        enabled = self._at(units.ENABLED.parent) / units.ENABLED.name
        for path in (enabled, self.slots.current, self.slots.previous):
            check_link(path)
        self._files = {self._at(p): text.encode() for p, text in texts.items() if text != old[p]}
        self._plan_config(config)

    def apply(self) -> list[Path]:
        """Write the files that change, each whole or not at all, and return their paths."""
        for path, data in self._files.items():
            is_copy = path.parent == self.config_path.parent and self.config_path.exists()
            with staged(path, like=self.config_path if is_copy else None) as new:
                new.write_bytes(data)
        return list(self._files)

    def activate(self) -> None:
        """Start the service at every boot and, on the running system, now."""
        link(self._at(units.ENABLED.parent) / units.ENABLED.name, units.UNIT)
        for command in ACTIVATION if self.live else ():
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode:
                raise InputError(f"{shlex.join(command)}: {' '.join(done.stderr.split())}")

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Keep other installations out, and make what is written readable by the service."""
        with ExitStack() as stack:
            stack.callback(os.umask, os.umask(0o022))
            self._root.mkdir(parents=True, exist_ok=True)
            folder = os.open(self._root, os.O_RDONLY)
            stack.callback(os.close, folder)
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield

    def _plan_config(self, config: Config) -> None:
        """A file with the same settings is left alone, and an edited one is kept as a copy."""
        path = self.config_path
        try:
            text = config_text(config).encode()
        except UnicodeEncodeError as error:
            raise InputError(f"{path}: can't hold a name that is not UTF-8") from error
        if path.exists():
            try:
                before = load_config(path)
            except InputError:
                before = None
            if before == config:
                return
            if not before or config_text(before).encode() != path.read_bytes():
                copies = (path.with_name(f"{path.name}.{number}") for number in count(1))
                self._files[next(c for c in copies if not os.path.lexists(c))] = path.read_bytes()
        self._files[path] = text

    def _interpreter(self, python: Path | None) -> str:
        if not (python or self.live) and (kept := units.interpreter(self._own_text(units.UNIT))):
            return kept
        chosen = python or self._default_python()
        text = units.executable(chosen)
        if self.live:
            _check_reachable(chosen)
        elif not python and chosen != units.PYTHON:
            message = "the image has no %s, so the service will run %s; --python names another"
            log.warning(message, units.PYTHON, sys.executable)
        return text

    def _default_python(self) -> Path:
        in_image = os.path.lexists(self._root / units.PYTHON.relative_to("/")) and not self.live
        return units.PYTHON if in_image else Path(sys.executable)

    def _own_text(self, path: Path) -> str:
        path = self._at(path)
        text = path.read_text(errors="replace") if path.exists() else ""
        if text and not text.startswith(units.HEADER):
            raise InputError(f"{path}: was not written by edge-sa, and would be lost; move it away")
        return text

    def _at(self, path: Path) -> Path:
        """An image's absolute links point into this machine, where nothing must be written."""
        inside = self._root / path.relative_to("/")
        if not inside.resolve().is_relative_to(self._root):
            raise InputError(f"{inside}: leads out of {self._root}, to {inside.resolve()}")
        return inside


def _check_reachable(python: Path) -> None:
    for folder in (*python.parents, *python.resolve().parents):
        if not folder.stat().st_mode & 0o001:
            raise InputError(
                f"{python}: the user {units.USER} can't enter {folder}; "
                f"install edge-sa in {units.PYTHON.parents[1]}"
            )
