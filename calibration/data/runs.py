"""Recordings as learning sees them: the engaged stretches, with every frame shrunk."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import isfinite
from operator import add
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge_sa.bundle.manifest import CameraInfo, Manifest
from edge_sa.calibration.data.degrees import refuse_degrees
from edge_sa.calibration.data.frame_cache import FrameCache
from edge_sa.errors import InputError
from edge_sa.geodesy import site_offset
from edge_sa.perception.encoder import THUMBNAIL, shrinker
from edge_sa.recording import Recording
from edge_sa.topics import Topics
from edge_sa.values import NEIGHBOUR, Array, Channels, Engagement, Frame, Odometry, Vector

GAP_S = 5.0  # of silence from every sensor, which ends a run
SHORTEST_RUN_S = 3.0


class Thumbnail(NamedTuple):
    """A frame as the encoder takes it, in bytes."""

    t: float
    pixels: Array


@dataclass
class Run:
    """One unbroken stretch of engaged time from the recording at `path`."""

    path: Path
    samples: list[Odometry | Channels | Thumbnail] = field(default_factory=list)
    resumes: bool = False  # whether only a silence parts it from the run before

    @property
    def seconds(self) -> float:
        return self.samples[-1].t - self.samples[0].t if self.samples else 0.0

    def odometry(self) -> Array:
        """A row of t, x, y, z, yaw, vx, vy, vz for each sample."""
        return np.reshape([s[:8] for s in self.samples if isinstance(s, Odometry)], (-1, 8))

    def columns(self, group: str, names: Sequence[str]) -> Array:
        """A row of t and these channels for each of a group's samples that has them all."""
        rows = [
            (s.t, *(s.values[s.names.index(name)] for name in names))
            for s in self.samples
            if isinstance(s, Channels) and s.group == group and {*names} <= {*s.names}
        ]
        table = np.reshape(rows, (-1, 1 + len(names)))
        return np.asarray(table[np.isfinite(table).all(1)])

    def times(self) -> dict[str, list[float]]:
        """When each group, "odometry" and "frames" had a sample."""
        times = defaultdict(list)
        for sample in self.samples:
            kind = "odometry" if isinstance(sample, Odometry) else "frames"
            times[sample.group if isinstance(sample, Channels) else kind].append(sample.t)
        return times


def paths_of(runs: Sequence[Run]) -> list[Path]:
    """Of their recordings, each once."""
    return [*dict.fromkeys(run.path for run in runs)]


@dataclass
class Collection:
    """The runs of all recordings, in the coordinates of the first that has a geodetic origin."""

    runs: list[Run] = field(default_factory=list)
    frame: str = ""
    geo_origin: Vector | None = None
    camera: CameraInfo | None = None
    channels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    modes: set[str] = field(default_factory=set)
    airframe: str = ""  # as their logs name it
    topics: Topics | None = None  # of the first that is from ROS
    shape: tuple[int, ...] = THUMBNAIL  # to which frames are shrunk; without one they are left out
    cache: FrameCache = field(default_factory=FrameCache)

    @classmethod
    def like(cls, manifest: Manifest, shape: tuple[int, ...] = ()) -> "Collection":
        """An empty one in the coordinates of a model."""
        info, camera = manifest.odometry, manifest.camera
        frame, origin = (info.frame, info.geo_origin) if info else ("", None)
        return cls(frame=frame, geo_origin=origin, camera=camera, shape=shape)

    def add(self, recording: Recording) -> None:
        """Read a recording."""
        airframe = recording.sensors.airframe or self.airframe
        if self.airframe not in ("", airframe):
            raise InputError(
                f"{recording.path}: is of a {airframe}, but the recordings before it are of a "
                f"{self.airframe}; learn a model for each"
            )
        self.airframe, self.topics = airframe, self.topics or recording.topics
        if recording.has_odometry:
            self._adopt_frame(recording)
        for group, names in recording.channels.items():
            self.channels[group] = tuple(sorted({*self.channels.get(group, ()), *names}))
        stream = recording.stream(camera=bool(self.shape))
        runs = list(self._split(recording.path, stream, recording.origin))
        refuse_degrees(recording.path, (run.odometry() for run in runs))
        self.runs += [run for run in runs if run.seconds >= SHORTEST_RUN_S]

    def _adopt_frame(self, recording: Recording) -> None:
        if not self.frame:
            self.frame, self.geo_origin = recording.frame, recording.origin
        elif "relative" in (self.frame, recording.frame):
            self.frame, self.geo_origin = "relative", None
        elif self.frame != recording.frame:
            raise InputError(
                f'{recording.path}: its frame is "{recording.frame}", but that of the '
                f'recordings before it is "{self.frame}"'
            )

    def _split(
        self,
        path: Path,
        stream: Iterable[Odometry | Channels | Engagement | Frame],
        origin: Vector | None,
    ) -> Iterator[Run]:
        east, north, up = site_offset(origin, self.geo_origin)
        run, engaged, mode = Run(path), True, ""
        pixels, shrinker_of = np.zeros(self.shape, np.float32), lru_cache(1)(shrinker)
        for sample in stream:
            if run.samples and sample.t - run.samples[-1].t > GAP_S:
                yield run
                run = Run(path, resumes=True)
            if isinstance(sample, Engagement):
                engaged, mode = sample.engaged, sample.mode
                if not engaged:
                    yield run
                    run = Run(path)
            elif not engaged:
                continue
            elif isinstance(sample, Frame):
                height, width = sample.image.shape[:2]
                self.camera = self.camera or CameraInfo(width, height)
                self.camera.check(width, height, path)
                shrinker_of(pixels.shape, width, height)(np.ascontiguousarray(sample.image), pixels)
                run.samples.append(Thumbnail(sample.t, self.cache.keep(pixels.astype(np.uint8))))
            elif isinstance(sample, Channels):
                if sample.group == NEIGHBOUR:
                    shifts = ({"x": east, "y": north}.get(name, 0.0) for name in sample.names)
                    sample = sample._replace(values=tuple(map(add, sample.values, shifts)))
                run.samples.append(sample)
            elif isfinite(sample.x + sample.y):
                t, x, y, z, *rest = sample
                run.samples.append(Odometry._make((t, x + east, y + north, z + up, *rest)))
            if mode and run.seconds >= SHORTEST_RUN_S:
                self.modes.add(mode)
        yield run
