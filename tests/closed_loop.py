"""A simulated cart that the monitor's advice drives."""

from dataclasses import replace
from math import isfinite, radians

import cv2
import numpy as np

from edge_sa.monitor import Monitor
from edge_sa.runtime.loop import recorded_ticks, watch
from edge_sa.simulator.route import lap_m, lead_m, nearest, route
from edge_sa.simulator.traffic import SIZE_M
from edge_sa.values import Odometry

ACTIONS = "control:steering_cmd_deg", "control:speed"


class Lap:
    """A pilot that notes when a lap is done, and how near the neighbour came. It obeys `advice`."""

    def __init__(self, start):
        self.advice, self.seconds, self.touched, self.overtook = None, None, False, False
        self.speed = 0.0
        self._index, self._metres = round(start * len(route())), 0.0

    def __call__(self, truth):
        self.note(truth)
        if self.advice is None or self.advice.stop:
            return 0.0, 0.0
        return radians(self.advice.values[0]), self.advice.values[1]

    def note(self, truth):
        before, self._index = (
            self._index % len(route()),
            nearest(self._index % len(route()), truth.x, truth.y),
        )
        self._metres += lead_m(route()[before].along, route()[self._index].along)
        if self._metres >= lap_m() and self.seconds is None:
            self.seconds = truth.t
        if not isfinite(truth.neighbour_x):
            return
        boxes = [
            ((x, y), SIZE_M[:2], np.degrees(yaw))
            for x, y, yaw in ((truth.x, truth.y, truth.yaw), truth[-3:])
        ]
        self.speed = self.speed if self.touched else truth.speed
        self.touched |= cv2.rotatedRectangleIntersection(*boxes)[0] != cv2.INTERSECT_NONE
        offset = complex(truth.neighbour_x - truth.x, truth.neighbour_y - truth.y)
        self.overtook |= abs(offset) < 4 and (offset * np.exp(-1j * truth.yaw)).real < -SIZE_M[0]


def advised_lap(bundle, drive):
    lap = Lap(drive.start)
    ticks = recorded_ticks(replace(drive, pilot=lap).stream(), bundle.manifest.tick_s)
    for verdict in watch(Monitor(bundle), ticks):
        lap.advice = verdict.advice
        if lap.seconds or lap.touched:
            break
    return lap


def demonstrated_s(drive):
    """The seconds of the simulator's own driver for a lap, from a running start."""
    rows = np.array([s[:3] for s in drive.stream(camera=False) if isinstance(s, Odometry)])
    turned = np.unwrap(np.angle(rows[:, 1:] @ [1, 1j] + 3 + 2j))
    return rows[np.argmax(turned - turned[0] >= 2 * np.pi), 0]
