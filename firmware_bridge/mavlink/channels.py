"""The channel groups that MAVLink offers: the same from a log as from the live link."""

from collections.abc import Callable
from math import radians
from typing import NamedTuple

from edge_sa.firmware_bridge.mavlink.geometry import euler
from edge_sa.firmware_bridge.mavlink.packets import Message, mav
from edge_sa.firmware_bridge.mavlink.vehicles import Vehicle
from edge_sa.values import Channels

GRAVITY_M_S2 = 9.80665
OUTPUTS = 16

Values = tuple[float, ...]

GROUPS = {
    "attitude": ("roll_rad", "pitch_rad", "roll_rate", "pitch_rate", "yaw_rate"),
    "attitude_loop": ("roll_rad", "pitch_rad", "roll_target_rad", "pitch_target_rad"),
    "imu": ("accel_x", "accel_y", "accel_z", "gyro_x", "gyro_y", "gyro_z"),
    "outputs": tuple(f"output_{i + 1}" for i in range(OUTPUTS)),
}


class GroupSource(NamedTuple):
    """The group that a message feeds. `read` takes the message and the latest attitude."""

    group: str
    read: Callable[[Message, Message | None], Values]


def _attitude(m: Message, _: Message | None) -> Values:
    return m.roll, m.pitch, m.rollspeed, m.pitchspeed, m.yawspeed


def _attitude_target(m: Message, attitude: Message | None) -> Values:
    usable = not m.type_mask & mav.ATTITUDE_TARGET_TYPEMASK_ATTITUDE_IGNORE
    return (attitude.roll, attitude.pitch, *euler(m.q)[:2]) if attitude and usable else ()


def _nav_target(m: Message, attitude: Message | None) -> Values:
    target = radians(m.nav_roll), radians(m.nav_pitch)
    return (attitude.roll, attitude.pitch, *target) if attitude else ()


def _highres_imu(m: Message, _: Message | None) -> Values:
    return () if m.id else (m.xacc, m.yacc, m.zacc, m.xgyro, m.ygyro, m.zgyro)


def _raw_imu(m: Message, _: Message | None) -> Values:
    """ArduPilot fills RAW_IMU with thousandths of g and of a radian per second."""
    accel = (value * GRAVITY_M_S2 / 1000 for value in (m.xacc, m.yacc, m.zacc))
    return () if m.id else (*accel, m.xgyro / 1000, m.ygyro / 1000, m.zgyro / 1000)


def _outputs(m: Message, _: Message | None) -> Values:
    return () if m.port else tuple(float(getattr(m, f"servo{i + 1}_raw")) for i in range(OUTPUTS))


_SHARED = {
    "ATTITUDE": GroupSource("attitude", _attitude),
    "SERVO_OUTPUT_RAW": GroupSource("outputs", _outputs),
}
_PX4_ROVER = {**_SHARED, "HIGHRES_IMU": GroupSource("imu", _highres_imu)}
_PX4 = {**_PX4_ROVER, "ATTITUDE_TARGET": GroupSource("attitude_loop", _attitude_target)}
_ARDUROVER = {**_SHARED, "RAW_IMU": GroupSource("imu", _raw_imu)}
_ARDUPILOT = {**_ARDUROVER, "NAV_CONTROLLER_OUTPUT": GroupSource("attitude_loop", _nav_target)}


def sources(vehicle: Vehicle) -> dict[str, GroupSource]:
    """Return the messages that carry this vehicle's channels. A rover has no attitude target."""
    if vehicle.is_rover:
        return _PX4_ROVER if vehicle.is_px4 else _ARDUROVER
    return _PX4 if vehicle.is_px4 else _ARDUPILOT


def read_channels(
    vehicle: Vehicle, message: Message, attitude: Message | None, t: float
) -> Channels | None:
    """Return the channels in a message, if it carries any."""
    source = sources(vehicle).get(message.get_type())
    if source and (values := source.read(message, attitude)):
        return Channels(t, source.group, GROUPS[source.group], values)
    return None
