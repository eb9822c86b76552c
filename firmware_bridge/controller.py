"""A stand-in for the controller's side of `frames`, on a pseudo-terminal."""

import os
import select
import time
import tty
from collections.abc import Callable, Mapping
from contextlib import suppress
from math import inf

from edge_sa.firmware_bridge import messages
from edge_sa.firmware_bridge.framing import Deframer
from edge_sa.firmware_bridge.messages import Kind, Report
from edge_sa.firmware_bridge.port import READ_BYTES
from edge_sa.values import Channels, Odometry, Reading

__all__ = ["Controller", "Report"]

HELLO_S = 0.25
ADVICE_S = 0.5  # for which advice holds


class Controller:
    """Plays the vehicle. Give `port` to the link; a reading's `t` is the controller's clock."""

    def __init__(
        self,
        channels: Mapping[str, tuple[str, ...]] | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.confidence = 0.0  # of the latest advice
        self._advice: dict[str, float] = {}
        self._clock, self._advised_at = clock, -inf
        self._names = {
            (number, channel): f"{group}:{name}"
            for number, (group, names) in enumerate((channels or {}).items())
            for channel, name in enumerate(names)
        }
        self.test_alerts = self.recording_notices = self.bytes_sent = 0
        self._groups = dict(enumerate(channels or ()))
        self._numbers = {group: number for number, group in self._groups.items()}
        self._hello = messages.encode(Kind.HELLO, messages.VERSION) + b"".join(
            messages.encode_group(number, group, names)
            for number, (group, names) in enumerate((channels or {}).items())
        )
        self._hello_t = -inf
        self._welcomed = False
        self._engaged: bool | None = None
        self._deframer = Deframer()
        # Holding the far end open too lets the terminal outlive a link that closes it.
        self._near, self._far = os.openpty()
        tty.setraw(self._far)
        os.set_blocking(self._near, False)
        self.port = os.ttyname(self._far)

    def send(self, reading: Reading) -> None:
        """Send odometry, channels or engagement, after the hello if one is due."""
        due = not self._welcomed or abs(reading.t - self._hello_t) >= HELLO_S
        if isinstance(reading, Odometry):
            packet = messages.encode_odometry(reading)
        elif isinstance(reading, Channels):
            number = self._numbers[reading.group]
            packet = messages.encode_channels(reading.t, number, reading.values)
        else:
            packet, self._engaged = b"", reading.engaged
        if self._engaged is not None and (due or not packet):
            packet = messages.encode(Kind.STATUS, messages.ticks(reading.t), self._engaged) + packet
        if due:
            packet, self._hello_t = self._hello + packet, reading.t
        self.write(packet)

    def greet(self, timeout: float) -> None:
        """Say hello, and wait up to `timeout` seconds for the monitor's welcome."""
        self.write(self._hello)
        while not self._welcomed and select.select([self._near], [], [], timeout)[0]:
            self._read()

    def advice(self) -> dict[str, float]:
        """The value advised for each GROUP:NAME. None at all means stop, as it does when stale."""
        return self._advice if self._clock() - self._advised_at < ADVICE_S else {}

    def acknowledge(self, report: Report) -> None:
        """Acknowledge the alarm that `report` is part of."""
        self.write(messages.encode(Kind.ACKNOWLEDGE, report.sequence))

    def write(self, data: bytes) -> None:
        """Put raw bytes on the wire. As on a real one, they are lost if nobody reads them."""
        with suppress(BlockingIOError):
            self.bytes_sent += os.write(self._near, data)

    def poll(self, timeout: float = 0.0) -> list[Report]:
        """Return the verdicts that have arrived, waiting up to `timeout` seconds for the first."""
        deadline = time.monotonic() + timeout
        reports: list[Report] = []
        while True:
            wait = 0.0 if reports else max(0.0, deadline - time.monotonic())
            if select.select([self._near], [], [], min(wait, HELLO_S))[0]:
                reports += self._read()
            elif wait <= HELLO_S:
                return reports
            else:
                self.write(self._hello)

    def close(self) -> None:
        """Remove the terminal, as unplugging would."""
        os.close(self._near)
        os.close(self._far)

    def _read(self) -> list[Report]:
        reports = []
        bodies = self._deframer.feed(os.read(self._near, READ_BYTES))
        for message in filter(None, map(messages.decode, bodies)):
            if message.kind == Kind.WELCOME:
                self._welcomed = message.fields[0] == messages.VERSION
            elif message.kind == Kind.TEST:
                self.test_alerts += 1
            elif message.kind == Kind.RECORDING:
                self.recording_notices += 1
            elif message.kind == Kind.VERDICT and self._welcomed:
                reports.append(messages.decode_verdict(message, self._groups))
            elif message.kind == Kind.ADVICE and self._welcomed:
                self.confidence, actions = messages.decode_advice(message)
                self._advice = {self._names[group, channel]: v for group, channel, v in actions}
                self._advised_at = self._clock()
        return reports
