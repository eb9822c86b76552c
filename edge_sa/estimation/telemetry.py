"""An autopilot's readings at each tick."""

from collections.abc import Callable, Collection
from functools import lru_cache
from math import acos, cos, hypot, inf, isfinite, isnan, nan, pi, sin
from typing import NamedTuple

from edge_sa.bundle.manifest import Manifest
from edge_sa.estimation.signals import Signal
from edge_sa.estimation.state import Stateful
from edge_sa.telemetry import CONTROL, FIX_3D, GROUPS, Values
from edge_sa.values import Channels, Odometry, Vector

FAST_STALE_S, SLOW_STALE_S = 1.0, 3.0  # or three ticks, if it was learned from a slower log
FAST = (*CONTROL, "aux", "airspeed", "rpm", "compass", "pose")  # which are compared at one moment
# A sagging battery makes the motors look weak, and a false position the drive and the height.
# Any failure upsets the attitude, and the wind that is worked out from it.
PRECEDENCE = {"battery": -1, "gps": -1, "attitude_loop": 1, "wind": 1}
BRIEF = 2.0  # times its limit is the most that a signal counts, if it has spikes
PATIENT = 1.4  # times its limit is the most that a signal counts, if a glitch of 2 s is no alarm
UNDER_WAY_M_S = 1.0  # from which an autopilot on its mission has a target
LARGEST = 1e12  # beyond it lies only damage


class Telemetry(NamedTuple):
    """Each group's latest values, in the order of `edge_sa.telemetry`, or NaN if they are stale.

    They are never averaged, so that they don't depend on the rate at which they come.
    """

    attitude: Values
    attitude_loop: Values
    imu: Values
    outputs: Values
    gps: Values
    barometer: Values
    compass: Values
    battery: Values
    estimator: Values
    vibration: Values
    failed: Values
    target: Values
    landed: Values
    airspeed: Values
    rpm: Values
    aux: Values
    pose: Values  # the heading clockwise from north, and the velocity north, east and down

    def has(self, group: str) -> bool:
        """Whether a status group gives what its checks need."""
        values: Values = getattr(self, group)
        if group == "gps":  # a receiver that says that it has no fix is judged by that
            return values[1] < FIX_3D or not isnan(sum(values[:-1]))
        if group in ("barometer", "battery"):
            return values[0] > 0
        if group in ("compass", "vibration"):
            return not isnan(sum(values))
        return not all(map(isnan, values))

    @property
    def ports(self) -> Values:
        """The outputs of both, as `AutopilotInfo.outputs` numbers them."""
        return self.outputs + self.aux

    @property
    def speed(self) -> float:
        """Over the ground."""
        return hypot(*self.pose[1:3])

    @property
    def tilt_error(self) -> float:
        """The angle between its own vertical and its target's."""
        roll, pitch, roll_target, pitch_target = self.attitude_loop
        level = cos(pitch) * cos(pitch_target) * cos(roll - roll_target)
        return acos(max(min(level + sin(pitch) * sin(pitch_target), 1.0), -1.0))

    def body_axes(self) -> tuple[Vector, Vector, Vector]:
        """Forward, right and down, each in north-east-down."""
        (roll, pitch), heading = self.attitude[:2], self.pose[0]
        cr, sr, cp, sp = cos(roll), sin(roll), cos(pitch), sin(pitch)
        ch, sh = cos(heading), sin(heading)
        return (
            (cp * ch, cp * sh, -sp),
            (sr * sp * ch - cr * sh, sr * sp * sh + cr * ch, sr * cp),
            (cr * sp * ch + sr * sh, cr * sp * sh - sr * ch, cr * cp),
        )


class TelemetryTicks(Stateful):
    """Takes readings at any rate. Only the channels that the bundle names are used."""

    STATE = ("_latest",)

    def __init__(self, manifest: Manifest, left_out: Collection[str] = ()) -> None:
        assert manifest.autopilot
        wanted = {group: info.names for group, info in manifest.groups.items() if group in CONTROL}
        wanted |= manifest.autopilot.channels
        wanted = {group: own for group, own in wanted.items() if f"channel:{group}" not in left_out}
        self._has_pose = "odometry" not in left_out
        self._blank = {group: (nan,) * len(names) for group, names in GROUPS.items()}
        self._blank["pose"] = (nan,) * 4
        self._stale_s = {
            group: max(FAST_STALE_S if group in FAST else SLOW_STALE_S, 3 * manifest.tick_s)
            for group in self._blank
        }
        self.clear()

        @lru_cache(64)
        def columns(group: str, names: tuple[str, ...]) -> list[int]:
            known = {*names} & {*wanted.get(group, ())}
            return [names.index(n) if n in known else -1 for n in GROUPS[group]] if known else []

        self._columns: Callable[[str, tuple[str, ...]], list[int]] = columns

    def clear(self) -> None:
        """Forget all readings."""
        self._latest = {group: (-inf, blank) for group, blank in self._blank.items()}

    def add(self, sample: Odometry | Channels) -> None:
        """Take in a reading."""
        if isinstance(sample, Odometry):
            if self._has_pose:
                self._keep(
                    sample.t, "pose", [pi / 2 - sample.yaw, sample.vy, sample.vx, -sample.vz]
                )
        elif columns := self._columns(sample.group, tuple(sample.names)):
            values = *sample.values, nan
            self._keep(sample.t, sample.group, [values[column] for column in columns])

    def at(self, t: float) -> Telemetry:
        """What holds at a tick."""
        return Telemetry._make(
            values if t <= until else self._blank[group]
            for group, (until, values) in self._latest.items()
        )

    def _keep(self, t: float, group: str, values: list[float]) -> None:
        until = t + self._stale_s[group]
        if isfinite(until) and until >= self._latest[group][0]:
            self._latest[group] = until, tuple([v if abs(v) < LARGEST else nan for v in values])


def blaming(name: str, group: str, part: str, least: float, assumed: float = 0.0) -> Signal:
    """An autopilot's signal. Its limit is `assumed`, or else `least`, if no recording had it."""
    signal = Signal(name, "observation", "channels", f"channel:{group}", least, part=part)
    return signal._replace(assumed=assumed or least, precedence=PRECEDENCE.get(group, 0))
