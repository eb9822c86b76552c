"""An emulated 64-bit ARM board, and a simulated cart on its USB serial adapter."""

import os
import re
import select
import socket
import subprocess
import threading
import time
from contextlib import closing

from edge_sa.firmware_bridge.controller import Controller
from edge_sa.simulator import Drive
from edge_sa.values import Engagement, Odometry

PATIENCE_S = 400


def until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return result


class Cart:
    """It drives laps in real time, unless it is `stalled` or not `engaged`."""

    def __init__(self):
        self.engaged, self.stalled, self.reports = True, False, []
        self.controller = Controller({"control": ("steering", "throttle")})
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._drive)
        self._thread.start()

    def hears(self, state):
        """Wait for a new verdict in this state."""
        self.reports.clear()
        return until(lambda: next((r for r in self.reports if r.state == state), None))

    def close(self):
        self._closing.set()
        self._thread.join()
        self.controller.close()

    def _drive(self):
        samples = Drive(seconds=3600, seed=5, camera=False).stream()
        poses = (sample for sample in samples if isinstance(sample, Odometry))
        pose, following, t = next(poses), next(poses), time.monotonic()
        period = following.t - pose.t
        while not self._closing.wait((t := t + period) - time.monotonic()):
            pose = pose._replace(vx=0, vy=0) if self.stalled else next(poses)
            self.controller.send(Engagement(t, self.engaged))
            self.controller.send(pose._replace(t=t))
            self.reports += self.controller.poll()


class Machine:
    """It has no network. Killing it loses what the guest has not written, as a power cut does."""

    def __init__(self, folder, cart):
        self.folder, self.cart, self.adapter = folder, cart, "first"
        self._process = None

    def boot(self, access="rw"):
        self.cut_power()
        folder, kernel = self.folder, "console=ttyAMA0 quiet loglevel=0 systemd.show_status=0"
        command = ["qemu-system-aarch64", "-M", "virt", "-cpu", "cortex-a76", "-m", "1024"]
        command += ["-accel", "tcg", "-nic", "none", "-display", "none", "-no-reboot"]
        command += ["-kernel", folder / "kernel", "-initrd", folder / "initrd"]
        command += ["-append", f"{kernel} access={access}", "-serial", "stdio"]
        command += ["-drive", f"file={folder}/disk,format=raw,if=virtio"]
        command += ["-monitor", f"unix:{folder}/monitor,server,nowait", "-device", "qemu-xhci"]
        command += ["-chardev", f"serial,id=cart,path={self.cart.controller.port}"]
        command += ["-device", self._adapter()]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._read("console is ready")

    def run(self, command, status=0):
        """Return what a command prints."""
        self._type(f"{command}; echo status=$?=")
        output, ended = self._read(r"(?s)(.*)status=(\d+)=").groups()
        assert status in (None, int(ended)), output
        return output.replace("\r", "").strip()

    def cut_power_when(self, condition, command):
        """Start a command, and stop dead as soon as the shell finds the condition true."""
        cut = "echo b > /proc/sysrq-trigger"
        self._type(f"{command} > /dev/null 2>&1 & until {condition}; do sleep 0.05; done; {cut}")
        self._process.wait(PATIENCE_S)

    def cut_power(self):
        if self._process:
            with self._process:
                self._process.kill()

    def unplug(self):
        self._monitor("device_del adapter")
        self.run("while [ -e /dev/serial/by-id ]; do sleep 0.2; done")

    def plug(self):
        self._monitor(f"device_add {self._adapter()}")
        self.run(f"until [ -e /dev/serial/by-id/*{self.adapter}* ]; do sleep 0.2; done")

    def _adapter(self):
        return f"usb-serial,id=adapter,chardev=cart,serial={self.adapter}"

    def _monitor(self, command):
        with closing(socket.socket(socket.AF_UNIX)) as monitor:
            monitor.connect(f"{self.folder}/monitor")
            monitor.sendall(f"{command}\n".encode())
            answer = b""
            while answer.count(b"(qemu)") < 2:
                answer += monitor.recv(4096)

    def _type(self, line):
        os.write(self._process.stdin.fileno(), f"{line}\n".encode())

    def _read(self, pattern):
        text, console = "", self._process.stdout
        while not (match := re.search(pattern, text)):
            assert select.select([console], [], [], PATIENCE_S)[0], text
            data = os.read(console.fileno(), 65536)
            assert data, text
            text += data.decode(errors="replace")
        return match
