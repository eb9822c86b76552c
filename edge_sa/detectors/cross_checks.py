"""Sensors against one another, where a slow drift gets past the autopilot's estimator."""

from math import hypot, inf, isnan, nan

from edge_sa.bundle import Bundle
from edge_sa.bundle.manifest import Manifest
from edge_sa.detectors.protocol import Detector, Findings
from edge_sa.estimation.estimator import Estimate
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.signals import Signal
from edge_sa.estimation.slow import SlowState
from edge_sa.estimation.telemetry import PATIENT, Telemetry, blaming
from edge_sa.geodesy import project
from edge_sa.perception.backends import Backend
from edge_sa.telemetry import FIX_3D

WANDER_M = 4.0  # that a healthy GPS stays within, over `WANDER_S`
WANDER_S, WEATHER_S, FIELD_S = 30.0, 60.0, 60.0
GOOD_FIX_M = 2.0  # a worse accuracy than this widens the limits in proportion
LONGEST_GAP_S = 2.5  # between two fixes, over which the velocity is known
AIR_DENSITY = 0.1  # the share by which a hot or a cold day makes the barometer's metres wrong
HEIGHT_LAG_S, COMPASS_LAG_S = 0.5, 0.2  # between two readings that are compared
FIELD = 0.25  # share of the Earth's field that a fair calibration and the currents can add
SEA_LEVEL_HPA, ATMOSPHERE_M, ATMOSPHERE_POWER = 1013.25, 44_330.0, 0.1903


class CrossChecks(Detector):
    """Each difference is judged against its own slow offset in this flight."""

    STATE = ("_fix", "_surplus", "_drift_m", "_wander", "_weather", "_height", "_level", "_dip")

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None:
        self._wander, self._weather = SlowState(WANDER_S, WANDER_M), SlowState(WEATHER_S, WANDER_M)
        self._height = SlowState(WEATHER_S, inf)
        self._level, self._dip = (SlowState(FIELD_S, FIELD / 10) for _ in range(2))  # in gauss
        self._clear()

    @staticmethod
    def signals(manifest: Manifest) -> list[Signal]:
        own = WANDER_M, 1.25 * WANDER_M
        gps = blaming("gps_drift", "gps", "GPS {:.0f} m off its own velocity", *own)
        baro = blaming("baro_drift", "barometer", "baro drifts from GPS by {:.0f} m", *own)
        compass = blaming("compass_error", "compass", "compass off by {:.0f}%", 100 * FIELD)
        return [signal._replace(strongest=PATIENT) for signal in (gps, baro, compass)]

    def judge(self, inputs: TickInputs, estimate: Estimate) -> Findings:
        now, dt = inputs.telemetry, inputs.dt
        assert now
        if not inputs.engaged or inputs.restarted:
            self._clear()
        signals = {"compass_error": self._compass_error(dt, now)}
        if now.gps[1] >= FIX_3D:
            trust = GOOD_FIX_M / max(GOOD_FIX_M, now.gps[7])
            signals["gps_drift"] = trust * self._gps_drift(now)
            signals["baro_drift"] = trust * self._baro_drift(dt, now)
        return Findings(signals)

    def _clear(self) -> None:
        self._fix: tuple[float, ...] = ()
        self._surplus, self._drift_m = 0j, 0.0  # travel that the velocity does not account for
        for state in (self._wander, self._weather, self._height, self._level, self._dip):
            state.clear()

    def _gps_drift(self, now: Telemetry) -> float:
        """A receiver has its velocity from the Doppler shift, so that is a second opinion."""
        seconds, _, latitude, longitude, _, north, east, _ = now.gps
        if isnan(seconds + latitude + longitude + north + east):
            return nan
        before, self._fix = self._fix, (seconds, latitude, longitude, north, east)
        if before and 0 < (dt := seconds - before[0]) < LONGEST_GAP_S:
            x, y, _ = project((latitude, longitude, 0), (before[1], before[2], 0))
            self._surplus += complex(y, x) - dt * complex(north + before[3], east + before[4]) / 2
            self._drift_m = abs(self._wander.follow(self._surplus, dt))
        return self._drift_m

    def _baro_drift(self, dt: float, now: Telemetry) -> float:
        if not (pressure := now.barometer[0]) > 0:
            return nan
        height = ATMOSPHERE_M * (1 - (pressure / SEA_LEVEL_HPA) ** ATMOSPHERE_POWER)
        apart = abs(self._weather.follow(height - now.gps[4], dt))
        climbed, descent = abs(self._height.follow(now.gps[4], dt)), now.pose[3]
        lag = 0.0 if isnan(descent) else HEIGHT_LAG_S * abs(descent)
        return max(apart - AIR_DENSITY * climbed - lag, 0.0)

    def _compass_error(self, dt: float, now: Telemetry) -> float:
        """In percent. Turned by the attitude, the field must stay the same."""
        (x, y, z), axes = now.compass, zip(*now.body_axes(), strict=True)
        north, east, down = (x * forward + y * right + z * below for forward, right, below in axes)
        level, dip = self._level.follow(complex(north, east), dt), self._dip.follow(down, dt)
        if not (strength := hypot(abs(self._level.value), abs(self._dip.value))):
            return nan
        error = hypot(abs(level), abs(dip)) / strength
        return 100 * max(error - COMPASS_LAG_S * hypot(*now.attitude[2:]), 0.0)
