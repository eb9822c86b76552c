"""The messages that carry each of an autopilot's channel groups."""

from collections.abc import Callable
from functools import cache
from math import cos, nan, radians, sin
from operator import attrgetter
from typing import NamedTuple

from edge_sa.firmware_bridge.mavlink.geometry import across_track, euler, swap_ned
from edge_sa.firmware_bridge.mavlink.packets import Message, mav
from edge_sa.firmware_bridge.mavlink.vehicles import ROVERS, Vehicle
from edge_sa.telemetry import GRAVITY_M_S2, OUTPUTS, Values
from edge_sa.values import Odometry

CHANNEL_HZ, SENSOR_HZ, STATUS_HZ = 10.0, 5.0, 2.0
UNKNOWN = 65535  # in a field of 16 bits
# Asked for the first, ArduPilot sends those that it has ESCs for.
ESC_TELEMETRY = ("ESC_TELEMETRY_1_TO_4", "ESC_TELEMETRY_5_TO_8", "ESC_TELEMETRY_9_TO_12")
ESC_MESSAGES = (*ESC_TELEMETRY, "ESC_STATUS")
SERVOS = attrgetter(*(f"servo{i + 1}_raw" for i in range(OUTPUTS)))
SENSOR_BITS = (  # of the group `failed`
    mav.MAV_SYS_STATUS_SENSOR_3D_GYRO | mav.MAV_SYS_STATUS_SENSOR_3D_ACCEL,
    mav.MAV_SYS_STATUS_SENSOR_3D_MAG,
    mav.MAV_SYS_STATUS_SENSOR_ABSOLUTE_PRESSURE,
    mav.MAV_SYS_STATUS_SENSOR_GPS,
    mav.MAV_SYS_STATUS_SENSOR_MOTOR_OUTPUTS,
    mav.MAV_SYS_STATUS_SENSOR_BATTERY,
)


class Latest(NamedTuple):
    """What other messages have just said."""

    attitude: Message | None
    local: Odometry | None
    rpm: Values
    port: int  # that gives the group `outputs`: the second, if nothing is on the first


class GroupSource(NamedTuple):
    """`read` gives nothing for a message that does not feed the group."""

    message: str
    group: str
    hz: float
    read: Callable[[Message, Latest], Values]


def _attitude(m: Message, _: Latest) -> Values:
    return m.roll, m.pitch, m.rollspeed, m.pitchspeed, m.yawspeed


def _attitude_target(m: Message, latest: Latest) -> Values:
    usable = not m.type_mask & mav.ATTITUDE_TARGET_TYPEMASK_ATTITUDE_IGNORE
    attitude = latest.attitude
    return (attitude.roll, attitude.pitch, *euler(m.q)[:2]) if attitude and usable else ()


def _nav_attitude(m: Message, latest: Latest) -> Values:
    target, attitude = (radians(m.nav_roll), radians(m.nav_pitch)), latest.attitude
    return (attitude.roll, attitude.pitch, *target) if attitude else ()


def _nav_target(m: Message, _: Latest) -> Values:
    return abs(m.xtrack_error), -m.alt_error


def _position_target(m: Message, latest: Latest) -> Values:
    if not (local := latest.local) or m.coordinate_frame != mav.MAV_FRAME_LOCAL_NED:
        return ()
    x, y, z = swap_ned(m.x, m.y, m.z)
    across = across_track(complex(local.x - x, local.y - y), complex(m.vy, m.vx))
    return (
        nan if m.type_mask & mav.POSITION_TARGET_TYPEMASK_X_IGNORE else across,
        nan if m.type_mask & mav.POSITION_TARGET_TYPEMASK_Z_IGNORE else local.z - z,
    )


def _highres_imu(m: Message, _: Latest) -> Values:
    return () if m.id else (m.xacc, m.yacc, m.zacc, m.xgyro, m.ygyro, m.zgyro)


def _raw_imu(m: Message, _: Latest) -> Values:
    """ArduPilot fills RAW_IMU with thousandths of g and of a radian per second."""
    accel = (value * GRAVITY_M_S2 / 1000 for value in (m.xacc, m.yacc, m.zacc))
    return () if m.id else (*accel, m.xgyro / 1000, m.ygyro / 1000, m.zgyro / 1000)


def _compass(m: Message, _: Latest) -> Values:
    """RAW_IMU has milligauss. A vehicle without a compass sends zeros."""
    gauss = 1e-3 if m.get_type() == "RAW_IMU" else 1.0
    field = m.xmag * gauss, m.ymag * gauss, m.zmag * gauss
    return field if any(field) and not m.id else ()


def servo_values(m: Message) -> Values:
    """Return the outputs in a SERVO_OUTPUT_RAW."""
    return tuple(map(float, SERVOS(m)))


def _outputs(m: Message, latest: Latest) -> Values:
    return servo_values(m) if m.port == latest.port else ()


def _aux(m: Message, latest: Latest) -> Values:
    return servo_values(m) if m.port == 1 and latest.port == 0 else ()


