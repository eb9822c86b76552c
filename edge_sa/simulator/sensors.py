"""What the vehicle reports about its own motion."""

from cmath import rect
from collections.abc import Sequence
from math import degrees, pi, remainder, tau
from random import Random

from edge_sa.simulator.events import POSITION_KINDS, Event
from edge_sa.simulator.motion import Truth
from edge_sa.simulator.noise import Wander
from edge_sa.values import NEIGHBOUR, Channels, Odometry

POSITION_NOISE_M = 0.01
YAW_NOISE_RAD = 0.005
SPEED_NOISE_M_S = 0.03
STEERING_NOISE_DEG = 0.3
DRIFT_SPREAD_M, DRIFT_MEMORY_S = 0.15, 120.0
WHEEL_SCALE_SPREAD = 0.005
WHEEL_BIAS_RAD_M, WHEEL_BIAS_MEMORY_S = 0.0003, 300.0  # of heading, for each metre driven
START_RANGE_M = 50.0  # of relative odometry, either way
JUMP_M = 5.0
WALK_OFF_M_S = 0.4
CONTROL_NAMES = ("speed", "steering_cmd_deg", "steering_deg")


class Odometer:
    """Positions with bounded drift or, if `relative`, dead reckoning from an arbitrary pose.

    Horizontal vectors are complex numbers.
    """

    def __init__(
        self, random: Random, relative: bool, flies: bool, events: Sequence[Event]
    ) -> None:
        self._random, self._relative, self._flies = random, relative, flies
        self._east, self._north = (Wander(random, DRIFT_SPREAD_M, DRIFT_MEMORY_S) for _ in "xy")
        self._bias = Wander(random, WHEEL_BIAS_RAD_M, WHEEL_BIAS_MEMORY_S)
        self._scale = random.gauss(1.0, WHEEL_SCALE_SPREAD)
        self._turn = random.uniform(-pi, pi) if relative else 0.0
        self._reckoned = complex(*(random.uniform(-START_RANGE_M, START_RANGE_M) for _ in "xy"))
        self._last: Truth | None = None
        self._error_direction = rect(1.0, random.uniform(-pi, pi))
        self._events = [event for event in events if event.kind in POSITION_KINDS]

    def read(self, t: float, truth: Truth) -> Odometry:
        """Measure the pose."""
        gauss = self._random.gauss
        place = self._drifted(truth)
        yaw = truth.yaw + self._turn
        velocity = rect(truth.speed, yaw)
        for event in self._events:
            if event.covers(t):
                error = event.strength * self._error_direction
                if event.kind == "jump":
                    place += JUMP_M * error
                else:
                    place += WALK_OFF_M_S * error * (t - event.start)
                    velocity += WALK_OFF_M_S * error
        x, y = gauss(place.real, POSITION_NOISE_M), gauss(place.imag, POSITION_NOISE_M)
        yaw = remainder(gauss(yaw, YAW_NOISE_RAD), tau)
        if not self._flies:
            return Odometry(t, x, y, yaw=yaw)
        speeds = velocity.real, velocity.imag, truth.climb
        vx, vy, vz = (gauss(speed, SPEED_NOISE_M_S) for speed in speeds)
        return Odometry(t, x, y, gauss(truth.z, POSITION_NOISE_M), yaw, vx, vy, vz)

    def _drifted(self, truth: Truth) -> complex:
        last, self._last = self._last or truth, truth
        dt = truth.t - last.t
        if not self._relative:
            return complex(truth.x + self._east.after(dt), truth.y + self._north.after(dt))
        step = complex(truth.x - last.x, truth.y - last.y)
        self._turn += self._bias.after(dt) * abs(step)
        self._reckoned += step * rect(self._scale, self._turn)
        return self._reckoned


def read_neighbour(random: Random, t: float, truth: Truth) -> Channels:
    """Measure the other cart's position, as its own receiver would."""
    position = (random.gauss(v, POSITION_NOISE_M) for v in (truth.neighbour_x, truth.neighbour_y))
    return Channels(t, NEIGHBOUR, ("x", "y"), tuple(position))


def read_control(random: Random, t: float, truth: Truth) -> Channels:
    """Measure speed and steering, beside the steering that was commanded."""
    speed = random.gauss(truth.speed, SPEED_NOISE_M_S)
    steering = random.gauss(degrees(truth.steering), STEERING_NOISE_DEG)
    return Channels(t, "control", CONTROL_NAMES, (speed, degrees(truth.command), steering))
