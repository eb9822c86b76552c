"""Carrying on when the odometry stops (Alemaw, 8.5).

Horizontal vectors are complex, and their errors are taken to be round.
"""

from cmath import exp as turned
from math import inf, isfinite, nan, sqrt
from typing import NamedTuple

import numpy as np

from edge_sa.bundle import Bundle, schema
from edge_sa.bundle.schema import Section
from edge_sa.detectors.protocol import NOTHING, Detector, Findings
from edge_sa.estimation.channels import FILTERS, PACE
from edge_sa.estimation.estimator import Estimate
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.odometry import VELOCITY_S, Motion
from edge_sa.perception.backends import Backend
from edge_sa.values import Array

SETTLE_S = 2.0  # the speed goes over from the last measured one in about this long
CAMERA_MEMORY_S = 1.0  # its errors persist, so it gives one independent position in this long
FIRST_HEADING_RAD = 0.1  # its sigma
UNKNOWN_HEADING = 6.0  # its variance
UNKNOWN = complex(nan, nan)
OUTLIER = 4.0  # squared sigmas from which the camera's position counts ever less


class ReckoningTables(NamedTuple):
    wander: Array  # variance a second, along the way and in heading: by clusters, by channels
    weights: Array | None = None  # of `channel_pace`


RECKONING = Section("reckoning", ReckoningTables)


def channel_pace(weights: Array, filtered: Array) -> tuple[Array, Array]:
    """The speed and the rate of turn that channels call for. A cart turns by its curvature."""
    inputs = filtered[..., : -PACE * FILTERS - 1] @ weights[:-1] + weights[-1]
    speed = np.maximum(inputs[..., 0], 0)
    return speed, inputs[..., 1] + speed * inputs[..., 2]


class Reckoning(Detector):
    """A Kalman filter on the position and the heading. The channels drive it if they can, and
    else the rotation of the clusters that the main filter passes through. The camera corrects it.
    """

    STATE = ("_last", "_position", "_way", "_speed", "_P")
    readouts = ("position_sigma",)

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None:
        tables, info = bundle.tables, bundle.manifest.odometry
        assert info
        self._late_s = 2.5 * info.period_s
        wander, weights = RECKONING.read(tables)
        self._wander, self._weights = wander.reshape(2, 2).tolist(), None
        if self._wander[1] != self._wander[0]:
            channels = len(schema.REGRESSION.read(tables).kind) - PACE
            self._weights = np.asarray(weights).reshape(FILTERS * channels + 1, 3)
        speeds = schema.PACE.read(tables).mean[:, 0]
        self._paces = speeds + 1j * schema.ARCS.read(tables).reshape(len(speeds), 2)[:, 1]
        self._last: Motion | None = None
        self._position, self._way, self._speed = UNKNOWN, 1 + 0j, 0.0
        self._P = 0.0, 0j, 0.0  # of the position, of both, and of the heading

    def judge(self, inputs: TickInputs, estimate: Estimate) -> Findings:
        # It starts as soon as the odometry is late, so that it misses nothing of a turn.
        if inputs.odometry and inputs.t - inputs.odometry.measured_t < self._late_s:
            self._last, self._position = estimate.motion, UNKNOWN
            return NOTHING
        if last := self._last:
            self._last, self._position, self._speed = None, last.position, abs(last.velocity)
            way = last.direction * turned(0.5j * last.turn * VELOCITY_S)  # which is a mean
            self._way = way if abs(way) > 0.99 else last.facing
            self._P = (self._speed * self._late_s) ** 2, 0j, FIRST_HEADING_RAD**2
        if not isfinite(self._position.real):
            return NOTHING
        self._predict(dt := inputs.dt, estimate)
        if (fix := estimate.fix) and inputs.percept and dt > 0:
            self._correct(fix.position, fix.sigma**2 * max(CAMERA_MEMORY_S / dt, 1))
        if inputs.odometry:
            return NOTHING
        return Findings({"position_sigma": sqrt(self._P[0])}, position=self._position)

    def _predict(self, dt: float, estimate: Estimate) -> None:
        (along, heading), channels = self._wander[0], estimate.channels
        if channels and self._weights is not None and np.isfinite(channels.states[:-PACE]).all():
            speed, turn = map(float, channel_pace(self._weights, channels.filtered))
            along, heading = self._wander[1]
        else:
            pace = complex(self._paces @ estimate.layout.kernel.cluster_weights())
            speed, turn = pace.real, pace.imag
        self._speed += (speed - self._speed) * min(dt / SETTLE_S, 1)
        rotation, step = turned(1j * turn * dt), self._speed * dt
        # The mean of a step whose heading is unsure is shorter than the step.
        self._position += step * self._way * turned(0.5j * turn * dt - self._P[2] / 2)
        self._way *= rotation
        position, both, way = self._P
        position += 2 * step * both.real + step * step * way + along * dt
        way = min(way + heading * dt, UNKNOWN_HEADING)
        self._P = position, (both + step * self._P[2]) * rotation.conjugate(), way

    def _correct(self, seen: complex, noise: float) -> None:
        position, both, way = self._P
        error = seen - self._position
        spread = position + noise
        spread *= max(abs(error) ** 2 / spread / OUTLIER, 1.0)
        if not 0 < spread < inf:
            return
        self._position += position / spread * error
        self._way += both.conjugate() / spread * error
        self._way /= abs(self._way) or 1.0
        kept = 1 - position / spread
        self._P = position * kept, both * kept, way - abs(both) ** 2 / spread
