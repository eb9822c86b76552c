"""What is new in a frame, against the recorded views of the same place."""

from math import exp, inf

import numpy as np

from edge_sa.cython_ext import PatchMatcher
from edge_sa.estimation.state import Stateful
from edge_sa.perception.pretrained import GRID, PATCH_STEPS
from edge_sa.values import Array

VIEWS = 24  # that are most like the frame: a few from each pass of the place
DOWN, ACROSS = 1, 2  # cells by which a thing may have moved, seen from another line
MEMORY_S = 0.3  # a thing ahead stays in its cells for this long, and a chance mismatch does not


class PatchScorer(Stateful):
    """A score is a mean square difference of features, in variances over the recordings."""

    STATE = ("_scores", "_latest_t")

    def __init__(self, recorded: Array) -> None:
        self._match, self._count = PatchMatcher(recorded, DOWN, ACROSS), min(VIEWS, len(recorded))
        self._scores, self._latest_t = np.zeros(GRID, np.float32), -inf

    def step(self, t: float, patches: Array, likeness: Array) -> Array:
        """One for each cell, beyond the frame's own spread: a season changes every cell."""
        views = likeness.argpartition(-self._count)[-self._count :]
        differences = self._match(patches, views) / PATCH_STEPS**2
        ranked = np.sort(differences, None)
        median, quartile = ranked[len(ranked) // 2], ranked[3 * len(ranked) // 4]
        kept = exp(-abs(t - self._latest_t) / MEMORY_S)
        self._scores = kept * self._scores + (1 - kept) * (differences - 2 * quartile + median)
        self._latest_t = t
        return np.asarray(self._scores)
