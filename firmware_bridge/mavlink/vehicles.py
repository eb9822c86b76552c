"""Who the autopilot is, and which of its modes carry out each action."""

from collections.abc import Mapping
from typing import NamedTuple

from pymavlink.mavutil import mode_string_v10

from edge_sa.firmware_bridge.mavlink.packets import Message, mav

COMPONENT = mav.MAV_COMP_ID_ONBOARD_COMPUTER
HEARTBEAT_STALE_S = 2.5
PX4_AUTO = 4

COPTERS = (
    mav.MAV_TYPE_QUADROTOR,
    mav.MAV_TYPE_COAXIAL,
    mav.MAV_TYPE_HELICOPTER,
    mav.MAV_TYPE_HEXAROTOR,
    mav.MAV_TYPE_OCTOROTOR,
    mav.MAV_TYPE_TRICOPTER,
    mav.MAV_TYPE_DODECAROTOR,
    mav.MAV_TYPE_DECAROTOR,
)
ROVERS = (mav.MAV_TYPE_GROUND_ROVER, mav.MAV_TYPE_SURFACE_BOAT)


class Mode(NamedTuple):
    """A mode that can be commanded. Only PX4 has sub-modes."""

    name: str
    navigates: bool  # whether it steers by the position estimate
    main: int
    sub: int = 0

    @property
    def custom_mode(self) -> int:
        """Return the mode as a heartbeat shows it."""
        return self.main << 16 | self.sub << 24 if self.sub else self.main


# Each action's mode, then its fallbacks. The numbers collide between vehicles, and an autopilot
# accepts the wrong one: Copter's LAND is Rover's CIRCLE.
Plans = Mapping[str, tuple[Mode, ...]]

_BRAKE, _LAND = Mode("BRAKE", True, 17), Mode("LAND", False, 9)
_LOITER, _HOLD = Mode("LOITER", True, 5), Mode("HOLD", False, 4)
_ARDUCOPTER: Plans = {
    "hold": (_BRAKE, _LOITER, _LAND),
    "return": (Mode("RTL", True, 6), _BRAKE, _LAND),
    "land": (_LAND, _BRAKE),
}
_ARDUROVER: Plans = {
    "hold": (_HOLD, _LOITER),
    "return": (Mode("RTL", True, 11), _HOLD),
    "land": (_HOLD, _LOITER),
}
_PX4_HOLD, _PX4_RETURN = Mode("HOLD", True, PX4_AUTO, 3), Mode("RETURN", True, PX4_AUTO, 5)
_PX4_LAND = Mode("LAND", False, PX4_AUTO, 6)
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
    heard_at: float

    @classmethod
    def from_heartbeat(cls, beat: Message, now: float) -> "Vehicle":
        armed = bool(beat.base_mode & mav.MAV_MODE_FLAG_SAFETY_ARMED)
        return cls(
            *(beat.get_srcSystem(), beat.get_srcComponent(), beat.autopilot, beat.type),
            *(armed, beat.custom_mode, mode_string_v10(beat), now),
        )

    @property
    def is_px4(self) -> bool:
        return bool(self.autopilot == mav.MAV_AUTOPILOT_PX4)

    @property
    def plans(self) -> Plans:
        """Return the modes for each action: none, for a vehicle that is not known."""
        for autopilot, types, plans in _PLANS:
            if self.autopilot == autopilot and self.type in types:
                return plans
        return {}

    def describe(self) -> str:
        words = (_word("MAV_AUTOPILOT", self.autopilot), _word("MAV_TYPE", self.type))
        return f"system {self.system}, {' '.join(words)}"

    def command(self, command: int, *parameters: float, attempt: int = 0) -> Message:
        """Return a COMMAND_LONG to this autopilot."""
        padded = (*parameters, *[0.0] * (7 - len(parameters)))
        return mav.MAVLink_command_long_message(
            self.system, self.component, command, attempt, *padded
        )


def is_autopilot(beat: Message) -> bool:
    """Tell an autopilot's heartbeat from a ground station's, a gimbal's or a companion's."""
    others = (mav.MAV_TYPE_GCS, mav.MAV_TYPE_ONBOARD_CONTROLLER, mav.MAV_TYPE_GIMBAL)
    return (
        beat.autopilot != mav.MAV_AUTOPILOT_INVALID
        and beat.type not in others
        and 0 < beat.get_srcSystem() < 255
    )


def _word(enum: str, value: int) -> str:
    entry = mav.enums[enum].get(value)
    name = entry.name.removeprefix(f"{enum}_").lower() if entry else str(value)
    return name.replace("ardupilotmega", "ardupilot")
