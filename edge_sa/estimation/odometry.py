"""Generalised states from unevenly timed odometry (Slavic 3.1 to 3.3)."""

from bisect import bisect_left
from math import atan2, cos, hypot, inf, isfinite, nan, sin
from typing import NamedTuple

from edge_sa.bundle.manifest import OdometryInfo
from edge_sa.estimation.state import Stateful
from edge_sa.values import Odometry

VELOCITY_S = 0.5  # velocity is the mean over this long, whatever the sample rate
TURN_S = 0.75  # between the two velocities that give the rate of turn
MOVING = 0.3  # of the typical speed; below it, the direction of travel fades away
STALE_S = 0.5  # or four sample periods, if that is longer
JUMP_HOLD_S = 1.0  # how long a jump is reported, or for three samples if that is longer
GAP_SPEED = 3.0  # times the typical speed; faster than this across a gap is a jump
CLIMBING_M_S, STUCK_M = 0.2, 2.0  # z is frozen if it stays the same over such a climb or descent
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

    def placed(self, rotation: complex, shift: complex) -> "Motion":
        """The same motion in other horizontal coordinates."""
        position, height, velocity, climb, direction, turn, facing, measured_t, resets = self
        place, way = rotation * position + shift, rotation * direction
        velocity, facing = rotation * velocity, rotation * facing
        return Motion(place, height, velocity, climb, way, turn, facing, measured_t, resets)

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


class Jump(NamedTuple):
    """A step of the position that the velocity does not explain."""

    t: float = -inf
    metres: float = 0.0
    expected_m: float = 0.0


class Track(Stateful):
    """Takes samples at any rate, and gives the motion at any tick."""

    STATE = ("jump", "latest_t", "_position", "_height", "_resets", "_reported", "_facing",
             "_yaw", "_times", "_path", "_moved_t", "_height_t", "_yaw_t", "_z",
             "_stuck_m", "same_yaw_s")  # fmt: skip

    def __init__(self, info: OdometryInfo, centre: tuple[float, float, float]) -> None:
        self._info = info
        self._centre, self._ground = complex(centre[0], centre[1]), centre[2]
        self._window = max(VELOCITY_S, info.period_s)
        self.stale_s = max(STALE_S, 4 * info.period_s)
        self.clear()

    def clear(self) -> None:
        """Forget all samples."""
        self.jump, self.latest_t = Jump(), -inf
        self._position, self._height, self._resets = 0j, 0.0, 0
        self._reported = (nan, nan, nan)
        self._facing = 1 + 0j
        self._yaw, self._z, self._stuck_m = nan, nan, 0.0
        self.same_yaw_s = 0.0  # under way, since the heading last changed
        self._moved_t = self._height_t = self._yaw_t = -inf
        # Distance covered, with every jump left out.
        self._times: list[float] = []
        self._path: list[tuple[complex, float]] = []

    def add(self, sample: Odometry) -> None:
        """Take in a sample, unless it is invalid, frozen, or no newer than the last."""
        t, x, y, z, yaw, vx, vy, vz, resets = sample
        position = complex(x, y) - self._centre
        if not (t > self.latest_t and hypot(position.real, position.imag) < FARTHEST_M):
            return
        if position != self._position:
            self._moved_t = t
        elif self._is_frozen(t, hypot(vx, vy)):
            return
        dt = t - self.latest_t
        height = self._next_height(t, dt, z, vz)
        self._watch_yaw(t, dt, yaw)
        if dt > self.stale_s:
            moved, usual = abs(position - self._position), self._info.speed * dt
            if moved > self._info.jump_m + GAP_SPEED * usual:
                self.jump = Jump(t, moved, usual)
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
        return Motion(
            position, height, velocity, climb, direction, turn, self._facing, latest, self._resets
        )

    def stale_parts(self) -> list[str]:
        """Those that the latest samples lack: "height" and "heading"."""
        parts = ("height", self._height_t), ("heading", self._yaw_t)
        return [part for part, t in parts if self.latest_t - t > self.stale_s]

    def _is_frozen(self, t: float, speed: float) -> bool:
        """Whether a position has stayed the same although its own velocity says that it moves."""
        moving = self._info.reported_velocity and speed > MOVING * self._info.speed
        return moving and speed * (t - self._moved_t) > self._info.jump_m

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
        """The step itself or, after noting a jump, the one that was expected."""
        dt = t - self.latest_t
        allowed = self._info.jump_m + self._info.speed * dt
        if hypot(abs(step), rise) < allowed and resets == self._resets:
            return step, rise
        velocity, climb = self._velocity(self.latest_t) if len(self._times) > 1 else (0j, 0.0)
        if hypot(abs(step - velocity * dt), rise - climb * dt) > allowed:
            self.jump = Jump(t, hypot(abs(step), rise), hypot(abs(velocity), climb) * dt)
        elif resets == self._resets:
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
