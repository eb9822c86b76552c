"""Generalised states from unevenly timed odometry (Slavic 3.1 to 3.3)."""

from bisect import bisect_left
from math import atan2, cos, exp, hypot, inf, isfinite, nan, sin
from typing import NamedTuple

from edge_sa.bundle.manifest import OdometryInfo
from edge_sa.estimation.state import Stateful
from edge_sa.values import Odometry

VELOCITY_S, LONGEST_VELOCITY_S = 0.5, 2.5  # velocity is a mean over so long, whatever the rate
VELOCITY_ERROR = 0.08  # of the typical speed; it is over longer where jitter would make more
JUMP_STEPS = 2.5  # times the jitter: a step that differs more from those before is a jump
JUMP_PERIODS = 2.0  # of travel: the same without jitter, or the root of the speed if that is less
USELESS = 10.0  # times its usual accuracy, or the shortest jump: a position is then invalid
TURN_S = 0.75  # between the two velocities that give the rate of turn
MOVING = 0.3  # of the typical speed; below it, the direction of travel fades away
STANDING = 0.1  # the same, below which it waits
STALE_S = 0.5  # or four sample periods, if that is longer
GAP_SPEED = 3.0  # times the typical speed; faster than this across a gap is a jump
CLIMBING_M_S, STUCK_M = 0.2, 2.0  # z is frozen if it stays the same over such a climb or descent
REGAINED_STEPS, REGAIN_PERIODS = 10.0, 2.0  # the error after a gap, in jitters, and its fading
HARDEST_M_S2 = 5.0  # of acceleration, beyond which a step is not explained
FARTHEST_M = 1e8  # from the site; a sample beyond it is invalid
FASTEST_M_S = 1e4


class Motion(NamedTuple):
    """The vehicle's state at a tick. Horizontal vectors are complex: x + iy."""

    position: complex
    height: float
    velocity: complex
    climb: float
    direction: complex  # of travel: of length 1 while moving, and 0 at rest
    turn: float  # rad/s, to the left
    facing: complex  # of length 1
    measured_t: float = nan  # of the latest sample; the position is carried on from there
    resets: int = 0  # as in `Odometry`
    leaps: complex = 0j  # the sum of all steps that the velocity did not explain, as measured
    leaps_up: float = 0.0
    variance: float = 0.0  # of the position on each axis, beyond what is usual

    def placed(self, rotation: complex, shift: complex, lift: float = 0.0) -> "Motion":
        """The same motion in other coordinates."""
        position, height, velocity, climb, direction, turn, facing, *rest = self
        place, way = rotation * position + shift, rotation * direction
        velocity, facing = rotation * velocity, rotation * facing
        return Motion._make((place, height + lift, velocity, climb, way, turn, facing, *rest))

    def state(self, axes: int) -> tuple[float, ...]:
        """Position, then velocity: the state of the filter's odometry block."""
        p, v = self.position, self.velocity
        if axes == 2:
            return p.real, p.imag, v.real, v.imag
        return p.real, p.imag, self.height, v.real, v.imag, self.climb

    def pace(self, axes: int) -> tuple[float, ...]:
        """How the vehicle moves, wherever it is: speed, turn, and in 3-D climb."""
        return (abs(self.velocity), self.turn, self.climb)[:axes]

    def place(self, axes: int, yaw: bool) -> tuple[float, ...]:
        """Position, direction, pace and, with `yaw`, facing: what a cluster describes."""
        p, d, f = self.position, self.direction, self.facing
        common = (*(p.real, p.imag, self.height)[:axes], d.real, d.imag, *self.pace(axes))
        return (*common, f.real, f.imag) if yaw else common


def window_of(info: OdometryInfo) -> float:
    """The seconds over which velocity is a mean."""
    steady_s = min(info.step_m / (VELOCITY_ERROR * info.speed), LONGEST_VELOCITY_S)
    return max(VELOCITY_S, info.period_s, steady_s)


