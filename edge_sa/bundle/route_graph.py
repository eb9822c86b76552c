"""Growing a route's graph from tracks, and joining graphs. Points are complex, x + iy."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from math import floor, hypot, inf
from typing import NamedTuple

import numpy as np

from edge_sa.cython_ext import RouteNodes
from edge_sa.values import Array

SAME_WAY = 0.5  # cosine between two passes that go the same way
# In points along a track.
SHARED = 12  # passes that meet for less are not merged
CROSSING = 120  # nor for less than this, if they come from and go different ways: that keeps order
STRAYING = 3  # for which a pass may leave another and still count as the same
SKIPPED = 6  # nodes between those of two points, for which no new edge is needed
LINK = 0.1  # passes, as which an edge to or from a page counts

Point = tuple[complex, complex]  # a place and a direction


class Graph(NamedTuple):
    """`nodes` has the columns of `RouteNodes`, and `edges` rows of start, end and passes."""

    nodes: Array
    edges: Array

    @property
    def columns(self) -> RouteNodes:
        return RouteNodes(*self.nodes.T)

    @property
    def places(self) -> Array:
        return np.asarray(self.nodes[:, :2].astype(float) @ [1, 1j])

    @property
    def ways(self) -> Array:
        return np.asarray(self.nodes[:, 2:4].astype(float) @ [1, 1j])

    def only(self, kept: Array) -> "Graph":
        """With the nodes that are marked, and the edges among them."""
        ends = self.edges[:, :2].astype(int)
        edges = np.c_[(np.cumsum(kept) - 1)[ends], self.edges[:, 2]]
        return Graph(self.nodes[kept], edges[kept[ends].all(1)])


NO_GRAPH = Graph(np.zeros((0, len(RouteNodes._fields))), np.zeros((0, 3)))


class Topology(NamedTuple):
    """The points of all tracks are numbered through. Each node lies at the point that made it."""

    founders: Array
    node_of: Array  # each point; -1 for one that strayed
    edges: Array


def ways_of(track: Array) -> Array:
    """The direction at each point."""
    return np.asarray(np.exp(1j * np.angle(np.gradient(track))))


def grow(tracks: Sequence[Array], spacing: float, radius: float) -> Topology:
    """A track adds nodes where no earlier pass went the same way within `radius` of it."""
    growth = _Growth(spacing, radius)
    for track in tracks:
        growth.add(list(zip(track.tolist(), ways_of(track).tolist(), strict=True)))
    edges = [(start, *edge) for start, own in growth.edges.items() for edge in own.items()]
    founders, node_of = np.array(growth.founders, int), np.array(growth.node_of, int)
    return Topology(founders, node_of, np.reshape(edges, (-1, 3)).astype(float))


def joined(graph: Graph, page: Graph, reach: float) -> Graph:
    """Both, with edges onto the page and off it wherever the first is in reach."""
    nodes, size, links = _Nodes(reach), len(graph.nodes), []
    for point in zip(graph.places.tolist(), graph.ways.tolist(), strict=True):
        nodes.add(point)
    for node, (place, way) in enumerate(zip(page.places, page.ways, strict=True), size):
        if (before := nodes.nearest((place - way * reach / 2, way))) >= 0:
            links.append((before, node, LINK))
        if (after := nodes.nearest((place + way * reach / 2, way))) >= 0:
            links.append((node, after, LINK))
    edges = graph.edges, page.edges + np.array([size, size, 0]), np.reshape(links, (-1, 3))
    return Graph(np.vstack([graph.nodes, page.nodes]), np.vstack(edges))


class _Nodes:
    """Finds the nearest one that is in reach and goes the same way."""

    def __init__(self, reach: float) -> None:
        self._reach, self._points = reach, list[Point]()
        self._cells: dict[tuple[int, int], list[int]] = defaultdict(list)

    def add(self, point: Point) -> None:
        self._cells[self._cell(point[0])].append(len(self._points))
        self._points.append(point)

    def nearest(self, point: Point, below: float = inf) -> int:
        """Among those with a number below this, or -1."""
        x, y = self._cell(point[0])
        cells = (self._cells.get((x + i, y + j), ()) for i in (-1, 0, 1) for j in (-1, 0, 1))
        return self.among((node for cell in cells for node in cell if node < below), point)

    def among(self, nodes: Iterable[int], point: Point) -> int:
        (place, way), best, least = point, -1, self._reach
        for node in nodes:
            own_place, own_way = self._points[node]
            distance = abs(place - own_place)
            if distance < least and (way * own_way.conjugate()).real > SAME_WAY:
                best, least = node, distance
        return best

    def _cell(self, place: complex) -> tuple[int, int]:
        return floor(place.real / self._reach), floor(place.imag / self._reach)


class _Growth:
    def __init__(self, spacing: float, radius: float) -> None:
        self.founders, self.node_of = list[int](), list[int]()
        self.edges: dict[int, Counter[int]] = defaultdict(Counter)
        self._nodes = _Nodes(hypot(radius, spacing / 2))
        self._tail = round(2 * radius / spacing) + 4  # a track's latest nodes are no other pass

    def add(self, points: list[Point]) -> None:
        first, last, older = len(self.node_of), -1, len(self.founders)
        while (at := len(self.node_of) - first) < len(points):
            below = max(len(self.founders) - self._tail, older)
            shared = self._shared(points, at, below)
            end, came_from_elsewhere = at + len(shared), len(self.founders) - older >= SHARED
            merges = len(shared) >= SHARED or at == 0 or end == len(points)
            if came_from_elsewhere and SHARED <= len(shared) < CROSSING:
                ahead = points[end + SHARED : end + SHARED + 1]
                merges = not ahead or self._nodes.nearest(ahead[0], below) >= 0
            if shared and merges:
                older = len(self.founders)
                self.node_of += shared
            else:
                for point in points[at : max(end, at + 1)]:
                    self._nodes.add(point)
                    self.founders.append(len(self.node_of))
                    self.node_of.append(len(self.founders) - 1)
            for node in self.node_of[first + at :]:
                last = self._move(last, node)

    def _shared(self, points: list[Point], at: int, below: int) -> list[int]:
        """The nodes that a track follows from this point on. It stays on a branch while it can."""
        nodes: list[int] = []
        length = 0
        while at + len(nodes) < len(points) and len(nodes) - length <= STRAYING * bool(length):
            point, node = points[at + len(nodes)], -1
            if length:
                node = self._nodes.among(self._paths(nodes[length - 1]), point)
            nodes.append(node if node >= 0 else self._nodes.nearest(point, below))
            length = len(nodes) if nodes[-1] >= 0 else length
        return nodes[:length]

    def _move(self, start: int, end: int) -> int:
        """Count a move, and return the node that the pass has reached."""
        if start < 0 or end < 0:
            return max(start, end)
        path = [end] if end in self.edges[start] else self._paths(start).get(end)
        if path is None and start in self._paths(end):  # noise has set it back
            return start
        for node in [end] if path is None else path:
            self.edges[start][node] += 1
            start = node
        return end

    def _paths(self, start: int) -> dict[int, list[int]]:
        """The shortest one to each node that a few edges lead to."""
        paths, reached = {start: list[int]()}, [start]
        for node in reached:
            for following in self.edges[node] if len(paths[node]) < SKIPPED else ():
                if following not in paths:
                    paths[following] = [*paths[node], following]
                    reached.append(following)
        return paths
