"""The tracks that the vehicle drove, and how often it passed each place."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter
from scipy.spatial import KDTree

from edge_sa.bundle.manifest import OdometryInfo
from edge_sa.bundle.route_graph import ways_of
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.values import Array

SPACING_S = 0.5  # of travel at the typical speed, between a track's points
MOST_NODES = 400_000  # the spacing grows where there would be more, so that a bundle stays small
LINE_FLOOR = 0.26  # metres at 1 m/s; a vehicle four times as fast keeps a line half as well
SAME_LINE_S = 2.0  # of travel: the farthest that two passes of one place are ever apart
RADIUS = 8.0  # times the median distance between passes, within which they are of one place
SAME_WAY = 0.7  # the distance between their directions, as unit vectors
# In points along a track.
OTHER_PASS = 20  # before a place can be passed again
GLITCH = 41  # a jump that lasts for less than half of these is one
SHORTEST = 6  # of a reversal that is not noise
SEAM = 12  # between a track's end and a start, which is bridged
ENDS = 4  # at least half a point apart, which give the direction at either end
LONGEST_BRIDGE = 400  # across a gap in the odometry, such as a tunnel
GAP_SPEED = 3.0  # times the typical one; a faster crossing of a gap is no travel


class Tracks(NamedTuple):
    """Evenly spaced points along each unbroken stretch, numbered through."""

    parts: list[Array]
    unseen_m: Array  # how far each point of a bridged gap is from a recorded one
    point_of: Array  # each tick; -1 for one that is on no track
    tick_of: Array  # each point

    @property
    def points(self) -> Array:
        return np.concatenate([np.zeros(0, complex), *self.parts])

    @property
    def ways(self) -> Array:
        return np.concatenate([np.zeros(0, complex), *map(ways_of, self.parts)])


def line_floor(speed: float) -> float:
    """The least spread across the route: a few tidy laps understate how much runs differ."""
    return float(LINE_FLOOR * speed**0.5)


def spacing_of(ticks: Ticks, info: OdometryInfo) -> float:
    """Metres between a track's points."""
    distance = np.nansum(np.abs(ticks.column("velocity")) * ticks.dt)
    return max(info.speed * max(SPACING_S, info.period_s), float(distance) / MOST_NODES)


def tracks_of(ticks: Ticks, speed: float, spacing: float, kept: Array | None = None) -> Tracks:
    """Of the `kept` ticks, or all."""
    position, parts, unseen, tick_of = without_glitches(ticks, spacing), [], [], []
    point_of, count = np.full(len(ticks), -1), 0
    stretches = [
        (rows, _without_wander(position[rows], spacing))
        for rows in _stretches(ticks, position, speed, spacing, kept)
    ]
    stretches = [(rows, path) for rows, path in stretches if len(path) > ENDS]
    starts = np.reshape([position[rows[path[[0, ENDS]]]] for rows, path in stretches], (-1, 2))
    for rows, path in stretches:
        line = _closed(position[rows[path]], starts, spacing)
        along = np.r_[0, np.cumsum(np.abs(np.diff(line)))]
        at = np.linspace(0, along[-1], round(along[-1] / spacing) + 1)
        parts.append(np.interp(at, along, line))
        after = np.searchsorted(along, at).clip(1, len(along) - 1)
        unseen.append(np.maximum(np.minimum(at - along[after - 1], along[after] - at) - spacing, 0))
        tick_of.append(rows[path[after.clip(max=len(path) - 1)]])
        before = np.searchsorted(path, np.arange(len(rows)), "right") - 1
        reached = along[before] + np.abs(position[rows] - line[before])
        point_of[rows] = count + np.round(reached / at[1]).clip(0, len(at) - 1)
        count += len(at)
    return Tracks(
        parts, np.concatenate([[], *unseen]), point_of, np.concatenate([[], *tick_of]).astype(int)
    )


