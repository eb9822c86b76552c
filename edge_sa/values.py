"""Plain value types that pass between sensors, the monitor and the controller.

Times are seconds on one clock: the recording's in a replay, `time.monotonic()` on board. Lengths
are metres and angles radians, right-handed with z up. NaN stands for a value that is not known.
"""

from collections.abc import Mapping
from enum import IntEnum
from math import nan
from typing import Any, Literal, NamedTuple, Protocol, get_args

from numpy.typing import NDArray

Array = NDArray[Any]
Vector = tuple[float, float, float]
State = Literal["starting", "normal", "warning", "alarm", "standby", "no_data"]
STATES: tuple[State, ...] = get_args(State)

SENSOR_LOST = "sensor_lost"
# In order of precedence, which is also that of their numbers on the wire.
# A channel's cause carries its group's name: "channel:imu".
CAUSES = (
    "position_jump",
    "camera_fault",
    "camera_disagrees",
    "wrong_way",
    "speed",
    "weaving",
    "turning",
    "off_route",
    "neighbour",
    "scene",
    "channel",
    "sequence",
    SENSOR_LOST,
)

GLITCH = "glitch"  # the filter distrusts the position just now, which leaves the state as it is
UNRECOGNISED = "unrecognised"  # the camera does not know this place, which leaves it as it is too
# What `Verdict.health` can hold. "stale:channel" carries its group's name: "stale:channel:imu".
HEALTH = (
    "stale:odometry",
    "stale:camera",
    "stale:channel",
    "unlocated",
    "shed:decoder",
    "shed:particles",
    "shed:frames",
    "stale:height",
    "stale:heading",
    "stale:controller",
    "health_only",
    GLITCH,
    UNRECOGNISED,
)

NEIGHBOUR = "neighbour"  # the group of channels that holds another vehicle's x and y
COMMAND = "command"  # the one that holds the commanded velocity


class Shed(IntEnum):
    """How much work is left out to keep the deadline. Each level includes those before it."""

    NOTHING = 0
    DECODER = 1  # the reconstruction and predicted_image signals
    PARTICLES = 2  # three in every four
    FRAMES = 3  # every other one


class Odometry(NamedTuple):
    """The vehicle's own estimate of its pose. `resets` changes when that estimate restarts.

    `accuracy` is the source's own horizontal 1-sigma error: the root of the sum of the variances
    of x and y. It is infinite if the source gives a position, but says that it has no valid fix.
    """

    t: float
    x: float
    y: float
    z: float = nan
    yaw: float = nan
    vx: float = nan
    vy: float = nan
    vz: float = nan
    resets: int = 0
    accuracy: float = nan


class Channels(NamedTuple):
    """One reading of a group of channels, in any units."""

    t: float
    group: str
    names: tuple[str, ...]
    values: tuple[float, ...]


class Engagement(NamedTuple):
    """Whether the vehicle is doing its job from `t` on, and in which mode if it has modes."""

    t: float
    engaged: bool
    mode: str = ""


class Frame(NamedTuple):
    """A camera image: height x width x 3, blue-green-red, 8 bits."""

    t: float
    image: Array


Reading = Odometry | Channels | Engagement


class Advice(NamedTuple):
    """The action that the monitor proposes: a value for each learned action channel, or a stop."""

    stop: bool
    confidence: float
    values: tuple[float, ...]

    @classmethod
    def to_stop(cls, channels: int) -> "Advice":
        """A stop has no values, as only the controller knows what stops its vehicle."""
        return cls(True, 0.0, (nan,) * channels)


class Verdict(NamedTuple):
    """What the monitor concludes at one tick. A score of 1 is the alarm limit."""

    t: float
    state: State
    score: float
    cause: str
    health: tuple[str, ...]
    x: float
    y: float
    z: float
    signals: Mapping[str, float]
    page: str = ""  # of the model's memory that fits best, if it has several
    style: str = ""  # of the last minute's driving, if styles were learned
    advice: Advice | None = None
    causes: tuple[str, ...] = ()  # all that hold, `cause` first
    lost: tuple[str, ...] = ()  # the sensors behind sensor_lost: "odometry", "channel:imu"
    warnings: tuple[str, ...] = ()  # lowered causes, and further ones that are no alarm alone
    parts: tuple[str, ...] = ()  # of an autopilot's vehicle that are at fault: "motor 1 weak"


class Link(Protocol):
    """A connection to the vehicle controller. No method blocks on the wire."""

    def receive(self) -> list[Reading]:
        """Return what has arrived since the last call, oldest first."""

    def send(self, verdict: Verdict) -> None:
        """Report a verdict."""

    def close(self) -> None:
        """Release the port."""
