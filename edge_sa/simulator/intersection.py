"""McKee's crossing: four small robots, each going clockwise round one of four blocks."""

from collections import deque
from collections.abc import Iterator
from math import pi, sin, tau
from random import Random
from typing import Any

import numpy as np

from edge_sa.recording import Label
from edge_sa.simulator.noise import Wander
from edge_sa.values import COMMAND, Array, Channels, Odometry, Reading

BLOCK_M = 2.2 + 1.6j  # between the middles of the roads
LANE_M, CORNER_M, SPACING_M = 0.38, 0.4, 0.05
GAIN_M_S, DELAY_S = 0.32, 0.18  # for a command of 1
SPEED_M_S, PULL_PER_S = 0.2, 1.5  # of the waypoint, and towards it
STEP_S, SAMPLE_EVERY, SECONDS = 0.02, 5, 100.0
NOISE_M, LINE_M = 0.001, 0.015
# The paper's cases: which vehicle, from when, and what it does.
CASES = {"off_road": (3, 80.0), "wrong_way": (2, 51.0), "swerving": (4, 75.0)}
CASE_S, SIDESTEP_S = 20.0, 3.0
OFF_ROAD_M, SWERVE_M, SWERVE_S = -0.5, 0.12, 4.0


def _loop(centre: complex, half: complex, radius: float) -> Array:
    """Evenly spaced points round a rectangle with round corners, anticlockwise and closed."""
    angles = np.linspace(0, pi / 2, 12)
    corners = []
    for i, (x, y) in enumerate(((1, 1), (-1, 1), (-1, -1), (1, -1))):
        middle = centre + complex(x * (half.real - radius), y * (half.imag - radius))
        corners.append(middle + radius * np.exp(1j * (angles + i * pi / 2)))
    points = np.concatenate([*corners, corners[0][:1]])
    along = np.r_[0, np.cumsum(abs(np.diff(points)))]
    even = np.linspace(0, along[-1], round(along[-1] / SPACING_M) + 1)
    return np.asarray(np.interp(even, along, points))


def lanes() -> list[Array]:
    """One round each block and one round them all, so that every road has two."""
    side = LANE_M / 2 * (1 + 1j)
    centres = [complex(x * BLOCK_M.real, y * BLOCK_M.imag) / 2 for x in (1, -1) for y in (1, -1)]
    blocks = [_loop(centre, BLOCK_M / 2 - side, CORNER_M)[::-1] for centre in centres]
    return [*blocks, _loop(0, BLOCK_M + side, CORNER_M + LANE_M)]


def lane_map() -> dict[str, Any]:
    """The lanes as GeoJSON."""
    lines = [lane.copy().view(float).reshape(-1, 2).tolist() for lane in lanes()]
    geometry = {"type": "MultiLineString", "coordinates": lines}
    properties = {"width": LANE_M}
    return {"type": "Feature", "frame": "site", "properties": properties, "geometry": geometry}


def labels(vehicle: int, case: str) -> list[Label]:
    """The span in which one of the vehicles 1 to 4 is abnormal, if it is."""
    culprit, start = CASES[case]
    return [Label(start, min(start + CASE_S, SECONDS), case, 5.0)] if vehicle == culprit else []


def drive(vehicle: int, case: str, seed: int = 0) -> Iterator[Reading]:
    """Its odometry and its commands."""
    random, lane = Random(f"{seed} {vehicle} {case}"), lanes()[vehicle - 1][:-1]
    first, line = random.uniform(0, len(lane)), Wander(random, LINE_M, 5.0)
    indices, ways = np.arange(len(lane)), np.roll(lane, -1) - np.roll(lane, 1)

    def waypoint(t: float, left: float) -> complex:
        at = first + t * SPEED_M_S / SPACING_M
        place, way = (complex(np.interp(at, indices, v, period=len(lane))) for v in (lane, ways))
        for label in labels(vehicle, case):
            left += _aside(case, t - label.start)
        return place + 1j * left * way / abs(way)

    robot = Robot(random, waypoint(0, 0))
    for t in np.arange(0, SECONDS, STEP_S).tolist():
        left = line.after(STEP_S)
        here, soon = waypoint(t, left), waypoint(t + DELAY_S, left)
        wanted = (soon - here) / DELAY_S + PULL_PER_S * (here - robot.position)
        yield from robot.step(t, wanted / max(abs(wanted), GAIN_M_S))


def step_response(seed: int = 0) -> Iterator[Reading]:
    """Standing still, then a full command along x, and standing still again."""
    robot = Robot(Random(seed), 0j)
    for t in np.arange(0, 8, STEP_S).tolist():
        yield from robot.step(t, complex(2 <= round(t, 3) < 6))


def _aside(case: str, seconds: float) -> float:
    """How far to the left of its lane the vehicle wants to be."""
    if not 0 <= seconds < CASE_S:
        return 0.0
    if case == "swerving":
        return SWERVE_M * sin(tau * seconds / SWERVE_S)
    if case == "off_road":
        return OFF_ROAD_M * min(seconds / SIDESTEP_S, 1)
    return LANE_M * min(seconds / SIDESTEP_S, (CASE_S - seconds) / SIDESTEP_S, 1)


class Robot:
    """An integrator with a delay, which can move in any direction."""

    def __init__(self, random: Random, position: complex) -> None:
        self._random, self.position = random, position
        self._commands = deque([0j] * round(DELAY_S / STEP_S))

    def step(self, t: float, command: complex) -> Iterator[Reading]:
        """Yield the samples of this moment, and move on."""
        if round(t / STEP_S) % SAMPLE_EVERY == 0:
            x = self._random.gauss(self.position.real, NOISE_M)
            y = self._random.gauss(self.position.imag, NOISE_M)
            yield Odometry(round(t, 3), x, y)
            yield Channels(round(t, 3), COMMAND, ("vx", "vy"), (command.real, command.imag))
        self._commands.append(command)
        self.position += GAIN_M_S * self._commands.popleft() * STEP_S
