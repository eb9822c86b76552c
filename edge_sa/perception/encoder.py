"""From a camera frame to what the filter sees of it."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from edge_sa.cython_ext import Edges, Shrinker
from edge_sa.errors import InputError
from edge_sa.perception.backends import Runner
from edge_sa.perception.pretrained import LargeEncoder
from edge_sa.values import Array, Frame

THUMBNAIL = (3, 32, 64)  # the encoder's input: blue, green and red planes, from 0 to 255
PICTURE = (3, 16, 32)
LEAST_CONTRAST = 0.02  # a flatter frame is not amplified further
OUTPUTS = ("latent", "variance", "places", "condition", "picture")
# How strange a frame is to a scene, from 0 at its typical value to 1 at its limit.
STRANGE, BETTER = 0.4, 0.15  # from which another scene is tried, and by how much that must win


class Percept(NamedTuple):
    """The encoder's outputs for one frame."""

    t: float
    latent: Array  # a in the papers
    variance: Array
    places: Array  # log likelihood of each cluster
    condition: Array  # confidence in the place; chances of a blur, tilt and obstacle; log contrast
    picture: Array  # the frame as the decoder would draw it: small, and even in light
    light: tuple[float, ...] = ()  # the mean of each colour, before any gain
    neighbour: tuple[float, ...] = ()  # the chance that one is in view; metres forward and left
    scene: int = 0  # the page of the memory whose encoder this is
    edges: Array | None = None  # the layout by which a place is recognised; see `Edges`
    patches: Array | None = None  # see `LargeEncoder`


class Scene(NamedTuple):
    """One encoder, and how strange it finds a latent, where there are others to choose from."""

    number: int
    runner: Runner
    strangeness: Callable[[Array], float] | None = None


def shrinker(shape: Sequence[int], width: int, height: int) -> Callable[[Array, Array], None]:
    """What takes frames of this size to an encoder's input of this shape."""
    if tuple(shape) == THUMBNAIL:
        return Shrinker(width, height)
    import cv2

    def resize(image: Array, planes: Array) -> None:
        small = cv2.resize(image, (shape[2], shape[1]), interpolation=cv2.INTER_AREA)
        planes[...] = small.transpose(2, 0, 1)

    return resize


def thumbnail(planes: Array) -> Array:
    """Of a frame that was shrunk for any encoder."""
    if planes.shape == THUMBNAIL:
        return planes
    import cv2

    size = THUMBNAIL[2], THUMBNAIL[1]
    return np.array([cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in planes])


class Encoder:
    """For use by one thread at a time, although another may set `gains`.

    A frame goes through the scene that fitted last and, if it is strange there, through one other.
    """

    def __init__(
        self,
        scenes: Sequence[Scene],
        spotter: Runner | None = None,
        edges: bool = False,
        large: LargeEncoder | None = None,
    ) -> None:
        self.gains: tuple[float, ...] = ()  # of each colour
        self._scenes, self._spotter, self._large = scenes, spotter, large
        self._current = self._rival = 0
        self._input = scenes[0].runner.inputs["frame"][0]
        self._shrunk = large.planes if large else self._input
        self._planes = self._shrunk.reshape(3, -1)
        self._mean = np.full(self._planes.shape[1], 1 / self._planes.shape[1], np.float32)
        self._outputs = [[s.runner.outputs[name][0] for name in OUTPUTS] for s in scenes]
        self._shrinker, self._edges = lru_cache(1)(shrinker), Edges() if edges else None

    def perceive(self, frame: Frame) -> Percept:
        """Encode a frame of any size."""
        image = np.asarray(frame.image)
        if image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
            raise InputError(
                f"a frame must be height x width x 3 bytes, not {image.shape} of {image.dtype}"
            )
        height, width = image.shape[:2]
        shrink = self._shrinker(self._shrunk.shape, width, height)
        shrink(np.ascontiguousarray(image), self._shrunk)
        return self._run(frame.t)

    def encode(self, t: float, planes: Array) -> Percept:
        """Encode a frame that has been shrunk already."""
        self._shrunk[...] = planes
        return self._run(t)

    def _run(self, t: float) -> Percept:
        light, neighbour = tuple(self._planes.dot(self._mean).tolist()), ()
        if gains := self.gains:
            self._planes *= np.array(gains, np.float32)[:, None]
            np.minimum(self._planes, 255, out=self._planes)
        patches = None
        if self._large:
            patches, self._input[...] = self._large.patches(), thumbnail(self._shrunk)
        if self._spotter:
            self._spotter.inputs["frame"][0] = self._input
            self._spotter.run()
            neighbour = tuple(self._spotter.outputs["neighbour"][0].tolist())
        if (strangeness := self._try(self._current)) > STRANGE:
            self._rival = (self._rival + 1) % (len(self._scenes) - 1)
            rival = (self._current + 1 + self._rival) % len(self._scenes)
            if self._try(rival) < strangeness - BETTER:
                self._current = rival
        a, variance, places, condition, picture = [o.copy() for o in self._outputs[self._current]]
        scene = self._scenes[self._current].number
        edges = self._edges(thumbnail(self._input)) if self._edges else None
        rest = light, neighbour, scene, edges, patches
        return Percept(t, a, variance, places, condition, picture, *rest)

    def _try(self, index: int) -> float:
        _, runner, strangeness = self._scenes[index]
        if index:
            runner.inputs["frame"][0] = self._input
        runner.run()
        return strangeness(self._outputs[index][0]) if strangeness else 0.0
