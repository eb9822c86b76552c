"""Regazzoni's follower, which makes for a moving attractor until they meet."""

from cmath import phase, rect
from collections.abc import Iterator
from itertools import count
from math import pi
from random import Random

from edge_sa.recording import Label
from edge_sa.values import Channels, Odometry, Reading

STEP_S, PAUSE_S = 0.1, 10.0  # the pause parts one chase from the next
ATTRACTOR_M, ATTRACTOR_M_S = -15 + 12j, 0.8
SPEED_M_S, MEETING_M = 2.0, 2.0
TURN_PER_S, FASTEST_RAD_S = 1.0, 0.7  # towards the attractor
OBSTACLE_AHEAD_M, OBSTACLE_M, AVOID_M = 16.0, 2.0, 6.0  # where it is, its radius, and its reach
NOISE_M, NOISE_RAD = 0.01, 0.01


def chases(number: int, seed: int = 0, obstacle: bool = False) -> tuple[list[Reading], list[Label]]:
    """The follower's odometry, and the attractor as it sees it; and when it avoids the obstacle."""
    random, readings, labels = Random(seed), list[Reading](), []
    for _ in range(number):
        start, avoiding = readings[-1].t + PAUSE_S if readings else 0.0, []
        for t, position, toward, diverted in _chase(random, obstacle):
            t = round(start + t, 3)
            x, y = (random.gauss(v, NOISE_M) for v in (position.real, position.imag))
            seen = random.gauss(phase(toward), NOISE_RAD), abs(toward)
            readings += Odometry(t, x, y), Channels(t, "attractor", ("bearing", "range"), seen)
            if diverted:
                avoiding.append(t)
        if avoiding:
            labels.append(Label(avoiding[0], avoiding[-1], "obstacle", 3.0))
    return readings, labels


def _chase(random: Random, obstacle: bool) -> Iterator[tuple[float, complex, complex, bool]]:
    position = complex(random.uniform(-15, 15), random.uniform(-20, -15))
    heading = phase(ATTRACTOR_M - position) + random.uniform(-pi, pi)
    rock = None
    for step in count():
        t = step * STEP_S
        toward = (ATTRACTOR_M + ATTRACTOR_M_S * t - position) * rect(1, -heading)
        if abs(toward) < MEETING_M:
            return
        if obstacle and rock is None and abs(phase(toward)) < 0.05:
            rock = position + rect(OBSTACLE_AHEAD_M, heading)
        wanted, diverted = toward / abs(toward), False
        if rock is not None:
            to_rock = (rock - position) * rect(1, -heading)
            ahead, clearance = to_rock * wanted.conjugate(), abs(to_rock) - OBSTACLE_M
            diverted = clearance < AVOID_M and ahead.real > 0
            if diverted:  # it goes round, on the side that is nearer
                side = 1j if ahead.imag < 0 else -1j
                wanted = side * to_rock / abs(to_rock) + wanted * clearance / AVOID_M
        yield t, position, toward, diverted
        heading += max(-FASTEST_RAD_S, min(TURN_PER_S * phase(wanted), FASTEST_RAD_S)) * STEP_S
        position += rect(SPEED_M_S * STEP_S, heading)
