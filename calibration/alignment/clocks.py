"""The offset between a camera's clock and the odometry's, from the motion that both show.

Slavic (section 4.1.3) shifts one track's velocities against another's until they differ least. A
camera has no velocities in metres, so here the shift is the one at which the picture's motion
tells most about the vehicle's, whichever way the camera is mounted.
"""

from collections.abc import Iterable
from math import inf
from typing import Any, NamedTuple

import cv2
import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import correlate

from edge_sa.errors import InputError
from edge_sa.values import Array, Frame

WIDTH = 160  # pixels, at which the flow is measured
STEP_S = 0.05  # between the offsets of the coarse search
SPAN_S = 0.2  # the least time over which motion is measured, as odometry is noisy
TREND_S = 4.0  # slower changes are taken out, as they fit any offset nearby
NEAR_S, FINE_STEP_S = 0.5, 0.005  # the fine search
GAP_STEPS = 4  # a longer step between frames or positions shows no motion that can be used
SHORTEST_S = 10.0
OUTLIER = 5.0  # standard deviations, at which a value is cut off
LEAST_CORRELATION = 0.5
RIVAL_S, RIVAL_SHARE = 2.0, 0.85  # an offset this far away that fits this well makes it ambiguous


class Offset(NamedTuple):
    """`seconds` are added to the camera's times. `correlation` is of the two motions, up to 1."""

    seconds: float
    correlation: float


def clock_offset(frames: Iterable[Frame], odometry: Array, most_s: float = inf) -> Offset:
    """Find the offset, up to `most_s` either way. `odometry` has rows of `Odometry`'s fields."""
    camera, vehicle = _camera_path(frames), _vehicle_path(odometry)
    for name, path in (("video", camera), ("odometry", vehicle)):
        if len(path.t) < 3 or path.t[-1] - path.t[0] < SHORTEST_S:
            raise InputError(f"the {name} is too short to align; it needs {SHORTEST_S:g} s")
    offsets, evidence = _coarse(camera, vehicle, most_s)
    best = int(evidence.argmax())
    span = max(SPAN_S, float(np.median(np.diff(camera.t))))
    shifted = camera.t + offsets[best]
    t = camera.t[(shifted > vehicle.t[0]) & (shifted < vehicle.t[-1])]
    seen, near = camera.motion(t, span), offsets[best] + np.arange(-NEAR_S, NEAR_S, FINE_STEP_S)
    fits = [_correlations(seen, vehicle.motion(t + offset, span)) for offset in near]
    found = int(np.argmax([-np.log1p(1e-9 - fit**2).sum() for fit in fits]))  # mutual information
    offset = Offset(float(near[found]), float(fits[found].max(initial=0.0)))
    # With few samples, some offset or other fits by chance.
    chance = 6 / np.sqrt(max(len(t) * float(np.median(np.diff(camera.t))) / span, 1.0))
    if offset.correlation < max(LEAST_CORRELATION, min(chance, 0.9)):
        raise InputError(
            "the video's motion does not follow the odometry's at any offset that was tried "
            f"(correlation {offset.correlation:.2f}); it needs turns or a larger --max-offset, "
            "or --keep-clock if the clocks agree"
        )
    rivals = np.where(abs(offsets - offsets[best]) > RIVAL_S, evidence, 0.0)
    if rivals.max() > RIVAL_SHARE * evidence[best]:
        raise InputError(
            f"offsets of {offsets[best]:.1f} s and {offsets[rivals.argmax()]:.1f} s fit alike, as "
            "the motion repeats; narrow the search with --video-start and --max-offset"
        )
    return offset


