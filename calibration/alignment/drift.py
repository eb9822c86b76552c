"""Drifting odometry joined with sparse absolute positions (Slavic, section 4.1.3).

The thesis's Kalman filter predicts with the odometry's steps and observes the markers. This is
that model's smoother, solved as one sparse least-squares problem, so that a marker corrects the
way to it as well as the way on. Horizontal vectors are complex, and the state is a position p and
a factor r that turns and scales the odometry's steps:

    p[k + 1] = p[k] + r[k] step[k]        r[k + 1] = r[k]

That is linear, so no first alignment is needed, and a heading that drifts is followed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from edge_sa.calibration.alignment.markers import MarkerFix
from edge_sa.errors import InputError
from edge_sa.values import Array

SLIP_M, VEER = 0.02, 0.01  # the spread of p and of r after one metre; they grow as its root
CREEP_M_S = 0.02  # counts as travel, so that odometry at rest may drift too
LEAST_TRAVEL_M = 1e-3
ALIKE_S = 0.5  # fixes within this time share their error, and so their weight
OUTLIER_SIGMAS, ROUNDS = 2.0, 6
LONGEST_STEP_S = 1.0  # of the odometry, within which a fix can be placed
LEAST_SPREAD_M = 0.5  # of the places of fixes, to show which way the odometry's axes point
LEAST_SCALE, MOST_SCALE = 0.7, 1.4  # of the markers' distances against the odometry's
MOST_MISFIT = 5.0  # the median fix's distance from the track, in its own deviations


class Corrected(NamedTuple):
    """Rows of `Odometry`'s fields, and the median distance of the fixes from them."""

    odometry: Array
    misfit_m: float


def correct(
    odometry: Array, fixes: Sequence[MarkerFix], mount: Sequence[float] = (0.0, 0.0, 0.0)
) -> Corrected:
    """Move odometry into the markers' coordinates. `mount` is the camera's forward, left and up.

    Each stretch between resets of the odometry is placed by its own fixes, and is left out if
    they are too few.
    """
    seen = np.reshape(fixes, (-1, len(MarkerFix._fields)))
    if any(mount[:2]) and not np.isfinite(odometry[:, 4]).all():
        raise InputError("--mount needs odometry with a yaw")
    stretches = np.split(odometry, np.flatnonzero(np.diff(odometry[:, -1])) + 1)
    placed = [found for rows in stretches if (found := _place(rows, seen, mount))]
    if not placed:
        raise InputError(
            f"markers were seen in {len(seen)} frames, which must be taken while there is odometry "
            f"and from places over {2 * LEAST_SPREAD_M:g} m apart; check --dictionary and the ids"
        )
    rows, misfits = map(np.concatenate, zip(*placed, strict=True))
    return Corrected(rows, float(np.median(misfits)))


def _place(rows: Array, seen: Array, mount: Sequence[float]) -> tuple[Array, Array] | None:
    t, x, y, z, yaw, vx, vy, vz, resets = rows.T
    steps_s = np.diff(t, prepend=-np.inf, append=np.inf)
    seen = seen[steps_s[np.searchsorted(t, seen[:, 0])] <= LONGEST_STEP_S]
    when, there, sigma = seen[:, 0], seen[:, 1] + 1j * seen[:, 2], seen[:, 4]
    path, node = x + 1j * y, np.searchsorted(t, when)
    camera = np.interp(when, t, path + complex(*mount[:2]) * np.exp(1j * np.nan_to_num(yaw)))
    if not len(seen) or camera.std() < LEAST_SPREAD_M:
        return None
    travel = np.maximum(abs(np.diff(path)) + CREEP_M_S * np.diff(t), LEAST_TRAVEL_M)
    crowd = np.searchsorted(when, when + ALIKE_S / 2) - np.searchsorted(when, when - ALIKE_S / 2)
    smoother = _Smoother(travel, node, sigma, crowd)
    p, r, misfit = smoother.solve(np.diff(path), camera - path[node], there)
    scale = float(np.median(abs(r)))
    if not LEAST_SCALE < scale < MOST_SCALE or np.median(misfit / sigma) > MOST_MISFIT:
        raise InputError(
            f"the markers don't fit the odometry: they lie {np.median(misfit):.2f} m off, at "
            f"{scale:.2f} times its scale; check their sizes and places, the lens and the clocks"
        )
    if (known := np.isfinite(z)).any():
        error = seen[:, 3] - mount[2] - np.interp(when, t[known], z[known])
        z = z + smoother.solve(0 * travel, 0 * when, error)[0].real
    velocity, yaw = r * (vx + 1j * vy), np.angle(r * np.exp(1j * yaw))
    columns = t, p.real, p.imag, z, yaw, velocity.real, velocity.imag, vz, resets
    return np.column_stack(columns), misfit


class _Smoother(NamedTuple):
    travel: Array  # in each step
    node: Array  # the odometry's row at each fix
    sigma: Array
    crowd: Array  # how many fixes share each one's weight

    def solve(self, steps: Array, lever: Array, seen: Array) -> tuple[Array, Array, Array]:
        """Return p, r and each fix's misfit. One that is far off is given less weight."""
        count = len(steps) + 1
        this = sparse.eye(count - 1, count)
        change, scale = sparse.eye(count - 1, count, 1) - this, 1 / np.sqrt(self.travel)
        slip, veer = sparse.diags(scale / SLIP_M), sparse.diags(scale / VEER)
        turning = -slip @ sparse.diags(steps) @ this
        F = sparse.bmat([[slip @ change, turning], [None, veer @ change]], "csr")
        at = sparse.eye(count, format="csr")[self.node]
        H = sparse.hstack([at, sparse.diags(lever) @ at], "csr")
        # The last term determines r where nothing else does.
        prior = F.conj().T @ F + sparse.diags(np.repeat([0.0, 1 / count], count) * 1e-2)
        misfit = np.zeros(len(seen))
        for _ in range(ROUNDS):
            weights = 1 / (self.crowd * (self.sigma**2 + (misfit / OUTLIER_SIGMAS) ** 2))
            gain = H.conj().T @ sparse.diags(weights)
            state = spsolve((prior + gain @ H).tocsc(), gain @ seen)
            misfit = abs(H @ state - seen)
        return state[:count], state[count:], misfit
