"""The phases of a flight: how they follow one another, and what speaks for each.

The ground bears forces that no model of flight knows, and autopilots report a touchdown late.
A cue is a distance past a threshold, in standard deviations, and is positive where it holds.
"""

from math import hypot, inf, isnan, nan

import numpy as np

from edge_sa.cython_ext import Transitions
from edge_sa.telemetry import LANDED_IN_AIR, LANDED_ON_GROUND

PHASES = ("ground", "takeoff", "cruise", "hover", "descent", "touchdown")
GROUND, TAKEOFF, CRUISE, HOVER, DESCENT, TOUCHDOWN = range(len(PHASES))
FLYING = slice(CRUISE, TOUCHDOWN)
PHASE_READOUTS = tuple(f"phase_{phase}" for phase in PHASES)  # the probability of each

LIFTING, IDLING = 0.75, 0.5  # shares of the output that hovering takes
MOVING_M_S, STILL_M_S, SINKING_M_S, SLIDING_M_S = 0.5, 0.1, 0.3, 2.0
SLOWED = 0.9  # of the descent, below which the ground may be what stops it
BORNE = 0.022  # of the hover's output: what is missing once the ground bears some weight
SET_DOWN = 0.35  # the same after any descent, however gentle, as no payload needs that much
TAXIING = 0.5  # of a plane's flying speed
POWER_SIGMA, SPEED_SIGMA, BORNE_SIGMA = 0.01, 0.005, 0.002
MANOEUVRES_PER_S, LANDINGS_PER_S, AT_ONCE_PER_S = 0.2, 1e-3, 20.0

Evidence = tuple[float, ...]  # the log likelihood of each phase
DRIVING: Evidence = (-inf, -inf, 0.0, -inf, -inf, -inf)  # a rover has only one


def transitions(takeoff_s: float) -> Transitions:
    """A take-off lasts so long, also when it is a bounce."""
    rates = np.zeros((2, len(PHASES), len(PHASES)))
    rates[:, :, GROUND] = LANDINGS_PER_S / 100  # without a touchdown that was seen
    rates[:, [GROUND, TOUCHDOWN], TAKEOFF] = LANDINGS_PER_S
    rates[1, TAKEOFF, FLYING] = AT_ONCE_PER_S
    rates[:, FLYING, FLYING] = MANOEUVRES_PER_S
    rates[:, FLYING, TOUCHDOWN] = rates[:, TOUCHDOWN, GROUND] = LANDINGS_PER_S
    prior = np.array([1, 1e-4, 1e-9, 1e-9, 1e-9, 1e-9])
    return Transitions(rates, np.full(len(PHASES), takeoff_s), prior)


def multirotor_evidence(
    power: float, borne: float, speed: float, descent: float, fastest_descent: float, landed: float
) -> Evidence:
    """`power` is the strongest motor's output, and `borne` what most have less than their due.

    Both are shares of the hover's output. The fastest descent is that of the last seconds.
    """
    moving = _faster(hypot(descent, speed / 2), MOVING_M_S)
    idle = min((IDLING - power) / POWER_SIGMA, _faster(MOVING_M_S, abs(descent)))
    lifting = (power - LIFTING) / POWER_SIGMA
    lifted = min(lifting, moving)
    if landed == LANDED_IN_AIR:  # then it flies if it moves, whatever the outputs seem to say
        idle, lifted = min(idle, -moving), max(lifting, moving)
    elif landed == LANDED_ON_GROUND:
        idle, lifted = inf, -inf
    stopping = min(
        _faster(fastest_descent, STILL_M_S),
        _faster(SLOWED * fastest_descent, descent),
        _faster(descent, -STILL_M_S),
    )
    unloaded = min((borne - BORNE) / BORNE_SIGMA, _faster(SLIDING_M_S, speed))
    sinking, going = _faster(descent, SINKING_M_S), _faster(speed, MOVING_M_S)
    set_down = min((borne - SET_DOWN) / POWER_SIGMA, -moving)
    free = -idle, -min(stopping, unloaded), -set_down
    return (
        _all_of(-lifted),
        _all_of(-idle),
        _all_of(*free, -sinking, going),
        _all_of(*free, -sinking, -going),
        _all_of(*free, sinking),
        _all_of(-idle, unloaded, max(stopping, -moving)),
    )


def plane_evidence(airspeed: float, flying_m_s: float, descent: float) -> Evidence:
    """It never hovers, and lands at less than its flying speed."""
    if isnan(airspeed):
        return (nan,) * len(PHASES)
    flying, rolling = _faster(airspeed, flying_m_s), _faster(airspeed, TAXIING * flying_m_s)
    sinking = 0.0 if isnan(descent) else _faster(descent, SINKING_M_S)
    return (
        _all_of(-flying),
        _all_of(flying),
        _all_of(flying, -sinking),
        -inf,
        _all_of(flying, sinking),
        _all_of(-flying, rolling),
    )


def _faster(speed: float, than: float) -> float:
    return (speed - than) / SPEED_SIGMA


def _all_of(*cues: float) -> float:
    """The log likelihood of a phase in which all of them should hold."""
    return -0.5 * min(*cues, 0.0) ** 2