class _SummedMotion(NamedTuple):
    """Several kinds of motion, each summed up to every time."""

    t: Array
    sums: Array

    @classmethod
    def of(cls, t: Array, steps: Array) -> "_SummedMotion":
        usual = np.median(np.diff(t)) if len(t) > 1 else 0.0
        steps = np.where((np.diff(t) <= GAP_STEPS * usual)[:, None], np.nan_to_num(steps), 0.0)
        return cls(t, np.cumsum(np.vstack([np.zeros((1, steps.shape[1])), steps]), 0))

    def motion(self, t: Array, span: float) -> Array:
        """The motion around each time without its trend, in columns that are uncorrelated."""

        def rate(seconds: float) -> Array:
            ends = np.clip([t - seconds / 2, t + seconds / 2], self.t[0], self.t[-1])
            before, after = np.stack([np.interp(ends, self.t, sums) for sums in self.sums.T], -1)
            return np.asarray((after - before) / np.maximum(ends[1] - ends[0], 1e-9)[:, None])

        values = rate(span) - rate(max(TREND_S, 4 * span))
        values = values[:, values.std(0) > 1e-9]
        if not values.size:
            return np.zeros((len(t), 1))
        values = np.clip((values - values.mean(0)) / values.std(0), -OUTLIER, OUTLIER)
        axes, spreads, _ = np.linalg.svd(values - values.mean(0), full_matrices=False)
        return np.asarray(axes[:, spreads > 1e-3 * spreads[0]] * np.sqrt(len(t)))


def _camera_path(frames: Iterable[Frame]) -> _SummedMotion:
    """Each step has the flow's shift, stretch, shear and bend, from a least-squares fit."""
    flow: Any = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    flow.setFinestScale(1)
    times, steps, previous, fit = [], [], None, None
    for t, image in frames:
        size = previous.shape[::-1] if previous is not None else _size(image)
        small = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        grey = cv2.cvtColor(small, cv2.COLOR_BGR2GRAY)
        if fit is None:
            x, y = (axis.ravel() for axis in np.meshgrid(*(np.linspace(-1, 1, n) for n in size)))
            fit = np.linalg.pinv(np.column_stack([x**0, x, y, x * y])).astype(np.float32)
        else:
            steps.append((fit @ flow.calc(previous, grey, None).reshape(-1, 2)).ravel())
        times.append(t)
        previous = grey
    return _SummedMotion.of(np.array(times), np.reshape(steps, (-1, 8)))


def _size(image: Array) -> tuple[int, int]:
    return WIDTH, max(WIDTH // 3, round(WIDTH * image.shape[0] / image.shape[1]))


def _vehicle_path(odometry: Array) -> _SummedMotion:
    """Each step has the turn, and the way made forward, to the left and up."""
    t, x, y, z, yaw, *_, resets = odometry.T
    moves = np.diff(x + 1j * y)
    if len(t) > 1 and np.isfinite(yaw).mean() < 0.5:  # so it faces the way that it goes
        rows = max(1, round(SPAN_S / max(float(np.median(np.diff(t))), 1e-3)))
        course = uniform_filter1d(np.gradient(x + 1j * y), rows)
        yaw = np.where(abs(course) > 0.3 * np.median(abs(course)), np.angle(course), np.nan)
    turns = np.angle(np.exp(1j * np.diff(yaw)))
    own = moves * np.exp(-1j * (yaw[:-1] + turns / 2))
    steps = np.column_stack([turns, own.real, own.imag, np.diff(z)])
    return _SummedMotion.of(t, np.where((np.diff(resets) == 0)[:, None], steps, 0.0))


def _coarse(camera: _SummedMotion, vehicle: _SummedMotion, most_s: float) -> tuple[Array, Array]:
    """Every offset at which half of the shorter one overlaps the other, and its evidence."""
    seen = camera.motion(np.arange(camera.t[0], camera.t[-1], STEP_S), 2 * SPAN_S)
    driven = vehicle.motion(np.arange(vehicle.t[0], vehicle.t[-1], STEP_S), 2 * SPAN_S)
    lags = np.arange(1 - len(seen), len(driven))
    offsets = vehicle.t[0] - camera.t[0] + STEP_S * lags
    overlap = np.minimum(len(driven), lags + len(seen)) - np.maximum(lags, 0)
    tried = (2 * overlap >= min(len(seen), len(driven))) & (abs(offsets) <= most_s + STEP_S)
    if not tried.any():
        raise InputError("the video and the odometry hardly overlap; give a larger --max-offset")
    squares = np.sum([correlate(a, b, method="fft") ** 2 for a in driven.T for b in seen.T], 0)
    return offsets[tried], (squares / overlap)[tried]


def _correlations(first: Array, second: Array) -> Array:
    """The canonical correlations of two tables whose own columns are uncorrelated."""
    return np.asarray(np.linalg.svd(first.T @ second / len(first), compute_uv=False))
