"""The topics of a PX4 .ulg file, as arrays."""

import numpy as np

from edge_sa.recording.formats.series import Series
from edge_sa.values import Array

LOCAL, GPS = "vehicle_local_position", "vehicle_gps_position"

Fields = dict[str, Array]  # of one topic


def series_of(topic: Fields | None, *fields: str) -> Series | None:
    """None unless the topic has these fields. A file holds one boot, so time is also its order."""
    if not topic or not topic.keys() >= set(fields):
        return None
    t = topic["timestamp"] / 1e6
    return Series(t, t, np.column_stack([topic[name] for name in fields]).astype(float))


def vector(name: str, length: int = 3) -> list[str]:
    return [f"{name}[{i}]" for i in range(length)]


def fixes_of(gps: Fields | None) -> Series | None:
    """Latitude, longitude, altitude and the type of fix."""
    if old := series_of(gps, "lat", "lon", "alt", "fix_type"):  # up to PX4 1.14
        return old.with_values(old.values / (1e7, 1e7, 1e3, 1))
    return series_of(gps, "latitude_deg", "longitude_deg", "altitude_msl_m", "fix_type")
