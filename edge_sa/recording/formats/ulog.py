"""PX4's .ulg files."""

from math import nan
from pathlib import Path

import numpy as np
from pymavlink.mavutil import px4_map
from pyulog import ULog
from pyulog.exceptions import ULogException

from edge_sa.errors import InputError
from edge_sa.firmware_bridge.mavlink.geometry import euler
from edge_sa.firmware_bridge.mavlink.packets import mav
from edge_sa.firmware_bridge.mavlink.vehicles import ROVERS
from edge_sa.geodesy import project
from edge_sa.recording.base import Sources
from edge_sa.recording.formats.autopilot import add_engagement, add_group, add_status, thinned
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
from edge_sa.recording.formats.ulog_status import STATUS_TOPICS, add_status_groups
from edge_sa.recording.formats.ulog_topics import GPS, LOCAL, Fields, fixes_of, series_of, vector
from edge_sa.recording.quiet import quiet
from edge_sa.telemetry import FIX_3D, OUTPUTS
from edge_sa.values import Array

GLOBAL = "vehicle_global_position"
STATUS, ATTITUDE, TARGET = "vehicle_status", "vehicle_attitude", "vehicle_attitude_setpoint"
RATES, IMU, SERVOS = "vehicle_angular_velocity", "sensor_combined", "actuator_outputs"
COMMAND = "vehicle_command"
ARMED = 2
# The mode that PX4's heartbeat shows for each nav_state, by pymavlink's name for it.
MODES = {0: "MANUAL", 1: "ALTCTL", 2: "POSCTL", 3: "MISSION", 4: "LOITER", 5: "RTL", 6: "POSCTL"}
MODES |= {10: "ACRO", 12: "LAND", 14: "OFFBOARD", 15: "STABILIZED", 17: "TAKEOFF", 18: "LAND"}
MODES |= {19: "FOLLOWME", 21: "POSCTL"}


def read(path: Path, *, sources: Sources) -> Contents:
    """Read the first instance of each topic, which is the one that the link reports."""
    names = [LOCAL, GLOBAL, GPS, STATUS, ATTITUDE, TARGET, RATES, IMU, SERVOS, COMMAND]
    with open_trimmed(path) as file, quiet():
        try:
            log = ULog(file, [*names, *STATUS_TOPICS])
        except (ULogException, OSError) as error:
            raise InputError(f"{path}: is not a ULog file that can be read: {error}") from None
    topics: dict[str, Fields] = {d.name: d.data for d in log.data_list if d.multi_id == 0}
    vehicle_type = int(log.initial_parameters.get("MAV_TYPE", 0))
    contents = Contents(f"holds no {LOCAL}, {GLOBAL}, {GPS} or {ATTITUDE}")
    try:
        _add_tracks(contents, topics)
        _add_groups(contents, topics, rover=vehicle_type in ROVERS)
        _add_outputs(contents, {d.multi_id: d.data for d in log.data_list if d.name == SERVOS})
        add_status_groups(contents, topics)
        if utc := series_of(topics.get(GPS), "time_utc_usec"):
            contents.date(utc.t, utc.values[:, 0] / 1e6)
        if status := series_of(topics.get(STATUS), "arming_state", "nav_state"):
            arming, states = status.values.T
            modes = np.array([_custom_mode(state) for state in states.astype(int).tolist()])
            status = status.with_values(arming == ARMED, modes)
            add_engagement(contents, status, mav.MAV_AUTOPILOT_PX4, vehicle_type)
    except KeyError as error:
        raise InputError(f"{path}: a topic lacks its field {error}") from None
    for text in log.logged_messages:
        add_text(contents, text.timestamp / 1e6, text.timestamp / 1e6, text.message)
    if commands := series_of(
        topics.get(COMMAND), "source_component", "command", "param2", "param3"
    ):
        for t, order, command in zip(*commands, strict=True):
            add_command(contents, t, order, command.tolist(), mav.MAV_AUTOPILOT_PX4, vehicle_type)
    return contents


def _custom_mode(state: int) -> int:
    _, main, sub = px4_map.get(MODES.get(state), (0, 0, 0))
    return int(main << 16 | sub << 24)


def _add_tracks(contents: Contents, topics: dict[str, Fields]) -> None:
    if LOCAL in topics:
        contents.tracks[LOCAL] = PoseSource(0, "north", _local(topics[LOCAL]))
    if found := series_of(topics.get(GLOBAL), "lat", "lon", "alt"):
        contents.add_fixes(GLOBAL, 1, found, accuracy=_error(topics[GLOBAL], "eph"))
    if found := fixes_of(topics.get(GPS)):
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
    if reference := series_of(topic, "ref_lat", "ref_lon", "ref_alt", "xy_global"):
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


def _add_outputs(contents: Contents, ports: dict[int, Fields]) -> None:
    """As on the link, the second port takes the place of a first that has nothing on it."""
    first, second = (series_of(ports.get(port), *vector("output", OUTPUTS)) for port in (0, 1))
    if [bool(own and np.nan_to_num(own.values).any()) for own in (first, second)] == [False, True]:
        first, second = second, None
    if first:
        add_group(contents, "outputs", thinned(first))
    add_status(contents, "aux", second)


def _add_groups(contents: Contents, topics: dict[str, Fields], *, rover: bool) -> None:
    if imu := series_of(topics.get(IMU), *vector("accelerometer_m_s2"), *vector("gyro_rad")):
        add_group(contents, "imu", thinned(imu))
    if not (attitude := series_of(topics.get(ATTITUDE), *vector("q", 4))):
        return
    rates = series_of(topics.get(RATES), *vector("xyz"))
    rates = rates or series_of(topics[ATTITUDE], "rollspeed", "pitchspeed", "yawspeed")
    if rates:
        rows = thinned(attitude)
        columns = _tilt(rows.values), rates.held_at(rows.order)
        add_group(contents, "attitude", rows.with_values(*columns))
    if not rover and (target := series_of(topics.get(TARGET), *vector("q_d", 4))):
        rows = thinned(target)
        columns = _tilt(attitude.held_at(rows.order)), _tilt(rows.values)
        add_group(contents, "attitude_loop", rows.with_values(*columns))
