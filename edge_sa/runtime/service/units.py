"""Where the service's files go, and the text of those that systemd reads."""

import re
from pathlib import Path

from edge_sa.errors import InputError
from edge_sa.runtime.camera_source import CameraSource
from edge_sa.runtime.config import Config
from edge_sa.runtime.service.supervision import BAD_CONFIG

USER = "edge-sa"
GROUPS = ("dialout", "video", "render")  # for serial ports, cameras and the GPU
UNIT = Path("/etc/systemd/system/edge-sa.service")
USER_UNIT = UNIT.with_name("edge-sa-user.service")
ENABLED = UNIT.parent / "multi-user.target.wants" / UNIT.name
SYSUSERS = Path("/etc/sysusers.d/edge-sa.conf")
RULES = Path("/etc/udev/rules.d/99-edge-sa.rules")
CONFIG = Path("/etc/edge-sa/edge-sa.toml")
BUNDLES = Path("/opt/edge-sa/bundles")
PYTHON = Path("/opt/edge-sa/venv/bin/python")  # where the manual puts it
HEADER = "# Written by `edge-sa install`, which replaces this file.\n"

# systemd, the journal, Argus and CUDA are reached through Unix sockets, and udev through netlink.
LOCAL_FAMILIES, NETWORK_FAMILIES = "AF_UNIX AF_NETLINK", "AF_INET AF_INET6"
NETWORK_PORT = re.compile(r"(udp|tcp)\w*:")
# GStreamer has too many elements that use the network to list those instead.
LOCAL_ELEMENTS = {"nvarguscamerasrc", "nvv4l2camerasrc", "v4l2src", "libcamerasrc", "videotestsrc"}
LOCAL_ELEMENTS |= {"filesrc", "multifilesrc", "shmsrc"}
LOCAL_ELEMENTS |= {"appsink", "fakesink", "filesink", "shmsink"}

UNIT_TEXT = f"""\
# Put changes in a drop-in, with `systemctl edit edge-sa`.

[Unit]
Description=edge-sa anomaly monitor
Wants={USER_UNIT.name}
# It is bound to no device: a lost camera or port is what it must stay up to report.
After={USER_UNIT.name} nvargus-daemon.service
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart={{python}} -m edge_sa run {BUNDLES} --config {CONFIG} --service
SyslogIdentifier=edge-sa
WatchdogSec=10
Restart=always
RestartSec=1
RestartPreventExitStatus={BAD_CONFIG}
KillMode=mixed
TimeoutStopSec=3

User={USER}
SupplementaryGroups={" ".join(GROUPS)}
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
# `edge-sa install` allows the network only for a link or a camera that is on it.
RestrictAddressFamilies={{families}}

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


def needs_network(config: Config) -> bool:
    """Whether the link or the camera may be reached through IP."""
    source = CameraSource.parse(config.camera or "")
    pipeline = source.name if source.kind == "pipeline" else ""
    ends = set(re.findall(r"(?:^|!|\s)\s*(\w+(?:src|sink))(?![\w.=-])", pipeline))
    remote_camera = ends - LOCAL_ELEMENTS or re.search(r"(?<!file)://", pipeline)
    return bool(remote_camera or NETWORK_PORT.match(config.link.port or ""))


def forbids_network(unit: str) -> bool:
    """Whether the text of a unit keeps the service off the network."""
    return f"RestrictAddressFamilies={LOCAL_FAMILIES}\n" in unit


def interpreter(unit: str) -> str | None:
    """The interpreter in the text of a unit, as `executable` gave it."""
    found = re.search(r"^ExecStart=(.+) -m edge_sa run ", unit, re.MULTILINE)
    return found[1] if found else None


def system_files(python: str, config: Config) -> dict[Path, str]:
    """The text of each file. `python` is from `executable`."""
    families = f"{LOCAL_FAMILIES} {NETWORK_FAMILIES}" if needs_network(config) else LOCAL_FAMILIES
    unit = UNIT_TEXT.format(python=python, families=families)
    users = [f'u {USER} - "edge-sa anomaly monitor" /var/lib/edge-sa\n']
    users += [f"m {USER} {group}\n" for group in GROUPS]
    files = {UNIT: unit, USER_UNIT: USER_UNIT_TEXT, SYSUSERS: "".join(users)}
    return {path: HEADER + text for path, text in files.items()}


def executable(path: Path) -> str:
    """A program's path as `ExecStart` takes it."""
    text = str(path).replace("%", "%%")
    if not (path.is_absolute() and text.isprintable()) or re.search(r"""["'\\]""", text):
        raise InputError(
            f"{str(path)!r}: systemd runs only an absolute path without quotes, backslashes or "
            "control characters; name another with --python"
        )
    if "$" in text:  # it is plain in the program's path, but expanded in its zeroth argument
        return f'"@{text}" "{text.replace("$", "$$")}"'
    return f'"{text}"' if " " in text else text
