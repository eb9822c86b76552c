"""Which of the poses in a bag are the vehicle's own."""

import re
from collections.abc import Mapping
from math import nan
from typing import Any, NamedTuple

import numpy as np

from edge_sa.firmware_bridge.ros import messages as ros
from edge_sa.recording.formats.axes import from_camera, has_camera_axes
from edge_sa.recording.formats.geodetic import rotated
from edge_sa.recording.formats.series import DOUBTFUL, POSE, PoseSource, Series, changes, poses

ODOMETRY, STAMPED, BODY_TRANSFORM, GPS, TRANSFORM, BRIEF = range(6)  # the ranks of sources
BRIEF_SHARE = 0.5  # of the longest source's time
GAP_S = 3.0  # a longer step does not count toward that
BODY_FRAME = re.compile(r"(.*/)?(base(_link|_footprint)?(_\w+)?|body|aft_mapped)")
SENSOR_FRAME = re.compile(r".*optical.*|(.*/)?base_(link|footprint)")
# Where the vehicle is to go, and what it sees.
OTHER_POSES = re.compile(
    r"goal|initialpose|setpoint|target|command|desired|reference|marker|aruco|apriltag|\btag|object"
)


class TrackInfo(NamedTuple):
    """`kind` is as for `PoseSource`."""

    rank: int
    kind: Any


def pose_info(name: str, kind: str, message: Any) -> TrackInfo:
    """For a topic of one of the `POSES`."""
    if kind in ("Odometry", "VehicleOdometry"):
        rank = DOUBTFUL if OTHER_POSES.search(name) else ODOMETRY
        rank += "/in/" in name  # what PX4 is told, rather than what it estimates
    else:
        is_seen = OTHER_POSES.search(name) or SENSOR_FRAME.fullmatch(ros.frame(message))
        rank = DOUBTFUL if is_seen else STAMPED
    return TrackInfo(rank, ros.coordinates(message))


def transform_info(name: str, edge: Any) -> TrackInfo | None:
    """For TOPIC:PARENT:CHILD, unless that places a part on the vehicle."""
    parent, child = name.split(":")[-2:]
    if BODY_FRAME.fullmatch(parent) or SENSOR_FRAME.fullmatch(parent):
        return None
    is_body, is_world = BODY_FRAME.fullmatch(child), ros.WORLD_FRAME.fullmatch(parent)
    if not (is_body or is_world):
        return None
    rank = BODY_TRANSFORM if is_body and is_world else TRANSFORM
    return TrackInfo(DOUBTFUL if OTHER_POSES.search(child) else rank, ros.coordinates(edge))


def ranked(infos: Mapping[str, TrackInfo], rows: Mapping[str, Series]) -> dict[str, PoseSource]:
    """The rows have the columns of `POSE`, and then a quaternion with w first."""
    spans = {name: _covered_s(own) for name, own in rows.items()}
    longest = max((s for name, s in spans.items() if infos[name].rank < DOUBTFUL), default=0.0)
    found = {}
    for name, series in rows.items():
        rank, kind = infos[name]
        rank += BRIEF if spans[name] < BRIEF_SHARE * longest else 0
        position, quaternions = series.values[:, :3], series.values[:, len(POSE) :]
        camera = "no" if kind == "fixes" else has_camera_axes(position, quaternions)
        found[name] = PoseSource(DOUBTFUL if camera == "yes" else rank, kind, _track(series))
        if camera != "no":
            columns = from_camera(position, rotated(quaternions, (0, 0, 1)))
            turned = poses(series.t, series.order, **columns)
            # An Odometry message's axes are laid down, so only plain evidence overrules them.
            doubted = camera == "maybe" and infos[name].rank != STAMPED
            found[name + ros.CAMERA_AXES] = PoseSource(
                DOUBTFUL if doubted else rank, "relative", turned
            )
    return found


def _covered_s(series: Series) -> float:
    """None, for a source that is stuck in one place."""
    steps, places = np.diff(series.t), np.nan_to_num(series.values[:, :2])
    return float(steps[(steps > 0) & (steps <= GAP_S)].sum()) if np.ptp(places, 0).any() else 0.0


def _track(series: Series) -> Series:
    columns = dict(zip(POSE, series.values.T, strict=False))
    if not any(np.nan_to_num(columns[axis]).any() for axis in ("vx", "vy", "vz")):
        columns |= dict.fromkeys(("vx", "vy", "vz"), np.array(nan))  # they were never filled in
    columns["resets"] = changes(columns["resets"])
    return poses(series.t, series.order, **columns)
