"""From an autopilot's messages to readings, for the live link and for logs alike."""

import math
from math import inf, nan

from edge_sa import geodesy
from edge_sa.firmware_bridge.mavlink import geometry
from edge_sa.firmware_bridge.mavlink.channels import (
    ESC_MESSAGES,
    ESC_TELEMETRY,
    Latest,
    readers,
    servo_values,
)
from edge_sa.firmware_bridge.mavlink.geometry import Anchor, swap_ned, swap_yaw
from edge_sa.firmware_bridge.mavlink.packets import Message, mav
from edge_sa.firmware_bridge.mavlink.timing import Timing
from edge_sa.firmware_bridge.mavlink.vehicles import Vehicle, doubts, is_autopilot
from edge_sa.telemetry import CLOCK, CLOCK_NAMES, ESCS, GROUPS, Values
from edge_sa.values import Channels, Engagement, Odometry, Reading, Vector

FRESH_S = 0.6  # how far apart two messages may be and still describe one moment
NO_HEADING = 65535
LONE_FIXES = 10  # global positions, after which no local one is expected
ESTIMATOR_MESSAGES = ("ESTIMATOR_STATUS", "EKF_STATUS_REPORT")  # with the same flags
HAS_POSITION = mav.ESTIMATOR_POS_HORIZ_REL | mav.ESTIMATOR_POS_HORIZ_ABS
RESET_S = 1.0  # ArduPilot clears those flags for half of this at a jump, which must be passed on
ACCURACY_S = 3.0  # for which the estimator's own figure holds
ZERO = (0.0, 0.0, 0.0)

# Best first. Once one has come, those after it are not used until the next boot: ArduPilot goes on
# sending its last global position when it has lost the local one.
POSITION_MESSAGES = ("LOCAL_POSITION_NED", "ODOMETRY", "GLOBAL_POSITION_INT")
PLACING = {*POSITION_MESSAGES, "GPS_GLOBAL_ORIGIN"}
REMEMBERED = {
    "ATTITUDE",
    "SERVO_OUTPUT_RAW",
    *POSITION_MESSAGES,
    *ESC_MESSAGES,
    *ESTIMATOR_MESSAGES,
}


