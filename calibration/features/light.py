"""The usual light at each place."""

import numpy as np

from edge_sa.calibration.features.learner import Learned, TrainingData, learns
from edge_sa.calibration.vocabulary.statistics import moments
from edge_sa.detectors.light import LIGHT, Light


@learns(Light)
def learn_light(training: TrainingData) -> Learned:
    """Each cluster's mean logarithm of each colour."""
    light = np.log1p([percept.light if percept else [np.nan] * 3 for percept in training.percepts])
    return Learned(LIGHT.write(moments(light, training.labels, training.size)[0]))
