"""PX4's .ulg files."""

from math import nan
from pathlib import Path

import numpy as np
from pymavlink.mavutil import px4_map
from pyulog import ULog
from pyulog.exceptions import ULogException

from edge_sa.errors import InputError
from edge_sa.firmware_bridge.mavlink.channels import OUTPUTS
from edge_sa.firmware_bridge.mavlink.geometry import euler
from edge_sa.firmware_bridge.mavlink.packets import mav
from edge_sa.firmware_bridge.mavlink.vehicles import ROVERS
from edge_sa.geodesy import project
from edge_sa.recording.base import Sources
from edge_sa.recording.formats.autopilot import add_engagement, add_group, thinned
from edge_sa.recording.formats.events import add_command, add_text
from edge_sa.recording.formats.series import (
    Contents,
    PoseSource,
    Series,
    changes,
    fix_accuracy,
    from_ned,
    poses,
    positive,
)
from edge_sa.recording.formats.trimmed import open_trimmed
from edge_sa.recording.quiet import quiet
from edge_sa.values import Array

LOCAL, GLOBAL, GPS = "vehicle_local_position", "vehicle_global_position", "vehicle_gps_position"
STATUS, ATTITUDE, TARGET = "vehicle_status", "vehicle_attitude", "vehicle_attitude_setpoint"
RATES, IMU, SERVOS = "vehicle_angular_velocity", "sensor_combined", "actuator_outputs"
COMMAND = "vehicle_command"
ARMED, FIX_3D = 2, 3
# The mode that PX4's heartbeat shows for each nav_state, by pymavlink's name for it.
MODES = {0: "MANUAL", 1: "ALTCTL", 2: "POSCTL", 3: "MISSION", 4: "LOITER", 5: "RTL", 6: "POSCTL"}
MODES |= {10: "ACRO", 12: "LAND", 14: "OFFBOARD", 15: "STABILIZED", 17: "TAKEOFF", 18: "LAND"}
MODES |= {19: "FOLLOWME", 21: "POSCTL"}

Fields = dict[str, Array]  # of one topic


def read(path: Path, *, sources: Sources) -> Contents:
    """Read the first instance of each topic, which is the one that the link reports."""
    names = [LOCAL, GLOBAL, GPS, STATUS, ATTITUDE, TARGET, RATES, IMU, SERVOS, COMMAND]
    with open_trimmed(path) as file, quiet():
        try:
            log = ULog(file, names)
        except (ULogException, OSError) as error:
            raise InputError(f"{path}: is not a ULog file that can be read: {error}") from None
    topics: dict[str, Fields] = {d.name: d.data for d in log.data_list if d.multi_id == 0}
    vehicle_type = int(log.initial_parameters.get("MAV_TYPE", 0))
    contents = Contents(f"holds no {LOCAL}, {GLOBAL}, {GPS} or {ATTITUDE}")
    try:
        _add_tracks(contents, topics)
        _add_groups(contents, topics, rover=vehicle_type in ROVERS)
        if status := _series(topics.get(STATUS), "arming_state", "nav_state"):
            arming, states = status.values.T
            modes = np.array([_custom_mode(state) for state in states.astype(int).tolist()])
            status = status.with_values(arming == ARMED, modes)
            add_engagement(contents, status, mav.MAV_AUTOPILOT_PX4, vehicle_type)
    except KeyError as error:
        raise InputError(f"{path}: a topic lacks its field {error}") from None
    for text in log.logged_messages:
        add_text(contents, text.timestamp / 1e6, text.timestamp / 1e6, text.message)
    if commands := _series(topics.get(COMMAND), "source_component", "command", "param2", "param3"):
        for t, order, command in zip(*commands, strict=True):
            add_command(contents, t, order, command.tolist(), mav.MAV_AUTOPILOT_PX4, vehicle_type)
    return contents


def _custom_mode(state: int) -> int:
    _, main, sub = px4_map.get(MODES.get(state), (0, 0, 0))
    return int(main << 16 | sub << 24)


