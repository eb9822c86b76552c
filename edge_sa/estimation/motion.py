"""Where the odometry lies on the route, and which clusters fit it."""

from math import nan
from typing import NamedTuple

from edge_sa.bundle import schema
from edge_sa.bundle.manifest import OdometryInfo
from edge_sa.bundle.tables import Tables
from edge_sa.cython_ext import BlockFilter, ClusterScores
from edge_sa.estimation.alignment import Alignment
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.odometry import Jump, Motion
from edge_sa.estimation.state import Stateful
from edge_sa.values import Array

POSITION_DOF, MOTION_DOF = 8.0, 2.0  # position decides the cluster; odd motion barely does
RESTART_GAP_S = 2.0  # in a shorter silence, wheel odometry has not started again


class MotionFit(NamedTuple):
    """Residuals are in standard deviations from the cluster that fits best."""

    motion: Motion  # in the site's coordinates once located, and in the odometry's own before
    pace_cluster: int
    pace: list[float]  # residuals of `Motion.pace`
    cluster: int = -1  # while it is not located
    place: list[float] | None = None  # residuals of `Motion.place`
    likelihood: float = nan  # its logarithm
    slack: float = 1.0  # see `Alignment`


def place_groups(axes: int, yaw: bool) -> list[tuple[int, float]]:
    """How `Motion.place` divides into parts that can each be odd on their own."""
    groups = [(axes, POSITION_DOF), (2, MOTION_DOF), *pace_groups(axes)]
    return [*groups, (2, MOTION_DOF)] if yaw else groups


def pace_groups(axes: int) -> list[tuple[int, float]]:
    """The same for `Motion.pace`."""
    return [(1, MOTION_DOF)] * axes


class MotionEstimator(Stateful):
    """After `step`, `evidence` has each cluster's log likelihood if the motion is located, and
    `restart` says that it does not follow on from the last."""

    STATE = ("located", "_alignment", "_jump", "_fresh", "_last")

    def __init__(self, info: OdometryInfo, tables: Tables, relative: bool) -> None:
        self.located, self.restart = not (relative and info.places), False
        self.evidence: Array | None = None
        self._info, self._relative, self._jump, self._fresh = info, relative, Jump(), False
        self._last: Motion | None = None
        self._pace = ClusterScores(*schema.PACE.read(tables), pace_groups(info.axes))
        self._place, self._alignment = self._pace, None
        if info.places:
            groups = place_groups(info.axes, info.yaw)
            self._place = ClusterScores(*schema.PLACE.read(tables), groups)
            if info.route or relative:
                route = schema.ROUTE.read(tables).astype(float) @ [1, 1j]
                self._alignment = Alignment(route, info.speed, relative)

    def step(self, inputs: TickInputs, fix: complex | None, block: BlockFilter) -> MotionFit | None:
        """Place the odometry, helped by a visual `fix`, and give `block` its observation."""
        jumped, resumed, was_located = inputs.jump != self._jump, not self._fresh, self.located
        self._jump, self._fresh = inputs.jump, inputs.odometry is not None
        if self._alignment and self._starts_afresh(inputs, jumped, resumed):
            self._alignment.clear()
            self.located = self._alignment.located
        self._last = inputs.odometry or self._last
        fit = inputs.odometry and self._fit(inputs.odometry, fix, inputs)
        self.restart = jumped or resumed or not was_located
        self.evidence = self._place.scores if fit and self.located else None
        block.y[...] = fit.motion.state(self._info.axes) if fit and self.located else nan
        if self._alignment:
            block.noise[:2] = self._alignment.correction**2
        return fit

    def _starts_afresh(self, inputs: TickInputs, jumped: bool, resumed: bool) -> bool:
        """Wheel odometry may have started again after a jump or a silence. Unless it says so,
        neither is a reason to forget being off the route."""
        last, motion = self._last, inputs.odometry
        if not (self._relative and last):
            return jumped
        if (jumped or resumed) and motion and motion.resets != last.resets:
            return True
        silence_s = motion.measured_t - last.measured_t if resumed and motion else 0.0
        long = silence_s > RESTART_GAP_S + 4 * self._info.period_s
        return (jumped or long) and "off_route" not in inputs.before.active

    def _fit(self, motion: Motion, fix: complex | None, inputs: TickInputs) -> MotionFit:
        info, place, slack = self._info, self._place, 1.0
        self._pace.sample[...] = motion.pace(info.axes)
        pace = self._pace.match(), self._pace.residual.tolist()
        if alignment := self._alignment:
            trusted = inputs.route_mode and inputs.before.state in ("starting", "normal")
            alignment.watched = inputs.engaged and inputs.route_mode
            placed = alignment.follow(motion, fix, trusted)
            self.located, motion, slack = placed is not None, placed or motion, alignment.slack
        if not self.located:
            return MotionFit(motion, *pace)
        if not info.places:
            return MotionFit(motion, *pace, pace[0], None, place.best_score)
        place.sample[...] = motion.place(info.axes, info.yaw)
        cluster = place.match()
        return MotionFit(motion, *pace, cluster, place.residual.tolist(), place.best_score, slack)