def _gps(m: Message, _: Latest) -> Values:
    speed, course = nan if UNKNOWN in (m.vel, m.cog) else m.vel / 100, radians(m.cog / 100)
    place = m.lat / 1e7, m.lon / 1e7, m.alt / 1e3
    velocity = speed * cos(course), speed * sin(course)
    return m.time_usec / 1e6, m.fix_type, *place, *velocity, m.h_acc / 1e3 or nan


def _battery(m: Message, _: Latest) -> Values:
    amperes = m.current_battery / 100 if m.current_battery >= 0 else nan
    return () if m.voltage_battery in (0, UNKNOWN) else (m.voltage_battery / 1e3, amperes)


def _failed(m: Message, _: Latest) -> Values:
    in_use = m.onboard_control_sensors_present & m.onboard_control_sensors_enabled
    failed = in_use & ~m.onboard_control_sensors_health
    return tuple(float(failed & bits != 0) for bits in SENSOR_BITS)


def _estimator_status(m: Message, _: Latest) -> Values:
    return m.vel_ratio, m.pos_horiz_ratio, m.pos_vert_ratio, m.mag_ratio


def _ekf_status(m: Message, _: Latest) -> Values:
    return m.velocity_variance, m.pos_horiz_variance, m.pos_vert_variance, m.compass_variance


def _px4_vibration(m: Message, _: Latest) -> Values:
    """PX4's x and y are the gyro's."""
    return m.vibration_z, m.clipping_0


def _vibration(m: Message, _: Latest) -> Values:
    return max(m.vibration_x, m.vibration_y, m.vibration_z), m.clipping_0


_SHARED = (
    GroupSource("ATTITUDE", "attitude", CHANNEL_HZ, _attitude),
    GroupSource("SERVO_OUTPUT_RAW", "outputs", CHANNEL_HZ, _outputs),
    GroupSource("SERVO_OUTPUT_RAW", "aux", CHANNEL_HZ, _aux),
    GroupSource("GPS_RAW_INT", "gps", SENSOR_HZ, _gps),
    GroupSource("SCALED_PRESSURE", "barometer", STATUS_HZ, lambda m, _: (m.press_abs,)),
    GroupSource("SYS_STATUS", "battery", STATUS_HZ, _battery),
    GroupSource("SYS_STATUS", "failed", STATUS_HZ, _failed),
)
_PX4 = (
    GroupSource("HIGHRES_IMU", "imu", CHANNEL_HZ, _highres_imu),
    GroupSource("HIGHRES_IMU", "compass", CHANNEL_HZ, _compass),
    GroupSource("ESTIMATOR_STATUS", "estimator", SENSOR_HZ, _estimator_status),
    GroupSource("VIBRATION", "vibration", STATUS_HZ, _px4_vibration),
    GroupSource("POSITION_TARGET_LOCAL_NED", "target", SENSOR_HZ, _position_target),
    GroupSource("ESC_STATUS", "rpm", SENSOR_HZ, lambda _, latest: latest.rpm),
)
_ARDUPILOT = (
    GroupSource("RAW_IMU", "imu", CHANNEL_HZ, _raw_imu),
    GroupSource("RAW_IMU", "compass", CHANNEL_HZ, _compass),
    GroupSource("EKF_STATUS_REPORT", "estimator", SENSOR_HZ, _ekf_status),
    GroupSource("VIBRATION", "vibration", STATUS_HZ, _vibration),
    GroupSource("NAV_CONTROLLER_OUTPUT", "target", SENSOR_HZ, _nav_target),
    GroupSource(ESC_TELEMETRY[0], "rpm", SENSOR_HZ, lambda _, latest: latest.rpm),
)
_AIRSPEED = GroupSource("VFR_HUD", "airspeed", SENSOR_HZ, lambda m, _: (m.airspeed,))
_LANDED = GroupSource("EXTENDED_SYS_STATE", "landed", STATUS_HZ, lambda m, _: (m.landed_state,))
_PX4_LOOP = GroupSource("ATTITUDE_TARGET", "attitude_loop", CHANNEL_HZ, _attitude_target)
_NAV_LOOP = GroupSource("NAV_CONTROLLER_OUTPUT", "attitude_loop", CHANNEL_HZ, _nav_attitude)


def sources(vehicle: Vehicle) -> tuple[GroupSource, ...]:
    """Return those of this vehicle. A rover has no attitude target."""
    return _sources(vehicle.is_px4, vehicle.type)


@cache
def _sources(px4: bool, vehicle_type: int) -> tuple[GroupSource, ...]:
    found = *_SHARED, *(_PX4 if px4 else _ARDUPILOT)
    if vehicle_type in ROVERS:
        return found
    return (
        *found,
        _PX4_LOOP if px4 else _NAV_LOOP,
        _AIRSPEED if vehicle_type == mav.MAV_TYPE_FIXED_WING else _LANDED,
    )


@cache
def readers(px4: bool, vehicle_type: int, kind: str) -> tuple[GroupSource, ...]:
    """Return the sources that read this kind of message."""
    kind = ESC_TELEMETRY[0] if kind in ESC_TELEMETRY else kind
    return tuple(source for source in _sources(px4, vehicle_type) if source.message == kind)
