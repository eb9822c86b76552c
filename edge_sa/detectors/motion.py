"""What the odometry says wherever the vehicle is: whether it can be trusted, and how it moves."""

from math import degrees, exp, inf, nan, sqrt

from edge_sa.bundle import Bundle, schema
from edge_sa.bundle.manifest import Manifest
from edge_sa.detectors.protocol import Detector, Findings
from edge_sa.estimation.estimator import Estimate
from edge_sa.estimation.evidence import LONGEST_TICK_S
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.motion import MotionFit
from edge_sa.estimation.odometry import MOVING, VELOCITY_S, Motion, window_of
from edge_sa.estimation.signals import MOST_KLDA, STRONGEST, Measurement, Quantity, Signal
from edge_sa.perception.backends import Backend
from edge_sa.values import GLITCH

SIGMAS = 2.0  # the least limit of a signal that is in standard deviations
SEARCHING_SIGMAS = 2.5  # the limit of those that count only until a route is found, if none was set
SETTING_OFF_S = 2.0  # after a stop, in which the direction and the rate of turn are still unsure
SLOW_TICKS = 3  # that an alarm takes at least, where they are long
GLITCH_S = 1.0  # the least limit for one, or two of the odometry's periods if that is longer

ANYWHERE = "usual in the most similar learned motion"
SPEED = Quantity("the speed", "m/s", ANYWHERE)
CLIMB = Quantity("the climb", "m/s", ANYWHERE, opposite="the descent")
TURN = Quantity("the turn to the left", "°/s", ANYWHERE, opposite="the turn to the right")
ASTRAY = Quantity("the size of the jump", "m")


def paced(signals: list[Signal], manifest: Manifest) -> list[Signal]:
    """One bad position spoils the velocity for a whole window. Where that is long, evidence may
    gather only so slowly that an alarm takes more than one."""
    assert manifest.odometry
    pace = (VELOCITY_S / window_of(manifest.odometry)) ** 1.5
    if manifest.tick_s > LONGEST_TICK_S:  # so only a part of each second counts
        pace = min(pace * manifest.tick_s / LONGEST_TICK_S, 1 / SLOW_TICKS)
    strongest = 1 + (STRONGEST - 1) * pace
    return [signal._replace(strongest=strongest) for signal in signals]


class MotionDetector(Detector):
    """On a route that has been found, the speed and the turn are `RouteDetector`'s to judge."""

    STATE = ("_stopped_t",)

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None:
        assert bundle.manifest.odometry
        self._info = bundle.manifest.odometry
        self._stopped_t, self._paces = -inf, schema.PACE.read(bundle.tables).mean

    @staticmethod
    def signals(manifest: Manifest) -> list[Signal]:
        info = manifest.odometry
        assert info
        glitch_s = max(GLITCH_S, 2 * info.period_s)
        assumed = SEARCHING_SIGMAS if info.route else 0.0
        jump = Signal("jump", "observation", "motion", "position_jump", glitch_s, ASTRAY)
        signals = [
            Signal("too_slow", "state", "motion", "speed", SIGMAS, SPEED, assumed=assumed),
            Signal("too_fast", "state", "motion", "speed", SIGMAS, SPEED, assumed=assumed),
            Signal("turn", "state", "motion", "turning", SIGMAS, TURN, assumed=assumed),
            Signal("db1", "state", "motion", "" if info.route else "sequence", 3.0),
            Signal("rotation", "state", "motion"),
            Signal("acceleration", "state", "motion"),
            Signal("hellinger1", "state", "motion"),
            Signal("db2", "state", "place"),
            Signal("hellinger2", "state", "place"),
            Signal("cluster_likelihood", "cluster", "place"),
            Signal("klda", "cluster", "place", most=MOST_KLDA),
        ]
        if info.axes == 3:
            signals.append(Signal("climb", "state", "motion", "speed", SIGMAS, CLIMB))
        if not info.learned:  # a map alone teaches nothing of how the vehicle moves
            return [jump._replace(fixed=True), *(signal._replace(cause="") for signal in signals)]
        if manifest.autopilot and manifest.autopilot.any_mission:
            signals = [signal._replace(cause="") for signal in signals]
        return [jump._replace(assumed=glitch_s), *paced(signals, manifest)]

    def judge(self, inputs: TickInputs, estimate: Estimate) -> Findings:
        health: tuple[str, ...] = () if estimate.located else ("unlocated",)
        if not ((fit := estimate.fit) and estimate.pace):
            return Findings(health=("stale:odometry", *health))
        speed, turn, *climb = estimate.pace.residuals
        signals = {"jump": fit.route.glitch_s, "cluster_likelihood": -fit.likelihood}
        if not (self._info.route and estimate.located):
            signals |= {
                "too_slow": max(-speed, 0.0),
                "too_fast": max(speed, 0.0),
                "turn": abs(turn),
            }
        if climb:
            signals["climb"] = abs(climb[0])
        if estimate.predicted:
            signals |= self._of_filter(fit, estimate, inputs.dt)
        if abs(fit.motion.velocity) < MOVING * self._info.speed:
            self._stopped_t = inputs.t
            if -speed > SIGMAS:  # a stop is a matter of speed alone
                signals["db1"] = nan
        if 0 <= inputs.t - self._stopped_t < SETTING_OFF_S:
            signals["turn"] = nan
        if fit.route.glitch > 0.5 or fit.motion.variance > self._info.jump_m**2:
            health += (GLITCH,)
        return Findings(signals, health)

    def measure(self, inputs: TickInputs, estimate: Estimate) -> dict[str, Measurement]:
        if not ((fit := estimate.fit) and estimate.pace):
            return {}
        usual = estimate.pace.particles.cluster_weights() @ self._paces
        found = _paces(fit.motion, usual.tolist())
        return found | {"jump": Measurement(fit.route.glitch_m, self._info.step_m)}

    def _of_filter(self, fit: MotionFit, estimate: Estimate, dt: float) -> dict[str, float]:
        block, motion = estimate.layout.odometry, fit.motion
        assert block
        db1, db2 = block.db1, block.db2
        signals = {"db1": db1, "db2": db2, "klda": estimate.layout.kernel.klda}
        signals["hellinger1"], signals["hellinger2"] = _hellinger(db1), _hellinger(db2)
        if dt > 0:
            # The velocity's error, split into a turn and what remains (Slavic 6.5).
            expected = complex(*block.predicted[self._info.axes :][:2].tolist())
            error = (motion.velocity - expected) * motion.direction.conjugate() / dt
            speed = max(abs(motion.velocity), MOVING * self._info.speed)
            signals["rotation"], signals["acceleration"] = abs(error.imag) / speed, abs(error.real)
        return signals


def _paces(motion: Motion, usual: list[float]) -> dict[str, Measurement]:
    speed = Measurement(abs(motion.velocity), max(usual[0], 0.0))
    turn = Measurement(degrees(motion.turn), degrees(usual[1]))
    found = {"too_slow": speed, "too_fast": speed, "turn": turn}
    if len(usual) == 3:
        found["climb"] = Measurement(motion.climb, usual[2])
    return found


def _hellinger(bhattacharyya: float) -> float:
    return sqrt(1 - exp(-abs(bhattacharyya)))
