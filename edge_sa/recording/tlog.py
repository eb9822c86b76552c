"""MAVLink telemetry logs, read by the decoder that the live link uses."""

from collections.abc import Iterator
from operator import attrgetter
from os import PathLike
from pathlib import Path

from edge_sa.errors import InputError
from edge_sa.firmware_bridge.link import select_columns
from edge_sa.firmware_bridge.mavlink.decoder import Decoder
from edge_sa.firmware_bridge.mavlink.geometry import geodetic
from edge_sa.firmware_bridge.mavlink.packets import Message, Scanner
from edge_sa.firmware_bridge.mavlink.timing import LogClock
from edge_sa.recording.folder import Label, Origin, Recording
from edge_sa.values import Channels, Engagement, Frame, Odometry, Reading

CHUNK_BYTES = 65536


class Tlog(Recording):
    """A `.tlog` file. Its time is the autopilot's, in seconds since the first boot in the log."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = path = Path(path)
        self.origin = _first_fix(path)
        self.frame = "geo" if self.origin else "relative"
        self._readings = sorted(_decode(path, self.origin), key=attrgetter("t"))
        self.has_camera = False
        self.has_odometry = any(isinstance(reading, Odometry) for reading in self._readings)
        self.channels = _used_channels(self._readings)
        if not (self.has_odometry or self.channels):
            raise InputError(f"{path}: holds no autopilot's heartbeat with positions or attitudes")

    def stream(self, *, camera: bool = True, vehicle: bool = True) -> Iterator[Reading | Frame]:
        """Yield every sample in time order. Without `vehicle`, only engagement remains."""
        for reading in self._readings:
            if isinstance(reading, Channels):
                if vehicle and reading.group in self.channels:
                    yield select_columns(reading, self.channels[reading.group])
            elif vehicle or isinstance(reading, Engagement):
                yield reading

    def labels(self) -> list[Label]:
        """Return no spans: a log holds none."""
        return []


def _messages(path: Path) -> Iterator[Message]:
    """The wall-clock stamp before each packet is skipped like noise, as that clock can step."""
    scanner = Scanner()
    try:
        with path.open("rb") as file:
            while chunk := file.read(CHUNK_BYTES):
                yield from scanner.feed(chunk)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _first_fix(path: Path) -> Origin | None:
    """Prefer a fix from a running estimator: before that, altitude may not be above sea level."""
    decoder, first = Decoder(), None
    for message in filter(decoder.accepts, _messages(path)):
        decoder.feed(message, 0.0)
        if message.get_type() == "GLOBAL_POSITION_INT" and (
            fix := geodetic(message.lat, message.lon, message.alt)
        ):
            first = first or fix
            if decoder.local:
                return fix
    return first


def _decode(path: Path, origin: Origin | None) -> Iterator[Reading]:
    decoder, clock = Decoder(origin=origin), LogClock()
    early: list[Reading] = []
    for message in filter(decoder.accepts, _messages(path)):
        now = clock.advance(message)
        readings = decoder.feed(message, now or 0.0)
        if now is None:
            early = readings or early
        else:
            yield from (reading._replace(t=now) for reading in early)
            yield from readings
            early = []


def _used_channels(readings: list[Reading]) -> dict[str, tuple[str, ...]]:
    """Return the columns that are ever other than zero, as an output without a servo never is."""
    used: dict[str, set[str]] = {}
    for reading in readings:
        if isinstance(reading, Channels):
            pairs = zip(reading.names, reading.values, strict=True)
            used.setdefault(reading.group, set()).update(name for name, value in pairs if value)
    return {group: tuple(sorted(names)) for group, names in sorted(used.items()) if names}
