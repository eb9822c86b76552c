"""Clusters on a plane, so that they can be drawn whatever the sensors are."""

from collections.abc import Callable
from math import degrees, nan
from typing import NamedTuple

import numpy as np

from edge_sa.bundle import Bundle, schema
from edge_sa.estimation.channels import PACE
from edge_sa.monitor import Monitor
from edge_sa.values import Array

EMPTY = 5e5  # a cluster without samples has a mean beyond this
NOWHERE = complex(nan, nan)


class Plane(NamedTuple):
    """`point` places a tick on it, where the verdict's own position does not."""

    title: str
    axes: tuple[str, str]
    numbers: Array  # of the clusters
    middles: Array  # complex
    spreads: Array  # covariances
    point: Callable[[Monitor], complex] = lambda monitor: NOWHERE


def site_plane(bundle: Bundle, centre: complex) -> Plane | None:
    """Where the clusters are, if they have places."""
    if not (place := schema.PLACE.find(bundle.tables)):
        return None
    kept = np.flatnonzero(place.mean[:, 0] < EMPTY)
    middles = place.mean[kept, :2].astype(float) @ [1, 1j] + centre
    return Plane("Route", ("x, m", "y, m"), kept, middles, place.cov[kept, :2, :2])


def feature_plane(bundle: Bundle) -> Plane | None:
    """What tells the clusters apart, if places do not."""
    manifest, tables = bundle.manifest, bundle.tables
    if manifest.odometry:
        learned = manifest.odometry.learned and not manifest.odometry.places
        return _pace(*schema.PACE.read(tables)) if learned else None
    if manifest.camera:
        return _principal(
            "Views",
            *schema.LATENT.read(tables),
            lambda m: seen.latent if (seen := m.inputs.percept) and not seen.scene else None,
        )
    groups = [schema.GROUP.numbered(i).read(tables) for i in range(len(manifest.groups))]
    return _principal(
        "Channels",
        np.hstack([group.mean[:, ::2] for group in groups]),
        np.hstack([np.einsum("kii->ki", group.cov)[:, ::2] for group in groups]),
        lambda m: fit.states[:-PACE, 0] if (fit := m.estimate.channels) else None,
    )


def _pace(mean: Array, cov: Array) -> Plane:
    def point(monitor: Monitor) -> complex:
        motion = (fit := monitor.estimate.fit) and fit.motion
        return complex(abs(motion.velocity), degrees(motion.turn)) if motion else NOWHERE

    kept, scale = np.flatnonzero(mean[:, 0] < EMPTY), np.array([1, degrees(1)])
    middles, spreads = mean[kept, :2] * scale @ [1, 1j], cov[kept, :2, :2] * np.outer(scale, scale)
    return Plane("Speed and turn", ("speed, m/s", "turn, °/s"), kept, middles, spreads, point)


def _principal(
    title: str, mean: Array, variance: Array, values: Callable[[Monitor], Array | None]
) -> Plane:
    """The two directions in which the clusters differ most."""
    middle = mean.mean(0)
    basis = np.vstack([np.linalg.svd(mean - middle)[2], 0 * middle])[:2]
    onto = basis.T @ [1, 1j]

    def point(monitor: Monitor) -> complex:
        found = values(monitor)
        return NOWHERE if found is None else complex((found - middle) @ onto)

    spreads = np.einsum("ai,ki,bi->kab", basis, variance, basis)
    axes = "first principal component", "second principal component"
    return Plane(title, axes, np.arange(len(mean)), (mean - middle) @ onto, spreads, point)
