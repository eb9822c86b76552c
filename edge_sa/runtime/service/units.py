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
STATE = Path("/var/lib/edge-sa")
ENABLED = UNIT.parent / "multi-user.target.wants" / UNIT.name
SYSUSERS = Path("/etc/sysusers.d/edge-sa.conf")
RULES = Path("/etc/udev/rules.d/99-edge-sa.rules")
CONFIG = Path("/etc/edge-sa/edge-sa.toml")
BUNDLES = Path("/opt/edge-sa/bundles")
PYTHON = Path("/opt/edge-sa/venv/bin/python")  # where the manual puts it
PACKAGED_PYTHON = BUNDLES / "current/runtime/python"
PACKAGED_CONFIG = BUNDLES.with_name("packaged.toml")  # the last that a package has applied
CONSOLES = "*getty*.service.d/edge-sa.conf"  # beside the unit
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
ExecStart={{python}} -m edge_sa run {BUNDLES} --service
SyslogIdentifier=edge-sa
WatchdogSec=10
Restart=always
RestartSec=1
RestartPreventExitStatus={BAD_CONFIG}
KillMode=mixed
TimeoutStopSec=3

User={USER}
SupplementaryGroups={" ".join(GROUPS)}
# Not StateDirectory, with which it can't start on a read-only root.
WorkingDirectory=-{STATE}
Environment=HOME={STATE} STATE_DIRECTORY={STATE} OPENBLAS_NUM_THREADS=1
# Fast DDS's shared memory does not reach the nodes of another user.
Environment=FASTDDS_BUILTIN_TRANSPORTS=UDPv4
LimitMEMLOCK=infinity
LimitRTPRIO=99

# No PrivateTmp or PrivateDevices: they hide the CSI camera's socket, the ports and the GPU.
NoNewPrivileges=yes
ProtectSystem=strict
ProtectHome=read-only
ReadWritePaths=/tmp -{STATE}
# `edge-sa install` allows the network only for a link or a camera that is on it.
RestrictAddressFamilies={{families}}

[Install]
WantedBy=multi-user.target
"""

USER_UNIT_TEXT = f"""
[Unit]
Description=Give the user of the edge-sa anomaly monitor its state folder
ConditionPathIsReadWrite=|{STATE.parent}
ConditionPathIsReadWrite=|{STATE}

[Service]
Type=oneshot
User={USER}
StateDirectory={STATE.name}
ExecStart=/bin/true
"""

CONSOLE_TEXT = f"""# The port is the monitor's.
[Unit]
ConditionPathExists=!{UNIT}
"""


def consoles_on(port: str | None) -> list[str]:
    """The units that may put a login console on a port. nvgetty has the header's UART."""
    device = Path(port).name if port and port.startswith("/dev/tty") else ""
    if not re.fullmatch(r"tty[A-Za-z]+\d+", device) or device.startswith(("ttyUSB", "ttyACM")):
        return []
    getty = f"serial-getty@{device}.service"
    return ["nvgetty.service", getty] if device.startswith("ttyTHS") else [getty]


def console_file(unit: str) -> Path:
    """The drop-in that keeps it from starting."""
    return UNIT.parent / f"{unit}.d/edge-sa.conf"


def needs_network(config: Config) -> bool:
    """Whether the link or the camera may be reached through IP."""
    source = CameraSource.parse(config.camera or "")
    pipeline = source.name if source.kind == "pipeline" else ""
    ends = set(re.findall(r"(?:^|!|\s)\s*(\w+(?:src|sink))(?![\w.=-])", pipeline))
    remote_camera = ends - LOCAL_ELEMENTS or re.search(r"(?<!file)://", pipeline)
    remote_link = config.link.protocol == "ros2" or NETWORK_PORT.match(config.link.port or "")
    return bool(remote_camera or remote_link)


def forbids_network(unit: str) -> bool:
    """Whether the text of a unit keeps the service off the network."""
    return f"RestrictAddressFamilies={LOCAL_FAMILIES}\n" in unit


def interpreter(unit: str) -> str | None:
    """The interpreter in the text of a unit, as `executable` gave it."""
    found = re.search(r"^ExecStart=(.+) -m edge_sa run ", unit, re.MULTILINE)
    return found[1] if found else None


def system_files(python: str, *configs: Config) -> dict[Path, str]:
    """The text of each file, to suit all of `configs`. `python` is from `executable`."""
    network = any(map(needs_network, configs))
    families = f"{LOCAL_FAMILIES} {NETWORK_FAMILIES}" if network else LOCAL_FAMILIES
    unit = UNIT_TEXT.format(python=python, families=families)
    users = [f'u {USER} - "edge-sa anomaly monitor" {STATE}\n']
    users += [f"m {USER} {group}\n" for group in GROUPS]
    files = {UNIT: unit, USER_UNIT: USER_UNIT_TEXT, SYSUSERS: "".join(users)}
    consoles = (unit for config in configs for unit in consoles_on(config.link.port))
    files |= dict.fromkeys(map(console_file, consoles), CONSOLE_TEXT)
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
