"""ArduPilot's .bin files, and their text form."""

from contextlib import closing
from pathlib import Path

import numpy as np

from edge_sa.errors import InputError
from edge_sa.firmware_bridge.mavlink.packets import mav
from edge_sa.firmware_bridge.mavlink.vehicles import ROVERS
from edge_sa.recording.base import Sources
from edge_sa.recording.formats import DATAFLASH_MAGIC
from edge_sa.recording.formats.autopilot import add_engagement, add_group, thinned
from edge_sa.recording.formats.dataflash_arming import arming_texts, states
from edge_sa.recording.formats.dataflash_index import BinaryMessages, Messages, TextMessages
from edge_sa.recording.formats.dataflash_status import add_status_groups
from edge_sa.recording.formats.events import add_command, add_text
from edge_sa.recording.formats.series import (
    Contents,
    PoseSource,
    Series,
    changes,
    fix_accuracy,
    from_ned,
    poses,
)
from edge_sa.recording.quiet import quiet
from edge_sa.telemetry import FIX_3D, OUTPUTS
from edge_sa.values import Array

ESTIMATORS = {"XKF": 3, "NKF": 2, "EKF": 1}  # their messages' prefix, and their AHRS_EKF_TYPE
HAS_POSITION = 0b11000  # in an estimator's status: relative, or absolute
UNTRIMMED_FOR_STATIONS = 1 << 8  # among ArduPlane's FLIGHT_OPTIONS
VTOL_MODES = range(17, 24)  # of ArduPlane
GPS_EPOCH_S = 315_964_800 - 18  # in Unix time, less the leap seconds since
GYRO, ACCELERATION = ("GyrX", "GyrY", "GyrZ"), ("AccX", "AccY", "AccZ")


def read(path: Path, *, sources: Sources) -> Contents:
    """Read a log of ArduPilot 3.3 or later. Its time is seconds since the boot."""
    contents = Contents("holds no XKF1, NKF1, EKF1, POS, GPS or ATT messages")
    with path.open("rb") as file:
        is_binary = file.read(len(DATAFLASH_MAGIC)) == DATAFLASH_MAGIC
    try:
        with quiet():
            messages = BinaryMessages(path) if is_binary else TextMessages(path)
            with closing(messages.index):
                _add_all(contents, messages)
    except OSError:
        raise
    except Exception as error:  # pymavlink raises the base class itself
        raise InputError(f"{path}: its message formats are damaged: {error}") from None
    return contents


def _add_all(contents: Contents, messages: Messages) -> None:
    index, ardupilot, texts = messages.index, mav.MAV_AUTOPILOT_ARDUPILOTMEGA, []
    while text := index.recv_match(type="MSG"):  # which also finds the vehicle and its parameters
        t, words = getattr(text, "TimeUS", np.nan) / 1e6, str(getattr(text, "Message", ""))
        add_text(contents, t, index.offset, words)
        texts.append((index.offset - 1, words))
    if commands := messages.series("MAVC", "SC", "Cmd", "P2", "P3"):
        for t, order, command in zip(*commands, strict=True):
            add_command(contents, t, order, command.tolist(), ardupilot, index.mav_type)
    _add_tracks(contents, messages, index.params.get("AHRS_EKF_TYPE"))
    _add_groups(contents, messages, rover=index.mav_type in ROVERS)
    add_status_groups(contents, messages)
    if "gps" in contents.groups:
        gps = contents.groups["gps"][1]
        contents.date(gps.t, gps.values[:, 0] + GPS_EPOCH_S)
    every = [s for _, s in contents.groups.values()] + [t.series for t in contents.tracks.values()]
    if every:
        samples = max(every, key=lambda series: len(series.t))
        found = states(messages, samples, arming_texts(texts))
        add_engagement(contents, found, ardupilot, index.mav_type)


