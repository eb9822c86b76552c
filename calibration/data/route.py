"""Whether the vehicle repeats a route, what that route is, and where each run lies on it."""

from collections import Counter
from itertools import groupby

import numpy as np
from scipy.spatial import KDTree

from edge_sa.calibration.data.runs import Run
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.estimation.alignment import SPACING, WINDOWS, Alignment, spaced
from edge_sa.estimation.odometry import Motion
from edge_sa.values import Array

MOSTLY = 0.7  # share of the distance that must be covered twice, on a route
REPEATED = 0.97  # the same, between each run's first and last repeated place
SAME_LINE = 1.0  # strides between two passes that count as the same
SAME_WAY = 0.5  # the same for their directions, as unit vectors
OTHER_PASS = 20  # points along the track before a place can be passed again
PASSES = 3  # over each place that the stored route keeps
SEARCHES, SEARCHED = 8, 2000  # trials of finding the route, on so many of its points
CLOSURE = 0.06  # of a lap's length: the most drift with which it is still seen to close


def tracks_of(ticks: Ticks, stride: float) -> list[Array]:
    """Each run's positions, evenly spaced along its length."""
    tracks = []
    for _, pairs in groupby(zip(ticks.run, ticks.motions, strict=True), lambda pair: pair[0]):
        points: list[complex] = []
        for _, motion in pairs:
            if motion:
                last = points[-1] if points else None
                points += spaced(last, motion.position, SPACING * stride)
        if len(points) > 2:
            tracks.append(np.array(points))
    return tracks


def repeated(tracks: list[Array], stride: float) -> tuple[Array, Array]:
    """All points of the tracks, and whether another pass went the same way through each."""
    if not tracks:
        return np.zeros(0, complex), np.zeros(0, bool)
    points = np.concatenate(tracks)
    scaled = np.c_[points / (SAME_LINE * stride), _directions(tracks) / SAME_WAY].view(float)
    _, nearest = KDTree(scaled).query(scaled, 12, distance_upper_bound=1.0)
    apart = np.abs(nearest - np.arange(len(points))[:, None]) > OTHER_PASS
    return points, (apart & (nearest < len(points))).any(1)


def passed_again(ticks: Ticks, stride: float) -> Array:
    """Whether, at each tick, the vehicle is under way where another pass went too."""
    tracks = tracks_of(ticks, stride)
    if not tracks:
        return np.zeros(len(ticks), bool)
    points, again = repeated(tracks, stride)
    place = np.nan_to_num(ticks.table("place", 2, False))
    nearest = KDTree(np.c_[points.real, points.imag]).query(place[:, :2])[1]
    return np.asarray(again[nearest] & (np.hypot(place[:, 2], place[:, 3]) > 0.9))


def is_route(tracks: list[Array], again: Array) -> bool:
    """Whether nearly all was repeated, leaving aside the ways to and from the route."""
    ends = np.cumsum([len(track) for track in tracks])[:-1]
    between = np.concatenate([np.trim_zeros(part) for part in np.split(again, ends)])
    return bool(again.any() and again.mean() >= MOSTLY and between.mean() >= REPEATED)


def route_table(tracks: list[Array], stride: float) -> Array:
    """The tracks end to end, less the passes that add nothing, as rows of x and y."""
    if not tracks:
        return np.array([[0.0, 0.0], [stride, 0.0]])
    points = np.concatenate(tracks)
    cells = np.c_[np.round(points / (4 * stride)), np.round(_directions(tracks))]
    passes: Counter[tuple[complex, ...]] = Counter()
    kept = []
    for cell, inside in groupby(range(len(points)), lambda i: tuple(cells[i].tolist())):
        passes[cell] += 1
        if passes[cell] <= PASSES:
            kept += list(inside)
    return np.column_stack([points[kept].real, points[kept].imag])


def search_distance(tracks: list[Array], stride: float) -> float:
    """Metres within which the route is found by its shape: twice the worst of some trials."""
    track, worst = max(tracks, key=len)[:SEARCHED], max(WINDOWS) // 2
    route = route_table(tracks, stride) @ [1, 1j]
    route = route if len(route) <= PASSES * SEARCHED else track
    for start in np.linspace(0, len(track), SEARCHES, endpoint=False).astype(int):
        alignment, count = Alignment(route, stride, relative=True), 0
        for point in track[start : start + SEARCHED // 4].tolist():
            count += 1
            if alignment.follow(Motion(point, 0, 0j, 0, 0j, 0, 0j), None, False):
                break
        worst = max(worst, count)
    return 2 * worst * SPACING * stride


def align(ticks: Ticks, runs: list[Run], stride: float) -> list[Motion | None]:
    """The motions of runs that each have their own coordinates, in those of the longest."""
    tracks = tracks_of(ticks, stride)
    if not tracks:
        return [None] * len(ticks)
    route = _laps(max(tracks, key=len))
    placed: list[Motion | None] = []
    pairs = zip(ticks.run, ticks.motions, strict=True)
    for _, recording in groupby(pairs, lambda pair: runs[pair[0]].path):
        motions = [motion for _, motion in recording]
        # Forwards until it is located, back to the start to undo the drift, and forwards again.
        forwards = Alignment(route, stride, relative=True)
        found = next((i for i, m in enumerate(motions) if m and forwards.follow(m, None, True)), 0)
        if not forwards.located:
            placed += [None] * len(motions)
            continue
        for motion in filter(None, motions[found::-1]):
            _follow(forwards, motion)
        placed += [motion and _follow(forwards, motion) for motion in motions]
    return placed


def _follow(alignment: Alignment, motion: Motion) -> Motion | None:
    alignment.release()  # a recording of normal driving is never beside its route
    return alignment.follow(motion, None, True)


def _laps(track: Array) -> Array:
    """One lap with its drift spread evenly, repeated; or the track itself if no lap closes."""
    directions, spacing = _directions([track]), abs(track[1] - track[0])
    for start in range(0, len(track) - OTHER_PASS, OTHER_PASS):
        gaps = np.abs(track[start:] - track[start])
        steps = np.arange(len(gaps))
        closes = (gaps < CLOSURE * spacing * steps) & (steps > OTHER_PASS)
        closes &= np.abs(directions[start:] - directions[start]) < SAME_WAY
        if closes.any():
            first = int(closes.argmax())
            end = first + int(gaps[first : first + first // 5].argmin())
            lap = (
                track[start : start + end] - (track[start + end] - track[start]) * steps[:end] / end
            )
            return np.tile(lap, 2 + 2 * max(WINDOWS) // end)
    return track


def _directions(tracks: list[Array]) -> Array:
    steps = np.concatenate([np.gradient(track) for track in tracks])
    return np.asarray(np.exp(1j * np.angle(steps)))
