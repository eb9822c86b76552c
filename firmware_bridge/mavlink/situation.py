"""What an action depends on besides the mode: the ground, the motors and the pilot's sticks."""

from math import hypot, inf, nan

from edge_sa.firmware_bridge.mavlink.packets import Message, mav
from edge_sa.firmware_bridge.mavlink.vehicles import Vehicle

STATE_HZ, STICKS_HZ = 5.0, 10.0
DEFLECTED = 0.2  # of a stick's travel from its centre
STICKS_S = 2.0  # the vehicle may still be following a stick that was let go this long ago
CENTRE_US, TRAVEL_US = 1500, 500
VALID_US = range(800, 2201)  # a channel without a signal reads 0 or 65535
MANUAL_TRAVEL = 1000  # of MANUAL_CONTROL's axes; an unused one reads 32767
IDLE_S = 1.0  # without throttle, after which a rover counts as standing
CREEP_M_S = 0.3


def situation_rates(vehicle: Vehicle) -> dict[str, float]:
    """Return the messages that `Situation` reads, and their rates in Hz."""
    rates = {"MANUAL_CONTROL" if vehicle.is_px4 else "RC_CHANNELS": STICKS_HZ}
    if not vehicle.is_rover:
        rates["EXTENDED_SYS_STATE"] = STATE_HZ
    elif not vehicle.is_px4:  # PX4's VFR_HUD has no rover's throttle
        rates["VFR_HUD"] = STATE_HZ
    return rates


class Situation:
    """The latest of each, as the autopilot reported it."""

    def __init__(self) -> None:
        self._landed_state = mav.MAV_LANDED_STATE_UNDEFINED
        self._speed = nan
        self._throttle: int | None = None
        self._driven_at = self._deflected_at = -inf

    def feed(self, message: Message, vehicle: Vehicle, now: float) -> None:
        kind = message.get_type()
        if kind == "EXTENDED_SYS_STATE" and not vehicle.is_rover:
            self._landed_state = message.landed_state
        elif kind == "LOCAL_POSITION_NED":
            self._speed = hypot(message.vx, message.vy)
        elif kind == "VFR_HUD" and not vehicle.is_px4:
            self._throttle = message.throttle
            if message.throttle:
                self._driven_at = now
        elif any(abs(stick) > DEFLECTED for stick in _sticks(message, vehicle)):
            self._deflected_at = now

    def on_ground(self, vehicle: Vehicle) -> bool:
        """Whether it is disarmed, or an aircraft that has landed."""
        idle = vehicle.status == mav.MAV_STATE_STANDBY and not vehicle.is_rover
        return not vehicle.armed or idle or self._landed_state == mav.MAV_LANDED_STATE_ON_GROUND

    @property
    def landing(self) -> bool:
        """Whether it is in its final descent. The autopilot sees a touchdown only a second late."""
        return bool(self._landed_state == mav.MAV_LANDED_STATE_LANDING)

    @property
    def slow(self) -> bool:
        """Whether the position estimate, right or wrong, hardly moves."""
        return self._speed < CREEP_M_S

    def standing(self, position_doubted: bool, now: float) -> bool:
        """Whether a rover stands. A stuck GPS hides motion and a drifting one invents it."""
        if self._throttle is None:
            return self.slow and not position_doubted
        return not self._throttle and now - self._driven_at > IDLE_S

    def on_sticks(self, now: float) -> bool:
        return now - self._deflected_at < STICKS_S

    def forget_sticks(self) -> None:
        """Call when the pilot hands over to the mission."""
        self._deflected_at = -inf


def _sticks(m: Message, vehicle: Vehicle) -> list[float]:
    """Return the sticks that spring back to their centre, from -1 to 1. The throttle doesn't."""
    if vehicle.is_px4 and m.get_type() == "MANUAL_CONTROL":
        return [axis / MANUAL_TRAVEL for axis in (m.x, m.y, m.r) if abs(axis) <= MANUAL_TRAVEL]
    if not vehicle.is_px4 and m.get_type() == "RC_CHANNELS":
        pulses = [m.chan1_raw] if vehicle.is_rover else [m.chan1_raw, m.chan2_raw, m.chan4_raw]
        return [(us - CENTRE_US) / TRAVEL_US for us in pulses if us in VALID_US]
    return []
