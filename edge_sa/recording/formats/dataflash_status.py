"""The status groups in an ArduPilot .bin file. Of several sensors of a kind, the first counts."""

import numpy as np

from edge_sa.recording.formats.autopilot import add_status, off_target
from edge_sa.recording.formats.dataflash_index import Messages
from edge_sa.recording.formats.series import Contents, Series, positive
from edge_sa.telemetry import ESCS, LANDED_IN_AIR, LANDED_ON_GROUND

WEEK_S = 7 * 24 * 3600
LAND_COMPLETE, NOT_LANDED = 18, 28  # events
# The message, its instance's field and its flags of health, for each channel of `failed`.
HEALTH = (
    ("IMU", "I", ("GH", "AH")),
    ("MAG", "I", ("Health",)),
    ("BARO", "I", ("Health",)),
    None,
    None,
    ("BAT", "Inst", ("H",)),
)


def add_status_groups(contents: Contents, messages: Messages) -> None:
    """Add those that the log has."""
    add_status(contents, "gps", _gps(messages))
    if rows := messages.series("BARO", "Press", instance="I"):
        add_status(contents, "barometer", rows.with_values(rows.values / 100))
        add_status(contents, "failed", _failed(messages, rows))
        add_status(contents, "landed", _landed(messages, rows))
    if rows := messages.series("MAG", "MagX", "MagY", "MagZ", instance="I"):
        add_status(contents, "compass", rows.with_values(rows.values / 1000))
    instance = "Inst" if "Inst" in messages.columns("BAT") else "Instance"
    add_status(contents, "battery", messages.series("BAT", "Volt", "Curr", instance=instance))
    add_status(contents, "estimator", _estimator(messages))
    if rows := messages.series("VIBE", "VibeX", "VibeY", "VibeZ", "Clip", instance="IMU"):
        level, clips = rows.values[:, :3].max(1), rows.values[:, 3]
        add_status(contents, "vibration", rows.with_values(level, clips))
    add_status(contents, "target", _target(messages))
    add_status(contents, "airspeed", messages.series("CTUN", "As"))
    add_status(contents, "rpm", _rpm(messages))


def _gps(messages: Messages) -> Series | None:
    fields = "GWk", "GMS", "Status", "Lat", "Lng", "Alt", "Spd", "GCrs"
    if not (rows := messages.series("GPS", *fields, instance="I")):
        return None
    week, ms, *fix, speed, course = rows.values.T
    velocity = speed * np.exp(1j * np.radians(course))
    error = positive(rows.beside(messages.series("GPA", "HAcc", instance="I")))
    return rows.with_values(week * WEEK_S + ms / 1000, *fix, velocity.real, velocity.imag, error)


def _failed(messages: Messages, rows: Series) -> Series:
    columns = []
    for source in HEALTH:
        flags = source and messages.series(source[0], *source[2], instance=source[1])
        columns.append(~flags.held_at(rows.order).all(1) if flags else np.zeros(len(rows.t)))
    return rows.with_values(*columns)


def _landed(messages: Messages, rows: Series) -> Series | None:
    if not (events := messages.series("EV", "Id")):
        return None
    events = events.take(np.isin(events.values[:, 0], (LAND_COMPLETE, NOT_LANDED)))
    if not len(events.t):
        return None
    flying = (events.held_at(rows.order)[:, 0] == NOT_LANDED) ^ (rows.order < events.order[0])
    return rows.with_values(np.where(flying, LANDED_IN_AIR, LANDED_ON_GROUND))


def _estimator(messages: Messages) -> Series | None:
    """Of whichever core leads."""
    for name in ("XKF4", "NKF4"):
        if rows := messages.series(name, "SV", "SP", "SH", "SM"):
            cores = messages.series(name, "C", "PI")
            return rows.take(np.equal(*cores.values.T)) if cores else rows
    return None


def _rpm(messages: Messages) -> Series | None:
    if not (rows := messages.series("ESC", "Instance", "RPM")):
        return None
    each = [rows.take(rows.values[:, 0] == number) for number in range(ESCS)]
    first = max(each, key=lambda own: len(own.t))
    absent = np.full(len(first.t), np.nan)
    return first.with_values(*(o.held_at(first.order)[:, 1] if len(o.t) else absent for o in each))


def _target(messages: Messages) -> Series | None:
    """A rover's, a plane's or a copter's."""
    if rows := messages.series("NTUN", "XTrack"):
        return rows.with_values(abs(rows.values), np.zeros(len(rows.t)))
    if rows := messages.series("NTUN", "XT", "AltE"):
        return rows.with_values(abs(rows.values[:, 0]), -rows.values[:, 1])
    north, east, down = (messages.series(f"PSC{a}", f"P{a}", f"TP{a}", f"DV{a}") for a in "NED")
    if not (north and east and down):
        return None
    actual, target, velocity = np.transpose(
        [north.values, *(axis.held_at(north.order) for axis in (east, down))], (2, 1, 0)
    )
    error = actual - target
    return off_target(north, error[:, :2], velocity[:, :2], -error[:, 2])
