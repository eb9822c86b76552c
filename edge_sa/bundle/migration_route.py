"""A graph for a route of format 1, which has a list of points and Gaussian clusters."""

from collections.abc import Mapping

import numpy as np

from edge_sa.bundle.route_graph import Graph, grow, ways_of
from edge_sa.cython_ext import RouteNodes
from edge_sa.values import Array

COVERS = 2.0  # standard deviations from a cluster's middle, within which it describes a place
EMPTY = 5e5  # a cluster without samples has a mean beyond this
FOR_EVER_S = 1e9  # format 1 has no limit to a wait where a recording stopped
SHORTEST = 4  # points in a row; fewer are scraps of later passes, in no order
AT_ONCE = 512  # nodes


def graph_of(tables: Mapping[str, Array], prefix: str, axes: int, spacing: float) -> Graph:
    """Each node takes its spreads from the cluster that fits it best, and its ranges from all
    that cover it. A page's points are its whole clip, so only those that are covered are kept."""
    points = tables[f"{prefix}route"].astype(float) @ [1, 1j]
    parts = np.split(points, np.flatnonzero(np.abs(np.diff(points)) > 2 * spacing) + 1)
    tracks = [part for part in parts if len(part) >= SHORTEST] or [points[:2]]
    founders, _, edges = grow(tracks, spacing, spacing)
    ways = [ways_of(track) for track in tracks]
    bends = [np.gradient(np.unwrap(np.angle(own))) / spacing for own in ways]
    place, way, bend = (np.concatenate(own)[founders] for own in (tracks, ways, bends))
    mean, cov = (tables[f"{prefix}place/{name}"].astype(float) for name in ("mean", "cov"))
    clusters = mean[mean[:, 0] < EMPTY], cov[mean[:, 0] < EMPTY]
    chunks = np.array_split(np.arange(len(place)), len(place) // AT_ONCE + 1)
    found = [_nodes(place[rows], way[rows], bend[rows], *clusters, axes) for rows in chunks]
    nodes, covered = (np.concatenate(own) for own in zip(*found, strict=True))
    graph = Graph(nodes, edges)
    return graph.only(covered) if prefix else graph


def _nodes(
    place: Array, way: Array, bend: Array, mean: Array, cov: Array, axes: int
) -> tuple[Array, Array]:
    """A cluster's columns are position, direction, speed, turn, any climb, and any facing."""
    offset = np.stack([place.real, place.imag], 1)[:, None] - mean[:, :2]
    pull = np.einsum("kij,nkj->nki", np.linalg.inv(cov[:, :2, :2]), offset)
    distance = np.sqrt((offset * pull).sum(2))
    pull *= (COVERS / np.maximum(distance, COVERS))[..., None]
    usual = mean + np.einsum("kij,nkj->nki", cov[:, :, :2], pull)  # given where in it the node is
    sigma = np.sqrt(
        np.einsum(
            "kii->ki", cov - cov[:, :, :2] @ np.linalg.solve(cov[:, :2, :2], cov[:, :2])
        ).clip(1e-6)
    )
    along = (mean[:, axes : axes + 2] @ [1, 1j] * way[:, None].conjugate()).real
    best, rows = (distance + 2 * COVERS * (1 - along)).argmin(1), np.arange(len(place))
    covers = (distance < COVERS) & (along > -0.1)
    covered, covers[rows, best] = covers.any(1), True

    def span(values: Array) -> tuple[Array, Array]:
        return np.where(covers, values, np.inf).min(1), np.where(covers, values, -np.inf).max(1)

    own, spread, speed, ones = usual[rows, best], sigma[best], axes + 2, np.ones(len(place))
    line = np.sqrt(np.linalg.eigvalsh(cov[:, :2, :2])[best, 0])
    course = np.hypot(spread[:, axes], spread[:, axes + 1])
    turn = own[:, speed + 1] / np.maximum(own[:, speed], spread[:, speed]), spread[:, speed + 1]
    speeds = *span(usual[..., speed]), spread[:, speed], FOR_EVER_S * ones
    heights = (*span(usual[..., 2]), spread[:, 2]) if axes == 3 else (0 * ones, 0 * ones, ones)
    facing = way.real, way.imag, np.pi * ones
    if mean.shape[1] > 2 * axes + 2:
        facing = own[:, -2], own[:, -1], np.hypot(spread[:, -2], spread[:, -1])
    geometry = place.real, place.imag, way.real, way.imag, bend, line, course
    return np.column_stack(
        RouteNodes._make((*geometry, *turn, *speeds, *heights, *facing))
    ), covered
