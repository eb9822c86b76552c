"""udev rules that give the port and the camera names which outlive a reboot or a replug."""

import logging
import os
import re
from dataclasses import replace
from pathlib import Path

from edge_sa.runtime.camera_source import CameraSource
from edge_sa.runtime.config import Config
from edge_sa.runtime.service.units import HEADER

SYSFS = Path("/sys/class")
PLAIN = re.compile(r"[\w.:+@=/-]+", re.ASCII)  # what udev matches as it is written
SHIFTING = re.compile(r"/dev/(ttyACM|ttyUSB|video)\d+")  # numbered in the order of appearance
# For each role: its subsystem, and what a rule sets beside the name.
ROLES = {
    "link": ("tty", 'GROUP="dialout", MODE="0660", ENV{ID_MM_DEVICE_IGNORE}="1"'),
    "camera": ("video4linux", 'GROUP="video", MODE="0660"'),
}

log = logging.getLogger(__name__)


def stabilise(config: Config, old_rules: str, plugged_in: bool) -> tuple[Config, str]:
    """The configuration with each USB device under its stable name, and the rules for those.

    `plugged_in` says that this machine's devices are the vehicle's.
    """
    rules = HEADER
    if (port := config.link.port) and port.startswith("/dev/"):
        port, rule = _name("link", port, old_rules, plugged_in)
        config, rules = replace(config, link=replace(config.link, port=port)), rules + rule
    if config.camera and (source := CameraSource.parse(config.camera)).kind == "device":
        device, rule = _name("camera", source.name, old_rules, plugged_in)
        if device != source.name:
            config = replace(config, camera=f"{device}:{source.mode}" if source.mode else device)
        rules += rule
    return config, rules


def _name(role: str, device: str, old_rules: str, plugged_in: bool) -> tuple[str, str]:
    (subsystem, settings), alias = ROLES[role], f"/dev/edge-sa/{role}"
    naming = f'SYMLINK+="edge-sa/{role}"'
    if device == alias:
        return alias, "".join(line for line in old_rules.splitlines(True) if naming in line)
    if plugged_in and (match := _usb_identity(subsystem, device)):
        device = alias
    else:
        name = device.removeprefix("/dev/")
        key = "SYMLINK" if "/" in name else "KERNEL"
        match = f'{key}=="{name}"' if PLAIN.fullmatch(name) else ""
        if SHIFTING.fullmatch(device):
            log.warning(
                "%s may have another number after a replug; install again on the board with it "
                "plugged in, or name it by /dev/serial/by-id or /dev/v4l/by-id",
                device,
            )
    return device, match and f'SUBSYSTEM=="{subsystem}", {match}, {naming}, {settings}\n'


def _usb_identity(subsystem: str, device: str) -> str:
    """The keys that match this very device: by its serial number, or else by its socket."""
    node = (SYSFS / subsystem / Path(os.path.realpath(device)).name).resolve()
    usb = next((parent for parent in node.parents if (parent / "idVendor").exists()), None)
    if usb is None:
        return ""
    serial = _attribute(usb / "serial")
    interface = usb / node.relative_to(usb).parts[0]
    keys = {
        "ATTRS{idVendor}": _attribute(usb / "idVendor"),
        "ATTRS{idProduct}": _attribute(usb / "idProduct"),
        "ATTRS{serial}": serial,
        "ATTRS{devpath}": "" if serial else _attribute(usb / "devpath"),
        # An autopilot can have two ports, and a camera has a second node for its metadata.
        "ENV{ID_USB_INTERFACE_NUM}": _attribute(interface / "bInterfaceNumber"),
        "ATTR{index}": _attribute(node / "index"),
    }
    return ", ".join(f'{key}=="{value}"' for key, value in keys.items() if value)


def _attribute(path: Path) -> str:
    """Empty where it is absent, or is not plain enough for a rule."""
    value = path.read_text(errors="replace").strip() if path.exists() else ""
    return value if PLAIN.fullmatch(value) else ""
