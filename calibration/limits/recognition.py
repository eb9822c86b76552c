"""Adding the views to a calibrated model, and the limits that depend on them."""

from dataclasses import replace

import numpy as np

from edge_sa.bundle.manifest import Limits, Manifest
from edge_sa.bundle.schema import VIEWS, Views
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.calibration.limits.budget import calibrate
from edge_sa.calibration.limits.heldout import FOLDS, ValidationReplay
from edge_sa.calibration.model import Model
from edge_sa.calibration.vision.views import learn_views
from edge_sa.detectors.locator import APART
from edge_sa.detectors.patches import NEW_OBJECT, peak
from edge_sa.estimation.recognition import Recogniser


def with_views(model: Model, ticks: Ticks, validation: ValidationReplay, budget: float) -> Model:
    """They come last, as they hold every frame and would flatter the held-out signals.

    Unless the vehicle roams, their position replaces the network's, and its limit goes.
    """
    if not (views := learn_views(ticks, validation.percepts, model.manifest)):
        return model
    manifest, limits = model.manifest, dict(model.manifest.limits)
    if not manifest.roams:
        limits.pop(APART.name, None)
    if manifest.camera and views.patches is not None:
        camera = replace(manifest.camera, patch_features=views.patches.shape[-1])
        manifest = replace(manifest, camera=camera)
        limits |= _patch_limit(manifest, views, ticks, validation, budget)
    manifest = replace(manifest, features=(*manifest.features, "views"), limits=limits)
    return replace(model, manifest=manifest).with_tables(VIEWS.write(views))


def _patch_limit(
    manifest: Manifest, whole: Views, ticks: Ticks, validation: ValidationReplay, budget: float
) -> Limits:
    """Each part of the recordings is scored against the views of the others."""
    values, parts = np.full((len(ticks), 1), np.nan), ticks.held_out_parts(FOLDS)
    for part in np.unique(parts):
        others = learn_views(ticks, validation.percepts, manifest, whole, parts != part)
        if others is None:
            continue
        recogniser = Recogniser(manifest, others)
        for row in np.flatnonzero(parts == part).tolist():
            scores = recogniser.step(ticks.dt[row], validation.percepts[row]).patches
            values[row] = np.nan if scores is None else peak(scores)
    return calibrate([NEW_OBJECT], values, ticks.dt, budget, len(np.unique(ticks.recording)))
