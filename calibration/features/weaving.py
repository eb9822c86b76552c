"""The vocabulary of the sideways error (Slavic, 6.2.1)."""

import numpy as np

from edge_sa.calibration.features.learner import Learned, TrainingData, auxiliary_vocabulary, learns
from edge_sa.calibration.vocabulary.route import passes_of
from edge_sa.detectors.weaving import REVERSAL, SIDEWAYS, Sideways, Weaving


@learns(Weaving)
def learn_weaving(training: TrainingData) -> Learned:
    """Cluster the error that the expected direction leaves."""
    manifest, ticks = training.model.manifest, training.ticks
    info, states = manifest.odometry, np.full((len(ticks), 2), np.nan)
    assert info
    ways = np.zeros(len(ticks), complex)
    if info.route:
        passes = passes_of(ticks, info)
        ways[passes.rows] = passes.expected
    for rows in ticks.spans():
        sideways = Sideways()
        for row in rows:
            if (motion := ticks.motions[row]) and training.labels[row] >= 0:
                states[row] = sideways.step(ticks.dt[row], motion, complex(ways[row]))
    scale = np.full(2, REVERSAL * info.speed**0.5)
    vocabulary = auxiliary_vocabulary(states, scale, ticks, manifest.tick_s, training.rng)
    return Learned(SIDEWAYS.write(vocabulary))
