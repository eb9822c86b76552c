"""The camera-only filter's settings, tuned on frames that the network never saw."""

import logging
from dataclasses import replace
from itertools import product

import numpy as np

from edge_sa.bundle import schema
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.calibration.limits.heldout import ValidationReplay
from edge_sa.calibration.model import Model
from edge_sa.estimation.locator import Locator
from edge_sa.values import Array

TRUSTS = (8.0, 14.0, 20.0)  # independent looks at the place, per second
NOISE_SCALES = (0.5, 1.5, 4.0)  # of the position that D and E give
LEAD_IN_S = 2.0
MOST_TICKS = 3000
HONEST = 0.9, 1.52  # a round Gaussian's error is within so many sigmas this often

log = logging.getLogger(__name__)


def tune_positioning(
    model: Model, validation: ValidationReplay, ticks: Ticks, unseen: Array
) -> Model:
    """Choose the settings with the least mean error, and scale the uncertainty to that error."""
    manifest, camera = model.manifest, model.manifest.camera
    assert camera
    wanted = unseen & [motion is not None for motion in ticks.motions]
    if not wanted.any():
        return model
    spans = list(validation.spans(wanted, LEAD_IN_S))
    spans = spans[:: wanted.sum() // MOST_TICKS + 1]
    trials, block = [], schema.LOCATOR.read(model.tables)
    for looks, scale in product(TRUSTS, NOISE_SCALES):
        trusting = replace(camera, trust=min(looks * manifest.tick_s, 1.0))
        trial = model.with_tables(schema.LOCATOR.write(block._replace(R=scale * block.R)))
        trial = replace(trial, manifest=replace(manifest, camera=trusting))
        errors, sigmas = _errors(trial, validation, ticks, spans, wanted)
        trials.append((errors.mean(), trial, trusting, errors, sigmas))
    _, model, camera, errors, sigmas = min(trials, key=lambda trial: trial[0])
    log.info(
        "on held-out frames the camera alone is off by %.2f m on average, median %.2f m",
        errors.mean(),
        np.median(errors),
    )
    share, within = HONEST
    camera = replace(
        camera, sigma_scale=max(float(np.quantile(errors / sigmas, share) / within), 1.0)
    )
    return replace(model, manifest=replace(manifest, camera=camera))


def _errors(
    model: Model, validation: ValidationReplay, ticks: Ticks, spans: list[Array], wanted: Array
) -> Array:
    locator, results = Locator(model.manifest, model.bundle().tables, seed=0), []
    for rows in spans:
        locator.kernel.restart()
        for row in rows.tolist():
            locator.step(ticks.dt[row], percept := validation.percepts[row])
            if wanted[row] and percept and (motion := ticks.motions[row]):
                results.append((abs(locator.fix.position - motion.position), locator.fix.sigma))
    return np.array(results).T
