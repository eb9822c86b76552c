"""What a multirotor's motors need for a manoeuvre."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from edge_sa.calibration.data.autopilot import replayed
from edge_sa.calibration.data.survey import LEAST_SAMPLES
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.calibration.features.learner import Learned, TrainingData, learns
from edge_sa.detectors.multirotor import Multirotor
from edge_sa.estimation.manoeuvres import STEEPEST, Manoeuvres
from edge_sa.estimation.phases import IDLING, LIFTING, MOVING_M_S
from edge_sa.estimation.rotors import ROTORS, RotorModel
from edge_sa.values import Array

LEAST_MOTORS = 3
LIFT_SHARE = 0.3  # of the most that any output rises with the lift
SPUN_UP = 0.5  # share of a motor's output that comes with the take-off
IDLE_SHARE = 0.01  # of the ticks: those with the least output, which are on the ground if any is
BUSY = 0.05  # share of the ticks in flight at which it changes
VERTICAL_S = 1.0  # in each recording, of climbing or sinking faster than it goes
STEADY_S = 2.0  # after a take-off and before a landing, which are left out
ZERO_US = 1000.0  # the pulse at which a motor stands
PULSES_US = 800.0, 2200.0  # outputs beyond these are DShot's or CAN's, and count from 0
DRAG_EXPLAINED = 0.5  # share of its variance, without which the wind is not worked out
RIDGE = 1e-3


class Flight(NamedTuple):
    """A row of each of `Manoeuvre`'s fields, for each tick that is well in the air."""

    rows: Array
    outputs: Array
    lift: Array
    torque: Array
    drag: Array
    velocity: Array
    descent: Array
    noise: Array


@learns(Multirotor)
def learn_multirotor(training: TrainingData) -> Learned:
    """Each flight has its own load, trim and wind, so only changes within one are fitted."""
    info = training.model.manifest.autopilot
    assert info
    ticks, flight = training.ticks, _flight(training.ticks, info.outputs)
    assert flight
    raw = _raw(ticks, info.outputs)
    escs = _escs(raw[flight.rows], np.array([ticks.telemetry[row].rpm for row in flight.rows]))

    def refit(labels: Array) -> dict[str, Array]:
        kept = labels[flight.rows] >= 0
        own = Flight._make(a[kept] for a in flight) if kept.sum() >= LEAST_SAMPLES else flight
        return ROTORS.write(_fit_rotors(own, ticks.run[own.rows], raw, escs))

    return Learned(refit(np.zeros(len(ticks))), refit)


def _flight(ticks: Ticks, outputs: Sequence[int]) -> Flight | None:
    rows, found = replayed(ticks, lambda: Manoeuvres(outputs).step)
    if not (found and outputs):
        return None
    every = Flight(rows, *map(np.array, zip(*found, strict=True)))
    moving = np.hypot(every.descent, abs(every.velocity)) > MOVING_M_S
    if moving.sum() < LEAST_SAMPLES:
        return None
    power = np.zeros(len(ticks))
    power[rows] = every.outputs.mean(1) - _zero(_raw(ticks, outputs))
    least = LIFTING * np.median(power[rows[moving]])
    lifting = power > least
    for seconds in np.linspace(-STEADY_S, STEADY_S, 5):
        lifting &= ticks.later(power, seconds, np.inf) > least
    upright = np.array([ticks.telemetry[row].body_axes()[2][2] > STEEPEST for row in rows])
    located = np.isfinite([ticks.telemetry[row].pose for row in rows]).all(1)
    kept = lifting[rows] & upright & located
    return Flight._make(a[kept] for a in every) if kept.sum() >= LEAST_SAMPLES else None


def _raw(ticks: Ticks, outputs: Sequence[int]) -> Array:
    return np.array([now.ports for now in ticks.telemetry])[:, outputs]


def _zero(raw: Array) -> float:
    """Idling tells the units apart, where a hover may look the same in all of them."""
    low, high = np.quantile(raw[raw > 0], (IDLE_SHARE / 2, 1 - IDLE_SHARE / 2))
    return ZERO_US if PULSES_US[0] < low and high < PULSES_US[1] else 0.0


