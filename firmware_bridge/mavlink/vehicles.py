"""Who the autopilot is, and which of its modes carry out each action."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from pymavlink.mavutil import mode_string_v10

from edge_sa.firmware_bridge.mavlink.packets import Message, mav
from edge_sa.modes import AUTONOMOUS_MODES

COMPONENT = mav.MAV_COMP_ID_ONBOARD_COMPUTER
HEARTBEAT_STALE_S = 2.5
PX4_AUTO = 4

MULTIROTORS = (
    mav.MAV_TYPE_QUADROTOR,
    mav.MAV_TYPE_HEXAROTOR,
    mav.MAV_TYPE_OCTOROTOR,
    mav.MAV_TYPE_TRICOPTER,
    mav.MAV_TYPE_DODECAROTOR,
    mav.MAV_TYPE_DECAROTOR,
)
COPTERS = (*MULTIROTORS, mav.MAV_TYPE_COAXIAL, mav.MAV_TYPE_HELICOPTER)
ROVERS = (mav.MAV_TYPE_GROUND_ROVER, mav.MAV_TYPE_SURFACE_BOAT)
# Ground stations, and what a vehicle carries. Some call themselves a generic autopilot.
NO_VEHICLES = {
    number
    for number, entry in mav.enums["MAV_TYPE"].items()
    if re.search(
        "GCS|TRACKER|ONBOARD|GIMBAL|ADSB|CAMERA|CHARGING|FLARM|SERVO|ODID|BATTERY|PARACHUTE|_LOG|"
        "OSD|IMU|GPS|WINCH|ILLUMINATOR|GRIPPER|RADIO",
        entry.name,
    )
}
FAILSAFES = (mav.MAV_STATE_CRITICAL, mav.MAV_STATE_EMERGENCY, mav.MAV_STATE_FLIGHT_TERMINATION)


class Mode(NamedTuple):
    """A mode that can be commanded. Only PX4 has sub-modes."""

    name: str
    main: int
    sub: int = 0
    safe_when_lost: bool = False  # whether it ends the journey even if the position is wrong

    @property
    def custom_mode(self) -> int:
        """Return the mode as a heartbeat shows it."""
        return self.main << 16 | self.sub << 24 if self.sub else self.main


# Each action's mode, then its fallbacks. The numbers collide between vehicles, and an autopilot
# accepts the wrong one: Copter's LAND is Rover's CIRCLE.
Plans = Mapping[str, tuple[Mode, ...]]

# Both autopilots' LAND steers by the position too, until they reject it, but only for the descent.
_BRAKE, _LAND = Mode("BRAKE", 17), Mode("LAND", 9, safe_when_lost=True)
_LOITER, _HOLD = Mode("LOITER", 5), Mode("HOLD", 4, safe_when_lost=True)
_ARDUCOPTER: Plans = {
    "hold": (_BRAKE, _LOITER, _LAND),
    "return": (Mode("RTL", 6), _BRAKE, _LAND),
    "land": (_LAND, _BRAKE),
}
_ARDUROVER: Plans = {
    "hold": (_HOLD, _LOITER),
    "return": (Mode("RTL", 11), _HOLD),
    "land": (_HOLD, _LOITER),
}
_PX4_HOLD, _PX4_RETURN = Mode("HOLD", PX4_AUTO, 3), Mode("RETURN", PX4_AUTO, 5)
_PX4_LAND = Mode("LAND", PX4_AUTO, 6, safe_when_lost=True)
_PX4_COPTER: Plans = {
    "hold": (_PX4_HOLD, _PX4_LAND),
    "return": (_PX4_RETURN, _PX4_HOLD, _PX4_LAND),
    "land": (_PX4_LAND, _PX4_HOLD),
}
_PX4_ROVER: Plans = {
    "hold": (_PX4_HOLD,),
    "return": (_PX4_RETURN, _PX4_HOLD),
    "land": (_PX4_HOLD,),
}
_PLANS = (
    (mav.MAV_AUTOPILOT_ARDUPILOTMEGA, COPTERS, _ARDUCOPTER),
    (mav.MAV_AUTOPILOT_ARDUPILOTMEGA, ROVERS, _ARDUROVER),
    (mav.MAV_AUTOPILOT_PX4, COPTERS, _PX4_COPTER),
    (mav.MAV_AUTOPILOT_PX4, ROVERS, _PX4_ROVER),
)


class Vehicle(NamedTuple):
    """What the autopilot's latest heartbeat said, and when it came."""

    system: int
    component: int
    autopilot: int
    type: int
    armed: bool
    custom_mode: int
    mode: str
    status: int
    heard_at: float

    @classmethod
    def from_heartbeat(cls, beat: Message, now: float) -> "Vehicle":
        armed = bool(beat.base_mode & mav.MAV_MODE_FLAG_SAFETY_ARMED)
        return cls(
            system=beat.get_srcSystem(),
            component=beat.get_srcComponent(),
            autopilot=beat.autopilot,
            type=beat.type,
            armed=armed,
            custom_mode=beat.custom_mode,
            mode=mode_string_v10(beat),
            status=beat.system_status,
            heard_at=now,
        )

    @property
    def is_px4(self) -> bool:
        return bool(self.autopilot == mav.MAV_AUTOPILOT_PX4)

    @property
    def is_rover(self) -> bool:
        return self.type in ROVERS

    @property
    def is_autonomous(self) -> bool:
        return self.mode in AUTONOMOUS_MODES["PX4" if self.is_px4 else "ArduPilot"]

    @property
    def in_failsafe(self) -> bool:
        return self.status in FAILSAFES

    @property
    def plans(self) -> Plans:
        """Return the modes for each action: none, for a vehicle that is not known."""
        for autopilot, types, plans in _PLANS:
            if self.autopilot == autopilot and self.type in types:
                return plans
        return {}

    def is_silent(self, now: float) -> bool:
        return now - self.heard_at > HEARTBEAT_STALE_S

    def describe(self) -> str:
        words = (_word("MAV_AUTOPILOT", self.autopilot), _word("MAV_TYPE", self.type))
        return f"system {self.system}, {' '.join(words)}"

    def command(self, command: int, *parameters: float, attempt: int = 0) -> Message:
        """Return a COMMAND_LONG to this autopilot."""
        padded = (*parameters, *[0.0] * (7 - len(parameters)))
        return mav.MAVLink_command_long_message(
            self.system, self.component, command, attempt, *padded
        )


def airframe_of(vehicle_type: int) -> str:
    """Return "multirotor" or "rover" if it is sure to be that. A fixed wing may hover too."""
    if vehicle_type in MULTIROTORS:
        return "multirotor"
    return "rover" if vehicle_type in ROVERS else ""


def is_autopilot(beat: Message) -> bool:
    """Tell an autopilot's heartbeat from a ground station's, a gimbal's or a companion's."""
    return (
        beat.autopilot != mav.MAV_AUTOPILOT_INVALID
        and beat.type not in NO_VEHICLES
        and 0 < beat.get_srcSystem() < 255
    )


def doubts(component: int, autopilot: int) -> int:
    """Return how many signs there are that something that beats as an autopilot is none."""
    return int(component != mav.MAV_COMP_ID_AUTOPILOT1) + int(
        autopilot == mav.MAV_AUTOPILOT_GENERIC
    )


def _word(enum: str, value: int) -> str:
    entry = mav.enums[enum].get(value)
    name = entry.name.removeprefix(f"{enum}_").lower() if entry else str(value)
    return name.replace("ardupilotmega", "ardupilot")
