"""Longitude and latitude in place of metres, from which a vehicle would seem never to move."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edge_sa.errors import InputError
from edge_sa.values import Array

FASTEST = 8e-4  # degrees a second, or 90 m/s. As metres it is under a millimetre a second.
OPEN_SEA = 4.5  # degrees around 0, 0 hold no land, but are where a small robot's metres lie
LEAST_TRAVEL = 1.5  # the track's radius in steps; for a standing vehicle's noise it is 0.7
VELOCITY_RATIO = 1e4  # of vx, vy to the change of x, y; metres against degrees give over 1e5
SUSTAINED_S = 9
TOP = 0.95  # the quantile that stands for the most, past any glitches


def refuse_degrees(path: Path, tables: Iterable[Array]) -> None:
    """`tables` are the odometry of a recording's runs, with t, x, y, z, yaw, vx, vy in each row."""
    fixed = [table[table[:, 1:3].any(1)] for table in tables]  # 0, 0 stands for no fix
    tracks = [table for table in fixed if len(table) > 1 and table[-1, 0] > table[0, 0]]
    if tracks and _are_degrees(tracks):
        x, y = tracks[0][0, 1:3]
        raise InputError(
            f"{path}: x,y look like longitude and latitude ({x:.5f}, {y:.5f}), so the vehicle "
            "would seem to stand still and never raise an alarm; name the columns longitude and "
            "latitude, or convert them to metres east and north. If they are metres, subtract "
            "the first position from all"
        )


def _are_degrees(tracks: list[Array]) -> bool:
    rows = np.vstack(tracks)
    centre = np.median(rows[:, 1:3], axis=0)
    speed = _top_speed(tracks)
    if abs(centre).min() > 90 or abs(centre).max() > 360 or speed == 0:
        return False
    steps = np.vstack([np.diff(track[:, 1:3], axis=0) for track in tracks])
    if _top(rows[:, 1:3] - centre) < LEAST_TRAVEL * _top(steps):
        return False
    if reported := _top(np.nan_to_num(rows[:, 5:7])):
        return reported > VELOCITY_RATIO * speed
    return bool(speed < FASTEST and np.hypot(*centre) > OPEN_SEA)


def _top_speed(tracks: list[Array]) -> float:
    """The highest that was kept up for some seconds, which a glitch is not."""
    speeds = []
    for track in tracks:
        t = np.arange(track[0, 0], track[-1, 0])
        x, y = (np.interp(t, track[:, 0], track[:, axis]) for axis in (1, 2))
        speeds += [speed for speed in np.hypot(np.diff(x), np.diff(y)).tolist() if speed]
    if len(speeds) < SUSTAINED_S:
        return 0.0
    return float(np.median(sliding_window_view(speeds, SUSTAINED_S), axis=1).max())


def _top(vectors: Array) -> float:
    lengths = np.hypot(*vectors.T)
    return float(np.quantile(lengths[lengths > 0], TOP)) if lengths.any() else 0.0
