"""The status groups in a PX4 .ulg file. Of several sensors of a kind, the first counts."""

import numpy as np

from edge_sa.recording.formats.autopilot import add_status, off_target
from edge_sa.recording.formats.series import Contents, Series, positive
from edge_sa.recording.formats.ulog_topics import GPS, LOCAL, Fields, fixes_of, series_of, vector
from edge_sa.telemetry import ESCS, LANDED_IN_AIR, LANDED_ON_GROUND

AIR, COMPASS, BATTERY = "vehicle_air_data", "vehicle_magnetometer", "battery_status"
ESTIMATOR, IMU, LANDED = "estimator_status", "vehicle_imu_status", "vehicle_land_detected"
TARGET, AIRSPEED, ESC = "vehicle_local_position_setpoint", "airspeed_validated", "esc_status"
STATUS_TOPICS = AIR, COMPASS, BATTERY, ESTIMATOR, IMU, LANDED, TARGET, AIRSPEED, ESC
FIRST_MOTOR = 101  # among the functions of an output


def add_status_groups(contents: Contents, topics: dict[str, Fields]) -> None:
    """Add those that the log has."""
    add_status(contents, "gps", _gps(topics.get(GPS)))
    if rows := series_of(topics.get(AIR), "baro_pressure_pa"):
        add_status(contents, "barometer", rows.with_values(rows.values / 100))
    add_status(contents, "compass", series_of(topics.get(COMPASS), *vector("magnetometer_ga")))
    if rows := series_of(topics.get(BATTERY), "voltage_v", "current_a"):
        add_status(contents, "battery", rows.take(rows.values[:, 0] > 0))
    for heading in ("mag", "hdg"):  # PX4 renamed it
        ratios = (f"{name}_test_ratio" for name in ("vel", "pos", "hgt", heading))
        add_status(contents, "estimator", series_of(topics.get(ESTIMATOR), *ratios))
    if rows := series_of(topics.get(IMU), "accel_vibration_metric", *vector("accel_clipping")):
        level, clips = rows.values[:, 0], rows.values[:, 1:].sum(1)
        add_status(contents, "vibration", rows.with_values(level, clips))
    if rows := series_of(topics.get(LANDED), "landed"):
        states = np.where(rows.values, LANDED_ON_GROUND, LANDED_IN_AIR)
        add_status(contents, "landed", rows.with_values(states))
    add_status(contents, "target", _target(topics))
    add_status(contents, "airspeed", series_of(topics.get(AIRSPEED), "calibrated_airspeed_m_s"))
    add_status(contents, "rpm", _rpm(topics.get(ESC, {})))


def _gps(gps: Fields | None) -> Series | None:
    fixes = fixes_of(gps)
    rest = series_of(gps, "time_utc_usec", "vel_n_m_s", "vel_e_m_s", "eph")
    if not (fixes and rest):
        return None
    utc, north, east, error = rest.values.T
    seconds = np.where(utc > 0, utc / 1e6, fixes.t)
    place, kind = fixes.values[:, :3], fixes.values[:, 3]
    return fixes.with_values(seconds, kind, place, north, east, positive(error))


def _rpm(escs: Fields) -> Series | None:
    """In the order of the motors, as on the link, where the log says which ESC drives which."""
    slots = [i for i in range(ESCS) if f"esc[{i}].esc_rpm" in escs]
    if not (slots and (rows := series_of(escs, *(f"esc[{i}].esc_rpm" for i in slots)))):
        return None
    speeds = np.full((len(rows.t), ESCS), np.nan)
    for slot, column in zip(slots, rows.values.T, strict=True):
        functions = escs.get(f"esc[{slot}].actuator_function", [FIRST_MOTOR + slot])
        if 0 <= (motor := int(np.max(functions)) - FIRST_MOTOR) < ESCS:
            speeds[:, motor] = column
    return rows.with_values(speeds)


def _target(topics: dict[str, Fields]) -> Series | None:
    target = series_of(topics.get(TARGET), "x", "y", "z", "vx", "vy")
    local = series_of(topics.get(LOCAL), "x", "y", "z")
    if not (target and local):
        return None
    error = local.held_at(target.order) - target.values[:, :3]
    return off_target(target, error[:, :2], target.values[:, 3:], -error[:, 2])
