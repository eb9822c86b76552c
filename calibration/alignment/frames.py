"""Bringing recordings of relative odometry, which each start anywhere, into one frame."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edge_sa.bundle.manifest import OdometryInfo, RouteInfo
from edge_sa.bundle.route_graph import Graph, ways_of
from edge_sa.calibration.data.route import OTHER_PASS, tracks_of
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.calibration.vocabulary.graph import Passes
from edge_sa.cython_ext import Drift, RouteGraph
from edge_sa.estimation.localiser import Localiser
from edge_sa.estimation.odometry import Motion
from edge_sa.values import Array

SCALES = (1.0, 2.0, 4.0)  # of the drift, which are tried
AS_GOOD = 0.02  # share of the way that a smaller drift may follow less
CLOSURE = 0.06  # of a lap's length: the most drift with which it is still seen to close
SAME_WAY = 0.5  # the distance between two unit vectors
LAPS = 0.8  # share of a recording that must follow its first lap, for that to be the route
SEARCHES, SEARCHED = 8, 1000  # trials of finding the route, each on so many points
AHEAD = 16  # spacings
LEAST_SEARCH = 64  # points
PATIENCE_S = 1.0  # with a jump, which stays left out afterwards too


class Placing(NamedTuple):
    """For each motion of a recording."""

    rotation: Array
    place: Array
    on_graph: Array


def aligned(
    ticks: Ticks, info: OdometryInfo, route: RouteInfo
) -> tuple[list[Motion | None], Drift]:
    """The motions in the frame of the longest recording, and the least drift that explains them.

    Those of a recording that never finds the others' route are None.
    """
    known = np.array([motion is not None for motion in ticks.motions])
    frames = ticks.recording
    groups = [np.flatnonzero(known & (frames == frame)) for frame in np.unique(frames[known])]
    lengths = np.abs(ticks.column("velocity")) * ticks.dt
    groups.sort(key=lambda rows: -lengths[rows].sum())
    trials = [_aligned(ticks, groups, info, _scaled(route, scale)) for scale in SCALES]
    best = max(share for share, _ in trials)
    chosen = next(i for i, (share, _) in enumerate(trials) if share >= best - AS_GOOD)
    return trials[chosen][1], _scaled(route, SCALES[chosen]).drift


def _scaled(route: RouteInfo, scale: float) -> RouteInfo:
    names = "along_m", "across_m", "heading_rad", "slip"
    drift = route.drift._replace(**{name: scale * getattr(route.drift, name) for name in names})
    return replace(route, drift=drift)


def _aligned(
    ticks: Ticks, groups: list[Array], info: OdometryInfo, route: RouteInfo
) -> tuple[float, list[Motion | None]]:
    """Also the share of the ticks that followed an earlier pass."""
    placed: list[Motion | None] = [None] * len(ticks)
    followed = 0

    def graph_of(motions: list[Motion | None]) -> Graph:
        passes = Passes(replace(ticks, motions=motions), info, route)
        return passes.graph(info, route)

    for rows in groups:
        motions = [motion for row in rows if (motion := ticks.motions[row])]
        first = rows is groups[0]
        earlier = _first_lap(ticks, rows, info, route) if first else placed
        placing = _place(motions, graph_of(earlier), info, route) if any(earlier) else None
        if first and not (placing and placing.on_graph.mean() >= LAPS):
            place = np.array([motion.position for motion in motions])
            placing = Placing(np.ones(len(rows), complex), place, np.zeros(len(rows), bool))
        if placing:
            followed += placing.on_graph.sum()
            for row, motion, rotation, place in zip(rows, motions, *placing[:2], strict=True):
                moved = motion.placed(
                    complex(rotation), complex(place - rotation * motion.position)
                )
                placed[row] = moved._replace(leaps=0j)
    return followed / len(ticks), placed


def _first_lap(
    ticks: Ticks, rows: Array, info: OdometryInfo, route: RouteInfo
) -> list[Motion | None]:
    """Its motions and a few more, with the drift spread evenly; none if no lap closes."""
    lap: list[Motion | None] = [None] * len(ticks)
    tracks = tracks_of(ticks, info.speed, route.spacing_m, np.isin(np.arange(len(ticks)), rows))
    if not tracks.parts:
        return lap
    track, ways = tracks.points, tracks.ways
    for start in range(0, len(track) // 2, OTHER_PASS):
        gaps = np.abs(track[start:] - track[start])
        steps = np.arange(len(gaps))
        closes = (gaps < CLOSURE * route.spacing_m * steps) & (steps > OTHER_PASS)
        closes &= np.abs(ways[start:] - ways[start]) < SAME_WAY
        if not closes.any():
            continue
        length = int(closes.argmax())
        length += int(gaps[length : length + length // 5].argmin())
        drift = (track[start + length] - track[start]) / length
        for row in rows[
            (tracks.point_of[rows] >= start) & (tracks.point_of[rows] <= start + length + 4)
        ]:
            if motion := ticks.motions[row]:
                lap[row] = motion.placed(1, complex(-drift * (tracks.point_of[row] - start)))
        break
    return lap


def _localiser(graph: Graph, info: OdometryInfo, route: RouteInfo) -> Localiser:
    drift = route.drift._replace(relative=True)
    return Localiser(RouteGraph(*graph, route.spacing_m), drift, info, PATIENCE_S)


def _place(
    motions: list[Motion], graph: Graph, info: OdometryInfo, route: RouteInfo
) -> Placing | None:
    """Forwards until it is found, back to the start to undo the drift, and forwards again."""
    forwards = _localiser(graph, info, route)
    steps = (forwards.step(info.period_s, motion).node >= 0 for motion in motions)
    found = next((i for i, placed in enumerate(steps) if placed), None)
    if found is None:
        return None
    nodes = graph.nodes * [-1 if i in (2, 3, 4) else 1 for i in range(graph.nodes.shape[1])]
    backwards = _localiser(Graph(nodes, graph.edges[:, [1, 0, 2]]), info, route)
    start = _follow(
        backwards, motions[found::-1], *forwards.filter.frame()[:2], info.period_s, route.spacing_m
    )
    rotation = complex(start.rotation[-1])
    shift = complex(start.place[-1]) - rotation * motions[0].position
    return _follow(forwards, motions, rotation, shift, info.period_s, route.spacing_m)


def _follow(
    localiser: Localiser,
    motions: list[Motion],
    rotation: complex,
    shift: complex,
    dt: float,
    spacing: float,
) -> Placing:
    """The error that is found on joining the graph again is spread over the way off it."""
    localiser.restart()
    localiser.start = rotation, shift
    rows = []
    for motion in motions:
        localiser.release()  # a recording of normal driving is never beside its route
        fit = localiser.step(dt, motion)
        rotation, shift, _ = localiser.filter.frame()
        rows.append((rotation, rotation * motion.position + shift, fit.free + fit.against < 0.5))
    rotations, place, on_graph = map(np.array, zip(*rows, strict=True))
    steps = np.diff([motion.position - motion.leaps for motion in motions], prepend=0j)
    edges = np.diff(np.r_[1, on_graph, 0].astype(int))
    for start, end in zip(np.flatnonzero(edges < 0), np.flatnonzero(edges > 0), strict=False):
        if start:
            own = slice(start, end + 1)
            reckoned = place[start - 1] + rotations[start - 1] * np.cumsum(steps[own])
            way = np.cumsum(np.abs(steps[own])) + 1e-9
            place[own] = reckoned + (place[end] - reckoned[-1]) * way / way[-1]
            rotations[start:end] = rotations[start - 1]
    return Placing(rotations, _smoothed(place, rotations * steps, spacing), on_graph)


def _smoothed(place: Array, steps: Array, spacing: float) -> Array:
    """A filter corrects its error only at the next corner, so each correction is made earlier."""
    way = np.cumsum(np.abs(steps))
    corrections = place - np.cumsum(steps)
    ahead = np.linspace(0, AHEAD * spacing, AHEAD)
    earlier = sum(np.interp(way + metres, way, corrections) for metres in ahead) / AHEAD
    return np.asarray(place - corrections + earlier)


def search_distance(
    graph: Graph, tracks: list[Array], info: OdometryInfo, route: RouteInfo
) -> float:
    """Metres within which the route is found by its shape: twice the worst of some trials."""
    track, worst = max(tracks, key=len), LEAST_SEARCH
    localiser, velocities = _localiser(graph, info, route), info.speed * ways_of(track)
    for start in np.linspace(0, len(track), SEARCHES, endpoint=False).astype(int):
        localiser.restart()
        count = 0
        for point, velocity in zip(
            track[start : start + SEARCHED].tolist(), velocities[start:].tolist(), strict=False
        ):
            count += 1
            if localiser.step(0.0, Motion(point, 0, velocity, 0, 0j, 0, 0j)).node >= 0:
                break
        worst = max(worst, count)
    return 2 * worst * route.spacing_m
