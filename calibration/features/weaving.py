"""The vocabulary of the sideways error (Slavic, 6.2.1)."""

import numpy as np

from edge_sa.calibration.features.learner import Learned, TrainingData, auxiliary_vocabulary, learns
from edge_sa.detectors.weaving import REVERSAL, SIDEWAYS, Sideways, Weaving


@learns(Weaving)
def learn_weaving(training: TrainingData) -> Learned:
    """Cluster the error that the rotational clusters leave."""
    manifest, ticks = training.model.manifest, training.ticks
    info, states = manifest.odometry, np.full((len(ticks), 2), np.nan)
    assert info
    for rows in ticks.spans():
        sideways = Sideways(info.speed, training.model.tables if info.route else None)
        for row in rows:
            if (motion := ticks.motions[row]) and training.labels[row] >= 0:
                states[row] = sideways.step(ticks.dt[row], motion, training.labels[row])
    scale = np.full(2, REVERSAL * info.speed**0.5)
    vocabulary = auxiliary_vocabulary(states, scale, ticks, manifest.tick_s, training.rng)
    return Learned(SIDEWAYS.write(vocabulary))
