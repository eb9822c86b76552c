"""Serial and UDP ports that never block, and what to tell a user when one will not open."""

import errno
import os
import socket
import termios
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import serial

from edge_sa.errors import InputError

READ_BYTES = 65536
STABLE_NAMES = Path("/dev/serial/by-id")


class Port(Protocol):
    """A byte pipe. `read` and `write` raise OSError once the device is gone."""

    name: str  # the name by which to open the same device again

    def fileno(self) -> int:
        """Return the descriptor to wait on."""

    def read(self) -> bytes:
        """Return what has arrived. Call it only when the descriptor is readable."""

    def write(self, data: bytes) -> int:
        """Write what fits now, and return how many bytes that was."""

    def backlog(self) -> int:
        """Return how many written bytes the driver has yet to transmit."""

    def close(self) -> None:
        """Release the device."""


def open_port(name: str, baud: int) -> Port:
    """Open a device path, `udpin:ADDRESS:PORT` or `udpout:ADDRESS:PORT`."""
    return (
        UdpPort(name) if name.startswith(("udp:", "udpin:", "udpout:")) else SerialPort(name, baud)
    )


class SerialPort:
    """A serial device, locked against other programs."""

    def __init__(self, path: str, baud: int) -> None:
        consoles = [holder for holder in _holders(path) if "getty" in holder]
        if consoles:
            raise InputError(
                f"{path}: a login console, {consoles[0]}, holds the port; {_free(path)}"
            )
        try:
            self._serial = serial.Serial(path, baud, timeout=0, exclusive=True)
        except (OSError, ValueError, termios.error) as error:
            raise InputError(f"{path}: {_explain(path, error)}") from error
        self.name = _stable_name(path)

    def fileno(self) -> int:
        return self._serial.fileno()

    def read(self) -> bytes:
        return self._serial.read(READ_BYTES)

    def write(self, data: bytes) -> int:
        # pyserial's own write spins while the driver's buffer is full.
        try:
            return os.write(self.fileno(), data)
        except BlockingIOError:
            return 0

    def backlog(self) -> int:
        return self._serial.out_waiting

    def close(self) -> None:
        with suppress(OSError, termios.error):
            if self.backlog():  # closing waits for unsent bytes, which may never leave
                self._serial.reset_output_buffer()
        self._serial.close()


class UdpPort:
    """`udpout` talks to one address. `udpin` listens on one, and answers the latest sender."""

    def __init__(self, name: str) -> None:
        kind, _, address = name.partition(":")
        host, _, number = address.rpartition(":")
        if kind == "udp" or not host or not number.isdecimal():
            raise InputError(f"{name}: write udpin:ADDRESS:PORT or udpout:ADDRESS:PORT")
        self.name = name
        self._peer: tuple[str, int] | None = None
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        try:
            if kind == "udpin":
                self._socket.bind((host, int(number)))
            else:
                self._socket.connect((host, int(number)))
                self._peer = self._socket.getpeername()
        except (OSError, OverflowError) as error:
            self._socket.close()
            busy = getattr(error, "errno", None) == errno.EADDRINUSE
            fix = "another program holds the port; stop it, or choose another port"
            raise InputError(f"{name}: {fix if busy else error}") from error

    def fileno(self) -> int:
        return self._socket.fileno()

    def read(self) -> bytes:
        try:
            data, self._peer = self._socket.recvfrom(READ_BYTES)
        except (BlockingIOError, ConnectionRefusedError):
            return b""
        return data

    def write(self, data: bytes) -> int:
        try:
            return self._socket.sendto(data, self._peer) if self._peer else len(data)
        except (BlockingIOError, ConnectionRefusedError):
            return 0

    def backlog(self) -> int:
        return 0

    def close(self) -> None:
        self._socket.close()


def _explain(path: str, error: Exception) -> str:
    code = getattr(error, "errno", None)
    if code in (errno.ENOENT, errno.ENODEV, errno.ENXIO):
        present = ", ".join(map(str, sorted(STABLE_NAMES.glob("*"))))
        return "no such port; " + (f"try {present}" if present else "check the cable and the name")
    if code in (errno.EACCES, errno.EPERM) and _is_console(path):
        return f"a login console has taken the port; {_free(path)}"
    if code in (errno.EACCES, errno.EPERM):
        return "no permission; run `sudo usermod -aG dialout $USER` and log in again"
    if code in (errno.EAGAIN, errno.EBUSY):
        holders = ", ".join(_holders(path)) or "another program"
        return f"the port is held by {holders}; stop that, or share the port through a router"
    return f"not usable as a serial port ({error})"


def _is_console(path: str) -> bool:
    """Only root can see the getty itself, but it leaves the device to the group tty."""
    with suppress(OSError, KeyError):
        return Path(path).group() == "tty" and not Path(path).resolve().is_relative_to("/dev/pts")
    return False


def _free(path: str) -> str:
    units = f"nvgetty serial-getty@{Path(path).resolve().name}"
    return f"free it with `sudo systemctl disable --now {units}`, or `sudo edge-sa install`"


def _holders(path: str) -> list[str]:
    """Name the processes that have the device open, as far as this user may see them."""
    device = Path(os.path.realpath(path))
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if any(_points_to(link, device) for link in (process / "fd").iterdir()):
                found.append(f"{(process / 'comm').read_text().strip()} (pid {process.name})")
    return found


def _points_to(link: Path, device: Path) -> bool:
    try:
        return link.readlink() == device
    except OSError:
        return False


def _stable_name(path: str) -> str:
    """Return udev's name for a USB device, which outlives a change from ttyACM0 to ttyACM1."""
    if Path(path).is_symlink():  # a name such as /dev/edge-sa/link may pass to another adapter
        return path
    device = Path(path).resolve()
    return next((str(link) for link in STABLE_NAMES.glob("*") if link.resolve() == device), path)
