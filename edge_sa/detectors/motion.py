"""What the odometry says: where the vehicle is on its route, and how it moves there."""

from cmath import phase
from math import degrees, exp, hypot, inf, nan, sqrt

import numpy as np

from edge_sa.bundle import Bundle, schema
from edge_sa.bundle.manifest import Manifest
from edge_sa.cython_ext import ClusterScores
from edge_sa.detectors.protocol import Detector, Findings
from edge_sa.estimation.estimator import Estimate
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.motion import MotionFit, place_groups
from edge_sa.estimation.odometry import JUMP_HOLD_S, MOVING, Motion
from edge_sa.estimation.signals import MOST_KLDA, Measurement, Quantity, Signal
from edge_sa.perception.backends import Backend

SIGMAS = 2.0  # the least limit of a signal that is in standard deviations
REACH = 2.0  # standard deviations from a cluster's middle, beyond which its trends stop
SETTING_OFF_S = 2.0  # after a stop, in which the direction and the rate of turn are still unsure
TURNING = ("turn", "turn_here", "course", "facing")
OF_TRAVEL = (*TURNING, "wrong_way", "db1", "db2", "klda")

ANYWHERE, HERE = "usual in the most similar learned motion", "usual here"
SPEED, CLIMB = Quantity("the speed", "m/s", ANYWHERE), Quantity("the climb", "m/s", ANYWHERE)
TURN = Quantity("the turn to the left", "°/s", ANYWHERE)
SPEED_HERE, TURN_HERE = SPEED._replace(basis=HERE), TURN._replace(basis=HERE)
COURSE, HEADING = Quantity("the direction of travel", "°", HERE), Quantity("the heading", "°", HERE)
STEP, OFFSET = Quantity("the step", "m"), Quantity("the distance from the route", "m")
SEARCH = Quantity("the distance without finding it", "m", "the limit")


