"""The monitor as an on-board computer on a MAVLink network."""

from collections.abc import Callable, Mapping, Sequence
from math import inf

from edge_sa.firmware_bridge.link import WireLink
from edge_sa.firmware_bridge.mavlink import forwarding
from edge_sa.firmware_bridge.mavlink.actions import Actions
from edge_sa.firmware_bridge.mavlink.channels import sources
from edge_sa.firmware_bridge.mavlink.decoder import Decoder
from edge_sa.firmware_bridge.mavlink.packets import Message, Scanner, mav
from edge_sa.firmware_bridge.mavlink.reports import HEARTBEAT_S, Reporter, named_value, text
from edge_sa.firmware_bridge.mavlink.streams import Streams, wanted_rates
from edge_sa.firmware_bridge.mavlink.timing import LatePackets
from edge_sa.firmware_bridge.mavlink.vehicles import COMPONENT, Vehicle, airframe_of, is_autopilot
from edge_sa.firmware_bridge.mavlink.vision import Vision
from edge_sa.firmware_bridge.settings import MAX_SYSTEM_ID, LinkSettings
from edge_sa.telemetry import GROUPS, INTERMITTENT
from edge_sa.values import Channels, Reading, Vector, Verdict

ANCHOR_S = 10.0  # of local positions without a global one is worth a message


class MavlinkLink(WireLink):
    """Speaks only under the vehicle's system id, and so only once it has heard the vehicle."""

    def __init__(
        self,
        settings: LinkSettings,
        channels: Mapping[str, tuple[str, ...]] | None,
        modes: Sequence[str],
        airframe: str,
        decoder: Decoder,
        on_odometry: Callable[[], None] | None,
        clock: Callable[[], float],
    ) -> None:
        super().__init__(settings, channels, on_odometry, clock)
        self._scanner, self._late = Scanner(), LatePackets()
        self._decoder, self._airframe = decoder, airframe
        self._codec = mav.MAVLink(None, settings.system_id or MAX_SYSTEM_ID, COMPONENT)
        self._reporter = Reporter(self._send)
        self._actions = Actions(settings, modes, self._send)
        self._vision = Vision(settings.vision_sigma_m)
        self._streams: Streams | None = None
        self._pinged_at = -inf
        self._unanchored_from = inf
        self._checking = False

    @property
    def origin(self) -> Vector | None:
        return self._decoder.origin

    def _check(self, now: float) -> None:
        self._maintain(now)
        if vehicle := self._decoder.vehicle:
            if not vehicle.is_px4:  # which would announce a lost mission computer afterwards
                self._reporter.beat("standby", now)
            if not self._checking:
                self._checking = True
                for request in forwarding.requests(vehicle):
                    self._send(request)

    def _disconnected(self) -> None:
        self._scanner, self._streams = Scanner(), None

    def _test_alert(self) -> None:
        if self._decoder.vehicle:
            self._send(text(mav.MAV_SEVERITY_CRITICAL, "TEST alert, nothing is wrong"), True)
            self._send(named_value("SA_TEST", 1, self.clock()), True)

    def _report(self, verdict: Verdict, now: float) -> None:
        if vehicle := self._decoder.vehicle:
            self._actions.on_verdict(verdict, vehicle, now)
            self._reporter.report(verdict, now)
            if self._settings.vision and (
                estimate := self._vision.estimate(verdict, self._decoder)
            ):
                self._send(estimate)
        self._maintain(now)

    def _maintain(self, now: float) -> None:
        if self._streams:
            self._streams.tick(now)
        calling = self._silent(now) and self._name.startswith("udpout:")
        if calling and now - self._pinged_at >= HEARTBEAT_S:
            self._pinged_at = now  # the far end learns our address from whatever we send
            self._send(mav.MAVLink_ping_message(max(0, round(now * 1e6)), 0, 0, 0))
        waiting = self._decoder.local is not None and self._decoder.offset is None
        self._unanchored_from = min(self._unanchored_from, now) if waiting else inf
        if now - self._unanchored_from > ANCHOR_S:
            self._complain(
                "the bundle is tied to a latitude and longitude, but the autopilot sends no global "
                "position; odometry is withheld until it does"
            )

    def _silent(self, now: float) -> bool:
        vehicle = self._decoder.vehicle
        return not vehicle or vehicle.is_silent(now)

    def _decode(self, data: bytes, now: float) -> list[Reading]:
        readings = []
        for message in self._scanner.feed(data):
            if self._decoder.accepts(message):
                if self._late.is_late(message, now):
                    continue
                reboots, silent = self._decoder.reboots, self._silent(now)
                followed = self._decoder.vehicle
                if followed and followed[:2] != (
                    message.get_srcSystem(),
                    message.get_srcComponent(),
                ):
                    self._streams = None
                readings += self._decoder.take(message, now)
                if message.get_type() == "HEARTBEAT" and (clock := self._decoder.clock()):
                    readings.append(clock)
                if self._decoder.reboots != reboots or (silent and not self._silent(now)):
                    self._streams = None
                if self._decoder.vehicle:
                    self._handle(message, self._decoder.vehicle, now)
            elif message.get_type() == "HEARTBEAT" and self._is_rival(message):
                self._complain(
                    f"ignoring the autopilot of system {message.get_srcSystem()}; link.system_id "
                    "chooses which to follow"
                )
        if self._is_other_airframe():
            return [reading for reading in readings if not isinstance(reading, Channels)]
        return readings

    def _is_rival(self, beat: Message) -> bool:
        vehicle = self._decoder.vehicle
        return is_autopilot(beat) and not (vehicle and vehicle.system == beat.get_srcSystem())

    def _is_other_airframe(self) -> bool:
        """Its outputs would look like faults, so the monitor is left without data instead."""
        said = airframe_of(self._decoder.vehicle.type) if self._decoder.vehicle else ""
        if other := bool(self._airframe and said and said != self._airframe):
            self._complain(f"this is a {said}, and the bundle was learned on a {self._airframe}")
        return other

    def _handle(self, message: Message, vehicle: Vehicle, now: float) -> None:
        streams = self._streams = self._streams or self._join(vehicle, now)
        kind = message.get_type()
        streams.count(kind, now)
        self._actions.on_message(message, vehicle, now)
        if kind == "TIMESYNC" and message.tc1 == 0:
            self._send(mav.MAVLink_timesync_message(round(now * 1e9), message.ts1))
        elif kind == "COMMAND_ACK" and message.target_component in (0, COMPONENT):
            if message.command == mav.MAV_CMD_SET_MESSAGE_INTERVAL:
                streams.answered(message.result, now)
            elif message.command == mav.MAV_CMD_DO_SET_MODE:
                self._actions.on_answer(message.result)
        elif kind == "PARAM_VALUE" and self._checking and (advice := forwarding.advice(message)):
            self.notes.append(advice)

    def _join(self, vehicle: Vehicle, now: float) -> Streams:
        self._codec.srcSystem = vehicle.system
        self.peer = vehicle.describe()
        self._require_groups({*INTERMITTENT, *(source.group for source in sources(vehicle))})
        if self._settings.actions and not vehicle.plans:
            self._complain(f"no modes are known for {self.peer}, so actions will be refused")
        groups = GROUPS if self._channels is None else self._channels
        rates = wanted_rates(vehicle, self._settings, groups)
        return Streams(vehicle, rates, self._send, self._complain, now)

    def _send(self, message: Message, urgent: bool = False) -> None:
        self._write(bytes(message.pack(self._codec)), urgent)
        self._codec.seq = (self._codec.seq + 1) % 256
