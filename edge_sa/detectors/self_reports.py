"""What an autopilot says of its own health."""

from math import exp, isnan, log, nan

from edge_sa.bundle import Bundle
from edge_sa.bundle.manifest import Manifest
from edge_sa.detectors.protocol import Detector, Findings
from edge_sa.estimation.estimator import Estimate
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.signals import Signal
from edge_sa.estimation.slow import SlowState
from edge_sa.estimation.telemetry import (
    BRIEF,
    PATIENT,
    SLOW_STALE_S,
    UNDER_WAY_M_S,
    Telemetry,
    blaming,
)
from edge_sa.perception.backends import Backend
from edge_sa.telemetry import FIX_3D, STATUS

FLAG = 0.4  # the limit of a signal that is 0 or 1, which alarms in 0.6 s
RATIO = 0.8  # of an estimator's test; from 1 it rejects the sensor
FROZEN_S = SLOW_STALE_S + 0.5  # so that a silent sensor is lost before it could look frozen
CLIPS_S, BATTERY_S, SAG = 2.0, 20.0, 0.1
FAILED = {  # each channel's cause and part
    "imu": ("imu", "IMU failed"),
    "compass": ("compass", "compass failed"),
    "barometer": ("barometer", "baro failed"),
    "gps": ("gps", "GPS failed"),
    "motors": ("outputs", "motor failed"),
    "battery": ("battery", "battery low or failed"),
}
FAILED_SIGNALS = [f"failed_{name}" for name in STATUS["failed"]]


class SelfReports(Detector):
    """Each signal has a limit in physical units, so it is judged even if no recording had it."""

    STATE = ("_had_fix", "_clips", "_clip_rate", "_voltage", "_fix_s", "_fix_age_s", "_pressure",
             "_same_pressure_s")  # fmt: skip

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None:
        assert bundle.manifest.autopilot
        self._learned = bundle.manifest.autopilot.learned
        self._had_fix, self._clips, self._clip_rate = False, nan, 0.0
        self._fix_s, self._fix_age_s, self._pressure, self._same_pressure_s = nan, 0.0, nan, 0.0
        self._voltage = SlowState(BATTERY_S, SAG / 2)

    @staticmethod
    def signals(manifest: Manifest) -> list[Signal]:
        flags = [blaming("no_fix", "gps", "GPS lost", FLAG)]
        flags += [blaming(f"failed_{name}", *own, FLAG) for name, own in FAILED.items()]
        position = blaming("position_ratio", "gps", "estimator rejects the GPS", RATIO)
        spiky = [
            blaming("height_ratio", "barometer", "estimator rejects the height", RATIO),
            blaming("compass_ratio", "compass", "estimator rejects the compass", RATIO),
            blaming("vibration", "imu", "vibration {:.0f} m/s/s", 10, 30)._replace(times=2.5),
            blaming("clipping", "imu", "accelerometer clips", 10),
        ]
        return [
            *(signal._replace(fixed=True) for signal in flags),
            position._replace(strongest=PATIENT),
            *(signal._replace(strongest=BRIEF) for signal in spiky),
            blaming("battery_sag", "battery", "battery sags by {:.0f}%", 100 * SAG, 150 * SAG),
        ]

    def judge(self, inputs: TickInputs, estimate: Estimate) -> Findings:
        now = inputs.telemetry
        assert now
        if not inputs.engaged:
            self._had_fix = False
            self._voltage.clear()
        signals = dict(zip(FAILED_SIGNALS, now.failed, strict=True))
        velocity, position, height, compass = now.estimator
        signals["position_ratio"] = velocity if isnan(position) else max(position, velocity)
        signals["height_ratio"], signals["compass_ratio"] = height, compass
        signals["vibration"], signals["clipping"] = now.vibration[0], self._clipping(inputs.dt, now)
        signals["no_fix"] = self._no_fix(inputs.dt, now)
        if (volts := now.battery[0]) > 0:
            change = self._voltage.follow(log(volts), inputs.dt).real
            signals["battery_sag"] = 100 * (1 - exp(change))
        return Findings(signals, tuple(f"stale:channel:{g}" for g in self._stale(inputs, now)))

    def _stale(self, inputs: TickInputs, now: Telemetry) -> list[str]:
        """A frozen barometer is still compared, which makes it an alarm once the height changes."""
        under_way = now.speed > UNDER_WAY_M_S
        same = now.barometer[0] == self._pressure
        self._pressure = now.barometer[0]
        self._same_pressure_s = (self._same_pressure_s + under_way * inputs.dt) * same
        missing = {group for group in self._learned if not now.has(group)}
        if not (under_way and inputs.route_mode):
            missing.discard("target")
        if self._same_pressure_s > FROZEN_S:
            missing.add("barometer")
        return [group for group in self._learned if group in missing]

    def _no_fix(self, dt: float, now: Telemetry) -> float:
        """A vehicle that flies without GPS has not lost it. One whose fix grows old has."""
        seconds, fix = now.gps[:2]
        self._had_fix |= fix >= FIX_3D
        self._fix_age_s = self._fix_age_s + dt if 0 < seconds == self._fix_s else 0.0
        self._fix_s = seconds
        lost = fix < FIX_3D or self._fix_age_s > FROZEN_S
        return nan if isnan(fix) else float(self._had_fix and lost)

    def _clipping(self, dt: float, now: Telemetry) -> float:
        """For each second."""
        before, self._clips = self._clips, now.vibration[1]
        new = self._clips - before if self._clips > before else 0.0
        self._clip_rate = self._clip_rate * exp(-dt / CLIPS_S) + new / CLIPS_S
        return nan if isnan(self._clips) else self._clip_rate
