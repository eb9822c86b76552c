"""ROS 1 and ROS 2 bags. Frames follow REP 103 and REP 105."""

import re
from collections import Counter, defaultdict
from functools import partial
from itertools import chain
from math import nan
from pathlib import Path
from typing import Any

import numpy as np

from edge_sa.errors import InputError
from edge_sa.recording.base import Sources
from edge_sa.recording.formats.bagfiles import Topic, messages
from edge_sa.recording.formats.events import add_text
from edge_sa.recording.formats.geodetic import bearing, rotated
from edge_sa.recording.formats.rosimages import BagImages, is_depth
from edge_sa.recording.formats.rostypes import TF, TYPES, deserialised, stamp
from edge_sa.recording.formats.series import (
    Contents,
    PoseSource,
    Rows,
    Series,
    from_ned,
    poses,
    positive,
)
from edge_sa.recording.limits import BAG_SAMPLES
from edge_sa.recording.table import normalised
from edge_sa.telemetry import GROUPS
from edge_sa.values import Array

ODOMETRY, POSE, BODY_TRANSFORM, GPS, TRANSFORM, ORDER = range(6)  # the ranks of sources
ORDERS = re.compile(r"goal|initialpose|setpoint|target")  # poses at which the vehicle is not
FIXED_FRAME = re.compile(r"(.*/)?(map|world|earth|utm)(_\w+)?")
WORLD_FRAME = re.compile(r"(.*/)?(odom|map|world|earth|utm)(_\w+)?")
BODY_FRAME = re.compile(r"(.*/)?base(_link|_footprint)?(_\w+)?")
IMAGES = ("Image", "CompressedImage")
UNKNOWN = (nan, nan, nan)


def read(*files: Path, sources: Sources) -> Contents:
    """Read a bag, or its parts in order. Of its images only the times are kept."""
    found = _BagCollector()
    wanted = partial(_is_wanted, images=not (sources.no_video or sources.video))
    parts = (messages(file, wanted, warn=True) for file in files)
    for order, (topic, recorded, data) in enumerate(chain.from_iterable(parts)):
        if order == BAG_SAMPLES:
            raise InputError(f"{files[0]}: has over {BAG_SAMPLES:,} messages to read; split it")
        found.add(topic, deserialised(topic, data), recorded, order)
    contents = found.contents()
    contents.open_camera = partial(BagImages, files)
    return contents


def _is_wanted(topic: Topic, *, images: bool) -> bool:
    known = images if topic.kind in IMAGES else topic.kind in TYPES
    return known and not topic.name.endswith("tf_static")


class _BagCollector:
    def __init__(self) -> None:
        self._rows: defaultdict[tuple[str, str], Rows] = defaultdict(Rows)
        self._poses: dict[str, tuple[int, str]] = {}  # rank and frame
        self._images: Counter[str] = Counter()
        self._contents = Contents("holds no Odometry, pose, /tf, NavSatFix, Imu or image messages")

    def add(self, topic: Topic, message: Any, recorded: float, order: int) -> None:
        name, kind, _ = topic
        self._images[name] += kind in IMAGES
        if message is None:
            return
        if TYPES[kind] == TF:
            for edge in message.transforms:
                self._add_transform(name, edge, stamp(edge, recorded), order)
            return
        t = stamp(message, recorded)
        if kind in IMAGES:
            if not is_depth(message):
                self._rows["image", name].add(t, order, (self._images[name] - 1,))
        elif kind == "StatusText":
            add_text(self._contents, t, order, message.text)
        elif kind == "Imu":
            values = (*_xyz(message.linear_acceleration), *_xyz(message.angular_velocity))
            self._rows["imu", name].add(t, order, values)
        elif kind == "NavSatFix":
            fix = message.latitude, message.longitude, message.altitude, message.status.status
            known = message.position_covariance_type != message.COVARIANCE_TYPE_UNKNOWN
            variances = message.position_covariance[[0, 4]] if known else UNKNOWN[:2]
            self._rows["fix", name].add(t, order, (*fix, *variances))
        else:
            rank = ORDER if ORDERS.search(name) else ODOMETRY if kind == "Odometry" else POSE
            self._add_pose(name, rank, message, t, order)

    def _add_transform(self, topic: str, edge: Any, t: float, order: int) -> None:
        parent, child = edge.header.frame_id.lstrip("/"), edge.child_frame_id.lstrip("/")
        if WORLD_FRAME.fullmatch(parent) and not WORLD_FRAME.fullmatch(child):
            rank = BODY_TRANSFORM if BODY_FRAME.fullmatch(child) else TRANSFORM
            self._add_pose(f"{topic}:{parent}:{child}", rank, edge, t, order)

    def _add_pose(self, name: str, rank: int, message: Any, t: float, order: int) -> None:
        variances = UNKNOWN[:2]
        if hasattr(message, "transform"):
            position, q = message.transform.translation, message.transform.rotation
        else:
            pose = getattr(message.pose, "pose", message.pose)
            position, q = pose.position, pose.orientation
            if hasattr(message.pose, "covariance"):
                variances = message.pose.covariance[[0, 7]]
        velocity = _xyz(message.twist.twist.linear) if hasattr(message, "twist") else UNKNOWN
        self._poses[name] = rank, message.header.frame_id
        row = *_xyz(position), q.w, *_xyz(q), *velocity, *variances
        self._rows["pose", name].add(t, order, row)

    def contents(self) -> Contents:
        contents = self._contents
        imus = sum(kind == "imu" for kind, _ in self._rows)
        for (kind, name), rows in self._rows.items():
            series = rows.series()
            if kind == "pose":
                contents.tracks[name] = _track(series, *self._poses[name])
            elif kind == "fix":
                contents.add_fixes(name, GPS, series, series.values[:, 3] >= 0, _accuracy(series))
            elif kind == "imu":  # into the forward-right-down axes that "imu" has on MAVLink
                turned = series.with_values(series.values * ((1, -1, -1) * 2))
                contents.groups["imu" if imus == 1 else normalised(name)] = GROUPS["imu"], turned
            else:  # a raw topic goes before its own compressed copy
                copy = ("image", name.removesuffix("/compressed")) in self._rows
                contents.cameras[name] = int(copy and name.endswith("/compressed")), series
        return contents


def _xyz(vector: Any) -> tuple[float, float, float]:
    return vector.x, vector.y, vector.z


def _accuracy(series: Series) -> Array:
    """The last two columns are the horizontal variances."""
    return np.asarray(np.sqrt(positive(series.values[:, -2:]).sum(1)))


def _track(series: Series, rank: int, frame: str) -> PoseSource:
    position, quaternions, twist, _ = np.split(series.values, (3, 7, 10), axis=1)
    yaw = bearing(rotated(quaternions, (1, 0, 0)))
    velocity = rotated(quaternions, twist) * (1 if twist.any() else nan)  # zeros are not filled in
    if frame.endswith("_ned"):
        columns = from_ned(list(position.T), list(velocity.T), yaw)
    else:
        names = ("x", "y", "z", "vx", "vy", "vz", "yaw")
        columns = dict(zip(names, (*position.T, *velocity.T, yaw), strict=True))
    placed = poses(series.t, series.order, **columns, accuracy=_accuracy(series))
    return PoseSource(rank, "site" if FIXED_FRAME.fullmatch(frame) else "relative", placed)
