"""An autopilot's readings for a multirotor, a rover and a plane, from how each moves.

A fault is a function of time. `weak` gives each output's factor, and the others an offset.
"""

import cmath
from math import asin, atan2, exp, pi

import numpy as np

from edge_sa.geodesy import unproject
from edge_sa.telemetry import GROUPS
from edge_sa.values import Channels, Engagement, Odometry

HOME, G, DT = (47.0, 8.0, 400.0), 9.80665, 0.1
DRAG_PER_S, FIELD = 0.25, np.array([0.22, 0.01, 0.42])
TAKEOFF_S = 4


def since(start, value, before=0):
    return lambda t: value if t >= start else before


def nothing(t):
    return 0


def _readings(t, rng, ned, velocity, axes, rates, force, faults):
    """Those that every vehicle has. `axes` has a column for forward, right and down."""
    roll, pitch = atan2(axes[2, 1], axes[2, 2]), -asin(axes[2, 0])
    heading = atan2(axes[1, 0], axes[0, 0])
    gps, baro, compass, volts = (
        faults.get(name, nothing)(t) for name in ("gps", "baro", "compass", "volts")
    )
    fix = unproject((ned[1] + gps + rng.normal(0, 0.05), ned[0], -ned[2]), HOME)
    groups = {
        "attitude": (roll, pitch, *rates + rng.normal(0, 0.002, 3)),
        "imu": (*axes.T @ force + rng.normal(0, 0.03, 3), *rates),
        "gps": (1e9 + t, 3 - faults.get("fix", nothing)(t), *fix, *velocity[:2], 0.8),
        "barometer": (1013.25 * (1 - (fix[2] + baro) / 44330) ** 5.255 + rng.normal(0, 0.01),),
        "compass": axes.T @ FIELD + (0, compass, 0),
        "battery": (16 + volts, 10),
        "target": (0.2 + faults.get("target", nothing)(t), 0),
    }
    yield Odometry(t, ned[1], ned[0], -ned[2], pi / 2 - heading, *velocity[[1, 0, 2]] * (1, 1, -1))
    for group, values in groups.items():
        yield _channels(t, group, values)


def _channels(t, group, values):
    values = tuple(map(float, values))
    return Channels(t, group, GROUPS[group][: len(values)], values)


def copter(seed, motors=4, seconds=70, speed=5.0, wind=nothing, port="outputs", **faults):
    """It takes off, flies a mission of its seed's own, and lands. It has a gimbal's servo too."""
    rng, t = np.random.default_rng(seed), np.arange(0, seconds, DT)
    flown = np.clip((t - TAKEOFF_S) / (seconds - 2 * TAKEOFF_S), 0, 1)
    cruise = np.clip(np.sin(pi * flown) * 3 - 1, 0, 1) ** 2
    ways = np.sin(np.outer(t, rng.uniform(0.15, 0.5, 2)) + rng.uniform(0, 6, 2))
    climbs = np.sin(2 * pi * flown) * (1 + 0.5 * np.sin(t))
    velocity = np.c_[speed * cruise[:, None] * ways, -climbs]
    velocity = np.apply_along_axis(np.convolve, 0, velocity, np.hanning(21) / 10, "same")
    air = velocity - [(0, wind(now), 0) for now in t] * np.c_[(flown > 0) & (flown < 1)]
    force = np.gradient(velocity, DT, axis=0) - (0, 0, G)
    thrust = force + DRAG_PER_S * air
    down = -thrust / np.linalg.norm(thrust, axis=1, keepdims=True)
    right = np.cross(down, (1, 0, 0))
    right /= np.linalg.norm(right, axis=1, keepdims=True)
    axes = np.stack([np.cross(right, down), right, down], 2)
    spin = axes.transpose(0, 2, 1) @ np.gradient(axes, DT, axis=0)
    rates = np.c_[spin[:, 2, 1], spin[:, 0, 2], spin[:, 1, 0]]
    arms = np.exp(2j * pi * np.arange(motors) / motors)
    torque = np.outer(np.gradient(rates[:, :2] @ (1, 1j), DT), arms).real
    shares = np.sqrt(np.linalg.norm(thrust, axis=1, keepdims=True) / G) + 0.01 * torque
    shares *= np.interp(t, (3, 4, seconds - 4.5, seconds - 2.5), (0.2, 1, 1, 0.2))[:, None]
    place = np.cumsum(velocity, 0) * DT
    yield Engagement(0.0, True, "AUTO")
    for i, now in enumerate(t.tolist()):
        state = place[i], velocity[i], axes[i], rates[i], force[i]
        readings = list(_readings(now, rng, *state, faults))
        tilt = readings[1].values[:2]
        needed = shares[i] * faults.get("weak", lambda t: 1)(now) + rng.normal(0, 0.003, motors)
        yield from readings
        yield _channels(now, "attitude_loop", (*tilt, *tilt))
        yield _channels(now, port, (*1000 + 500 * needed, 1500 - 400 * tilt[0]))


def rover(seed, seconds=70, speed=3.0, skid=False, grip=lambda t: (1, 1), **faults):
    """`grip` gives the share of its drive and of its steering that works."""
    rng, place, heading, pace = np.random.default_rng(seed), 0j, 0.0, 0.0
    rate, phase = rng.uniform(0.3, 0.6), rng.uniform(0, 6)
    yield Engagement(0.0, True, "AUTO")
    for t in np.arange(0, seconds, DT).tolist():
        throttle = speed / 10 * (1 + 0.3 * np.sin(0.4 * t)) * (t > 3)
        steering = 0.3 * np.sin(rate * t + phase) * (t > 3)
        pace += (10 * throttle * grip(t)[0] - pace) * (1 - exp(-DT / 1.0))
        turn = steering * grip(t)[1] * (2 if skid else pace / 2)
        heading += turn * DT
        way = cmath.exp(1j * heading)
        place += pace * way * DT
        axes = np.array([[way.real, -way.imag, 0], [way.imag, way.real, 0], [0, 0, 1]])
        state = np.array([place.real, place.imag, 0]), pace * axes[:, 0], axes
        yield from _readings(t, rng, *state, np.array([0, 0, turn]), (0, 0, -G), faults)
        sticks = (throttle + steering, throttle - steering) if skid else (steering, throttle)
        yield _channels(t, "outputs", 1500 + 500 * np.array(sticks))


def plane(seed, seconds=70, speed=20.0, slip=lambda t: (0, 0, 0, 0), **faults):
    """Its attitude is left level. `slip` moves each control, which its output must make up for."""
    rng, north = np.random.default_rng(seed), 0.0
    rates, phases = rng.uniform(0.4, 1.2, 5), rng.uniform(0, 6, 5)
    yield Engagement(0.0, True, "AUTO")
    for t in np.arange(0, seconds, DT).tolist():
        roll, pitch, thrust, yaw, pace = 0.2 * np.sin(rates * t + phases)
        airspeed = speed * (1 + pace / 2)
        north += airspeed * DT
        turning = airspeed * np.array([roll / 5, pitch / 8, 0])
        force = 12 * (thrust + 0.5) - airspeed**2 / 70, airspeed**2 * yaw / 40, -G
        state = np.array([north, 0, -50]), np.array([airspeed, 0, 0]), np.eye(3)
        yield from _readings(t, rng, *state, turning, force, faults)
        yield _channels(t, "attitude_loop", (0, 0, 0, 0))
        yield _channels(t, "airspeed", (airspeed,))
        yield _channels(t, "outputs", 1500 + 500 * (np.array([roll, pitch, thrust, yaw]) - slip(t)))
