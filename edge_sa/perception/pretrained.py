"""Networks that were trained elsewhere, with a head of ours on their features."""

import numpy as np

from edge_sa.perception.backends import Runner
from edge_sa.values import Array

IMAGENET_MEAN = np.array([123.675, 116.28, 103.53], np.float32)[:, None, None]
IMAGENET_SPREAD = np.array([58.395, 57.12, 57.375], np.float32)[:, None, None]
GRID = 8, 16  # rows and columns of patches
PATCH_STEPS = 16.0  # of a byte, for one standard deviation over the recordings
DIM, MOST_GAIN = 75.0, 4.0  # the mean grey level to which a darker frame is raised


def normalise(planes: Array, image: Array) -> None:
    """Make a frame into what most pretrained encoders take: ImageNet's red, green and blue."""
    np.subtract(planes[::-1], IMAGENET_MEAN, out=image)
    image /= IMAGENET_SPREAD


def expose(planes: Array, image: Array) -> None:
    """The same, but never dim: dark recordings would make rare features seem common."""
    level = min(max(planes.mean(), DIM / MOST_GAIN), DIM)
    normalise(planes * np.float32(DIM / level), image)


class LargeEncoder:
    """`planes` is where a frame goes. The head takes the backbone's outputs by their names."""

    def __init__(self, backbone: Runner, head: Runner) -> None:
        self._backbone, self._head = backbone, head
        (self._image,) = backbone.inputs.values()
        self.planes = np.zeros_like(self._image[0])

    def patches(self) -> Array:
        """The whitened features of each cell of the `GRID`, in bytes around 128."""
        expose(self.planes, self._image[0])
        self._backbone.run()
        for name, features in self._backbone.outputs.items():
            self._head.inputs[name][...] = features
        self._head.run()
        steps = self._head.outputs["patches"][0] * PATCH_STEPS + 128.5
        return np.asarray(steps.clip(0, 255), np.uint8)


class Pretrained:
    """A `Runner` for format 1, in which the user's encoder and a head stood in for the VAE."""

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
