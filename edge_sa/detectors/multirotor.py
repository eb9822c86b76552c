"""Whether each motor needs more than the manoeuvre calls for, and whether the wind is safe."""

from math import exp, isnan, nan
from statistics import median
from typing import NamedTuple

import numpy as np

from edge_sa.bundle import Bundle
from edge_sa.bundle.manifest import Manifest
from edge_sa.bundle.schema import Section
from edge_sa.detectors.protocol import Detector, Findings
from edge_sa.estimation.estimator import Estimate
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.rotors import IDLING, Manoeuvre, Manoeuvres, Phases
from edge_sa.estimation.signals import Signal
from edge_sa.estimation.slow import SlowState
from edge_sa.estimation.telemetry import PATIENT, blaming
from edge_sa.perception.backends import Backend
from edge_sa.telemetry import OUTPUTS
from edge_sa.values import Array

# In shares of the output that hovering takes. A loss of thrust needs about half its own share.
MOTOR, THRUST = 0.025, 0.06  # the least limits of one motor, and of all together
MOST_TRIM, MOST_LOAD = 0.12, 0.3  # the bounds of the slow states; the first beyond the recordings'
TRIM_S, LOAD_S = 60.0, 20.0  # their memories; the battery drains meanwhile
MODEL_ERROR, ERROR_S = 0.4, 0.7  # of what a manoeuvre calls for, and for how long that counts
SPEED = 0.2  # the least limit of a motor's speed, and the bound of its lasting offset
SUDDEN = 6.0  # times its limit is the most that a motor counts, which alarms in 0.2 s
GUST_M_S, MOST_WIND_M_S, WIND_S = 8.0, 10.0, 20.0


class RotorModel(NamedTuple):
    """Outputs are shares of the hover's: (output - zero) / hover."""

    scale: Array  # zero, hover, and the airspeed for each m/s² of drag, or 0 if that is unknown
    scatter: Array  # of a motor's output about the model, and the largest trim, in the recordings
    lift: Array  # what all motors need for each of `Manoeuvre.lift`
    torque: Array  # what each needs besides, for each of `Manoeuvre.torque`


ROTORS = Section("rotors", RotorModel)


