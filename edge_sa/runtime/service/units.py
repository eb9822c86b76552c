"""Where the service's files go, and the text of those that systemd reads."""

import re
from pathlib import Path

from edge_sa.errors import InputError
from edge_sa.runtime.service.supervision import BAD_CONFIG

USER = "edge-sa"
GROUPS = ("dialout", "video", "render")  # for serial ports, cameras and the GPU
UNIT = Path("/etc/systemd/system/edge-sa.service")
USER_UNIT = UNIT.with_name("edge-sa-user.service")
ENABLED = UNIT.parent / "multi-user.target.wants" / UNIT.name
SYSUSERS = Path("/etc/sysusers.d/edge-sa.conf")
RULES = Path("/etc/udev/rules.d/99-edge-sa.rules")
CONFIG = Path("/etc/edge-sa/edge-sa.toml")
SHELF = Path("/opt/edge-sa/bundles")
PYTHON = Path("/opt/edge-sa/venv/bin/python")  # where the manual puts it
HEADER = "# Written by `edge-sa install`, which replaces this file.\n"

UNIT_TEXT = """\
# Put changes in a drop-in, with `systemctl edit edge-sa`.

[Unit]
Description=edge-sa anomaly monitor
Wants={user_unit}
# It is bound to no device: a lost camera or port is what it must stay up to report.
After={user_unit} nvargus-daemon.service
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart={python} -m edge_sa run {slots} --config {config} --service
SyslogIdentifier=edge-sa
WatchdogSec=10
Restart=always
RestartSec=1
RestartPreventExitStatus={bad_config}
KillMode=mixed
TimeoutStopSec=3

User={user}
SupplementaryGroups={groups}
StateDirectory=edge-sa
WorkingDirectory=%S/edge-sa
Environment=HOME=%S/edge-sa OPENBLAS_NUM_THREADS=1
LimitMEMLOCK=infinity
LimitRTPRIO=99

# No PrivateTmp or PrivateDevices: they hide the CSI camera's socket, the ports and the GPU.
NoNewPrivileges=yes
ProtectSystem=strict
ProtectHome=read-only
ReadWritePaths=/tmp

[Install]
WantedBy=multi-user.target
"""

# The system's own sysusers run is skipped on most boots, and an image's first may be one of them.
USER_UNIT_TEXT = f"""
[Unit]
Description=Create the user of the edge-sa anomaly monitor

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=systemd-sysusers {SYSUSERS}
"""


def system_files(python: Path) -> dict[Path, str]:
    """The text of each file, for a service that runs with this interpreter."""
    unit = UNIT_TEXT.format(
        python=_executable(python),
        user_unit=USER_UNIT.name,
        slots=SHELF,
        config=CONFIG,
        bad_config=BAD_CONFIG,
        user=USER,
        groups=" ".join(GROUPS),
    )
    users = [f'u {USER} - "edge-sa anomaly monitor" /var/lib/edge-sa\n']
    users += [f"m {USER} {group}\n" for group in GROUPS]
    files = {UNIT: unit, USER_UNIT: USER_UNIT_TEXT, SYSUSERS: "".join(users)}
    return {path: HEADER + text for path, text in files.items()}


def _executable(path: Path) -> str:
    text = str(path).replace("%", "%%")
    if not (path.is_absolute() and text.isprintable()) or re.search(r"""["'\\]""", text):
        raise InputError(
            f"{str(path)!r}: systemd runs only an absolute path without quotes, backslashes or "
            "control characters; name another with --python"
        )
    if "$" in text:  # it is plain in the program's path, but expanded in its zeroth argument
        return f'"@{text}" "{text.replace("$", "$$")}"'
    return f'"{text}"' if " " in text else text
