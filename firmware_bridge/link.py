"""What all protocols share, and a thread that drains a port and reopens it when it is lost."""

import logging
import select
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress

from edge_sa.errors import InputError
from edge_sa.firmware_bridge.motion import MotionCheck
from edge_sa.firmware_bridge.outbox import Outbox
from edge_sa.firmware_bridge.port import Port, open_port
from edge_sa.firmware_bridge.settings import LinkSettings
from edge_sa.telemetry import CLOCK
from edge_sa.topics import Topics
from edge_sa.values import Channels, Odometry, Reading, Verdict

MAX_READINGS = 4096  # beyond this the oldest are dropped
IDLE_S = 0.02  # how soon the thread sees a waiting packet or a request to stop
FLUSH_S = 0.002
REOPEN_S = 0.25
ZERO_RUN = bytes(64)  # longer than anything that a healthy stream starts with
MAX_PROBLEMS = 64
MAX_ERRORS = 10  # without a reading between them, after which reception is given up

log = logging.getLogger(__name__)


def select_columns(reading: Channels, names: tuple[str, ...]) -> Channels:
    """Return these columns of a reading, in this order."""
    values = dict(zip(reading.names, reading.values, strict=True))
    return reading._replace(names=names, values=tuple(values[name] for name in names))


class LiveLink(ABC):
    """A `Link` whose own thread receives. Its readings' times are on `clock`."""

    _thread: threading.Thread

    def __init__(
        self,
        name: str,
        channels: Mapping[str, tuple[str, ...]] | None,
        on_odometry: Callable[[], None] | None,
        clock: Callable[[], float],
    ) -> None:
        self.clock = clock
        self.bytes_received = 0  # or messages, where there are no bytes to see
        self.peer = ""  # who answered, in words
        self.problems: list[str] = []  # each is logged once
        self.notes: list[str] = []  # what `check` found that may be a problem
        self.coordinates = ""  # of the odometry, as a recording names them, if the protocol says
        self.topics: Topics | None = None
        self._name, self._channels, self._on_odometry = name, channels, on_odometry
        self._inbox: deque[Reading] = deque(maxlen=MAX_READINGS)
        self._motion = MotionCheck()
        self._closing = threading.Event()

    @property
    def origin(self) -> tuple[float, float, float] | None:
        """The latitude, longitude and altitude of position zero, if the link knows them."""
        return None

    @property
    def is_open(self) -> bool:
        """False while its port is gone, so that no verdict leaves."""
        return True

    def receive(self) -> list[Reading]:
        """Return what has arrived since the last call, oldest first.

        Raises ConnectionError once reception has ended, so that no caller goes on without it.
        """
        if not (self._thread.is_alive() or self._closing.is_set()):
            raise ConnectionError(f"{self._name}: reception has ended on the errors above")
        return [self._inbox.popleft() for _ in range(len(self._inbox))]

    @abstractmethod
    def send(self, verdict: Verdict) -> None:
        """Report a verdict."""

    def repeat(self) -> None:  # noqa: B027
        """Send the latest verdict again, if this protocol's controller times the silence."""

    def announce_recording(self) -> None:  # noqa: B027
        """Say that the sensors are being recorded and not judged, if this protocol can."""

    def await_peer(self) -> None:  # noqa: B027
        """Wait a few seconds for the first message, if this protocol has to find its peers."""

    def check(self) -> None:  # noqa: B027
        """Keep the link going and look for problems. A link check calls this for `send`."""

    @abstractmethod
    def send_test_alert(self) -> None:
        """Send an alert that is marked as a test, and on which nothing acts."""

    @abstractmethod
    def silence(self) -> str:
        """Why there is no peer, and the fix."""

    @abstractmethod
    def close(self) -> None:
        """Stop the thread."""

    def _complain(self, problem: str) -> None:
        if problem not in self.problems and len(self.problems) < MAX_PROBLEMS:
            self.problems.append(problem)
            log.warning("%s: %s", self._name, problem)

    def _deliver(self, readings: list[Reading]) -> None:
        self._inbox.extend(filter(None, map(self._select, readings)))
        odometry = [reading for reading in readings if isinstance(reading, Odometry)]
        if odometry and self._on_odometry:
            self._on_odometry()
        for sample in odometry:
            if self._motion.disagrees(sample):
                self._complain(
                    "velocities disagree with the change in position; both must be in metres, "
                    "along the world's axes"
                )

    def _select(self, reading: Reading) -> Reading | None:
        """Put channels in the bundle's order, and drop the groups that it can't use."""
        if self._channels is None or not isinstance(reading, Channels) or reading.group == CLOCK:
            return reading
        wanted = self._channels.get(reading.group)
        if wanted is None or wanted == reading.names:
            return reading if wanted else None
        if set(reading.names) >= set(wanted):
            return select_columns(reading, wanted)
        self._complain(
            f"the controller's channel group {reading.group} has {', '.join(reading.names)}, but "
            f"the bundle was learned with {', '.join(wanted)}; ignoring the group"
        )
        return None


