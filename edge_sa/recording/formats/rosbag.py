"""ROS 1 and ROS 2 bags."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from itertools import chain
from math import nan
from pathlib import Path
from typing import Any

import numpy as np

from edge_sa.errors import InputError
from edge_sa.firmware_bridge.ros import messages as ros
from edge_sa.recording.base import Sources
from edge_sa.recording.formats.bagfiles import Topic, messages
from edge_sa.recording.formats.events import add_text
from edge_sa.recording.formats.rosimages import BagImages
from edge_sa.recording.formats.rospictures import is_depth
from edge_sa.recording.formats.rostypes import TF, TYPES, deserialised
from edge_sa.recording.formats.series import POSE, Contents, PoseSource, Rows, Series, poses
from edge_sa.recording.limits import BAG_SAMPLES
from edge_sa.telemetry import GROUPS
from edge_sa.topics import ENGAGED, Topics, channel_groups, imu_groups
from edge_sa.values import Odometry

ODOMETRY, STAMPED, BODY_TRANSFORM, GPS, TRANSFORM, ORDER = range(6)  # the ranks of sources
ORDERS = re.compile(r"goal|initialpose|setpoint|target")  # poses at which the vehicle is not
BODY_FRAME = re.compile(r"(.*/)?base(_link|_footprint)?(_\w+)?")


def read(*files: Path, sources: Sources) -> Contents:
    """Read a bag, or its parts in order. Of its images only the times are kept."""
    found = _BagCollector(sources)
    parts = (messages(file, found.wants, warn=True) for file in files)
    try:
        for order, (topic, recorded, data) in enumerate(chain.from_iterable(parts)):
            if order == BAG_SAMPLES:
                raise InputError(f"has over {BAG_SAMPLES:,} messages to read; split it")
            found.add(topic, deserialised(topic, data), recorded, order)
        contents = found.contents()
    except InputError as error:
        raise InputError(f"{files[0]}: {str(error).removeprefix(f'{files[0]}: ')}") from None
    contents.open_camera = partial(BagImages, files)
    return contents


def _absolute(topic: str) -> str:
    return "/" + topic.lstrip("/")


class _BagCollector:
    def __init__(self, sources: Sources) -> None:
        learned, self._sources = sources.learned or Topics(), sources
        self._engaged = _absolute(sources.engaged or learned.engaged or ENGAGED)
        self._chosen = channel_groups([_absolute(choice) for choice in sources.channels])
        self._groups = {g: own for g, own in learned.groups.items() if ":" in own} | self._chosen
        self._fields = defaultdict[str, dict[str, ros.Fields]](dict)  # by topic and group
        for group, source in self._groups.items():
            self._fields[_absolute(source.partition(":")[0])][group] = ros.Fields(source)
        self._rows: defaultdict[tuple[str, str], Rows] = defaultdict(Rows)
        self._tracks: dict[str, tuple[int, Any]] = {}  # each one's rank and kind
        self._unstamped = {("engaged", self._engaged)}  # rows with the recorder's times
        self._images: Counter[str] = Counter()
        self._contents = Contents("holds no Odometry, pose, /tf, NavSatFix, Imu or image messages")

    def wants(self, topic: Topic) -> bool:
        if _absolute(topic.name) in self._fields:
            return True
        if topic.kind in ros.IMAGES:
            return not (self._sources.no_video or self._sources.video)
        if topic.kind == "Bool":
            return _absolute(topic.name) == self._engaged
        return topic.kind in TYPES and not topic.name.endswith("tf_static")

    def add(self, topic: Topic, message: Any, recorded: float, order: int) -> None:
        name, kind = topic.name, topic.kind
        self._images[name] += kind in ros.IMAGES
        if message is None:
            return
        t = ros.stamp(message) or recorded
        for group, fields in self._fields.get(_absolute(name), {}).items():
            self._rows["fields", group].add(t, order, fields.read(message))
            if not ros.stamp(message):
                self._unstamped.add(("fields", group))
        if TYPES.get(kind) == TF:
            for own, edge in ros.transforms(name, message):
                rank = BODY_TRANSFORM if BODY_FRAME.fullmatch(own.split(":")[-1]) else TRANSFORM
                pose = ros.pose(ros.stamp(edge) or recorded, edge)
                self._add_position(own, (rank, ros.coordinates(edge)), pose, recorded, order)
        elif kind in ros.POSES:
            rank = ORDER if ORDERS.search(name) else ODOMETRY if kind == "Odometry" else STAMPED
            track = rank, ros.coordinates(message)
            self._add_position(name, track, ros.pose(t, message), recorded, order)
        elif kind == "NavSatFix":
            self._add_position(name, (GPS, "fixes"), ros.fix(t, message), recorded, order)
        elif kind in ros.IMAGES and not is_depth(message):
            self._rows["image", name].add(t, order, (self._images[name] - 1,))
        elif kind == "StatusText":
            add_text(self._contents, t, order, message.text)
        elif kind == "Imu":
            self._rows["imu", name].add(t, order, ros.imu(message))
        elif kind == "Bool" and _absolute(name) == self._engaged:
            self._rows["engaged", self._engaged].add(t, order, (message.data, 0))

    def _add_position(
        self, name: str, track: tuple[int, str], position: Odometry, recorded: float, order: int
    ) -> None:
        self._tracks[name] = track
        self._rows["track", name].add(position.t, order, (*position[1:], recorded))

    def contents(self) -> Contents:
        contents, every = self._contents, {key: rows.series() for key, rows in self._rows.items()}
        self._check_choices()
        if tracks := [series for (kind, _), series in every.items() if kind == "track"]:
            longest = max(tracks, key=lambda series: len(series.t))
            every |= {key: _restamped(every[key], longest) for key in self._unstamped & {*every}}
        imus = imu_groups([name for kind, name in every if kind == "imu"])
        contents.groups = {g: (GROUPS["imu"], every["imu", topic]) for g, topic in imus.items()}
        contents.topics = Topics(groups=imus | self._groups)
        for (kind, name), series in every.items():
            if kind == "track":
                contents.tracks[name] = PoseSource(*self._tracks[name], _track(series))
            elif kind == "fields":
                contents.groups[name] = ros.Fields(self._groups[name]).names, series
            elif kind == "engaged":
                contents.engagement = series.take(np.diff(series.values[:, 0], prepend=-1) != 0)
                contents.topics = replace(contents.topics, engaged=name)
            elif kind == "image":  # a raw topic goes before its own compressed copy
                copy = ("image", name.removesuffix("/compressed")) in every
                contents.cameras[name] = int(copy and name.endswith("/compressed")), series
        return contents

    def _check_choices(self) -> None:
        for group, source in self._chosen.items():
            if ("fields", group) not in self._rows:
                raise InputError(f"has no {source.partition(':')[0]} for --channel")
        if self._sources.engaged and ("engaged", self._engaged) not in self._rows:
            raise InputError(f"has no Bool {self._engaged} for --engaged")


def _restamped(series: Series, track: Series) -> Series:
    """From the recorder's clock to that of the stamps, which a simulation's is far from."""
    recorded = track.values[:, -1]
    order = np.argsort(recorded)
    offsets = np.interp(series.t, recorded[order], (track.t - recorded)[order])
    return series._replace(t=series.t + offsets)


def _track(series: Series) -> Series:
    columns = dict(zip(POSE, series.values.T, strict=False))
    if not any(np.nan_to_num(columns[axis]).any() for axis in ("vx", "vy", "vz")):
        columns |= dict.fromkeys(("vx", "vy", "vz"), np.array(nan))  # they were never filled in
    return poses(series.t, series.order, **columns)