def _series(topic: Fields | None, *fields: str) -> Series | None:
    """None unless the topic has these fields. A file holds one boot, so time is also its order."""
    if not topic or not topic.keys() >= set(fields):
        return None
    t = topic["timestamp"] / 1e6
    return Series(t, t, np.column_stack([topic[name] for name in fields]).astype(float))


def _vector(name: str, length: int = 3) -> list[str]:
    return [f"{name}[{i}]" for i in range(length)]


def _add_tracks(contents: Contents, topics: dict[str, Fields]) -> None:
    if LOCAL in topics:
        contents.tracks[LOCAL] = PoseSource(0, "north", _local(topics[LOCAL]))
    if found := _series(topics.get(GLOBAL), "lat", "lon", "alt"):
        contents.add_fixes(GLOBAL, 1, found, accuracy=_error(topics[GLOBAL], "eph"))
    gps = topics.get(GPS)
    if old := _series(gps, "lat", "lon", "alt", "fix_type"):  # up to PX4 1.14
        old = old.with_values(old.values / (1e7, 1e7, 1e3, 1))
    if found := _series(gps, "latitude_deg", "longitude_deg", "altitude_msl_m", "fix_type") or old:
        types = found.values[:, 3]
        accuracy = fix_accuracy(types, _error(topics[GPS], "hdop"), _error(topics[GPS], "eph"))
        contents.add_fixes(GPS, 2, found, types >= FIX_3D, accuracy)


def _error(topic: Fields, name: str) -> Array:
    return positive(topic.get(name, np.zeros(len(topic["timestamp"]))))


def _local(topic: Fields) -> Series:
    t = topic["timestamp"] / 1e6
    z = np.where(topic["z_valid"], topic["z"], nan)
    vx, vy = (np.where(topic["v_xy_valid"], topic[name], nan) for name in ("vx", "vy"))
    vz = np.where(topic["v_z_valid"], topic["vz"], nan)
    heading = topic["heading" if "heading" in topic else "yaw"]
    columns = from_ned((topic["x"], topic["y"], z), (vx, vy, vz), heading)
    columns["accuracy"] = _error(topic, "eph")
    counters = [topic[name] for name in topic if name.endswith("_reset_counter")]
    series = poses(t, t, topic["xy_valid"] != 0, **columns, resets=changes(0 * t, *counters))
    if reference := _series(topic, "ref_lat", "ref_lon", "ref_alt", "xy_global"):
        _hold_reference(series.values, reference.values)
    return series


def _hold_reference(values: Array, reference: Array) -> None:
    """Measure every row from one reference point, as the estimator may move its own."""
    known = (reference[:, 3] != 0) & np.isfinite(reference).all(1)
    if known.any():
        points, index = np.unique(reference[known, :3], axis=0, return_inverse=True)
        shifts = np.array([project(point, points[index.flat[0]]) for point in points.tolist()])
        values[known, :3] += shifts[index.ravel()]


def _tilt(quaternions: Array) -> Array:
    return np.array([euler(q)[:2] for q in quaternions.tolist()])


def _add_groups(contents: Contents, topics: dict[str, Fields], *, rover: bool) -> None:
    if imu := _series(topics.get(IMU), *_vector("accelerometer_m_s2"), *_vector("gyro_rad")):
        add_group(contents, "imu", thinned(imu))
    if outputs := _series(topics.get(SERVOS), *_vector("output", OUTPUTS)):
        add_group(contents, "outputs", thinned(outputs))
    if not (attitude := _series(topics.get(ATTITUDE), *_vector("q", 4))):
        return
    rates = _series(topics.get(RATES), *_vector("xyz"))
    rates = rates or _series(topics[ATTITUDE], "rollspeed", "pitchspeed", "yawspeed")
    if rates:
        rows = thinned(attitude)
        columns = _tilt(rows.values), rates.held_at(rows.order)
        add_group(contents, "attitude", rows.with_values(*columns))
    if not rover and (target := _series(topics.get(TARGET), *_vector("q_d", 4))):
        rows = thinned(target)
        columns = _tilt(attitude.held_at(rows.order)), _tilt(rows.values)
        add_group(contents, "attitude_loop", rows.with_values(*columns))
