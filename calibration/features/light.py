"""The usual light at each place."""

import numpy as np

from edge_sa.calibration.features.learner import Learned, TrainingData
from edge_sa.calibration.vocabulary.statistics import moments


def learn_light(training: TrainingData) -> Learned:
    """Each cluster's mean logarithm of each colour."""
    light = np.log1p([percept.light if percept else [np.nan] * 3 for percept in training.percepts])
    return Learned({"light": moments(light, training.labels, training.size)[0]})
