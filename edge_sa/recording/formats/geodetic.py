"""A log's geometry: its rotations, and tying its coordinates to a latitude and longitude."""

from collections.abc import Sequence
from math import nan
from typing import Any

import numpy as np

from edge_sa.geodesy import project
from edge_sa.recording.base import Origin
from edge_sa.recording.formats.series import Series
from edge_sa.values import Array

PAIR_S = 3.0  # a fix counts if it lies between two local positions at most this far apart
MOST_PAIRS = 2000
TURNING_SPREAD_M = 3.0  # a smaller track can't show which way its axes point
MISFIT_M = 5.0  # a plain GPS receiver's error; odometry usually farther from its fixes has drifted


def rotated(quaternions: Array, vectors: Any) -> Array:
    """Body vectors in the world's axes, by rows of w, x, y, z. A zero quaternion gives NaN."""
    norm = np.linalg.norm(quaternions, axis=1, keepdims=True)
    unit = quaternions / np.where(norm > 0, norm, nan)
    twice = 2 * np.cross(unit[:, 1:], vectors)
    return np.asarray(vectors + unit[:, :1] * twice + np.cross(unit[:, 1:], twice))


def bearing(vectors: Array) -> Array:
    """The angle of each vector from the x axis, seen from above."""
    return np.asarray(np.arctan2(vectors[:, 1], vectors[:, 0]))


def first_fix(fixes: Series) -> Origin:
    """The origin of a log. Its altitude is the first that is known, or 0."""
    heights = fixes.values[:, 2]
    known = heights[np.isfinite(heights)]
    return float(fixes.values[0, 0]), float(fixes.values[0, 1]), float(np.append(known, 0)[0])


def projected(fixes: Series, origin: Origin) -> Series:
    """The same track in metres east, north and up."""
    values = fixes.values.copy()
    metres = [project(fix, origin) for fix in values[:, :3].tolist()]
    values[:, :3] = np.reshape(metres, (-1, 3))
    return fixes._replace(values=values)


def tied(
    local: Series,
    fixes: Series,
    origin: Origin,
    boots: Sequence[tuple[float, float]],
    *,
    turn: bool,
) -> Series | None:
    """Move each boot's positions onto its fixes, or give None if a boot does not fit them.

    The move is rigid, so that a jump in either stays a jump. With `turn`, the local axes may point
    anywhere.
    """
    values = local.values.copy()
    for start, end in boots:
        rows = (local.t >= start) & (local.t <= end)
        if not rows.any():
            continue
        own, world = _pairs(local.take(rows), fixes, origin)
        fit = _fit(own[:, 0] + 1j * own[:, 1], world[:, 0] + 1j * world[:, 1], turn)
        if fit is None:
            return None
        rotation, shift = fit
        x, y, z, yaw, vx, vy, vz, *rest = values[rows].T
        place, velocity = rotation * (x + 1j * y) + shift, rotation * (vx + 1j * vy)
        rises = world[:, 2] - own[:, 2]
        z = z + (np.nanmedian(rises) if np.isfinite(rises).any() else 0.0)
        yaw = np.angle(rotation * np.exp(1j * yaw))
        columns = place.real, place.imag, z, yaw, velocity.real, velocity.imag, vz, *rest
        values[rows] = np.column_stack(columns)
    return local._replace(values=values)


def _pairs(local: Series, fixes: Series, origin: Origin) -> tuple[Array, Array]:
    """The same moments' positions, locally and in metres from the origin."""
    steps = np.diff(local.t, prepend=nan, append=nan)
    near = np.flatnonzero(steps[np.searchsorted(local.t, fixes.t)] <= PAIR_S)
    chosen = projected(fixes.take(near[:: len(near) // MOST_PAIRS + 1]), origin)
    own = [np.interp(chosen.t, local.t, axis) for axis in local.values.T[:3]]
    return np.column_stack(own), chosen.values[:, :3]


def _fit(own: Array, world: Array, turn: bool) -> tuple[complex, complex] | None:
    """The rotation and shift that take `own` to `world`, with the worst fixes left out."""
    if not len(own) or (turn and own.std() < TURNING_SPREAD_M):
        return None
    rotation, good = 1 + 0j, np.ones(len(own), bool)
    for _ in range(3):
        if turn:
            a, b = own[good] - own[good].mean(), world[good] - world[good].mean()
            rotation = complex(np.exp(1j * np.angle(np.vdot(a, b))))
        offsets = world - rotation * own
        shift = complex(np.median(offsets.real), np.median(offsets.imag))
        misfit = abs(offsets - shift)
        good = misfit <= 3 * np.median(misfit)
    return None if turn and np.median(misfit) > MISFIT_M else (rotation, shift)