class MotionDetector(Detector):
    """Signals of the place take part in the verdict only on a route."""

    STATE = ("_searched_m", "_stopped_t")

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None:
        assert bundle.manifest.odometry
        self._info = info = bundle.manifest.odometry
        self._hold_s = max(JUMP_HOLD_S, 3 * info.period_s)
        self._searched_m, self._stopped_t = 0.0, -inf
        self._paces = schema.PACE.read(bundle.tables).mean
        if info.route:
            self._places = mean, cov = schema.PLACE.read(bundle.tables)
            where = slice(info.axes)
            groups = place_groups(info.axes, False)[:1]
            self._positions = ClusterScores(mean[:, where], cov[:, where, where], groups)
            self._directions = (mean[:, info.axes :][:, :2] @ [1, 1j]).tolist()

    @staticmethod
    def signals(manifest: Manifest) -> list[Signal]:
        info = manifest.odometry
        assert info
        sequence = "sequence" if info.route else ""
        signals = [
            Signal("jump", "observation", "motion", "position_jump", 0.25, STEP, fixed=True),
            Signal("too_slow", "state", "motion", "speed", SIGMAS, SPEED),
            Signal("too_fast", "state", "motion", "speed", SIGMAS, SPEED),
            Signal("turn", "state", "motion", "turning", SIGMAS, TURN),
            Signal("db1", "state", "motion", "sequence", 3.0),
            Signal("rotation", "state", "motion"),
            Signal("acceleration", "state", "motion"),
            Signal("hellinger1", "state", "motion"),
            Signal("db2", "state", "place", sequence, times=3.0, assumed=16.0),
            Signal("hellinger2", "state", "place"),
            Signal("cluster_likelihood", "cluster", "place"),
            Signal("klda", "cluster", "place", sequence, 4.0, most=MOST_KLDA),
        ]
        if info.axes == 3:
            signals.append(Signal("climb", "state", "motion", "speed", SIGMAS, CLIMB))
        if info.route:
            signals += [
                Signal("wrong_way", "state", "place", "wrong_way", 0.25, COURSE, most=1.0),
                Signal("too_slow_here", "state", "place", "speed", SIGMAS, SPEED_HERE),
                Signal("too_fast_here", "state", "place", "speed", SIGMAS, SPEED_HERE),
                Signal("turn_here", "state", "place", "turning", SIGMAS, TURN_HERE),
                Signal("course", "state", "place", "turning", SIGMAS, COURSE),
                Signal("off_route", "state", "place", "off_route", SIGMAS, OFFSET),
                Signal("unlocated", "state", "motion", "off_route", 0.25, SEARCH, fixed=True),
            ]
            if info.yaw:
                signals.append(Signal("facing", "state", "place", "turning", SIGMAS, HEADING))
        # A map alone teaches nothing of how the vehicle moves.
        return (
            signals if info.learned else [s if s.fixed else s._replace(cause="") for s in signals]
        )

    def judge(self, inputs: TickInputs, estimate: Estimate) -> Findings:
        health = () if estimate.located else ("unlocated",)
        if not (fit := estimate.fit):
            return Findings(health=("stale:odometry", *health))
        speed, turn, *climb = fit.pace
        signals = {
            "jump": float(inputs.t - inputs.jump.t < self._hold_s),
            "too_slow": max(-speed, 0.0),
            "too_fast": max(speed, 0.0),
            "turn": abs(turn),
            "cluster_likelihood": -fit.likelihood,
        }
        if climb:
            signals["climb"] = abs(climb[0])
        if self._info.route:
            if estimate.located:
                self._searched_m = 0.0
            elif inputs.engaged and inputs.route_mode:
                self._searched_m += abs(fit.motion.velocity) * inputs.dt
            signals["unlocated"] = float(self._searched_m > self._info.search_m)
        if fit.place and self._info.route:
            signals |= self._of_place(fit, fit.place)
        if estimate.predicted:
            signals |= self._of_filter(fit, estimate, inputs.dt)
        slow = max(signals["too_slow"], signals.get("too_slow_here", 0.0)) > SIGMAS
        if slow and abs(fit.motion.velocity) < MOVING * self._info.speed:
            signals |= self._of_stop(fit, signals)
            self._stopped_t = inputs.t
        elif 0 <= inputs.t - self._stopped_t < SETTING_OFF_S:
            signals |= {name: nan for name in TURNING if name in signals}
        return Findings(signals, health)

    def measure(self, inputs: TickInputs, estimate: Estimate) -> dict[str, Measurement]:
        if not (fit := estimate.fit):
            return {}
        motion, axes, jump = fit.motion, self._info.axes, inputs.jump
        recent, step = inputs.t - jump.t < self._hold_s, abs(motion.velocity) * self._info.period_s
        found = _paces(motion, self._paces[fit.pace_cluster].tolist(), "")
        found["jump"] = (
            Measurement(jump.metres, jump.expected_m) if recent else Measurement(step, step)
        )
        found["unlocated"] = Measurement(self._searched_m, self._info.search_m)
        if not (fit.place and self._info.route):
            return found
        mean, cov = (table[fit.cluster].astype(float) for table in self._places)
        # The cluster's mean, given where in it the vehicle is.
        offset = motion.place(axes, False)[:axes] - mean[:axes]
        pull = np.linalg.solve(cov[:axes, :axes], offset)
        usual = mean[axes:] + cov[axes:, :axes] @ pull * REACH / max(sqrt(offset @ pull), REACH)
        found |= _paces(motion, usual[2:4].tolist(), "_here")
        found["course"] = found["wrong_way"] = angles(motion.direction, complex(*usual[:2]))
        found["facing"] = angles(motion.facing, complex(*usual[-2:]))
        variances, ways = np.linalg.eigh(cov[:axes, :axes])
        *across, along = offset @ ways
        beyond = max(abs(along) - sqrt(variances[-1]), 0.0)
        found["off_route"] = Measurement(hypot(*across, beyond), sqrt(variances[-2]))
        return found

    def _of_place(self, fit: MotionFit, z: list[float]) -> dict[str, float]:
        axes = self._info.axes
        speed, along = z[axes + 2], fit.motion.direction * self._directions[fit.cluster].conjugate()
        signals = {
            "off_route": hypot(*z[:axes]) / fit.slack,
            "course": hypot(*z[axes : axes + 2]),
            "too_slow_here": max(-speed, 0.0),
            "too_fast_here": max(speed, 0.0),
            "turn_here": abs(z[axes + 3]),
            "wrong_way": max(-along.real, 0.0),
        }
        if self._info.yaw:
            signals["facing"] = hypot(*z[-2:])
        return signals

    def _of_stop(self, fit: MotionFit, signals: dict[str, float]) -> dict[str, float]:
        """A vehicle that stops where none did has no way to go wrong, and fits the slowest cluster
        nearby. So it is judged by its speed, and by the cluster that is nearest."""
        found = {name: nan for name in OF_TRAVEL if name in signals}
        if "off_route" in signals:
            self._positions.sample[...] = fit.motion.state(self._info.axes)[: self._info.axes]
            self._positions.match()
            nearest = hypot(*self._positions.residual) / fit.slack
            found["off_route"] = min(nearest, signals["off_route"])
        return found

    def _of_filter(self, fit: MotionFit, estimate: Estimate, dt: float) -> dict[str, float]:
        block, motion = estimate.layout.odometry, fit.motion
        assert block
        db1, db2 = block.db1, block.db2 / fit.slack**2
        signals = {"db1": db1, "db2": db2, "klda": estimate.layout.kernel.klda}
        signals["hellinger1"], signals["hellinger2"] = _hellinger(db1), _hellinger(db2)
        if dt > 0:
            # The velocity's error, split into a turn and what remains (Slavic 6.5).
            expected = complex(*block.predicted[self._info.axes :][:2].tolist())
            error = (motion.velocity - expected) * motion.direction.conjugate() / dt
            speed = max(abs(motion.velocity), MOVING * self._info.speed)
            signals["rotation"], signals["acceleration"] = abs(error.imag) / speed, abs(error.real)
        return signals


def angles(actual: complex, expected: complex) -> Measurement:
    """Two directions in degrees anticlockwise from x, within half a turn of each other."""
    usual = degrees(phase(expected))
    return Measurement(usual + degrees(phase(actual * expected.conjugate())), usual)


def _paces(motion: Motion, usual: list[float], suffix: str) -> dict[str, Measurement]:
    speed = Measurement(abs(motion.velocity), max(usual[0], 0.0))
    turn = Measurement(degrees(motion.turn), degrees(usual[1]))
    found = {f"too_slow{suffix}": speed, f"too_fast{suffix}": speed, f"turn{suffix}": turn}
    if len(usual) == 3:
        found["climb"] = Measurement(motion.climb, usual[2])
    return found


def _hellinger(bhattacharyya: float) -> float:
    return sqrt(1 - exp(-abs(bhattacharyya)))
