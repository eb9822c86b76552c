"""From a log's contents to a recording's sensors, in the same way for every format."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import nan
from pathlib import Path
from typing import Any

import numpy as np

from edge_sa.errors import InputError
from edge_sa.recording.base import PassedOver, Sensors, Sources, choose
from edge_sa.recording.formats.boots import SHUTDOWN_S, mend
from edge_sa.recording.formats.geodetic import first_fix, projected, tied
from edge_sa.recording.formats.series import (
    DOUBTFUL,
    POSE,
    Contents,
    PoseSource,
    Series,
    as_odometry,
    changes,
)
from edge_sa.telemetry import is_status
from edge_sa.values import Channels, Engagement, Reading

BLOCK_ROWS = 4096  # are turned into Python's numbers at a time
ODOMETRY, FIXES, ENGAGEMENT, CAMERA = ":odometry", ":fixes", ":engagement", ":camera"
EVENTS = ":events"
NAMED = 5  # of the things that were passed over, in a refusal
LEARNED = -1  # the rank of the source that a bundle was learned from
Z, VZ, RESETS = map(POSE.index, ("z", "vz", "resets"))
UNTIED = (
    "%s: %s can't be laid onto the global positions, as it drifts, hardly moves or "
    "has none beside it; its coordinates stay %s"
)

log = logging.getLogger(__name__)


class Log(Sensors):
    """Holds every sample but the images in memory, as arrays."""

    def __init__(self, path: Path, contents: Contents, sources: Sources) -> None:
        super().__init__()
        self._path, self.airframe = path, contents.airframe
        tracks = {name: track for name, track in contents.tracks.items() if len(track.series.t)}
        ranks = {name: track.rank for name, track in tracks.items()}
        if sources.learned and sources.learned.odometry in ranks:
            ranks[sources.learned.odometry] = LEARNED
        if not sources.odometry:
            ranks = {name: rank for name, rank in ranks.items() if rank < DOUBTFUL}
        self.source = choose(path, ranks, sources.odometry, "--odometry") or ""
        self.passed_over = contents.passed_over
        why = "may not be the vehicle's own position; --odometry can choose it"
        if not self.source:
            self.passed_over += [PassedOver(name, why, positional=True) for name in tracks]
        self.other_sources = tuple(sorted(tracks.keys() - {self.source}))
        track, camera = tracks.get(self.source), self._camera(contents, sources)
        parts = _position_parts(track, list(tracks.values())) | _group_parts(contents)
        if camera:
            parts[CAMERA] = contents.cameras[camera][1]
        parts = {name: series for name, series in parts.items() if np.isfinite(series.t).any()}
        if track and ODOMETRY not in parts:
            self._lack_positions(len(track.series.t), fatal=not parts.keys() - {FIXES})
        if not parts:
            passed = "".join(f"; {own.name}: {own.why}" for own in self.passed_over[:NAMED])
            raise InputError(f"{path}: {contents.lacks}{passed}")
        sparse = {FIXES, ENGAGEMENT, EVENTS, ODOMETRY if track and track.kind == "fixes" else ""}
        if contents.engagement:
            parts[ENGAGEMENT] = contents.engagement
        parts[EVENTS] = _event_series(contents)
        parts, self._boots = mend(parts, next(iter(parts)), sparse)
        if not self._boots:
            raise InputError(f"{path}: {contents.lacks}")
        self.reboots = contents.reboots + len(self._boots) - 1
        self.epoch = None if self.reboots else contents.epoch
        events = [event for _, event in contents.events]
        self.events = tuple(events[int(i)]._replace(t=t) for t, (i,) in _rows(parts[EVENTS]))
        self.frame, self.origin = "relative", None
        self._odometry = None
        if track and ODOMETRY in parts:
            self.origin = contents.origin
            self._odometry = self._located(track, parts[ODOMETRY], parts.get(FIXES))
        self.has_odometry = self._odometry is not None
        self._count_invalid(track)
        self._groups = {g: (own[0], parts[g]) for g, own in contents.groups.items() if g in parts}
        self.keep({})
        self._engagement = self._engagements(parts.get(ENGAGEMENT), contents)
        if camera and CAMERA in parts and contents.open_camera:
            self.footage = contents.open_camera(camera, parts[CAMERA])
        if contents.topics:
            fixes, images = bool(track and track.kind == "fixes"), camera or ""
            self.topics = replace(contents.topics, odometry=self.source, fixes=fixes, images=images)

    def streams(self, vehicle: bool) -> list[Iterator[Reading]]:
        streams: list[Iterator[Reading]] = [iter(self._engagement)]
        if vehicle and self._odometry:
            streams.append(as_odometry(t, *row) for t, row in _rows(self._odometry))
        if vehicle:
            streams += map(self._group_stream, self.channels)
        return streams

    def span(self) -> tuple[float, float] | None:
        every = [self._odometry] if self._odometry else [s for _, s in self._groups.values()]
        ends = [float(t) for series in every for t in (*series.t[:1], *series.t[-1:])]
        return (min(ends), max(ends)) if ends else None

    def keep(self, groups: Mapping[str, Sequence[str]]) -> None:
        """An output without a servo is always zero. In a status, zero is a reading."""
        for group, (names, series) in sorted(self._groups.items()):
            used = (np.nan_to_num(series.values) != 0).any(0) | is_status(group, names)
            used |= np.isin(names, groups.get(group, ()))
            if used.any():
                self.channels[group] = tuple(sorted(np.array(names)[used].tolist()))

    def _group_stream(self, group: str) -> Iterator[Channels]:
        names, (every, series) = self.channels[group], self._groups[group]
        series = series._replace(values=series.values[:, list(map(every.index, names))])
        return (Channels(t, group, names, tuple(row)) for t, row in _rows(series))

    def _camera(self, contents: Contents, sources: Sources) -> str | None:
        if sources.no_video or sources.video:
            return None
        ranks = {topic: rank for topic, (rank, _) in contents.cameras.items()}
        if sources.learned and sources.learned.images in ranks:
            ranks[sources.learned.images] = LEARNED
        return choose(self._path, ranks, sources.images, "--images")

    def _lack_positions(self, count: int, *, fatal: bool) -> None:
        message = f"{self._path}: has no valid position with a time among {count} in {self.source}"
        if self.other_sources:
            message += f"; --odometry can choose {' or '.join(self.other_sources)}"
        if fatal:
            raise InputError(message)
        log.warning("%s", message)
        self.passed_over.append(PassedOver(self.source, "has no valid position", positional=True))

    def _count_invalid(self, track: PoseSource | None) -> None:
        kept = len(self._odometry.t) if self._odometry else 0
        self.invalid = len(track.series.t) - kept if track else 0
        if self.invalid and kept:
            log.warning("%s: dropped %d invalid positions", self._path, self.invalid)

    def _located(self, track: PoseSource, series: Series, fixes: Series | None) -> Series:
        """Set the frame and the origin, and return the odometry in them."""
        values = series.values
        if track.kind != "geo":
            boots = np.searchsorted([start for start, _ in self._boots], series.t, "right")
            values[:, RESETS] = changes(boots, np.nan_to_num(values[:, RESETS]))
        if track.kind in ("site", "relative") and not np.nan_to_num(values[:, Z]).any():
            values[:, [Z, VZ]] = nan  # a ground vehicle's estimator leaves them at zero
        self.frame = "relative" if track.kind == "north" else track.kind
        if track.kind == "fixes":
            self.frame, self.origin = "geo", first_fix(series)
            return projected(series, self.origin)
        if not fixes or not len(fixes.t):
            return series
        origin = first_fix(fixes)
        if placed := tied(series, fixes, origin, self._boots, turn=track.kind != "north"):
            self.frame, self.origin = "geo", origin
            return placed
        log.warning(UNTIED, self._path, self.source, self.frame)
        return series

    def _engagements(self, series: Series | None, contents: Contents) -> list[Engagement]:
        """The log's own, and a disengagement from the end of each boot to the start of the next."""
        rows = _rows(series) if series else ()
        found = [Engagement(t, bool(on), contents.modes[int(mode)]) for t, (on, mode) in rows]
        found += [Engagement(end + SHUTDOWN_S, False) for _, end in self._boots[:-1]]
        if not series:
            found += [Engagement(start, True) for start, _ in self._boots[1:]]
        elif found and found[0].t > self._boots[0][0]:
            found.append(found[0]._replace(t=self._boots[0][0]))
        return sorted(found, key=lambda engagement: engagement.t)