class Multirotor(Detector):
    """Trim, load and wind are slow states of each flight. A change in flight is a fault."""

    STATE = ("_manoeuvres", "_phases", "_trims", "_load", "_wind", "_speeds", "_effort")

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None:
        assert bundle.manifest.autopilot
        outputs, self._model = bundle.manifest.autopilot.outputs, ROTORS.read(bundle.tables)
        self._zero, self._hover, self._airspeed = self._model.scale.tolist()
        self._outputs, self._manoeuvres, self._phases = outputs, Manoeuvres(outputs), Phases()
        scatter, trim = self._model.scatter.tolist()
        step = max(MOTOR, 2 * scatter)
        self._trims = [SlowState(TRIM_S, step, MOST_TRIM + trim) for _ in outputs]
        self._load = SlowState(LOAD_S, step, MOST_LOAD)
        self._wind = SlowState(WIND_S, GUST_M_S, MOST_WIND_M_S)
        has_rpm = "rpm" in bundle.manifest.autopilot.channels
        self._speeds = [SlowState(TRIM_S, SPEED / 2, SPEED) for _ in outputs if has_rpm]
        self._effort = 0.0, 0.0  # the most that was lately called for: of all, and of any one
        self._names = [signal.name for signal in self.signals(bundle.manifest)]
        self.readouts = (*(f"trim_{i + 1}" for i in range(len(outputs))), "load", "wind")

    @staticmethod
    def signals(manifest: Manifest) -> list[Signal]:
        assert manifest.autopilot
        numbers = range(1, len(manifest.autopilot.outputs) + 1)
        speeds = (
            blaming(f"rpm_{n}", "outputs", f"motor {n} at the wrong speed", 100 * SPEED)
            for n in numbers
            if "rpm" in manifest.autopilot.channels
        )
        motors = (blaming(f"motor_{n}", "outputs", f"motor {n} weak", 100 * MOTOR) for n in numbers)
        return [
            *(signal._replace(alike="motor", strongest=SUDDEN) for signal in motors),
            blaming("imbalance", "outputs", "two or more motors weak", 100 * THRUST),
            blaming("thrust_lost", "outputs", "all motors weak", 100 * THRUST),
            blaming("load_lost", "outputs", "load lost", 100 * THRUST)._replace(strongest=PATIENT),
            blaming("gust", "wind", "wind {:.0f} m/s over the usual", GUST_M_S),
            *(signal._replace(alike="rpm", strongest=PATIENT) for signal in speeds),
        ]

    def judge(self, inputs: TickInputs, estimate: Estimate) -> Findings:
        assert inputs.telemetry
        if not inputs.engaged:
            self._phases.clear()
        if not (now := self._manoeuvres.step(inputs.dt, inputs.telemetry)):
            return Findings()
        shares, dt = (now.outputs - self._zero) / self._hover, inputs.dt
        lift, torque = float(self._model.lift @ now.lift), self._model.torque @ now.torque
        excess = (shares - 1 - lift - torque).tolist()
        common, keep = median(excess), exp(-dt / ERROR_S)
        called = abs(lift), max(map(abs, torque.tolist()))
        self._effort = (
            max(called[0], keep * self._effort[0]),
            max(called[1], keep * self._effort[1]),
        )
        unloaded, (landed,) = common - self._load.value.real, inputs.telemetry.landed
        phase = self._phases.step(dt, now, float(shares.max()), unloaded, landed)
        if phase == "ground":
            for state in (*self._trims, *self._speeds, self._load, self._wind):
                state.clear()
        if phase != "flight":
            return Findings(dict.fromkeys(self._names, 0.0))
        # While a fault holds, the slow states must not learn it.
        learning_s = 0.0 if "channel:outputs" in inputs.before.active else dt
        gust = 0.0 if isnan(sum(inputs.telemetry.pose)) else self._gust(dt, now)
        values = [*self._shortfalls(learning_s, now, excess, common), gust]
        ports = inputs.telemetry.ports
        for motor, output in enumerate(self._outputs):
            if ports[output] < max(self._zero, 1.0):  # the autopilot has switched it off
                values[motor] = 100.0
        if self._speeds:
            values += self._speed_errors(learning_s, inputs.telemetry.rpm, shares)
        values += [100 * state.value.real for state in (*self._trims, self._load)]
        values.append(abs(self._wind.value) if self._airspeed else nan)
        return Findings(dict(zip((*self._names, *self.readouts), values, strict=True)))

    def _shortfalls(
        self, dt: float, now: Manoeuvre, excess: list[float], common: float
    ) -> list[float]:
        """In percent, less what an error of the model or the accelerometer could make.

        A gust or a turn raises two motors or more, so each counts by how far it leads the next.
        The imbalance is how far the second leads the lowest, unless one leads them all.
        """
        lift, torque = (MODEL_ERROR * effort for effort in self._effort)
        lift += abs(float(self._model.lift[0])) * now.noise
        pairs = zip(self._trims, excess, strict=True)
        motors = [trim.follow(own - common, dt).real for trim, own in pairs]
        lowest, *_, second, highest = sorted(motors)
        imbalance = second - lowest - 2 * (highest - second + torque)
        motors = [*(own - max(second, 0.0) - torque for own in motors), imbalance]
        load = self._load.follow(common, dt).real
        return [100 * max(value, 0.0) for value in (*motors, load - lift, -load - lift)]

    def _speed_errors(self, dt: float, rpm: tuple[float, ...], shares: Array) -> list[float]:
        """In percent: each motor's speed for its output, against that of most."""
        speeds = [(*rpm, *[nan] * OUTPUTS)[output % OUTPUTS] for output in self._outputs]
        ratios = (np.abs(speeds) / np.maximum(shares, IDLING)).tolist()
        usual = median([ratio for ratio in ratios if ratio > 0] or [nan])
        errors = []
        for state, ratio in zip(self._speeds, ratios, strict=True):
            reports = ratio > 0 or state.seconds > 0  # an ESC without telemetry always says 0
            errors.append(100 * abs(state.follow(ratio / usual - 1, dt)) if reports else 0.0)
        return [0.0 if isnan(error) else error for error in errors]

    def _gust(self, dt: float, now: Manoeuvre) -> float:
        wind = now.velocity + self._airspeed * now.drag
        return abs(self._wind.follow(wind, dt)) if self._airspeed else nan
