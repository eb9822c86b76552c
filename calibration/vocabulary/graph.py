"""The route's vocabulary: a graph, and what was usual at each of its nodes.

Each spread leans on the whole route's where a place was passed few times, and has a floor.
"""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import gaussian_filter1d

from edge_sa.bundle.manifest import OdometryInfo, RouteInfo
from edge_sa.bundle.route_graph import NO_GRAPH, Graph, grow
from edge_sa.calibration.data.route import Tracks, line_floor, tracks_of, without_glitches
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.cython_ext import RouteNodes
from edge_sa.estimation.odometry import MOVING, STANDING, window_of
from edge_sa.values import Array

SPEED_SPREAD = 0.1  # of the speed; more where there are only minutes of data, all of one day
BRIEF_S = 1200.0
COURSE_FLOOR, FACING_FLOOR = 0.1, 0.15  # rad
ROUNDED = 0.3  # rad, by which smoothing changes a direction at most
TURN_FLOOR = 0.06  # rad/s
CORNER = 0.25  # rad/s, at which the floors are doubled until more passes show how lines differ
BRIDGE = 0.3  # spread across a bridged gap, for each metre from its ends
POOLING = 2.0  # passes' worth of the whole route's spread in each node's
# In nodes either way.
SMOOTHING, AROUND, BRAKING = 2, 4, 8
EASING = 0.03  # of the typical speed, by which the slowest rises with each node from a slow place
BULK, BULK_SIGMAS = 0.9, 1.645  # a Gaussian has this share within so many standard deviations
TOP = 0.98  # quantile of the speed
JITTER = 3.0  # nodes of smoothing, for jitter of one spacing
LEAST_WAIT_S = 10.0


def bulk_sigma(errors: Array) -> float:
    """A standard deviation that outliers do not move."""
    return float(np.quantile(np.abs(errors), BULK)) / BULK_SIGMAS if len(errors) else 0.0


