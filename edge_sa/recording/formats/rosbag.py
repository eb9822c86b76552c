"""ROS 1 and ROS 2 bags."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from math import nan
from pathlib import Path
from typing import Any

import numpy as np

from edge_sa.errors import InputError
from edge_sa.firmware_bridge.ros import messages as ros
from edge_sa.recording.base import PassedOver, Sources
from edge_sa.recording.columns import POSITIONAL
from edge_sa.recording.formats.bagfiles import Topic, messages
from edge_sa.recording.formats.events import add_text
from edge_sa.recording.formats.rosclocks import on_one_clock, places_in_time
from edge_sa.recording.formats.rosimages import BagImages
from edge_sa.recording.formats.rospictures import is_depth
from edge_sa.recording.formats.rostracks import GPS, TrackInfo, pose_info, ranked, transform_info
from edge_sa.recording.formats.rostypes import TF, TYPES, deserialised
from edge_sa.recording.formats.series import DOUBTFUL, Contents, Rows, Series
from edge_sa.recording.limits import BAG_SAMPLES
from edge_sa.telemetry import GROUPS
from edge_sa.topics import ENGAGED, Topics, channel_groups, imu_groups

Key = tuple[str, str]  # a kind of rows, and their topic or group


def read(*files: Path, sources: Sources) -> Contents:
    """Read a bag, or its parts in order. Of its images only the times are kept."""
    found = _BagCollector(sources)
    parts = (messages(file, found.wants, warn=True) for file in files)
    try:
        for count, (topic, recorded, data) in enumerate(chain.from_iterable(parts)):
            if count == BAG_SAMPLES:
                raise InputError(f"has over {BAG_SAMPLES:,} messages to read; split it")
            found.add(topic, deserialised(topic, data), recorded)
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
        self._rows: defaultdict[Key, Rows] = defaultdict(Rows)
        self._tracks: dict[str, TrackInfo | None] = {}
        self._recorded = array("d")  # each message's time by the recorder, in the file's order
        self._images: Counter[str] = Counter()
        self._unused: dict[str, str] = {}  # each topic's type, until a message of it is used
        self._contents = Contents("holds no position of the vehicle, no Imu and no images")

    def wants(self, topic: Topic) -> bool:
        if topic.name not in self._images:
            self._unused[topic.name] = topic.type.replace("/msg/", "/")
        if _absolute(topic.name) in self._fields:
            return True
        if topic.kind in ros.IMAGES:
            return not (self._sources.no_video or self._sources.video)
        if topic.kind == "Bool":
            return _absolute(topic.name) == self._engaged
        return topic.kind in (*TYPES, *ros.PX4_POSES) and not topic.name.endswith("tf_static")

    def add(self, topic: Topic, message: Any, recorded: float) -> None:
        order = len(self._recorded)
        self._recorded.append(recorded)
        self._images[topic.name] += topic.kind in ros.IMAGES
        if message is None:
            return
        try:
            rows = list(self._read(topic, message, recorded, order))
        except AttributeError:  # a release of px4_msgs that has other fields
            return
        for key, t, values in rows:
            self._rows[key].add(t, order, values)
            self._unused.pop(topic.name, None)

    def _read(
        self, topic: Topic, message: Any, recorded: float, order: int
    ) -> Iterator[tuple[Key, float, Sequence[float]]]:
        name, kind, t = topic.name, topic.kind, ros.stamp(message)
        for group, fields in self._fields.get(_absolute(name), {}).items():
            yield ("fields", group), t, fields.read(message)
        if TYPES.get(kind) == TF:
            for own, edge in ros.transforms(name, message):
                if own not in self._tracks:
                    self._tracks[own] = transform_info(own, edge)
                if self._tracks[own]:
                    yield ("track", own), ros.stamp(edge), _pose_row(edge)
        elif kind in ros.POSES:
            if name not in self._tracks:
                self._tracks[name] = pose_info(name, kind, message)
            yield ("track", name), t, _pose_row(message)
        elif kind == "NavSatFix":
            self._tracks[name] = TrackInfo(GPS, "fixes")
            yield ("track", name), t, (*ros.fix(t, message)[1:], nan, nan, nan, nan)
        elif kind in ros.IMAGES and not is_depth(message, name):
            yield ("image", name), t, (self._images[name] - 1,)
        elif kind == "StatusText":
            add_text(self._contents, t or recorded, order, message.text)
            self._unused.pop(name, None)
        elif kind == "Imu":
            yield ("imu", name), t, ros.imu(message)
        elif kind == "Bool" and _absolute(name) == self._engaged:
            yield ("engaged", self._engaged), 0.0, (message.data, 0)

    def contents(self) -> Contents:
        self._check_choices()
        contents, infos = self._contents, {name: i for name, i in self._tracks.items() if i}
        every = self._timed(infos) if self._rows else {}
        contents.tracks = ranked(infos, {n: s for (kind, n), s in every.items() if kind == "track"})
        imus = imu_groups([name for kind, name in every if kind == "imu"])
        contents.groups = {g: (GROUPS["imu"], every["imu", topic]) for g, topic in imus.items()}
        contents.topics = Topics(groups=imus | self._groups)
        for (kind, name), series in every.items():
            if kind == "fields":
                contents.groups[name] = ros.Fields(self._groups[name]).names, series
            elif kind == "engaged":
                contents.engagement = series.take(np.diff(series.values[:, 0], prepend=-1) != 0)
                contents.topics = replace(contents.topics, engaged=name)
            elif kind == "image":  # a raw topic goes before its own compressed copy
                copy = ("image", name.removesuffix("/compressed")) in every
                contents.cameras[name] = int(copy and name.endswith("/compressed")), series
        contents.passed_over = [
            PassedOver(name, kind, bool(POSITIONAL.search(kind)) or name.endswith("/tf"))
            for name, kind in sorted(self._unused.items())
        ]
        return contents

    def _timed(self, infos: dict[str, TrackInfo]) -> dict[Key, Series]:
        """All series on the clock of the likeliest odometry."""
        every, recorded = (
            {k: rows.series() for k, rows in self._rows.items()},
            np.array(self._recorded),
        )

        def preference(key: Key) -> tuple[int, int]:
            return infos[key[1]].rank if key[0] == "track" else DOUBTFUL, -len(every[key].t)

        lead = min(every, key=preference)
        places = places_in_time(recorded, every[lead] if lead[0] == "track" else None)
        events = self._contents.events
        events[:] = [(places[int(order)], event) for order, event in events]
        every = on_one_clock(every, lead, recorded, places)
        self._contents.date(every[lead].t, recorded[np.argsort(places)][every[lead].order])
        return every

    def _check_choices(self) -> None:
        for group, source in self._chosen.items():
            if ("fields", group) not in self._rows:
                raise InputError(f"has no {source.partition(':')[0]} for --channel")
        if self._sources.engaged and ("engaged", self._engaged) not in self._rows:
            raise InputError(f"has no Bool {self._engaged} for --engaged")


def _pose_row(message: Any) -> tuple[float, ...]:
    q = ros.placement(message)[1]
    turned = (nan,) * 4 if ros.frame(message).endswith("_ned") else (q.w, q.x, q.y, q.z)
    return *ros.pose(0.0, message)[1:], *turned