class Decoder:
    """Follows the first autopilot that it hears, or that of `system_id`, and nothing else.

    Until that has sent an attitude or a position, one that is likelier to be real takes its place.

    With an `origin`, positions are metres from that latitude, longitude and altitude, and are
    withheld until the local frame is anchored. Without one they are the autopilot's own, and with
    `find_origin` their zero becomes the `origin` once a global position has placed it.
    """

    def __init__(
        self,
        origin: Vector | None = None,
        system_id: int = 0,
        find_origin: bool = False,
    ) -> None:
        self.vehicle: Vehicle | None = None
        self.attitude: Message | None = None
        self.local: Odometry | None = None  # east-north-up from the autopilot's own origin
        self.origin, self._find_origin = origin, find_origin
        self._system_id = system_id
        self._timing, self.reboots = Timing(), 0
        self._is_proven = False
        self._rpm: Values
        self._used_ports: set[int] = set()
        self._invalid_from = inf  # since when the estimator has had no position
        self._forget_boot()

    @property
    def offset(self) -> Vector | None:
        """Return what to add to a local position, or None while that is unknown."""
        return self._anchor.offset if self.origin else ZERO

    def accepts(self, message: Message) -> bool:
        """Return whether a message comes from the autopilot that is, or will be, followed."""
        source = message.get_srcSystem(), message.get_srcComponent()
        followed = self.vehicle
        if followed and source == (followed.system, followed.component):
            return True
        if self._is_proven or message.get_type() != "HEARTBEAT":
            return False
        if followed and doubts(source[1], message.autopilot) >= doubts(*followed[1:3]):
            return False
        return is_autopilot(message) and self._system_id in (0, source[0])

    def feed(self, message: Message, now: float) -> list[Reading]:
        """Return the readings in a message that arrived `now`."""
        return self.take(message, now) if self.accepts(message) else []

    def take(self, message: Message, now: float) -> list[Reading]:
        """The same for one that it `accepts`."""
        kind, vehicle = message.get_type(), self.vehicle
        if kind == "HEARTBEAT" or not vehicle:
            self.vehicle = Vehicle.from_heartbeat(message, now)
            return [Engagement(now, self.vehicle.armed, self.vehicle.mode)]
        t = self._timing.sample_time(message, now)
        if self._timing.reboots != self.reboots:
            self.reboots = self._timing.reboots
            self._forget_boot()
        if kind in REMEMBERED:
            self._remember(message, kind, t, now)
        attitude = self.attitude if abs(t - self._attitude_t) < FRESH_S else None
        if kind in PLACING:
            odometry = self._odometry(message, t, attitude.yaw if attitude else nan)
            accuracy = self._accuracy if now - self._accuracy_at <= ACCURACY_S else nan
            accuracy = inf if self._invalid_from < inf else accuracy
            return [odometry._replace(accuracy=accuracy)] if odometry else []
        if not (sources := readers(vehicle.is_px4, vehicle.type, kind)):
            return []
        local = self.local if self.local and abs(t - self.local.t) < FRESH_S else None
        # Until it is armed, motors on the first port may be at zero too.
        port = int(vehicle.armed and self._used_ports == {1})
        latest = Latest(attitude, local, self._rpm, port)
        return [
            Channels(t, source.group, GROUPS[source.group], values)
            for source in sources
            if (values := source.read(message, latest))
        ]

    def clock(self) -> Channels | None:
        """Return the autopilot's own time at its latest attitude."""
        if not self.attitude:
            return None
        return Channels(self._attitude_t, CLOCK, CLOCK_NAMES, (self.attitude.time_boot_ms / 1e3,))

    def _remember(self, message: Message, kind: str, t: float, now: float) -> None:
        """Keep what other messages are read with."""
        self._is_proven |= kind == "ATTITUDE" or kind in POSITION_MESSAGES
        if kind == "ATTITUDE":
            self.attitude, self._attitude_t = message, t
        elif kind == "SERVO_OUTPUT_RAW":
            if message.port not in self._used_ports and any(servo_values(message)):
                self._used_ports.add(message.port)
        elif kind in ESC_MESSAGES:
            self._keep_speeds(message)
        elif kind in ESTIMATOR_MESSAGES:
            self._invalid_from = (
                inf if message.flags & HAS_POSITION else min(self._invalid_from, now)
            )
            self._position_invalid = now - self._invalid_from >= RESET_S
        if (accuracy := _reported_accuracy(message, kind)) > 0:
            self._accuracy, self._accuracy_at = accuracy, now

    def _keep_speeds(self, m: Message) -> None:
        kind = m.get_type()
        first = len(m.rpm) * ESC_TELEMETRY.index(kind) if kind in ESC_TELEMETRY else m.index
        speeds = dict(enumerate(m.rpm, first))
        self._rpm = tuple(speeds.get(esc, rpm) for esc, rpm in enumerate(self._rpm))

    def _forget_boot(self) -> None:
        self.attitude = self.local = None
        self._attitude_t = -inf
        self._anchor = Anchor()
        self._first_fix: Vector | None = None
        self._fixes = 0
        self._rpm = (nan,) * ESCS
        self._invalid_from = inf
        self._position_invalid = False
        self._accuracy, self._accuracy_at = nan, -inf
        self._rank = len(POSITION_MESSAGES)
        self._reset_counter: int | None = None
        self._resets = 256 * self.reboots

    def _odometry(self, m: Message, t: float, yaw: float) -> Odometry | None:
        kind = m.get_type()
        if kind == "LOCAL_POSITION_NED":
            return self._from_local(kind, t, (m.x, m.y, m.z), (m.vx, m.vy, m.vz), yaw)
        if kind == "ODOMETRY":
            self._resets += self._reset_counter not in (None, m.reset_counter)
            self._reset_counter = m.reset_counter
            if m.frame_id == mav.MAV_FRAME_LOCAL_NED:
                yaw = geometry.euler(m.q)[2]
                return self._from_local(kind, t, (m.x, m.y, m.z), _world_velocity(m), yaw)
        elif kind == "GLOBAL_POSITION_INT" and (fix := geometry.geodetic(m.lat, m.lon, m.alt)):
            return self._from_global(m, t, fix, yaw)
        elif kind == "GPS_GLOBAL_ORIGIN" and self.origin and self._anchor.offset is None:
            fix = geometry.geodetic(m.latitude, m.longitude, m.altitude)
            self._anchor.offset = geodesy.project(fix, self.origin) if fix else None
        return None

    def _is_best(self, kind: str) -> bool:
        self._rank = min(self._rank, POSITION_MESSAGES.index(kind))
        return POSITION_MESSAGES[self._rank] == kind

    def _from_local(
        self, kind: str, t: float, ned: Vector, velocity: Vector, yaw: float
    ) -> Odometry | None:
        if not all(map(math.isfinite, ned[:2])) or not self._is_best(kind):
            return None
        position = swap_ned(*ned)
        self.local = Odometry(t, *position, swap_yaw(yaw), *swap_ned(*velocity), self._resets)
        # Both autopilots go on sending a position that their estimator has given up.
        if self.offset is None or self._position_invalid:
            return None
        x, y, z = geometry.add(position, self.offset)
        return self.local._replace(x=x, y=y, z=z)

    def _from_global(self, m: Message, t: float, fix: Vector, yaw: float) -> Odometry | None:
        self._first_fix = self._first_fix or fix
        world = geodesy.project(fix, self.origin or self._first_fix)
        velocity = swap_ned(m.vx / 100, m.vy / 100, m.vz / 100)
        if self.vehicle and (local := self.local) and abs(t - local.t) < FRESH_S:
            then = geometry.add((local.x, local.y, local.z), velocity, t - local.t)
            self._anchor.pair(world, then, self.vehicle.armed)
        if self._find_origin and not self.origin and (zero := self._anchor.offset):
            self.origin, self._anchor = geodesy.unproject(zero, self._first_fix), Anchor(ZERO)
        if not self._is_best("GLOBAL_POSITION_INT"):
            return None
        self._fixes += 1
        if self._find_origin and not self.origin and self._fixes > LONE_FIXES:
            self.origin = self._first_fix
        if math.isnan(yaw) and m.hdg != NO_HEADING:
            yaw = math.radians(m.hdg / 100)
        return Odometry(t, *world, swap_yaw(yaw), *velocity, self._resets)


def _reported_accuracy(m: Message, kind: str) -> float:
    """Return the estimator's horizontal error. EKF_STATUS_REPORT's "variances" are test ratios."""
    if kind == "ESTIMATOR_STATUS":
        return float(m.pos_horiz_accuracy)
    if kind == "ODOMETRY" and (variance := m.pose_covariance[0] + m.pose_covariance[6]) > 0:
        return math.sqrt(variance)
    return nan


def _world_velocity(m: Message) -> Vector:
    """Return an ODOMETRY message's velocity in north-east-down, whichever frame it came in."""
    if m.child_frame_id == mav.MAV_FRAME_BODY_FRD:
        return geometry.rotate(m.q, (m.vx, m.vy, m.vz))
    return (m.vx, m.vy, m.vz) if m.child_frame_id == mav.MAV_FRAME_LOCAL_NED else (nan, nan, nan)
