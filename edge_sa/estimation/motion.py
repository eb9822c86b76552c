"""What the odometry tells the filter: where it lies on the route, and each cluster's evidence."""

from math import nan
from typing import NamedTuple

from edge_sa.bundle import schema
from edge_sa.bundle.manifest import Manifest, RouteInfo
from edge_sa.bundle.route_graph import NO_GRAPH
from edge_sa.bundle.tables import Tables
from edge_sa.cython_ext import BlockFilter, ClusterScores, RouteFit, RouteGraph
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.localiser import UNSEEN, Localiser
from edge_sa.estimation.odometry import Motion
from edge_sa.estimation.pace import MOTION_DOF, PaceEstimator, pace_groups
from edge_sa.estimation.state import Stateful
from edge_sa.values import Array

POSITION_DOF = 8.0  # position decides the cluster
RESTART_GAP_S = 2.0  # in a shorter silence, wheel odometry has not started again
ALARM_S, LONGEST_GLITCH_S = 3.0, 120.0  # past twice its limit a glitch is an alarm for so long


class MotionFit(NamedTuple):
    """The odometry against what was learned."""

    motion: Motion  # in the site's coordinates once located, and in the odometry's own before
    route: RouteFit
    likelihood: float = nan  # the logarithm of the best cluster's, once located


def place_groups(axes: int, yaw: bool) -> list[tuple[int, float]]:
    """How `Motion.place` divides into parts that can each be odd on their own."""
    groups = [(axes, POSITION_DOF), (2, MOTION_DOF), *pace_groups(axes)]
    return [*groups, (2, MOTION_DOF)] if yaw else groups


class MotionEstimator(Stateful):
    """After `step`, `evidence` has each cluster's log likelihood if the motion is located, and
    `restart` says that it does not follow on from the last."""

    STATE = ("located", "pace", "_localiser", "_fresh", "_last", "_shift")

    def __init__(self, manifest: Manifest, tables: Tables, relative: bool, seed: int) -> None:
        info = manifest.odometry
        assert info
        self._info, self._relative, self._searches = info, relative, relative and info.places
        self.located, self.restart, self._fresh = not self._searches, False, False
        self.evidence: Array | None = None
        self._last: Motion | None = None
        self._shift = 0j  # by which the latest position was moved
        self.pace, self._place = PaceEstimator(manifest, tables, seed), None
        if info.places:
            groups = place_groups(info.axes, info.yaw)
            self._place = ClusterScores(*schema.PLACE.read(tables), groups)
        site = info.site or RouteInfo.assumed(info.speed, info.speed, info.step_m)
        graph = schema.GRAPH.read(tables) if info.route or self._searches else NO_GRAPH
        limit_s = max(own.get("jump", (0, LONGEST_GLITCH_S / 2))[1] for own in manifest.page_limits)
        self._localiser = Localiser(
            RouteGraph(*graph, site.spacing_m),
            site.drift._replace(relative=relative),
            info,
            min(2 * limit_s + ALARM_S + 3 * info.period_s, LONGEST_GLITCH_S),
        )

    def step(self, inputs: TickInputs, fix: complex | None, block: BlockFilter) -> MotionFit | None:
        """Place the odometry, helped by a visual `fix`, and give `block` its observation."""
        motion, last, follows_on = inputs.odometry, self._last, self._fresh and self.located
        if inputs.restarted or (motion and last and self._starts_afresh(inputs, motion, last)):
            self._localiser.restart()
        self._fresh, self._last = motion is not None, motion or last
        route = motion and self._localise(motion, UNSEEN if fix is None else fix, inputs)
        self.located = self._localiser.filter.placed or not self._searches
        self.evidence, block.y[...] = None, nan
        if not (motion and route):
            return None
        clusters, placed = self.pace.observe(motion), motion
        if not self.located:
            return MotionFit(motion, route._replace(node=-1))
        if self._searches or route.glitch:
            placed = motion.placed(*self._localiser.filter.frame())
        if self._place:
            clusters = self._place
            clusters.sample[...] = placed.place(self._info.axes, self._info.yaw)
            clusters.match()
        shift = placed.position - motion.position
        corrected, self._shift = abs(shift - self._shift), shift
        leapt = last is not None and last.leaps != motion.leaps
        self.restart = not follows_on or leapt or corrected > self._info.jump_m
        self.evidence, block.y[...] = clusters.scores, placed.state(self._info.axes)
        return MotionFit(placed, route, clusters.best_score)

    def _starts_afresh(self, inputs: TickInputs, motion: Motion, last: Motion) -> bool:
        """Wheel odometry may have started again after a silence. Unless it says so, that is no
        reason to forget being off the route."""
        if not self._relative or (self._fresh and motion.leaps == last.leaps):
            return False
        silence_s = motion.measured_t - last.measured_t
        long = silence_s > RESTART_GAP_S + 4 * self._info.period_s
        return motion.resets != last.resets or (long and "off_route" not in inputs.before.active)

    def _localise(self, motion: Motion, seen: complex, inputs: TickInputs) -> RouteFit:
        localiser = self._localiser
        ahead = inputs.t - motion.measured_t  # what is carried on from a sample is no evidence
        measured = motion.placed(1, -ahead * motion.velocity, -ahead * motion.climb)
        route = localiser.step(inputs.dt, measured, seen, inputs.engaged and inputs.route_mode)
        leapt_off = self._searches and min(route.glitch, route.free) > 0.5
        if leapt_off and "off_route" not in inputs.before.active:  # it may have started again
            localiser.unplace()
        return route