def _position_parts(track: PoseSource | None, tracks: list[PoseSource]) -> dict[str, Series]:
    """The valid rows of a track and, if it is a local one, of the best global one."""
    if track is None:
        return {}
    parts = {ODOMETRY: _valid(track.series)}
    if track.kind not in ("fixes", "geo"):
        ranked = sorted(tracks, key=lambda other: other.rank)
        found = (_valid(other.series) for other in ranked if other.kind == "fixes")
        if best := next((series for series in found if len(series.t)), None):
            parts[FIXES] = best
    return parts


def _group_parts(contents: Contents) -> dict[str, Series]:
    return {group: series for group, (_, series) in sorted(contents.groups.items())}


def _event_series(contents: Contents) -> Series:
    """Each event's index in the contents, in the order of the file."""
    rows = sorted((order, index, event.t) for index, (order, event) in enumerate(contents.events))
    table = np.reshape(rows, (-1, 3))
    return Series(table[:, 2], table[:, 0], table[:, 1:2])


def _valid(series: Series) -> Series:
    return series.take(np.isfinite(series.values[:, 0] + series.values[:, 1]))


def _rows(series: Series) -> Iterator[tuple[float, list[Any]]]:
    for start in range(0, len(series.t), BLOCK_ROWS):
        block = series.take(slice(start, start + BLOCK_ROWS))
        yield from zip(block.t.tolist(), block.values.tolist(), strict=True)
