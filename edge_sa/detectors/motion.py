"""What the odometry says: where the vehicle is on its route, and how it moves there."""

from math import hypot, nan

from edge_sa.bundle.manifest import OdometryInfo
from edge_sa.bundle.tables import Tables, section
from edge_sa.cython_ext import Block, BlockFilter, ClusterScores
from edge_sa.detectors import hellinger
from edge_sa.estimation.alignment import Alignment
from edge_sa.estimation.odometry import JUMP_HOLD_S, MOVING, Motion, Track
from edge_sa.estimation.signals import Signal
from edge_sa.values import Array, Vector

POSITION_DOF, MOTION_DOF = 8.0, 2.0  # position decides the cluster; odd motion barely does
SIGMAS = 2.0  # the least limit of a signal that is in standard deviations


def motion_signals(info: OdometryInfo) -> list[Signal]:
    """Those of the place take part in the verdict only on a route."""

    def on_route(cause: str) -> str:
        return cause if info.route else ""

    signals = [
        Signal("jump", "observation", "motion", "position_jump", 0.25, fixed=True),
        Signal("too_slow", "state", "motion", "speed", SIGMAS),
        Signal("too_fast", "state", "motion", "speed", SIGMAS),
        Signal("turn", "state", "motion", "turning", SIGMAS),
        Signal("db1", "state", "motion", "sequence", 3.0),
        Signal("rotation", "state", "motion"),
        Signal("acceleration", "state", "motion"),
        Signal("hellinger1", "state", "motion"),
        Signal("db2", "state", "place", on_route("sequence"), times=3.0),
        Signal("hellinger2", "state", "place"),
        Signal("cluster_likelihood", "cluster", "place"),
        Signal("klda", "cluster", "place", on_route("sequence"), 4.0),
    ]
    if info.axes == 3:
        signals.append(Signal("climb", "state", "motion", "speed", SIGMAS))
    if info.route:
        signals += [
            Signal("wrong_way", "state", "place", "wrong_way", 0.25),
            Signal("too_slow_here", "state", "place", "speed", SIGMAS),
            Signal("too_fast_here", "state", "place", "speed", SIGMAS),
            Signal("turn_here", "state", "place", "turning", SIGMAS),
            Signal("course", "state", "place", "turning", SIGMAS),
            Signal("off_route", "state", "place", "off_route", SIGMAS),
        ]
        if info.yaw:
            signals.append(Signal("facing", "state", "place", "turning", SIGMAS))
    return signals


def place_groups(axes: int, yaw: bool) -> list[tuple[int, float]]:
    """How `Motion.place` divides into parts that can each be odd on their own."""
    return [(axes, POSITION_DOF), (2, MOTION_DOF), *pace_groups(axes), *[(2, MOTION_DOF)] * yaw]


def pace_groups(axes: int) -> list[tuple[int, float]]:
    """The same for `Motion.pace`."""
    return [(1, MOTION_DOF)] * axes


class MotionDetector:
    """`motion` is in the site's coordinates once `located`, and in the odometry's own before."""

    def __init__(
        self, info: OdometryInfo, tables: Tables, tick_s: float, centre: Vector, relative: bool
    ) -> None:
        self.block = Block(**section(tables, "motion"), tick_s=tick_s, dof=4.0)
        self.track = Track(info, centre)
        self.motion: Motion | None = None
        self.reported: Motion | None = None  # always in the odometry's own
        self.cluster = -1  # that fits it best
        self.located = not (relative and info.places)
        self._info, self.relative, self._jumps, self._slack = info, relative, 0, 1.0
        self._pace = ClusterScores(tables["pace/mean"], tables["pace/cov"], pace_groups(info.axes))
        self._place, self._alignment = self._pace, None
        if info.places:
            mean = tables["place/mean"]
            self._place = ClusterScores(
                mean, tables["place/cov"], place_groups(info.axes, info.yaw)
            )
            self._directions = [
                complex(*row) for row in mean[:, info.axes : info.axes + 2].tolist()
            ]
            if info.route or relative:
                route = tables["route"].astype(float) @ [1, 1j]
                self._alignment = Alignment(route, info.speed, relative)

    def observe(
        self, t: float, seen: complex | None, calm: bool, signals: dict[str, float]
    ) -> tuple[Array | None, bool]:
        """Judge the motion. Return each cluster's log likelihood, and whether to restart."""
        info, was_located = self._info, self.located
        jumped, self._jumps = self.track.jumps != self._jumps, self.track.jumps
        fresh = self.motion is None
        # After a silence, wheel odometry may have started again from anywhere.
        if self._alignment and (jumped or (fresh and self.relative)):
            self._alignment.clear()
        self.motion = self.reported = motion = self.track.motion(t)
        if motion is None:
            return None, False
        signals["jump"] = float(t - self.track.jump_t < max(JUMP_HOLD_S, 3 * info.period_s))
        self._pace.sample[...] = motion.pace(info.axes)
        self.cluster = self._pace.match()
        speed, turn, *climb = self._pace.residual.tolist()
        signals["too_slow"], signals["too_fast"] = max(-speed, 0.0), max(speed, 0.0)
        signals["turn"] = abs(turn)
        if climb:
            signals["climb"] = abs(climb[0])
        if self._alignment:
            placed = self._alignment.follow(motion, seen, calm)
            self.located, self.motion = placed is not None, placed or motion
            self._slack = self._alignment.slack
        if not self.located:
            return None, False
        if info.places:
            self._judge_place(self.motion or motion, signals)
        signals["cluster_likelihood"] = -self._place.best_score
        return self._place.scores, jumped or fresh or not was_located

    def feed(self, block: BlockFilter) -> None:
        """Give the filter its observation."""
        block.y[...] = self.motion.state(self._info.axes) if self.motion and self.located else nan
        if self._alignment:
            block.noise[:2] = self._alignment.correction**2

    def report(self, dt: float, block: BlockFilter, klda: float, signals: dict[str, float]) -> None:
        """Add the filter's signals, after a step that this sensor led."""
        signals["db1"], signals["hellinger1"] = block.db1, hellinger(block.db1)
        if self.motion and dt > 0:
            # The velocity's error, split into a turn and what remains (Slavic 6.5).
            expected = complex(*block.predicted[self._info.axes :][:2].tolist())
            error = (self.motion.velocity - expected) * self.motion.direction.conjugate() / dt
            speed = max(abs(self.motion.velocity), MOVING * self._info.speed)
            signals["rotation"], signals["acceleration"] = abs(error.imag) / speed, abs(error.real)
        db2 = block.db2 / self._slack**2
        signals["db2"], signals["hellinger2"] = db2, hellinger(db2)
        signals["klda"] = klda

    def _judge_place(self, motion: Motion, signals: dict[str, float]) -> None:
        axes = self._info.axes
        self._place.sample[...] = motion.place(axes, self._info.yaw)
        self.cluster = cluster = self._place.match()
        if not self._info.route:
            return
        z = self._place.residual.tolist()
        signals["off_route"] = hypot(*z[:axes]) / self._slack
        signals["course"] = hypot(*z[axes : axes + 2])
        speed = z[axes + 2]
        signals["too_slow_here"], signals["too_fast_here"] = max(-speed, 0.0), max(speed, 0.0)
        signals["turn_here"] = abs(z[axes + 3])
        along = (motion.direction * self._directions[cluster].conjugate()).real
        signals["wrong_way"] = max(-along, 0.0)
        if self._info.yaw:
            signals["facing"] = hypot(*z[-2:])
