"""Odometry along any line, for routes that the courtyard is too small or too tidy for.

Points are complex, x + iy.
"""

import numpy as np

from edge_sa.calibration.learn import Options, learn
from edge_sa.values import Odometry
from tests.benchmarks.recordings import saved


def circle(centre, radius, laps=1.0, start=0.0, clockwise=False):
    """`start` is an angle at the centre."""
    angles = np.linspace(0, 2 * np.pi * laps, round(400 * laps) + 1)
    return centre + radius * np.exp(1j * (start + (-angles if clockwise else angles)))


def road(metres, seed=0, bend_m=400.0):
    """A line that winds at random and keeps going east."""
    knots = np.random.default_rng(seed).uniform(-1, 1, round(metres / bend_m) + 2)
    along = np.arange(0, metres, bend_m / 40)
    headings = np.interp(along, bend_m * np.arange(len(knots)), knots)
    return np.cumsum(np.exp(1j * headings)) * bend_m / 40


def driven(line, speed=3.0, rate=10.0, noise=0.02, wander=0.1, seed=0, waits=()):
    """`waits` are pairs of metres along the line and seconds. `wander` changes over 20 s."""
    rng, along = np.random.default_rng(seed), np.r_[0, np.cumsum(np.abs(np.diff(line)))]
    times, metres, waited = [0.0], [0.0], 0.0
    for place, seconds in sorted(waits):
        times += [place / speed + waited, place / speed + waited + seconds]
        metres, waited = [*metres, place, place], waited + seconds
    t = np.arange(0, along[-1] / speed + waited, 1 / rate)
    covered = np.interp(t, [*times, along[-1] / speed + waited], [*metres, along[-1]])
    knots = np.arange(0, t[-1] + 20, 20)
    errors = np.interp(t, knots, rng.normal(0, wander, (len(knots), 2)) @ [1, 1j])
    errors += rng.normal(0, noise, (len(t), 2)) @ [1, 1j]
    places = np.interp(covered, along, line) + errors
    return [Odometry(s, p.real, p.imag) for s, p in zip(t.tolist(), places.tolist(), strict=True)]


def moved(samples, offset):
    """With `offset(t)` added to each position."""
    shifts = (complex(offset(sample.t)) for sample in samples)
    pairs = zip(samples, shifts, strict=True)
    return [s._replace(x=s.x + shift.real, y=s.y + shift.imag) for s, shift in pairs]


def detour(start, seconds, offset):
    """An offset for `moved` that comes and goes over a quarter of its time."""
    quarters = start + seconds * np.array([0, 0.25, 0.75, 1])
    return lambda t: offset * (1 - np.cos(np.pi * np.interp(t, quarters, [0, 1, 1, 0]))) / 2


def learned(*drives, **options):
    return learn([saved(samples) for samples in drives], Options(**options))
