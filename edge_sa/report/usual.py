"""What the tables say is usual, in the units that a person thinks in."""

from math import degrees, nan
from typing import NamedTuple

import numpy as np

from edge_sa.bundle import Bundle
from edge_sa.bundle.tables import section
from edge_sa.cython_ext import ClusterScores
from edge_sa.detectors.channels import FILTERS, PACE, ChannelTicks
from edge_sa.detectors.motion import pace_groups
from edge_sa.estimation.alignment import SPACING
from edge_sa.estimation.odometry import Motion
from edge_sa.values import Array

ANYWHERE = ("too_slow", "too_fast", "turn", "climb")  # signals that judge no place
REACH = 2.0  # standard deviations from a cluster's middle, beyond which its trends stop
ANGLE, RATE = 1, 2  # kinds of channel


class Line(NamedTuple):
    """The nearest piece of a lane or of the route."""

    distance: float
    direction: complex
    width: float


class UsualMotion:
    """Positions are relative to the site's centre."""

    def __init__(self, bundle: Bundle) -> None:
        assert bundle.manifest.odometry
        self._info, self._tables = bundle.manifest.odometry, bundle.tables
        self.learned = "too_slow" in bundle.manifest.limits  # which it is not from a map alone
        pace = section(bundle.tables, "pace")
        self._pace = ClusterScores(pace["mean"], pace["cov"], pace_groups(self._info.axes))

    def like(self, motion: Motion, cluster: int, signal: str) -> Motion:
        """The motion that `signal` compares this one with. `cluster` is -1 while unlocated."""
        if signal.startswith("lane_") or not self.learned:
            way = self.lane(motion.position).direction
            return motion._replace(velocity=abs(motion.velocity) * way, direction=way, facing=way)
        if self._info.route and cluster >= 0 and signal not in ANYWHERE:
            return self._here(motion, cluster)
        self._pace.sample[...] = motion.pace(self._info.axes)
        way = _unit(motion.direction) or motion.facing
        return _paced(motion, way, self._tables["pace/mean"][self._pace.match()])

    def lane(self, position: complex) -> Line:
        """Of the map's lanes, or of those that follow the route."""
        return _nearest(self._tables["lanes/segments"].astype(float), position)

    def route(self, position: complex, cluster: int) -> tuple[Line, Line]:
        """Of the whole route, and of its part in this cluster, whose spread is their width."""
        points = self._tables["route"].astype(float)
        joined = np.hypot(*np.diff(points, axis=0).T) < 2 * SPACING * self._info.speed
        ends = np.where(joined[:, None], points[1:], points[:-1])
        across, along = np.linalg.eigvalsh(self._tables["place/cov"][cluster, :2, :2]) ** 0.5
        segments = np.c_[points[:-1], ends, np.full(len(ends), across)]
        away = np.hypot(*(ends - self._tables["place/mean"][cluster, :2]).T)
        return _nearest(segments, position), _nearest(
            segments[away <= away.min() + along], position
        )

    def _here(self, motion: Motion, cluster: int) -> Motion:
        """The cluster's mean, given where in it the vehicle is."""
        axes = self._info.axes
        mean, cov = (self._tables[f"place/{n}"][cluster].astype(float) for n in ("mean", "cov"))
        offset = motion.place(axes, False)[:axes] - mean[:axes]
        pull = np.linalg.solve(cov[:axes, :axes], offset)
        rest = mean[axes:] + cov[axes:, :axes] @ pull * REACH / max((offset @ pull) ** 0.5, REACH)
        way = _unit(complex(*rest[:2]))
        return _paced(motion, way, rest[2 : 2 + axes])._replace(
            height=mean[2] if axes == 3 else motion.height,
            facing=_unit(complex(*rest[-2:])) if self._info.yaw else way,
        )


class UsualChannels:
    """`names` are the channels' signals. An angle that goes all the way round is its rate."""

    def __init__(self, bundle: Bundle) -> None:
        manifest, first = bundle.manifest, section(bundle.tables, "dependence")
        self.names = [f"channel:{g}:{n}" for g, info in manifest.groups.items() for n in info.names]
        pages = (f"dependence{page or ''}/W" for page in range(len(manifest.pages) + 1))
        self._W = np.array([bundle.tables[name] for name in pages if name in bundle.tables], float)
        radians = ChannelTicks(manifest.groups).radians
        unit = np.where(radians > 0, radians, 1.0)
        self._scale = first["spread"] / unit
        self._zero = (first["mean"] + first["centre"] * (first["kind"] == ANGLE)) / unit
        self.rates = dict(zip(self.names, (first["kind"] == RATE).tolist(), strict=False))
        others = [name.removeprefix("channel:") for name in self.names] + ["speed", "turn", "climb"]
        self.parents = {
            name: [others[i] for i in np.flatnonzero(row)]
            for name, row in zip(self.names, first["needs"], strict=False)
        }

    def compare(self, states: Array, filtered: Array) -> Array:
        """Each channel's value, and then what the others call for on the page that fits it best."""
        actual, rivals = filtered[:-1:FILTERS], self._W @ filtered
        expected = rivals[np.abs(rivals - actual).argmin(0), np.arange(len(actual))]
        pair = np.where(np.isfinite(states[:, 0]), (actual, expected), nan)
        return np.asarray((pair * self._scale + self._zero)[:, :-PACE])


def bearing(direction: complex) -> float:
    """Degrees anticlockwise from the x axis."""
    return degrees(np.angle(direction))


def _unit(vector: complex) -> complex:
    return vector and vector / abs(vector)


def _paced(motion: Motion, way: complex, pace: Array) -> Motion:
    speed, turn, climb = np.r_[pace, 0.0][:3].tolist()
    return motion._replace(velocity=max(speed, 0) * way, direction=way, turn=turn, climb=climb)


def _nearest(segments: Array, position: complex) -> Line:
    start, end = segments[:, :2] @ [1, 1j], segments[:, 2:4] @ [1, 1j]
    along = end - start
    share = ((position - start) * along.conjugate()).real / np.maximum(abs(along) ** 2, 1e-12)
    distances = abs(start + share.clip(0, 1) * along - position)
    i = distances.argmin()
    return Line(float(distances[i]), _unit(complex(along[i])), float(segments[i, 4]))
