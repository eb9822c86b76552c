"""MAVLink telemetry logs, read by the decoder that the live link uses."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from math import nan
from pathlib import Path

import numpy as np

from edge_sa.firmware_bridge.mavlink.decoder import POSITION_MESSAGES, Decoder
from edge_sa.firmware_bridge.mavlink.geometry import geodetic
from edge_sa.firmware_bridge.mavlink.packets import Message, Scanner
from edge_sa.firmware_bridge.mavlink.timing import LatePackets, LogClock
from edge_sa.firmware_bridge.mavlink.vehicles import Vehicle, airframe_of, doubts, is_autopilot
from edge_sa.recording.base import Origin, Sources, choose
from edge_sa.recording.formats.boots import SHUTDOWN_S
from edge_sa.recording.formats.events import add_answer, add_command, add_text
from edge_sa.recording.formats.series import Contents, PoseSource, Rows, Series
from edge_sa.telemetry import GROUPS
from edge_sa.values import Channels, Engagement, Odometry, Reading

CHUNK_BYTES = 16384
GLOBAL = "GLOBAL_POSITION_INT"
EVENT_MESSAGES = ("STATUSTEXT", "COMMAND_LONG", "COMMAND_ACK")

log = logging.getLogger(__name__)


def read(path: Path, *, sources: Sources) -> Contents:
    """Read a .tlog file. Its time is the autopilot's, in seconds since the first boot in it."""
    system = sources.system or 0
    origin = _first_fix(path, system)
    decoder, clock = Decoder(origin=origin, system_id=system), LogClock()
    found, late, systems = _TlogCollector(), LatePackets(), dict[str, int]()
    chosen = sources.odometry in POSITION_MESSAGES
    others = set(POSITION_MESSAGES) - {sources.odometry, GLOBAL} if chosen else set()
    early: list[Reading] = []
    calendar, began = Rows(), None
    now: float | None = None
    for message in _messages(path):
        kind = message.get_type()
        if kind == "HEARTBEAT" and is_autopilot(message):
            own, rank = (
                str(message.get_srcSystem()),
                doubts(message.get_srcComponent(), message.autopilot),
            )
            systems[own] = min(rank, systems.get(own, rank))
        if kind in EVENT_MESSAGES and decoder.vehicle and now is not None:
            found.add_event(message, decoder.vehicle, now)
        if not decoder.accepts(message) or late.is_late(message, 0.0) or kind in others:
            continue
        now, reboots, local = clock.advance(message), decoder.reboots, decoder.local
        readings = decoder.take(message, now or 0.0)
        if now is None:
            early = readings or early
            continue
        began = now if began is None else began
        if kind == "SYSTEM_TIME":
            calendar.add(now, now, (message.time_unix_usec / 1e6,))
        if decoder.reboots != reboots:
            found.reboot(now)
        if early:
            readings, early = [*(reading._replace(t=now) for reading in early), *readings], []
        for reading in readings:
            found.add(reading, kind)
        unanchored = decoder.local is not local and decoder.local is not None and not readings
        if unanchored or (kind == GLOBAL and not geodetic(message.lat, message.lon, message.alt)):
            found.add(Odometry(now, nan, nan), kind)
    choose(path, systems, str(system) if system else None, "--system")
    for kind in sorted(found.engaged_positions, key=POSITION_MESSAGES.index)[1:]:
        if not chosen and (count := found.engaged_positions[kind]):
            text = "%s: %d positions while armed are in %s alone, which --odometry can choose"
            log.warning(text, path, count, kind)
    contents = found.contents(origin, decoder.reboots)
    contents.airframe = airframe_of(decoder.vehicle.type) if decoder.vehicle else ""
    if began is not None:
        with path.open("rb") as file:  # by the ground station's clock, unless the GPS has said
            contents.date(np.array([began]), np.array([int.from_bytes(file.read(8), "big") / 1e6]))
    contents.date(calendar.series().t, calendar.series().values.ravel())
    return contents


class _TlogCollector:
    def __init__(self) -> None:
        self._groups: defaultdict[str, Rows] = defaultdict(Rows)
        self._positions: defaultdict[str, Rows] = defaultdict(Rows)
        self._engagement = Rows()
        self._contents = Contents("holds no autopilot's heartbeat with positions or attitudes")
        self.engaged_positions: Counter[str] = Counter()
        self._modes: dict[str, int] = {}
        self._latest, self._latest_t = Engagement(0.0, False), 0.0

    def add(self, reading: Reading, kind: str = "") -> None:
        t = self._latest_t = reading.t
        if isinstance(reading, Channels):
            self._groups[reading.group].add(t, t, reading.values)
        elif isinstance(reading, Odometry):
            self._positions[kind].add(t, t, reading[1:])
            self.engaged_positions[kind] += self._latest.engaged
        else:
            self._latest = reading
            mode = self._modes.setdefault(reading.mode, len(self._modes))
            self._engagement.add(t, t, (reading.engaged, mode))

    def add_event(self, m: Message, vehicle: Vehicle, t: float) -> None:
        """The monitor speaks under its vehicle's system id."""
        if m.get_srcSystem() != vehicle.system:
            return
        if m.get_type() == "STATUSTEXT":
            add_text(self._contents, t, t, m.text)
        elif m.get_type() == "COMMAND_LONG":
            command = [m.get_srcComponent(), m.command, m.param2, m.param3]
            add_command(self._contents, t, t, command, vehicle.autopilot, vehicle.type)
        else:
            add_answer(self._contents, t, m.target_component, m.command, m.result)

    def reboot(self, now: float) -> None:
        """Disengage from the last boot's end until `now`."""
        latest = self._latest
        self.add(Engagement(min(self._latest_t + SHUTDOWN_S, now), False, latest.mode))
        self.add(latest._replace(t=now))

    def contents(self, origin: Origin | None, reboots: int) -> Contents:
        contents = self._contents
        contents.groups = {group: (GROUPS[group], _sorted(r)) for group, r in self._groups.items()}
        contents.engagement, contents.modes = _sorted(self._engagement), list(self._modes)
        contents.origin, contents.reboots = origin, reboots
        for kind, rows in self._positions.items():
            rank = POSITION_MESSAGES.index(kind)
            contents.tracks[kind] = PoseSource(rank, "geo" if origin else "relative", _sorted(rows))
        return contents


def _sorted(rows: Rows) -> Series:
    series = rows.series()
    return series.take(np.argsort(series.t, kind="stable"))


def _messages(path: Path) -> Iterator[Message]:
    """The wall-clock stamp before each packet is skipped like noise, as that clock can step."""
    scanner = Scanner()
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            yield from scanner.feed(chunk)


def _first_fix(path: Path, system: int) -> Origin | None:
    """Prefer a fix from a running estimator: before that, altitude may not be above sea level."""
    decoder, first = Decoder(system_id=system), None
    for m in filter(decoder.accepts, _messages(path)):
        decoder.take(m, 0.0)
        if m.get_type() == GLOBAL and (fix := geodetic(m.lat, m.lon, m.alt)):
            first = first or fix
            if decoder.local:
                return fix
    return first
