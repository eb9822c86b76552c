"""A camera's views, without what a season or the light adds to all. Learning uses the same code."""

from typing import NamedTuple

import numpy as np

from edge_sa.bundle.schema import Views
from edge_sa.cython_ext import ViewFilter
from edge_sa.estimation.state import Stateful
from edge_sa.perception.encoder import Percept
from edge_sa.perception.pretrained import GRID
from edge_sa.values import Array

# Travel is counted in looks. A look is as much change of the view as makes it new evidence.
LOOK = 0.5  # 1 less the correlation of two frames
FIRST_LOOKS, MEAN_LOOKS = 20.0, 300.0  # as which the learned mean counts, and the mean's memory
MOST_TICKS = 4.0  # between two frames, beyond which the vehicle may be anywhere
TURNS, ANYWHERE, ANYWHERE_AFTER_GAP = 1e-3, 1e-3, 0.5  # chances, for each look or gap
SAMPLED = 192  # views, from which the likeness that is usual can be told
SHARPNESS = 1.5  # log likelihood for each standard deviation of likeness, in a look
EDGES, EDGE_COLUMNS = 1024, 32
LEADING, PATCH_LENGTH = 24, 100.0  # of a patch's features, which then count as much as the edges


def features_of(percept: Percept) -> Array:
    """What a view is made of: the edges, and the direction of each patch's leading features."""
    assert percept.edges is not None
    if percept.patches is None:
        return percept.edges
    leading = percept.patches[..., :LEADING] - np.float32(128)
    lengths = np.sqrt(np.einsum("rcf,rcf->rc", leading, leading))
    leading *= PATCH_LENGTH / np.maximum(lengths[..., None], 1)
    return np.concatenate([percept.edges, leading.ravel()])


class Look(NamedTuple):
    """One frame."""

    view: Array  # of length 1, without the drive's mean
    novelty: float  # from 0 for the same view as before to 1 for a whole look
    ticks: float  # since the frame before

    @property
    def travel(self) -> float:
        """Where frames have nothing in common, only the time says how far apart they are."""
        return self.novelty * (1 + self.novelty * (min(max(self.ticks, 1.0), MOST_TICKS) - 1))

    def mirrored(self) -> "Look":
        """With left and right exchanged."""
        edges = self.view[:EDGES].reshape(-1, EDGE_COLUMNS)[:, ::-1]
        patches = self.view[EDGES:].reshape(*GRID, -1)[:, ::-1]
        return self._replace(view=np.concatenate([edges, patches], None))


class Looks(Stateful):
    """The mean starts as the one of `means` that is nearest to the first frame. It moves only as
    the view does, so that a long stop does not wipe out its place."""

    STATE = ("_mean", "_looks", "_last", "_last_t")

    def __init__(self, means: Array, tick_s: float) -> None:
        self._means, self._tick_s = np.array(means, np.float32, ndmin=2), tick_s
        self._mean = self._means[0].copy()
        self._looks, self._last, self._last_t = FIRST_LOOKS, np.zeros_like(self._mean), -np.inf

    def take(self, t: float, features: Array) -> Look:
        """The next frame's."""
        if self._last_t == -np.inf:
            self._mean[...] = self._means[np.square(self._means - features).sum(1).argmin()]
        centred = features - self._mean
        view = centred / max(float(centred @ centred) ** 0.5, 1.0)
        novelty = min(float((view - self._last) @ (view - self._last)) / 2 / LOOK, 1.0)
        self._looks = min(self._looks + novelty, MEAN_LOOKS)
        self._mean += centred * (novelty / self._looks)
        ticks = abs(t - self._last_t) / self._tick_s
        self._last, self._last_t = view, t
        return Look(view, novelty, ticks)


def view_filter(views: Views) -> ViewFilter:
    """With the same belief in each."""
    return ViewFilter(views.features, views.lengths, views.joins)


def follow(kernel: ViewFilter, look: Look, tracking: bool = False) -> float:
    """Advance by a frame, and return its evidence. While `tracking`, few views are scored."""
    anywhere = ANYWHERE_AFTER_GAP if look.ticks > MOST_TICKS else ANYWHERE * look.novelty
    kernel.predict(look.travel, TURNS * look.novelty, anywhere)
    every = max(len(kernel.scores) // SAMPLED, 1) if tracking and look.ticks <= MOST_TICKS else 1
    return kernel.update(look.view, SHARPNESS * look.novelty, every)
