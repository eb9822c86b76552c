"""Writing the service into a system: the running one, or an image that is mounted somewhere."""

import fcntl
import logging
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from edge_sa.atomic import check_link, link, staged
from edge_sa.bundle import Bundle
from edge_sa.errors import InputError
from edge_sa.runtime.camera_source import CameraSource
from edge_sa.runtime.config import Config, load_config
from edge_sa.runtime.service import slots, units
from edge_sa.runtime.service.config_text import config_text
from edge_sa.runtime.service.devices import stabilise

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
    """`plan` refuses whatever is wrong before `apply` writes anything.

    Without a `root` it is the running system. The root "/" of one that is not running is a chroot.
    """

    def __init__(self, root: Path | None) -> None:
        self.root = root.resolve() if root else Path("/")
        self.live = self.root == Path("/") and BOOTED.is_dir()
        if not (root or self.live):
            raise InputError("this system is not run by systemd; write to an image with --root DIR")
        if self.live and os.geteuid():
            raise InputError(
                "installing needs root; use sudo, or write to an image with --root DIR"
            )
        self.slots = slots.BundleSlots(self._at(units.BUNDLES))
        self.config_path = self._at(units.CONFIG)

    def plan(
        self, config: Config, python: Path | None, runtime: Path | None, returns: bool
    ) -> None:
        """Work out each file. Without `python`, a unit that is there keeps its interpreter.

        `runtime` is a package's code. If it `returns` to the previous slot, `config` is that's.
        """
        if config.camera and CameraSource.parse(config.camera).kind == "file":
            config = replace(config, camera=str(Path(config.camera).absolute()))
        self._returns, old_rules = returns, self._own_text(units.RULES)
        rules, stored = old_rules, self.slots.previous / slots.RULES
        rules = stored.read_text() if returns and stored.exists() else rules
        config, rules = stabilise(config, rules, self.live)
        self._runtime = runtime or slots.runtime_of(self.slots.current)
        self._config = config
        interpreter = str(units.PACKAGED_PYTHON) if runtime else self._interpreter(python)
        self._after = {units.RULES: rules, **units.system_files(interpreter, config)}
        # Until the switch, the system must suit the configuration that runs as well.
        both = [config]
        with suppress(InputError):
            both.append(load_config(self.installed_config()))
        lines = dict.fromkeys((rules + old_rules).splitlines(keepends=True))
        self._during = {units.RULES: "".join(lines), **units.system_files(interpreter, *both)}
        for path in self._during:
            self._own_text(path)
        enabled = self._at(units.ENABLED.parent) / units.ENABLED.name
        for path in (enabled, self.slots.current, self.slots.previous):
            check_link(path)
        self._config_files = self._plan_config(config)

    def installed_config(self, previous: bool = False) -> Path:
        """That of the current slot, or the previous one. A slot of 0.1.0 has none of its own."""
        own = (self.slots.previous if previous else self.slots.current) / slots.CONFIG
        return own if own.exists() else self.config_path

    def apply(self, bundle: Bundle) -> list[Path]:
        """Install, so that a power cut at any point leaves the old service or the new one.

        Return the paths of the files that have changed.
        """
        like = self.config_path if self.config_path.exists() else None
        self._complete_slots(like)
        target = self.slots.previous.resolve()
        if self._returns:
            self._at(units.PACKAGED_CONFIG).unlink(missing_ok=True)
        else:
            files = {slots.CONFIG: config_text(self._config), slots.RULES: self._after[units.RULES]}
            encoded = {name: text.encode() for name, text in files.items()}
            target = self.slots.prepare(bundle, encoded, self._runtime, like)
        written = self._write(self._during)
        # Now and not at boot, when the root may be read-only.
        run_program("systemd-sysusers", f"--root={self.root}", units.SYSUSERS.name)
        for path, data in self._config_files.items():
            with staged(path, like) as new:
                new.write_bytes(data)
        self.slots.switch(target)
        link(self._at(units.ENABLED.parent) / units.ENABLED.name, units.UNIT)
        written += self._write(self._after)
        needed = {*map(self._at, self._after)}
        for path in {*self._at(units.UNIT.parent).glob(units.CONSOLES)} - needed:
            path.unlink()
        self.slots.prune()
        return [*dict.fromkeys([*written, *self._config_files])]

    def activate(self) -> None:
        """On the running system, start the service now."""
        if not self.live:
            return
        for unit in units.consoles_on(self._config.link.port):
            with suppress(InputError):  # most systems have no such unit
                run_program("systemctl", "stop", unit)
        for command in ACTIVATION:
            run_program(*command)

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Keep other installations out, and make what is written readable by the service."""
        with ExitStack() as stack:
            stack.callback(os.umask, os.umask(0o022))
            self.root.mkdir(parents=True, exist_ok=True)
            folder = os.open(self.root, os.O_RDONLY)
            stack.callback(os.close, folder)
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield

    def _complete_slots(self, like: Path | None) -> None:
        """Give slots from before an upgrade what the new unit will look for in them."""
        for slot in filter(Path.exists, (self.slots.current, self.slots.previous)):
            if like and not (slot / slots.CONFIG).exists():
                with staged(slot / slots.CONFIG, like) as new:
                    new.write_bytes(like.read_bytes())
            if self._runtime and not slots.runtime_of(slot):
                link(slot / slots.RUNTIME, self._runtime)

    def _write(self, texts: Mapping[Path, str]) -> list[Path]:
        """Each file that changes is written whole or not at all."""
        changed = {path: text for path, text in texts.items() if text != self._own_text(path)}
        for path, text in changed.items():
            with staged(self._at(path)) as new:
                new.write_text(text, encoding="utf-8")
        return [*map(self._at, changed)]

    def _plan_config(self, config: Config) -> dict[Path, bytes]:
        """A file with the same settings is left alone, and an edited one is kept as a copy."""
        path, files = self.config_path, {}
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
                return {}
            if not before or config_text(before).encode() != path.read_bytes():
                copies = (path.with_name(f"{path.name}.{number}") for number in count(1))
                files[next(c for c in copies if not os.path.lexists(c))] = path.read_bytes()
        return files | {path: text}

    def _interpreter(self, python: Path | None) -> str:
        kept = units.interpreter(self._own_text(units.UNIT))
        if kept and not python and (self._runtime or not self.live):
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
        in_image = os.path.lexists(self.root / units.PYTHON.relative_to("/")) and not self.live
        return units.PYTHON if in_image else Path(sys.executable)

    def _own_text(self, path: Path) -> str:
        path = self._at(path)
        text = path.read_text(errors="replace") if path.exists() else ""
        if text and not text.startswith(units.HEADER):
            raise InputError(f"{path}: was not written by edge-sa, and would be lost; move it away")
        return text

    def _at(self, path: Path) -> Path:
        """An image's absolute links point into this machine, where nothing must be written."""
        inside = self.root / path.relative_to("/")
        if not inside.resolve().is_relative_to(self.root):
            raise InputError(f"{inside}: leads out of {self.root}, to {inside.resolve()}")
        return inside


def run_program(*command: str) -> None:
    """A failure is refused in the program's own words."""
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise InputError(f"{shlex.join(command)}: {' '.join(done.stderr.split())}")


def _check_reachable(python: Path) -> None:
    for folder in (*python.parents, *python.resolve().parents):
        if not folder.stat().st_mode & 0o001:
            raise InputError(
                f"{python}: the user {units.USER} can't enter {folder}; "
                f"install edge-sa in {units.PYTHON.parents[1]}"
            )
