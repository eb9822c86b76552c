"""An autopilot's own log in the terms of the live MAVLink link."""

import numpy as np

from edge_sa.firmware_bridge.mavlink.channels import CHANNEL_HZ
from edge_sa.firmware_bridge.mavlink.geometry import across_track
from edge_sa.firmware_bridge.mavlink.packets import mav
from edge_sa.firmware_bridge.mavlink.vehicles import Vehicle, airframe_of
from edge_sa.recording.formats.series import Contents, Series
from edge_sa.telemetry import GROUPS
from edge_sa.values import Array


def thinned(series: Series) -> Series:
    """About as many rows as the link gets.

    The monitor averages the readings in a tick, so a log's 400 Hz would teach it a smoothness that
    the link's single readings never have.
    """
    step = float(np.median(np.diff(series.t))) if len(series.t) > 1 else 0.0
    stride = int(1.05 / (CHANNEL_HZ * step)) if step > 0 else 1
    return series.take(slice(None, None, max(stride, 1)))


def add_group(contents: Contents, group: str, series: Series) -> None:
    """Add a group whose columns are the link's, or the first of them."""
    contents.groups[group] = GROUPS[group][: series.values.shape[1]], series


def add_status(contents: Contents, group: str, rows: Series | None) -> None:
    """Add one of the status groups, if the log has it."""
    if rows and len(rows.t):
        add_group(contents, group, thinned(rows))


def off_target(rows: Series, error: Array, velocity: Array, above: Array) -> Series:
    """The group `target`. The first two have a column for north and one for east."""
    pairs = zip((error @ [1, 1j]).tolist(), (velocity @ [1, 1j]).tolist(), strict=True)
    return rows.with_values(np.array([across_track(*pair) for pair in pairs]), above)


def add_engagement(contents: Contents, states: Series, autopilot: int, vehicle_type: int) -> None:
    """Add rows of whether it is armed, and the custom mode of a heartbeat, or -1 if unknown."""
    numbers, indices = np.unique(states.values[:, 1], return_inverse=True)
    contents.modes = [mode_name(autopilot, vehicle_type, int(n)) if n >= 0 else "" for n in numbers]
    contents.engagement = states.with_values(states.values[:, 0], indices)
    contents.airframe = airframe_of(vehicle_type)


def mode_name(autopilot: int, vehicle_type: int, custom_mode: int) -> str:
    """What the link calls a heartbeat's custom mode."""
    flags = mav.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED
    beat = mav.MAVLink_heartbeat_message(vehicle_type, autopilot, flags, custom_mode, 0, 3)
    return Vehicle.from_heartbeat(beat, 0.0).mode
