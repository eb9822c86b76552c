"""From a camera frame to what the filter sees of it."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from edge_sa.backends import Runner
from edge_sa.cython_ext import Shrinker
from edge_sa.values import Array, Frame

THUMBNAIL = (3, 32, 64)  # the encoder's input: blue, green and red planes, from 0 to 255


class Percept(NamedTuple):
    """The encoder's outputs for one frame."""

    t: float
    latent: Array  # a in the papers
    variance: Array
    places: Array  # log likelihood of each cluster
    condition: Array  # confidence in the place; chances of a blur, tilt and obstacle; log contrast
    picture: Array  # the frame as the decoder would draw it: small, and even in light


class Encoder:
    """For use by one thread at a time."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._input = runner.inputs["frame"][0]
        self._outputs = [runner.outputs[name][0] for name in Percept._fields[1:]]
        self._shrinker = lru_cache(1)(Shrinker)

    def perceive(self, frame: Frame) -> Percept:
        """Encode a frame of any size."""
        height, width = frame.image.shape[:2]
        self._shrinker(width, height)(np.ascontiguousarray(frame.image), self._input)
        return self._run(frame.t)

    def encode(self, t: float, thumbnail: Array) -> Percept:
        """Encode a frame that has been shrunk already."""
        self._input[...] = thumbnail
        return self._run(t)

    def _run(self, t: float) -> Percept:
        self._runner.run()
        return Percept(t, *[output.copy() for output in self._outputs])
