"""What each motor needs beyond what the manoeuvre and the flight's slow states call for."""

from math import exp, hypot, isnan, log, nan
from statistics import median
from typing import NamedTuple

import numpy as np

from edge_sa.bundle import Bundle
from edge_sa.bundle.schema import Section
from edge_sa.estimation.flight import FlightFilter, Slow
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.manoeuvres import Manoeuvre, Manoeuvres
from edge_sa.estimation.phases import IDLING, multirotor_evidence
from edge_sa.estimation.state import Stateful
from edge_sa.telemetry import Values
from edge_sa.values import Array

# In shares of the output that hovering takes. A loss of thrust needs about half its own share.
MOTOR = 0.025  # the least change of one motor that is a fault
MOST_TRIM, MOST_PAYLOAD, MOST_DRAIN = 0.12, 0.3, 0.25  # the first is beyond the recordings'
TRIM_S, DRAIN_S, WIND_S = 60.0, 20.0, 20.0  # the slow states' memories
MODEL_ERROR, ERROR_S = 0.4, 0.7  # of what a manoeuvre calls for, and for how long that counts
SPEED = 0.2  # the least change of a motor's speed that is a fault, and its offset's bound
GUST_M_S, MOST_WIND_M_S = 8.0, 10.0
TAKEOFF_S, DESCENT_S = 1.5, 2.0
LOAD, VOLTS, WIND, FIRST_TRIM = 0, 1, slice(2, 4), 4  # among the slow states; speeds are last


class RotorModel(NamedTuple):
    """Outputs are shares of the hover's: (output - zero) / hover."""

    scale: Array  # zero, hover, and the airspeed for each m/s² of drag, or 0 if that is unknown
    off: Array  # the output below which a motor has been switched off
    scatter: Array  # of a motor's output about the model, and the largest trim, in the recordings
    lift: Array  # what all motors need for each of `Manoeuvre.lift`
    torque: Array  # what each needs besides, for each of `Manoeuvre.torque`
    escs: Array  # which of the group `rpm` is each motor's, or -1 if none is


ROTORS = Section("rotors", RotorModel)


class RotorFit(NamedTuple):
    """What is left unexplained, and then the slow states. Outputs are shares of the hover's."""

    phases: Array
    flying: bool
    motors: list[float]  # what each needs beyond most
    common: float  # what most need
    sag: float  # the share of voltage that was lost too lately for `drain` to have followed
    speeds: list[float]  # each one's speed for its output, over that of most, less 1
    gust: float
    switched_off: list[int]
    lift_error: float  # that the model or the accelerometer could make in `common`
    torque_error: float  # and in `motors`
    trims: list[float]
    payload: float
    drain: float  # what has been added since take-off
    wind: float