def _closed(line: Array, starts: Array, spacing: float) -> Array:
    """A lap often ends just short of where one began, and then goes on to there.

    `starts` has rows of a track's first position and a later one.
    """
    way = np.exp(1j * np.angle(line[-1] - line[-1 - ENDS]))
    gaps = (starts[:, 0] - line[-1]) / way
    ahead = (gaps.real > 0) & (np.abs(gaps.imag) < spacing + gaps.real / 2)
    ahead &= np.abs(np.exp(1j * np.angle(starts[:, 1] - starts[:, 0])) - way) < SAME_WAY
    ahead &= np.abs(gaps) < SEAM * spacing
    return np.append(line, starts[ahead, 0][np.argsort(np.abs(gaps[ahead]))[:1]])


def without_glitches(ticks: Ticks, spacing: float) -> Array:
    """Each tick's position, less the jumps that are undone within a short way."""
    position, leaps = ticks.column("position"), ticks.column("leaps")
    for rows in ticks.spans():
        if len(rows := rows[np.isfinite(position[rows])]) and leaps[rows].any():
            way = np.cumsum(np.abs(ticks.column("velocity", rows)) * ticks.dt[rows]) / spacing
            point = way.astype(int)
            each = leaps[rows][np.searchsorted(point, np.arange(point[-1] + 1))]
            x, y = (median_filter(part, GLITCH, mode="mirror") for part in (each.real, each.imag))
            lasting = gaussian_filter1d(x + 1j * y, 2.0)
            position[rows] += np.interp(way, np.arange(len(each)), lasting) - leaps[rows]
    return position


def _stretches(
    ticks: Ticks, position: Array, speed: float, spacing: float, kept: Array | None
) -> Iterator[Array]:
    """The ticks of each track, which goes on across gaps."""
    kept = np.ones(len(ticks), bool) if kept is None else kept
    rows = np.flatnonzero(kept & np.isfinite(position))
    steps, seconds = np.abs(np.diff(position[rows])), np.diff(ticks.t[rows])
    joined = np.diff(np.cumsum(~(kept & ticks.resumes))[rows]) == 0
    joined &= steps < np.minimum(
        GAP_SPEED * speed * seconds + 2 * spacing, LONGEST_BRIDGE * spacing
    )
    yield from filter(len, np.split(rows, np.flatnonzero(~joined) + 1))


def _without_wander(position: Array, spacing: float) -> Array:
    """The numbers of those that make headway. A standing vehicle's wander goes to and fro."""
    places, path = position.tolist(), [0]
    for i, place in enumerate(places):
        if abs(place - places[path[-1]]) >= spacing / 2:
            path.append(i)
    kept = np.array(path)
    while len(kept) > 2:
        steps = np.diff(position[kept])
        turns = np.flatnonzero((steps[1:] * steps[:-1].conjugate()).real < 0) + 1
        along = np.r_[0, np.cumsum(np.abs(steps))]
        brief = [(a, b) for a, b in pairwise(turns) if along[b] - along[a] < SHORTEST * spacing / 2]
        if not brief:
            break
        kept = np.delete(kept, np.ravel(brief))
    return kept


def apart(tracks: Tracks, speed: float) -> Array:
    """How far each point is beside the nearest other pass that goes the same way, or inf."""
    points, ways = tracks.points, tracks.ways
    if not len(points):
        return np.zeros(0)
    scaled = np.c_[points / (SAME_LINE_S * speed), ways / SAME_WAY].view(float)
    _, near = KDTree(scaled).query(scaled, 24, distance_upper_bound=1.0)
    other = (np.abs(near - np.arange(len(points))[:, None]) > OTHER_PASS) & (near < len(points))
    nearest = near[np.arange(len(points)), other.argmax(1)].clip(max=len(points) - 1)
    across = np.abs(((points - points[nearest]) / ways[nearest]).imag)
    return np.asarray(np.where(other.any(1), across, np.inf))


def radius_of(distances: Array, speed: float, relative: bool) -> float:
    """Within which two passes are of the same place."""
    near = distances[np.isfinite(distances)]
    usual = RADIUS * float(np.median(near)) if len(near) else 0.0
    return max(min(usual, SAME_LINE_S * speed), 4 * line_floor(speed), speed * relative)
