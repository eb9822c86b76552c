"""Clusters on a plane, so that they can be drawn whatever the sensors are."""

from collections.abc import Callable
from math import degrees, nan
from typing import NamedTuple

import numpy as np

from edge_sa.bundle import Bundle
from edge_sa.bundle.tables import section
from edge_sa.detectors.channels import PACE
from edge_sa.detectors.extra import Now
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
    point: Callable[[Now], complex] = lambda now: NOWHERE


def site_plane(bundle: Bundle, centre: complex) -> Plane | None:
    """Where the clusters are, if they have places."""
    if not (place := section(bundle.tables, "place")):
        return None
    kept = np.flatnonzero(place["mean"][:, 0] < EMPTY)
    middles = place["mean"][kept, :2].astype(float) @ [1, 1j] + centre
    return Plane("Route", ("x, m", "y, m"), kept, middles, place["cov"][kept, :2, :2])


def feature_plane(bundle: Bundle) -> Plane | None:
    """What tells the clusters apart, if places do not."""
    manifest, tables = bundle.manifest, bundle.tables
    if manifest.odometry:
        learned = "too_slow" in manifest.limits and not manifest.odometry.places
        return _pace(tables["pace/mean"], tables["pace/cov"]) if learned else None
    if manifest.camera:
        return _principal(
            "Views",
            tables["latent/mean"],
            tables["latent/variance"],
            lambda now: now.percept.latent if now.percept and not now.percept.scene else None,
        )
    groups = [section(tables, f"group{i}") for i in range(len(manifest.groups))]
    return _principal(
        "Channels",
        np.hstack([group["mean"][:, ::2] for group in groups]),
        np.hstack([np.einsum("kii->ki", group["cov"])[:, ::2] for group in groups]),
        lambda now: None if now.channels is None else now.channels[:-PACE, 0],
    )


def _pace(mean: Array, cov: Array) -> Plane:
    def point(now: Now) -> complex:
        motion = now.motion
        return complex(abs(motion.velocity), degrees(motion.turn)) if motion else NOWHERE

    kept, scale = np.flatnonzero(mean[:, 0] < EMPTY), np.array([1, degrees(1)])
    middles, spreads = mean[kept, :2] * scale @ [1, 1j], cov[kept, :2, :2] * np.outer(scale, scale)
    return Plane("Speed and turn", ("speed, m/s", "turn, °/s"), kept, middles, spreads, point)


def _principal(
    title: str, mean: Array, variance: Array, values: Callable[[Now], Array | None]
) -> Plane:
    """The two directions in which the clusters differ most."""
    middle = mean.mean(0)
    basis = np.vstack([np.linalg.svd(mean - middle)[2], 0 * middle])[:2]
    onto = basis.T @ [1, 1j]

    def point(now: Now) -> complex:
        found = values(now)
        return NOWHERE if found is None else complex((found - middle) @ onto)

    spreads = np.einsum("ai,ki,bi->kab", basis, variance, basis)
    axes = "first principal component", "second principal component"
    return Plane(title, axes, np.arange(len(mean)), (mean - middle) @ onto, spreads, point)
