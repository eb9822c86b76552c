"""From a camera frame to what the filter sees of it."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from edge_sa.cython_ext import Edges, Shrinker
from edge_sa.errors import InputError
from edge_sa.perception.backends import Runner
from edge_sa.values import Array, Frame

THUMBNAIL = (3, 32, 64)  # the encoder's input: blue, green and red planes, from 0 to 255
PICTURE = (3, 16, 32)
LEAST_CONTRAST = 0.02  # a flatter frame is not amplified further
OUTPUTS = ("latent", "variance", "places", "condition", "picture")
IMAGENET_MEAN = np.array([123.675, 116.28, 103.53], np.float32)[:, None, None]
IMAGENET_SPREAD = np.array([58.395, 57.12, 57.375], np.float32)[:, None, None]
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


def _thumbnail(planes: Array) -> Array:
    if planes.shape == THUMBNAIL:
        return planes
    import cv2

    size = THUMBNAIL[2], THUMBNAIL[1]
    return np.array([cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in planes])


def normalise(planes: Array, image: Array) -> None:
    """Make a frame into what most pretrained encoders take: ImageNet's red, green and blue."""
    np.subtract(planes[::-1], IMAGENET_MEAN, out=image)
    image /= IMAGENET_SPREAD


class Pretrained:
    """A `Runner` that is the user's own encoder, and our head on its features."""

    def __init__(self, backbone: Runner, head: Runner) -> None:
        self.inputs, self.outputs = head.inputs, head.outputs
        self._backbone, self._head = backbone, head
        (self._image,), (self._features,) = backbone.inputs.values(), backbone.outputs.values()

    def run(self) -> None:
        """Compute the outputs."""
        normalise(self.inputs["frame"][0], self._image[0])
        self._backbone.run()
        self.inputs["features"][...] = self._features
        self._head.run()


class Encoder:
    """For use by one thread at a time, although another may set `gains`.

    A frame goes through the scene that fitted last and, if it is strange there, through one other.
    """

    def __init__(
        self, scenes: Sequence[Scene], spotter: Runner | None = None, edges: bool = False
    ) -> None:
        self.gains: tuple[float, ...] = ()  # of each colour
        self._scenes, self._spotter = scenes, spotter
        self._current = self._rival = 0
        self._input = scenes[0].runner.inputs["frame"][0]
        self._planes = self._input.reshape(3, -1)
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
        shrink = self._shrinker(self._input.shape, width, height)
        shrink(np.ascontiguousarray(image), self._input)
        return self._run(frame.t)

    def encode(self, t: float, thumbnail: Array) -> Percept:
        """Encode a frame that has been shrunk already."""
        self._input[...] = thumbnail
        return self._run(t)

    def _run(self, t: float) -> Percept:
        light, neighbour = tuple(self._planes.dot(self._mean).tolist()), ()
        if gains := self.gains:
            self._planes *= np.array(gains, np.float32)[:, None]
            np.minimum(self._planes, 255, out=self._planes)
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
        edges = self._edges(_thumbnail(self._input)) if self._edges else None
        return Percept(t, a, variance, places, condition, picture, light, neighbour, scene, edges)

    def _try(self, index: int) -> float:
        _, runner, strangeness = self._scenes[index]
        if index:
            runner.inputs["frame"][0] = self._input
        runner.run()
        return strangeness(self._outputs[index][0]) if strangeness else 0.0
