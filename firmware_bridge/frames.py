"""The monitor's side of the `frames` protocol."""

import logging
from collections.abc import Callable, Mapping, Sequence

from edge_sa.firmware_bridge import messages
from edge_sa.firmware_bridge.clock import ControllerClock
from edge_sa.firmware_bridge.framing import Deframer
from edge_sa.firmware_bridge.link import WireLink
from edge_sa.firmware_bridge.messages import Kind, Message
from edge_sa.firmware_bridge.settings import LinkSettings
from edge_sa.values import Advice, Channels, Engagement, Reading, Verdict

SEQUENCES = 2**16
DESCRIBE_S = 3.0  # the time that a controller has to describe its channel groups

log = logging.getLogger(__name__)


class FramesLink(WireLink):
    """Writes nothing until the controller has said hello, so that a boot loader is left alone."""

    def __init__(
        self,
        settings: LinkSettings,
        channels: Mapping[str, tuple[str, ...]] | None,
        actions: Sequence[str],
        on_odometry: Callable[[], None] | None,
        clock: Callable[[], float],
    ) -> None:
        super().__init__(settings, channels, on_odometry, clock)
        self._actions, self._deframer = actions, Deframer()
        self._time = ControllerClock(messages.TICKS_PER_S)
        self._greeted_at: float | None = None
        self._groups: dict[int, tuple[str, tuple[str, ...]]] = {}
        self._sent = 0
        self._latest: Verdict | None = None
        # The alarm's causes and lost sensors, each with the first verdict that carried it.
        self._onsets: dict[str, int] = {}
        self._acknowledged = -1  # the latest verdict that was

    def repeat(self) -> None:
        with self._lock:
            if self._latest:
                self._report(self._latest, self.clock())

    def announce_recording(self) -> None:
        with self._lock:
            if self._greeted_at is not None:
                self._write(messages.encode(Kind.RECORDING))

    def _check(self, now: float) -> None:
        """Do nothing: the controller leads the handshake, and must see a check as silence."""

    def _disconnected(self) -> None:
        self._greeted_at = None
        self._groups.clear()

    def _test_alert(self) -> None:
        if self._greeted_at is not None:
            self._write(messages.encode(Kind.TEST), urgent=True)

    def _report(self, verdict: Verdict, now: float) -> None:
        self._latest, alarm = verdict, verdict.state == "alarm"
        reasons = messages.reasons(verdict)
        self._onsets = {why: self._onsets.get(why, self._sent) for why in reasons if alarm}
        if self._greeted_at is None:
            return
        numbers = {group: number for number, (group, _) in self._groups.items()}
        packet = messages.encode_verdict(
            verdict, self._sent % SEQUENCES, self._is_acknowledged(), numbers
        )
        if self._settings.advice:  # in one packet, so that no queue parts them
            packet += self._advise(verdict.advice, now - self._greeted_at > DESCRIBE_S)
        self._write(packet, urgent=alarm)
        self._sent += 1

    def _advise(self, advice: Advice | None, described: bool) -> bytes:
        """Each value goes by the controller's own numbers, so it can't be taken for another."""
        places = {
            f"{group}:{name}": (number, channel)
            for number, (group, names) in self._groups.items()
            for channel, name in enumerate(names)
        }
        missing = [name for name in self._actions if name not in places]
        if missing and described:
            self._complain(f"the controller has no channel {missing[0]}, so all advice is to stop")
        if missing or not advice or advice.stop:
            return messages.encode_advice(0.0, [])
        named = zip(self._actions, advice.values, strict=True)
        return messages.encode_advice(advice.confidence, [(*places[n], v) for n, v in named])

    def _decode(self, data: bytes, now: float) -> list[Reading]:
        readings = []
        for message in filter(None, map(messages.decode, self._deframer.feed(data))):
            if message.kind == Kind.HELLO:
                self._greet(message.fields[0], now)
            elif self._greeted_at is not None and (reading := self._handle(message, now)):
                readings.append(reading)
        return readings

    def _greet(self, version: int, now: float) -> None:
        self._write(messages.encode(Kind.WELCOME, messages.VERSION))
        if version != messages.VERSION:
            self._disconnected()
            self._complain(
                f"the controller speaks frames version {version}, and this program version "
                f"{messages.VERSION}; build its firmware with this release's C library"
            )
        elif self._greeted_at is None:
            self._greeted_at = now
            self.peer = f"a controller that speaks frames version {version}"
        elif now - self._greeted_at > DESCRIBE_S:
            self._require_groups([group for group, _ in self._groups.values()])

    def _handle(self, message: Message, now: float) -> Reading | None:
        if message.kind == Kind.GROUP and message.fields[0] < messages.MAX_GROUPS:
            self._groups[message.fields[0]] = messages.decode_group(message)
        elif message.kind == Kind.ACKNOWLEDGE:
            self._acknowledge(message.fields[0])
        elif message.kind in (Kind.STATUS, Kind.ODOMETRY, Kind.CHANNELS):
            t = self._time.local(message.fields[0], now)
            if message.kind == Kind.STATUS:
                return Engagement(t, message.fields[1])
            if message.kind == Kind.ODOMETRY:
                return messages.decode_odometry(message, t, self._time.reboots)
            return self._read_channels(message, t)
        return None

    def _read_channels(self, message: Message, t: float) -> Channels | None:
        if message.fields[1] not in self._groups:
            return None
        group, names = self._groups[message.fields[1]]
        values = messages.decode_channels(message)
        if len(values) == len(names):
            return Channels(t, group, names, values)
        self._complain(
            f"the controller names {len(names)} channels in the group {group}, but sends "
            f"{len(values)}; ignoring the group"
        )
        return None

    def _acknowledge(self, sequence: int) -> None:
        """It covers what that verdict carried, for as long as that holds without a break."""
        latest, before = self._sent - 1, self._is_acknowledged()
        self._acknowledged = max(self._acknowledged, latest - (latest - sequence) % SEQUENCES)
        if self._is_acknowledged() and not before:
            log.info("the controller acknowledged the %s alarm", " ".join(self._onsets))

    def _is_acknowledged(self) -> bool:
        return bool(self._onsets) and max(self._onsets.values()) <= self._acknowledged