class Track(Stateful):
    """Takes samples at any rate, and gives the motion at any tick."""

    STATE = ("latest_t", "_position", "_height", "_resets", "_reported", "_facing", "_yaw",
             "_times", "_path", "_moved_t", "_height_t", "_yaw_t", "_z", "_stuck_m", "same_yaw_s",
             "_leaps", "_leaps_up", "_rate", "_variance", "_regained", "_usual_m")  # fmt: skip

    def __init__(self, info: OdometryInfo, centre: tuple[float, float, float]) -> None:
        self._info = info
        self._centre, self._ground = complex(centre[0], centre[1]), centre[2]
        self._window = window_of(info)
        tidy_m = min(info.speed**0.5, JUMP_PERIODS * info.speed * info.period_s)
        self._least_jump_m = min(max(JUMP_STEPS * info.step_m, tidy_m), info.jump_m)
        self._usual_m = info.accuracy_m or inf
        self.stale_s = max(STALE_S, 4 * info.period_s)
        self.clear()

    def clear(self) -> None:
        """Forget all samples."""
        self.latest_t = -inf
        self._position, self._height, self._resets = 0j, 0.0, 0
        self._reported = (nan, nan, nan)
        self._leaps, self._leaps_up, self._variance, self._regained = 0j, 0.0, 0.0, 0.0
        self._rate = complex(nan, nan)  # of the last step, whether or not that was a jump
        self._facing = 1 + 0j
        self._yaw, self._z, self._stuck_m = nan, nan, 0.0
        self.same_yaw_s = 0.0  # under way, since the heading last changed
        self._moved_t = self._height_t = self._yaw_t = -inf
        # Distance covered, with every jump left out.
        self._times: list[float] = []
        self._path: list[tuple[complex, float]] = []

    def add(self, sample: Odometry) -> None:
        """Take in a sample, unless it is invalid, frozen, or no newer than the last."""
        t, x, y, z, yaw, vx, vy, vz, resets, accuracy = sample
        position = complex(x, y) - self._centre
        if not (t > self.latest_t and hypot(position.real, position.imag) < FARTHEST_M):
            return
        if not self._info.accuracy_m:  # the recordings had none, so the best so far is the usual
            self._usual_m = min(self._usual_m, accuracy)
        if accuracy == inf or accuracy > USELESS * max(self._usual_m, self._least_jump_m):
            return
        if position != self._position:
            self._moved_t = t
        elif self._is_frozen(t, hypot(vx, vy)):
            return
        dt = t - self.latest_t
        height = self._next_height(t, dt, z, vz)
        self._watch_yaw(t, dt, yaw)
        self._watch_accuracy(dt, accuracy)
        if dt > self.stale_s:
            reach = self._info.jump_m + GAP_SPEED * self._info.speed * dt
            if abs(position - self._position) > reach:
                velocity = self._velocity(self.latest_t)[0] if len(self._times) > 1 else 0j
                self._leaps += position - self._position - velocity * dt
            self._times, self._path = [t], [(0j, 0.0)]
        else:
            step, rise = self._step(t, position - self._position, height - self._height, resets)
            if self._info.reported_velocity:
                last_vx, last_vy, last_vz = self._reported
                if abs(vx) + abs(vy) + abs(last_vx) + abs(last_vy) < FASTEST_M_S:
                    step = complex(vx + last_vx, vy + last_vy) * (dt / 2)
                if self._info.axes == 3 and abs(vz) + abs(last_vz) < FASTEST_M_S:
                    rise = (vz + last_vz) * (dt / 2)
            self._times.append(t)
            self._path.append((self._path[-1][0] + step, self._path[-1][1] + rise))
            if self._times[0] < t - 3 * (self._window + TURN_S):
                old = bisect_left(self._times, t - self._window - TURN_S) - 1
                del self._times[:old], self._path[:old]
        self.latest_t, self._position, self._height, self._resets = t, position, height, resets
        self._reported, self._yaw = (vx, vy, vz), yaw

    def motion(self, t: float) -> Motion | None:
        """The motion at `t`, or None while the samples are stale or too few."""
        latest = self.latest_t
        if t - latest > self.stale_s or latest - self._times[0] < self._window / 2:
            return None
        velocity, climb = self._velocity(latest)
        direction, turn = self._direction(velocity), 0.0
        if latest - self._times[0] >= TURN_S + self._window / 2:
            change = direction * self._direction(self._velocity(latest - TURN_S)[0]).conjugate()
            turn = atan2(change.imag, change.real) * abs(change) / TURN_S
        if isfinite(self._yaw):
            self._facing = complex(cos(self._yaw), sin(self._yaw))
        elif abs(direction) > 0.5:
            self._facing = direction / abs(direction)
        ahead = t - latest
        position, height = self._position + velocity * ahead, self._height + climb * ahead
        source = latest, self._resets, self._leaps, self._leaps_up, self._variance
        return Motion(position, height, velocity, climb, direction, turn, self._facing, *source)

    def stale_parts(self) -> list[str]:
        """Those that the latest samples lack: "height" and "heading"."""
        parts = ("height", self._height_t), ("heading", self._yaw_t)
        return [part for part, t in parts if self.latest_t - t > self.stale_s]

    def _is_frozen(self, t: float, speed: float) -> bool:
        """Whether a position has stayed the same although its own velocity says that it moves."""
        moving = self._info.reported_velocity and speed > MOVING * self._info.speed
        return moving and speed * (t - self._moved_t) > self._info.jump_m

    def _watch_accuracy(self, dt: float, accuracy: float) -> None:
        """A receiver's first fixes after a gap are poor, whatever it says of them."""
        info = self._info
        self._regained *= exp(-dt / (REGAIN_PERIODS * max(info.period_s, VELOCITY_S)))
        if max(STALE_S, 2.5 * info.period_s) < dt < inf:
            self._regained = (REGAINED_STEPS * info.step_m) ** 2
        worse = (accuracy**2 - self._usual_m**2) / 2 if accuracy > self._usual_m else 0.0
        self._variance = self._regained + worse

    def _watch_yaw(self, t: float, dt: float, yaw: float) -> None:
        """A heading counts as missing while it is frozen."""
        if yaw != self._yaw:
            self.same_yaw_s = 0.0
        elif dt <= self.stale_s and len(self._times) > 1:
            velocity, _ = self._velocity(self.latest_t)
            if abs(velocity) > MOVING * self._info.speed:
                self.same_yaw_s += dt
        if isfinite(yaw) and not 0 < self._info.frozen_yaw_s <= self.same_yaw_s:
            self._yaw_t = t

    def _next_height(self, t: float, dt: float, z: float, vz: float) -> float:
        """Without z, or with one that is frozen, it is carried on by vz."""
        if z != self._z:
            self._z, self._stuck_m = z, 0.0
        elif CLIMBING_M_S < abs(vz) < FASTEST_M_S and dt <= self.stale_s:
            self._stuck_m += abs(vz) * dt
        if self._info.axes == 3 and abs(z) < FARTHEST_M and self._stuck_m < STUCK_M:
            if t - self._height_t > self.stale_s:  # what was carried on is no ground for a jump
                self._height = z - self._ground
            self._height_t = t
            return z - self._ground
        climbs = self._info.axes == 3 and abs(vz) < FASTEST_M_S and dt <= self.stale_s
        return self._height + vz * dt if climbs else self._height

    def _step(self, t: float, step: complex, rise: float, resets: int) -> tuple[complex, float]:
        """The step itself or, after noting a jump, the one that was expected.

        A jump differs from the velocity, and from the step before. A sample that is lost or
        stamped twice makes none.
        """
        dt, restarted = t - self.latest_t, resets != self._resets
        before, self._rate = self._rate * dt, step / dt
        if hypot(abs(step - before), rise) < self._least_jump_m and not restarted:
            return step, rise
        known = len(self._times) > 1
        velocity, climb = self._velocity(self.latest_t) if known else (0j, 0.0)
        allowed = self._least_jump_m + HARDEST_M_S2 * dt * (dt + self._window) / 2
        allowed += 0.0 if known else GAP_SPEED * self._info.speed * dt
        error = step - velocity * dt
        late_s = (error * velocity.conjugate()).real / (abs(velocity) ** 2 or 1.0)
        error -= velocity * min(max(late_s, -dt), max(dt, self._info.period_s))
        if hypot(abs(error), rise - climb * dt) > allowed:
            self._leaps += step - velocity * dt
            self._leaps_up += rise - climb * dt
        elif not restarted:
            return step, rise
        return velocity * dt, climb * dt

    def _velocity(self, end: float) -> tuple[complex, float]:
        start = max(end - self._window, self._times[0])
        (first, low), (last, high) = self._covered(start), self._covered(end)
        return (last - first) / (end - start), (high - low) / (end - start)

    def _covered(self, t: float) -> tuple[complex, float]:
        times = self._times
        i = bisect_left(times, t, 1, len(times) - 1)
        (before, low), (after, high) = self._path[i - 1], self._path[i]
        share = (t - times[i - 1]) / (times[i] - times[i - 1])
        return before + (after - before) * share, low + (high - low) * share

    def _direction(self, velocity: complex) -> complex:
        return velocity / max(abs(velocity), MOVING * self._info.speed)
