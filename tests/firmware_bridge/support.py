"""What the link's tests share."""

import os
import re
import select
import signal
import time
import tty
from concurrent.futures import ThreadPoolExecutor
from math import nan
from pathlib import Path
from unittest.mock import patch

from edge_sa.cli import main
from edge_sa.firmware_bridge import open_link
from edge_sa.values import Verdict

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
LIBRARY = ROOT / "firmware_bridge" / "c"
PATIENCE_S = 30.0


def verdict(state="normal", cause="", *, t=0.0, score=0.25, health=(), at=(nan,) * 3, **signals):
    return Verdict(t, state, score, cause, health, *at, signals)


def with_causes(state, *causes, lost=()):
    return verdict(state, *causes[:1])._replace(causes=causes, lost=lost)


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.0002)
    return result


def record_at_speed(arguments, drive):
    """Run `edge-sa record` on a clock that `drive(link, clock)` sets, and then press Ctrl-C."""
    clock, links, arguments = Clock(0.0), [], [str(word) for word in arguments]

    def open_on_clock(*settings, **options):
        links.append(open_link(*settings, **options | {"clock": clock}))
        return links[0]

    def operate():
        wait_for(Path(arguments[arguments.index("-o") + 1]).exists)
        try:
            drive(links[0], clock)
        finally:
            signal.raise_signal(signal.SIGINT)

    with patch("edge_sa.runtime.links.open_link", open_on_clock), ThreadPoolExecutor(1) as pool:
        operator = pool.submit(operate)
        assert main(arguments) == 0
        operator.result()


def play(controller, readings, link, clock):
    """Send each reading at its time on `clock`, and wait until the link has taken it."""
    start = controller.bytes_sent
    for reading in readings:
        clock.now = reading.t
        controller.send(reading)
        wait_for(lambda: link.bytes_received >= controller.bytes_sent - start)
        controller.poll()


def learn_bundle(recording, folder, *more):
    assert main(["learn", *map(str, (recording, *more)), "-o", str(folder / "model")]) == 0
    assert main(["export", str(folder / "model"), "-o", str(folder / "bundle")]) == 0
    return folder / "bundle"


def vectors():
    """The frames in the specification's table of test vectors, by name."""
    rows = re.findall(r"^\| `(\w+)` \|.*\| `([0-9a-f]+)` \|$", specification(), re.MULTILINE)
    return {name: bytes.fromhex(digits) for name, digits in rows}


def specification():
    return (ROOT / "docs" / "frames.md").read_text()


class Clock:
    """A clock that a test sets."""

    def __init__(self, now=1000.0):
        self.now = now

    def __call__(self):
        return self.now


class Terminal:
    """The far end of a pseudo-terminal."""

    def __init__(self):
        self.fd, self._far = os.openpty()
        tty.setraw(self._far)
        self.port = os.ttyname(self._far)

    def write(self, data):
        while data:
            data = data[os.write(self.fd, data) :]

    def deliver(self, link, data):
        """Write, and wait until the link has dealt with every byte."""
        expected = link.bytes_received + len(data)
        self.write(data)
        wait_for(lambda: link.bytes_received >= expected)

    def read(self):
        data = b""
        while select.select([self.fd], [], [], 0)[0]:
            data += os.read(self.fd, 65536)
        return data

    def close(self):
        os.close(self.fd)
        os.close(self._far)