def _pitch_trim(messages: Messages, order: Array) -> Array:
    """The degrees that ArduPlane takes off its pitch on the link, but not in its log."""
    parameters, trim = messages.index.params, np.zeros(len(order))
    if messages.index.mav_type != mav.MAV_TYPE_FIXED_WING:
        return trim
    if not int(parameters.get("FLIGHT_OPTIONS", 0)) & UNTRIMMED_FOR_STATIONS:
        trim += parameters.get("PTCH_TRIM_DEG", parameters.get("TRIM_PITCH_CD", 0) / 100)
    if modes := messages.series("MODE", "ModeNum"):
        trim[np.isin(modes.held_at(order)[:, 0], VTOL_MODES)] = 0
    return trim


def _add_tracks(contents: Contents, messages: Messages, in_use: float | None) -> None:
    for rank, (prefix, number) in enumerate(ESTIMATORS.items(), 1):
        if local := _estimate(messages, prefix):
            rank = 0 if number == in_use else rank
            contents.tracks[f"{prefix}1"] = PoseSource(rank, "north", local)
    if found := messages.series("POS", "Lat", "Lng", "Alt"):
        contents.add_fixes("POS", 10, found)
    if found := messages.series("GPS", "Lat", "Lng", "Alt", "Status", instance="I"):
        hdop = found.beside(messages.series("GPS", "HDop", instance="I"))
        reported = found.beside(messages.series("GPA", "HAcc", instance="I"))
        types = found.values[:, 3]
        contents.add_fixes("GPS", 11, found, types >= FIX_3D, fix_accuracy(types, hdop, reported))


def _estimate(messages: Messages, prefix: str) -> Series | None:
    """The positions of whichever core leads, valid where the status that follows them says so."""
    name, status_name = f"{prefix}1", f"{prefix}4"
    if not (rows := messages.series(name, "PN", "PE", "PD", "VN", "VE", "VD", "Yaw")):
        return None

    def following(series: Series) -> Array:
        after = np.minimum(np.searchsorted(series.order, rows.order), len(series.order) - 1)
        return np.asarray(series.values[after, 0], int)

    status, primary = (messages.series(status_name, field) for field in ("SS", "PI"))
    cores = messages.series(name, "C")
    core = cores.values[:, 0] if cores else np.zeros(len(rows.t))
    leads = core == (following(primary) if primary and cores else 0)
    valid = np.asarray(rows.values[:, :2].any(1))
    if status:  # a last row without one may end in a power cut's zeros
        valid = (following(status) & HAS_POSITION != 0) & (rows.order < status.order[-1])
    if not leads.any():
        return None
    t, order, values = rows.take(leads)
    columns = from_ned(list(values.T[:3]), list(values.T[3:6]), np.radians(values[:, 6]))
    return poses(t, order, valid[leads], **columns, resets=changes(core[leads]))


def _add_groups(contents: Contents, messages: Messages, *, rover: bool) -> None:
    if imu := messages.series("IMU", *ACCELERATION, *GYRO, instance="I"):
        add_group(contents, "imu", thinned(imu))
    if attitude := messages.series("ATT", "Roll", "Pitch", "DesRoll", "DesPitch"):
        rows = thinned(attitude)
        angles = np.radians(rows.values)
        angles[:, 1] -= np.radians(_pitch_trim(messages, rows.order))
        if imu:
            rates = imu.held_at(rows.order)[:, 3:]
            add_group(contents, "attitude", rows.with_values(angles[:, :2], rates))
        if not rover:
            add_group(contents, "attitude_loop", rows.with_values(angles))
    servos = [name for name in messages.columns("RCOU") if name.startswith("C")][:OUTPUTS]
    if servos and (outputs := messages.series("RCOU", *servos)):
        rows = thinned(outputs)
        if more := messages.series("RCO2", f"C{len(servos) + 1}", f"C{OUTPUTS}"):
            rows = rows.with_values(rows.values, more.held_at(rows.order))
        add_group(contents, "outputs", rows)
