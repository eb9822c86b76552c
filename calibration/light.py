"""The usual light at each place."""

import numpy as np

from edge_sa.calibration.lesson import Learned, Lesson
from edge_sa.calibration.vocabulary import moments


def learn_light(lesson: Lesson) -> Learned:
    """Each cluster's mean logarithm of each colour."""
    light = np.log1p([percept.light if percept else [np.nan] * 3 for percept in lesson.percepts])
    return Learned({"light": moments(light, lesson.labels, lesson.size)[0]})
