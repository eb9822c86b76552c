"""Which way the axes of poses point, where their source does not say."""

from typing import Literal

import numpy as np

from edge_sa.recording.formats.geodetic import bearing, rotated
from edge_sa.values import Array

CAMERA_TO_UP = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])  # from right, down, forward
UPRIGHT = 0.85  # the cosine of a tilt within which an axis counts as vertical
ALONG = 0.7  # share of the way that is gone along one axis of the body, for that to be its front
TURNED = 1.0  # radians, through which no vehicle pitches on a straight line
NEAR_ZERO = 0.02  # of a track's extent, within which it starts at zero
STEPS = 500  # into which a track is cut, so that noise does not count as travel


def named(position: Array) -> dict[str, Array]:
    """The columns for `poses`."""
    return dict(zip("xyz", position.T, strict=True))


def from_camera(position: Array, forward: Array) -> dict[str, Array]:
    """The same from a camera's axes, with the yaw of the direction in which it looks."""
    return named(position @ CAMERA_TO_UP.T) | {"yaw": bearing(forward @ CAMERA_TO_UP.T)}


def travel(position: Array, quaternions: Array) -> Array:
    """The mean direction of travel in the body's axes. It is shorter the more that varies."""
    stride = len(position) // STEPS + 1
    steps = np.diff(position[::stride], axis=0)
    own = np.nan_to_num(rotated(quaternions[::stride][1:] * [1, -1, -1, -1], steps))
    return np.asarray(own.sum(0) / (np.linalg.norm(own, axis=1).sum() or 1))


def has_camera_axes(position: Array, quaternions: Array) -> Literal["yes", "maybe", "no"]:
    """Whether z points forward and y down, as in what visual SLAM puts out."""
    known = np.isfinite(position).all(1) & np.isfinite(quaternions).all(1)
    position, quaternions = position[known], quaternions[known]
    if len(position) < 2:
        return "no"
    extent = np.ptp(position, axis=0)
    is_level = np.mean(rotated(quaternions, (0, 1, 0))[:, 1] > UPRIGHT) > 0.9
    if extent[2] <= extent[1]:
        return "no"
    if is_level and travel(position, quaternions)[2] > ALONG:
        forward = np.nan_to_num(rotated(quaternions, (0, 0, 1)))
        turned = np.ptp(np.unwrap(np.arctan2(forward[:, 0], forward[:, 2])))
        return "yes" if turned > TURNED else "maybe"
    starts_at_zero = np.linalg.norm(position[0]) <= NEAR_ZERO * np.linalg.norm(extent)
    return "maybe" if starts_at_zero and (is_level or not position[0].any()) else "no"
