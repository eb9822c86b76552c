"""The route's particles: following the graph, and finding it with odometry that starts anywhere."""

from math import inf, nan, sqrt

from edge_sa.bundle.manifest import OdometryInfo
from edge_sa.cython_ext import Drift, RouteFilter, RouteFit, RouteGraph
from edge_sa.estimation.odometry import MOVING, STANDING, Motion, window_of
from edge_sa.estimation.state import Stateful

LIKELY, SURE = -7.0, -14.0  # log probabilities of being lost, at which a search may end
MOST, SOME = 0.8, 0.2  # the best place's share at each: a square has four that fit alike
AGREED_SPACINGS = 6  # within which particles are at one place
# In the filter's steps, which are a spacing apart.
GAP = 3  # without a sample, after which the place does not follow from the last
LOST = 12  # off the graph, after which it is searched for again
PROVEN = 64  # on the graph, until which a match may still be wrong
BY_HAND = 20  # without being watched, in which a person has moved the vehicle
# Wheel odometry is out by at most this share of the way, and so many sigmas of its heading.
SLIP, SIGMAS = 0.05, 3.0
WARP = 0.25  # share of a graph, over which relative recordings' drift has gathered in it
UNSEEN = complex(nan, nan)


class Localiser(Stateful):
    """Fixed coordinates start placed on the graph. Relative ones need a search, unless
    `start` is set to the rotation and shift that the next motion is known to have."""

    STATE = ("filter", "start", "_search", "_searching", "_last", "_waited_s", "_off", "_followed",
             "_going_m", "_unwatched", "_left", "_away", "_beside")  # fmt: skip

    def __init__(
        self, graph: RouteGraph, drift: Drift, info: OdometryInfo, patience_s: float
    ) -> None:
        """A glitch is taken for true after `patience_s`."""
        settings = graph, drift, info.jump_m, patience_s
        self.filter, searches = RouteFilter(*settings), drift.relative and graph.size
        self._search = RouteFilter(*settings, searching=True) if searches else None
        self._spacing, self._speed = graph.spacing, info.speed
        self._lag_s = window_of(info) / 2
        self._heading_rad = drift.heading_rad
        self._warp_m = self._slip_m(WARP * graph.size) if info.frame == "relative" else 0.0
        self.start: tuple[complex, complex] | None = None
        self._last: Motion | None = None
        self._waited_s, self._going_m, self._unwatched = 0.0, 0.0, 0
        self._forget()

    def restart(self) -> None:
        """Start again, as when the odometry has."""
        self.filter.restart()
        self._last, self._waited_s = None, 0.0
        self._forget()

    def unplace(self) -> None:
        """Search for the route again, but go on distrusting the odometry."""
        self.filter.unplace()
        self._forget()

    def release(self) -> None:
        """Let any match of the route's shape count."""
        self._left, self._away, self._beside = (0j, 0j), inf, False

    def _forget(self) -> None:
        self._searching, self._off, self._followed = False, 0, 0
        self.release()

    def step(
        self, dt: float, motion: Motion, seen: complex = UNSEEN, watched: bool = True
    ) -> RouteFit:
        """`seen` is the camera's position, if it is sure of one."""
        last, self._last, speed = self._last or motion, motion, abs(motion.velocity)
        leap = motion.leaps - last.leaps, motion.leaps_up - last.leaps_up
        gap = (motion.measured_t - last.measured_t) * self._speed > GAP * self._spacing
        observation = dt, motion.position, motion.height, speed, *leap, motion.variance, seen, gap
        stepped = self.filter.step(*observation)
        if self.start and self._search:
            self.filter.place(*self.start)
            self.filter.step(0.0, *observation[1:4], 0j, 0.0, *observation[6:])
        self.start = None
        self._time_wait(dt, speed, watched)
        if self._search and (not self.filter.placed or self._off >= LOST):
            if not self._searching:
                self._search.restart()
            self._searching = True
            if self._search.step(*observation):
                self._conclude(self._search, motion.position, seen == seen)
        else:
            self._searching = False
        lag_m = speed * self._lag_s
        fit = self.filter.fit(motion.direction, lag_m, motion.turn, motion.facing, self._waited_s)
        if stepped and self._search and self.filter.placed:
            self._count(fit, motion.position, watched)
        return fit

    def _time_wait(self, dt: float, speed: float, watched: bool) -> None:
        """A wait ends with a spacing of travel, which a position's wander does not give."""
        self._going_m = self._going_m + speed * dt if speed >= MOVING * self._speed else 0.0
        if self._going_m > self._spacing or not watched:
            self._waited_s = 0.0
        elif speed < STANDING * self._speed:
            self._waited_s += dt

    def _count(self, fit: RouteFit, position: complex, watched: bool) -> None:
        """Keep track of where the vehicle left the graph, and how far it has gone since."""
        on_graph = fit.free < 0.5
        self._off = max(self._off - 1, 0) if on_graph else min(self._off + 1, 2 * LOST)
        self._followed += on_graph
        self._unwatched = 0 if watched else self._unwatched + 1
        if self._unwatched >= BY_HAND:
            self.release()
        elif not self._off and self._followed >= PROVEN:
            rotation, shift, _ = self.filter.frame()
            self._left, self._beside = (position, rotation * position + shift), False
            self._away = 0
        elif not self._beside:
            self._away += 1

    def _slip_m(self, steps: float) -> float:
        return (SLIP + SIGMAS * self._heading_rad * sqrt(steps)) * steps * self._spacing

    def _conclude(self, search: RouteFilter, position: complex, by_camera: bool) -> None:
        """A lap beside the route has its shape too. So a match must be one that the odometry's
        error explains, where the vehicle left the route or where it is now."""
        share = search.agreement(AGREED_SPACINGS * self._spacing)
        is_first = not self.filter.placed and search.lost < LIKELY and share > MOST
        if not (is_first or (search.lost < SURE and share > SOME)):
            return
        rotation, shift, _ = search.frame()
        own_rotation, own_shift, _ = self.filter.frame()
        pairs = self._left, (position, own_rotation * position + own_shift)
        moved = min(abs(rotation * own + shift - placed) for own, placed in pairs)
        self._beside = (
            moved > 2 * self._spacing + self._warp_m + self._slip_m(self._away) and not by_camera
        )
        if not self._beside:
            self.filter.adopt(search)
            self._off, self._searching = 0, False
            self._followed = 0 if self._away == inf else self._followed
