"""What `doctor` checks of the service that is installed on this machine."""

import subprocess
from collections.abc import Iterator
from contextlib import suppress

from edge_sa.errors import InputError
from edge_sa.runtime.config import Config, load_config
from edge_sa.runtime.service import checkup, units
from edge_sa.runtime.service.checkup import FAIL, NOTE, OK, Check

PROPERTIES = "ActiveState,SubState,UnitFileState,StatusText,NRestarts"
JOURNAL = f"see `journalctl -eu {units.UNIT.stem}`"


def unit_status() -> dict[str, str]:
    """`PROPERTIES` as systemd has them, or none if it is not in charge."""
    command = ["systemctl", "show", f"--property={PROPERTIES}", units.UNIT.name]
    with suppress(OSError):
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        return dict(line.partition("=")[::2] for line in done.stdout.splitlines())
    return {}


def pending_edit(installed: Config) -> str:
    """What to say if the configuration in /etc is not the one that the service has."""
    with suppress(InputError):
        if load_config(checkup.in_system(units.CONFIG)) == installed:
            return ""
    return f"{units.CONFIG} has changes that are not in use; run `sudo edge-sa install`"


def check_service(status: dict[str, str], config: Config) -> Iterator[Check]:
    """Whether it starts at boot, is running, and has all of its sensors."""
    if edited := pending_edit(config):
        yield FAIL, "configuration", edited
    if status.get("UnitFileState") != "enabled":
        yield FAIL, "service", "does not start at boot; run `sudo edge-sa install`"
    if status.get("ActiveState") != "active":
        yield FAIL, "service", f"is {status.get('SubState', 'not running')}; {JOURNAL}"
        return
    words = status["StatusText"].split()
    if "no_data" in words or any(word.startswith(("lost:", "stale:")) for word in words):
        fix = f"{JOURNAL}, or stop it and run doctor again"
        yield FAIL, "service", f"lacks a sensor: {status['StatusText']}; {fix}"
    else:
        yield OK, "service", status["StatusText"]
    if int(status["NRestarts"]):
        yield NOTE, "service", f"was restarted {status['NRestarts']} times, counting updates"