class RotorEstimator(Stateful):
    """Trim, payload, battery and wind are slow states of each flight."""

    STATE = ("_manoeuvres", "_flight", "_called", "_descent")

    def __init__(self, bundle: Bundle, seed: int) -> None:
        info = bundle.manifest.autopilot
        assert info
        self._outputs, self._model = info.outputs, ROTORS.read(bundle.tables)
        self._zero, self._hover, self._airspeed = self._model.scale.tolist()
        self._manoeuvres, self._has_rpm = Manoeuvres(info.outputs), "rpm" in info.channels
        self._escs = self._model.escs.astype(int)
        scatter, trim = self._model.scatter.tolist()
        step, count = max(MOTOR, 2 * scatter), len(info.outputs)
        slow = [Slow(DRAIN_S, step, MOST_PAYLOAD, MOST_DRAIN), Slow(DRAIN_S, step)]
        slow += [Slow(WIND_S, GUST_M_S)] * 2
        slow += [Slow(TRIM_S, step, MOST_TRIM + trim)] * count
        self._trims = slice(FIRST_TRIM, len(slow))
        if self._has_rpm:
            slow += [Slow(TRIM_S, SPEED / 2, SPEED)] * count
        self._speeds = slice(self._trims.stop, len(slow))
        self._flight = FlightFilter(slow, TAKEOFF_S, bundle.manifest.tick_s, seed)
        self._called, self._descent = (0.0, 0.0), 0.0  # the most of late; the first by all and one

    def step(self, inputs: TickInputs) -> RotorFit | None:
        """None while an input is missing."""
        telemetry, flight, dt = inputs.telemetry, self._flight, inputs.dt
        assert telemetry
        if not inputs.engaged:
            flight.restart()
        if not (now := self._manoeuvres.step(dt, telemetry)):
            return None
        shares = (now.outputs - self._zero) / self._hover
        excess = (shares - 1 - self._due(dt, now)).tolist()
        common, wind = median(excess), complex(nan, nan)
        if self._airspeed and not isnan(sum(telemetry.pose)):
            wind = now.velocity + self._airspeed * now.drag
        trims, speeds = [own - common for own in excess], self._speed_ratios(telemetry.rpm, shares)
        volts = log(telemetry.battery[0]) if telemetry.has("battery") else nan
        observed = np.array([common, volts, wind.real, wind.imag, *trims, *speeds])
        self._descent = max(now.descent, self._descent * exp(-dt / DESCENT_S))
        forces = max(shares.tolist()), float(flight.expected[LOAD]) - common
        motion = abs(now.velocity), now.descent, self._descent
        evidence = multirotor_evidence(*forces, *motion, *telemetry.landed)
        flight.step(dt, evidence, _to_learn(observed, "channel:outputs" in inputs.before.active))
        return self._fit(observed, now, telemetry.ports)

    def _due(self, dt: float, now: Manoeuvre) -> Array:
        """What the manoeuvre calls for of each motor."""
        lift, torque = float(self._model.lift.dot(now.lift)), self._model.torque.dot(now.torque)
        keep, (by_all, by_one) = exp(-dt / ERROR_S), self._called
        self._called = max(abs(lift), keep * by_all), max(*map(abs, torque.tolist()), keep * by_one)
        return np.asarray(lift + torque)

    def _speed_ratios(self, rpm: Values, shares: Array) -> list[float]:
        if not self._has_rpm:
            return []
        speeds = np.array((*rpm, nan))[self._escs]
        ratios = (np.abs(speeds) / np.maximum(shares, IDLING)).tolist()
        usual = median([ratio for ratio in ratios if ratio > 0] or [nan])
        pairs = zip(ratios, self._flight.seen_s[self._speeds].tolist(), strict=True)
        # An ESC without telemetry always says 0.
        return [ratio / usual - 1 if ratio > 0 or seen_s else nan for ratio, seen_s in pairs]

    def _fit(self, observed: Array, now: Manoeuvre, ports: Values) -> RotorFit:
        flight, (by_all, by_one), off = self._flight, self._called, float(self._model.off[0])
        left, states = (observed - flight.expected).tolist(), flight.states.tolist()
        return RotorFit(
            flight.phases,
            flight.flying,
            left[self._trims],
            left[LOAD],
            -left[VOLTS] if left[VOLTS] < 0 and flight.seen_s[VOLTS] else 0.0,
            left[self._speeds],
            abs(complex(*left[WIND])),
            [motor for motor, output in enumerate(self._outputs) if ports[output] < off],
            MODEL_ERROR * by_all + abs(float(self._model.lift[0])) * now.noise,
            MODEL_ERROR * by_one,
            states[self._trims],
            states[LOAD],
            states[-1],
            abs(complex(*states[WIND])) if self._airspeed else nan,
        )


def _to_learn(observed: Array, faulty: bool) -> Array:
    """The wind's bound is the same in every direction. A fault of the motors is never learned."""
    kept = np.full_like(observed, nan) if faulty else observed.copy()
    wind = observed[WIND]
    kept[WIND] = wind / max(hypot(*wind.tolist()) / MOST_WIND_M_S, 1.0)
    return kept