def find_motors(ticks: Ticks, ports: Array, outputs: Sequence[int]) -> tuple[int, ...]:
    """Those that never rest in flight, and rise together at take-off or with the lift.

    A gimbal's servo does neither of these, and one for the landing gear rests.
    """
    if not (flight := _flight(ticks, outputs)):
        return ()
    run, raw = ticks.run[flight.rows], ports[:, outputs]
    terms, own = (_centred(a, run) for a in (np.c_[flight.lift, flight.torque], flight.outputs))
    lift = _solve(terms, own)[0]
    power = raw.sum(1)
    idle = np.median(raw[power <= np.nanquantile(power, IDLE_SHARE)], 0)
    above_idle = np.median(flight.outputs, 0) - idle
    spun_up = above_idle > SPUN_UP * (np.median(flight.outputs, 0) - _zero(raw))
    busy = (np.diff(raw[flight.rows], axis=0) != 0).mean(0) > BUSY
    rises = (lift > LIFT_SHARE * max(lift.max(), 0)) | spun_up
    motors = tuple(np.array(outputs)[busy & rises].tolist())
    # A plane stands still only on the ground, where it neither climbs nor sinks.
    vertical = abs(flight.descent) > np.maximum(abs(flight.velocity), MOVING_M_S / 2)
    hovers = ticks.dt[flight.rows[vertical]].sum() > VERTICAL_S * (ticks.recording.max() + 1)
    return motors if hovers and len(motors) >= LEAST_MOTORS else ()


def _escs(outputs: Array, rpm: Array) -> Array:
    """PX4 numbers ESCs by motor and ArduPilot by output, so they are told by what they follow."""
    escs, turns = np.full(outputs.shape[1], -1), np.abs(rpm) > 0
    reporting = np.flatnonzero(turns.mean(0) > 0.5)
    rows = turns[:, reporting].all(1)
    if len(reporting) and rows.sum() >= LEAST_SAMPLES:
        given, speeds = (own - own.mean(0) for own in (outputs[rows], abs(rpm[rows][:, reporting])))
        shares = _solve(given, speeds / np.maximum(speeds.std(0), 1.0))  # of each in each speed
        motors, columns = linear_sum_assignment(shares, maximize=True)
        escs[motors] = reporting[columns]
    return escs


def _fit_rotors(flight: Flight, run: Array, raw: Array, escs: Array) -> RotorModel:
    """`raw` has the outputs of every tick, on the ground too."""
    zero, mean = _zero(raw), flight.outputs.mean(1)
    lift = _solve(_centred(flight.lift, run), _centred(mean, run))
    hover = float(np.median(mean - flight.lift @ lift)) - zero
    differences = flight.outputs - np.median(flight.outputs, 1)[:, None]
    torque = _solve(_centred(flight.torque, run), _centred(flight.outputs - mean[:, None], run))
    left = differences - flight.torque @ torque
    varying = _centred(left, run)
    scatter = np.array([varying.std(), np.median(abs(left - varying), 0).max()])
    drag, velocity = (_centred(a, run).view(float) for a in (flight.drag, flight.velocity))
    slope = -drag @ velocity / max(velocity @ velocity, 1e-9)
    fits = slope > 0 and slope**2 * (velocity @ velocity) > DRAG_EXPLAINED * (drag @ drag)
    scale = np.array([zero, hover, 1 / slope if fits else 0.0])
    idled = (raw.max(1) < zero + IDLING * hover).mean() > IDLE_SHARE / 2  # or the zero is a guess
    off = np.array([max(zero if idled else 0.0, 1.0)])
    return RotorModel(scale, off, scatter / hover, lift / hover, torque.T / hover, escs)


def _centred(values: Array, run: Array) -> Array:
    centred = values.copy()
    for number in np.unique(run):
        centred[run == number] -= values[run == number].mean(0)
    return centred


def _solve(terms: Array, targets: Array) -> Array:
    gram = terms.T @ terms
    return np.linalg.solve(gram + np.diag(RIDGE * gram.diagonal() + 1e-9), terms.T @ targets)