class WireLink(LiveLink):
    """A link over a port. Subclasses speak the protocol, always under this object's lock."""

    def __init__(
        self,
        settings: LinkSettings,
        channels: Mapping[str, tuple[str, ...]] | None,
        on_odometry: Callable[[], None] | None,
        clock: Callable[[], float],
    ) -> None:
        if settings.port is None:
            raise InputError("no link: give --link PORT, or set link.port in the configuration")
        super().__init__(settings.port, channels, on_odometry, clock)
        self._settings = settings
        self._port: Port | None = None
        self._outbox = Outbox()
        self._errors = 0
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._drain, name="link", daemon=True)

    @property
    def is_open(self) -> bool:
        return self._port is not None

    def start(self) -> None:
        """Open the port. With `wait` set, a port that will not open is retried instead."""
        try:
            self._open()
        except InputError as error:
            if not self._settings.wait:
                raise
            log.warning("%s; waiting for it", error)
        self._thread.start()

    def send(self, verdict: Verdict) -> None:
        """Report a verdict. Its first byte is written before this returns, if the port is free."""
        with self._lock:
            self._report(verdict, self.clock())

    def check(self) -> None:
        with self._lock:
            self._check(self.clock())

    def send_test_alert(self) -> None:
        with self._lock:
            self._test_alert()

    def silence(self) -> str:
        if not self.bytes_received:
            return "nothing arrived; check the wiring, and that the controller is on"
        found = f"{self.bytes_received} bytes, but no {self._settings.protocol} peer"
        return f"{found}; check --baud and --protocol"

    def close(self) -> None:
        """Stop the thread and release the port."""
        self._closing.set()
        self._thread.join()
        self._release()

    @abstractmethod
    def _check(self, now: float) -> None: ...

    @abstractmethod
    def _decode(self, data: bytes, now: float) -> list[Reading]: ...

    @abstractmethod
    def _report(self, verdict: Verdict, now: float) -> None: ...

    @abstractmethod
    def _test_alert(self) -> None: ...

    @abstractmethod
    def _disconnected(self) -> None: ...

    def _write(self, packet: bytes, urgent: bool = False) -> None:
        if self._port:
            self._outbox.put(packet, urgent)
            with suppress(OSError):  # the drain thread meets the same error, and reopens the port
                self._outbox.flush(self._port)

    def _require_groups(self, offered: Collection[str]) -> None:
        for group in sorted(set(self._channels or ()).difference(offered)):
            self._complain(
                f"the bundle was learned with the channel group {group}, but the controller "
                f"offers {', '.join(sorted(offered)) or 'none'}"
            )

    def _open(self) -> None:
        self._port = open_port(self._name, self._settings.baud)
        self._name = self._port.name

    def _release(self) -> None:
        with self._lock:
            port, self._port, self._outbox = self._port, None, Outbox()
            self._disconnected()
        if port:
            with suppress(OSError):
                port.close()

    def _drain(self) -> None:
        while not self._closing.is_set() and self._errors < MAX_ERRORS:
            try:
                self._serve()
            except Exception as error:  # one odd message must not cost those that follow
                self._errors += 1
                self._complain(f"input was dropped on an error: {error!r}")

    def _serve(self) -> None:
        if self._port:
            try:
                self._exchange(self._port)
            except OSError:
                log.warning("%s: the port is gone; waiting for it", self._name)
                self._release()
        elif not self._closing.wait(REOPEN_S):
            with suppress(InputError):
                self._open()
                log.info("%s: the port is open", self._name)

    def _exchange(self, port: Port) -> None:
        readable, _, _ = select.select([port], [], [], FLUSH_S if self._outbox else IDLE_S)
        data = port.read() if readable else b""
        with self._lock:
            if not self.peer and ZERO_RUN in data:
                self._complain(
                    "receiving runs of zero bytes: check the wiring and the baud rate, and on "
                    "JetPack 6.2 switch the UART from DMA to PIO"
                )
            readings = self._decode(data, self.clock()) if data else []
            self.bytes_received += len(data)
        if readings:
            self._deliver(readings)
            self._errors = 0
        with self._lock:
            self._outbox.flush(port)