class Passes:
    """The `kept` ticks on the graph that they make. `rows` are those that lie on it."""

    # For each node, as in `RouteNodes`.
    place: Array
    way: Array
    bend: Array
    passes: Array

    def __init__(
        self, ticks: Ticks, info: OdometryInfo, route: RouteInfo, kept: Array | None = None
    ) -> None:
        speed, spacing = info.speed, route.spacing_m
        self._ticks, self._speed, self._spacing = ticks, speed, spacing
        self.tracks = tracks = tracks_of(ticks, speed, spacing, kept)
        smooth = [_smoothed(part, info.step_m / spacing) for part in tracks.parts]
        founders, self.node_of, self.edges = grow(smooth, spacing, route.radius_m)
        self.size, self._ends = len(founders), self.edges[:, :2].astype(int).T
        self._degree = 1 + np.bincount(self._ends.ravel(), minlength=self.size)
        self._fit_line(tracks, tracks._replace(parts=smooth), founders)
        node = self.node_at(np.arange(len(ticks)))
        self.rows = rows = np.flatnonzero(node >= 0)
        self.node = node = node[rows]
        self.speed = np.abs(ticks.column("velocity")[rows])
        self.under_way = self.speed >= MOVING * speed
        self._weights = self.speed * ticks.dt[rows] / spacing * self.under_way
        offset = (without_glitches(ticks, spacing)[rows] - self.place[node]) / self.way[node]
        along = offset.real.clip(-spacing, spacing)
        self.left = offset.imag - self.bend[node] * along**2 / 2
        measured = (offset.real - self.speed * window_of(info) / 2).clip(-spacing, spacing)
        ahead = np.exp(1j * self.bend[node] * measured)
        # Smoothing has rounded the corners, which the directions of several passes undo.
        missed = np.angle(ticks.column("direction")[rows] / (self.way[node] * ahead))
        missed = self._mean(node, missed.clip(-ROUNDED, ROUNDED), self._weights, 0)
        self.way = self.way * np.exp(1j * missed * (1 - 1 / np.maximum(self.passes, 1)))
        self.expected = self.way[node] * ahead

    def node_at(self, rows: Array) -> Array:
        """Of each of these ticks, or -1 where it is not on the graph."""
        return np.asarray(np.r_[self.node_of, -1][self.tracks.point_of[rows]])

    def _fit_line(self, tracks: Tracks, smooth: Tracks, founders: Array) -> None:
        """Move each node to the middle of the passes through it."""
        seen = (self.node_of >= 0) & (tracks.unseen_m == 0)
        node, ways = self.node_of[seen], smooth.ways
        place, way = smooth.points[founders], ways[founders]
        turns = [np.gradient(np.unwrap(np.angle(np.gradient(part)))) for part in smooth.parts]
        bend = self._mean(node, np.concatenate([[], *turns])[seen], 1.0, 1) / self._spacing
        offset = (tracks.points[seen] - place[node]) / way[node]
        left = offset.imag - bend[node] * offset.real**2 / 2
        angle = np.angle(ways[seen] / way[node]) - bend[node] * offset.real
        self.place = place + 1j * way * self._mean(node, left, 1.0, 1)
        self.way, self.bend = way * np.exp(1j * self._mean(node, angle, 1.0, 1)), bend
        self.passes = self._pooled(np.bincount(node, minlength=self.size), SMOOTHING)
        self._unseen_m = tracks.unseen_m[founders] * (self.passes < 0.5)

    def unbiased(self, errors: Array) -> Array:
        """Each tick's error as it would be without its own pass, or NaN if there is no other."""
        passes = self.passes[self.node]
        known = (passes > 1.8) & self.under_way
        scaled = errors * np.sqrt(passes / np.maximum(passes - 1, 0.5))
        return np.asarray(np.where(known, scaled, np.nan))

    def waits(self) -> tuple[Array, Array]:
        """The last of `rows` in each wait, and its length."""
        edges = np.diff(np.r_[0, ~self.under_way, 0])
        starts, ends = np.flatnonzero(edges > 0), np.flatnonzero(edges < 0) - 1
        elapsed = np.r_[
            0, np.cumsum(self._ticks.dt[self.rows] * (self.speed < STANDING * self._speed))
        ]
        return ends, elapsed[ends + 1] - elapsed[starts]

    def graph(self, info: OdometryInfo, route: RouteInfo) -> Graph:
        """With every node's statistics."""
        if not self.size:
            return NO_GRAPH
        ticks, rows, node, weights = self._ticks, self.rows, self.node, self._weights
        sharpness = np.minimum(self._most(np.abs(self.bend), 3) * self._speed / CORNER, 3)
        corner = 1 + sharpness * np.minimum(POOLING / np.maximum(self.passes - 1, 1), 1)
        left = np.nan_to_num(self.unbiased(self.left))
        line = self._sigma(left, line_floor(self._speed) * np.sqrt(corner), route.drift.line_m)
        line = np.hypot(line, BRIDGE * self._unseen_m)
        course = np.angle(ticks.column("direction")[rows] / self.expected)
        course = self._sigma(course, COURSE_FLOOR * corner + (self._unseen_m > 0))
        rate, speed = ticks.column("turn")[rows], np.maximum(self.speed, 1e-9)
        turn = self._mean(node, rate / speed, weights, 1)
        turn_sigma = self._sigma(
            rate - turn[node] * speed, TURN_FLOOR * corner + (self._unseen_m > 0)
        )
        geometry = *_pair(self.place), *_pair(self.way), self.bend, line, course, turn, turn_sigma
        rest = *self._speeds(route), *self._heights(corner), *self._facings(info, corner)
        return Graph(np.column_stack(RouteNodes(*geometry, *rest)), self.edges)

    def _speeds(self, route: RouteInfo) -> tuple[Array, ...]:
        """Few passes may all have been held up, so the fastest leans on the route's top speed.

        In traffic the vehicle may have to stop anywhere.
        """
        slowest, fastest = self._range(self.speed, BRAKING, AROUND, EASING * self._speed)
        top = np.quantile(self.speed[self.under_way], TOP) if self.under_way.any() else 0.0
        unsure = np.maximum(top - fastest, 0) / (np.maximum(self.passes, 1) + 1)
        fastest += unsure
        few = np.sqrt(1 + 1 / np.maximum(self.passes, 1))
        share = SPEED_SPREAD * (1 + 0.5 / (1 + self._ticks.dt.sum() / BRIEF_S))
        sigma = np.hypot(share * few * (self._speed + fastest) / 2, unsure)
        ends, seconds = self.waits()
        waits = np.full(self.size, max(route.wait_s * route.traffic, LEAST_WAIT_S))
        np.maximum.at(waits, self.node[ends], np.maximum(seconds, route.wait_s))
        slowest = np.zeros(self.size) if route.traffic else slowest
        return slowest, fastest, sigma, self._most(waits, BRAKING)

    def _heights(self, corner: Array) -> tuple[Array, ...]:
        height = self._ticks.column("height")[self.rows]
        errors = height - self._mean(self.node, height, self._weights, 1)[self.node]
        return *self._range(height, 1, 1), self._sigma(errors, line_floor(self._speed) * corner)

    def _facings(self, info: OdometryInfo, corner: Array) -> tuple[Array, ...]:
        """A drone may turn on the spot, so the time at rest counts too."""
        if not info.yaw:
            return *_pair(self.way), np.full(self.size, np.pi)
        facing, dt = self._ticks.column("facing")[self.rows], self._ticks.dt[self.rows]
        x, y = (self._mean(self.node, part, dt, 1) for part in _pair(facing))
        errors = np.angle(facing * (x - 1j * y)[self.node])
        own = np.sqrt(self._mean(self.node, errors**2, dt, 1))
        sigma = np.maximum(self._sigma(errors, FACING_FLOOR * corner), own)
        return x, y, np.where(np.hypot(x, y) > 0, sigma, np.pi)

    def _sigma(self, errors: Array, floor: Array, usual: float | None = None) -> Array:
        """`usual` is the part of the whole route's spread that is to be kept."""
        whole = bulk_sigma(errors[self.under_way & (errors != 0)])
        usual = whole if usual is None else usual
        own = (
            self._mean(self.node, errors**2, self._weights, SMOOTHING) * (usual / (whole or 1)) ** 2
        )
        others = np.maximum(self.passes - 1, 0)
        variance = (others * own + POOLING * usual**2) / (others + POOLING)
        return np.asarray(np.sqrt(variance * (1 + 1 / (others + 1)) + floor**2))

    def _range(
        self, values: Array, below: int, above: int, slope: float = 0.0
    ) -> tuple[Array, Array]:
        """The least and the most within so many nodes, or anywhere for a node that has none.

        A neighbour's least counts as higher by `slope` for each node that it is away.
        """
        low, high = np.full((2, self.size), -np.inf)
        np.maximum.at(low, self.node, -values)
        np.maximum.at(high, self.node, values)
        low, high = -self._most(low, below, slope), self._most(high, above)
        unseen = np.isinf(low) | np.isinf(high) | (self._unseen_m > 0)
        return np.where(unseen, values.min(), low), np.where(unseen, values.max(), high)

    def _mean(self, node: Array, values: Array, weights: Array | float, reach: int) -> Array:
        weights = np.broadcast_to(weights, node.shape)
        sums = (np.bincount(node, own, self.size) for own in (values * weights, weights))
        total, count = (self._pooled(own, reach) for own in sums)
        return np.asarray(total / np.maximum(count, 1e-9))

    def _pooled(self, values: Array, reach: int) -> Array:
        for _ in range(reach):
            values = self._spread(values, np.add.at) / self._degree
        return values

    def _most(self, values: Array, reach: int, slope: float = 0.0) -> Array:
        for _ in range(reach):
            values = np.maximum(values, self._spread(values - slope, np.maximum.at))
        return values

    def _spread(self, values: Array, combine: Callable[[Array, Array, Array], None]) -> Array:
        result = values.astype(float)
        combine(result, self._ends.ravel(), values[self._ends[::-1].ravel()])
        return result


def _smoothed(track: Array, jitter: float) -> Array:
    """`jitter` is in spacings."""
    sigma = 0.6 + JITTER * jitter
    margin = int(4 * sigma) + 1
    padded = np.pad(track, margin, "reflect", reflect_type="odd")  # so that the ends stay put
    return np.asarray(gaussian_filter1d(padded, sigma)[margin:-margin])


def _pair(vectors: Array) -> tuple[Array, Array]:
    return vectors.real, vectors.imag
