"""Frames, what the decoder draws in their place, and heat maps."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
import onnx

from edge_sa.bundle import DECODER, ENCODER, Bundle
from edge_sa.bundle.networks import of_scene
from edge_sa.estimation.memory import encoder_of
from edge_sa.perception.backends import Runner, default_backend
from edge_sa.perception.encoder import PICTURE, Encoder, Percept
from edge_sa.values import Array

WIDTH = 320  # pixels
GREY, CONTRAST = 112.0, 0.42  # of the one light in which all of the decoder's pictures are shown
HOTTEST = 3.0  # squared error, in a picture whose variance is 1
OUTLINE = 255, 0, 255  # magenta, which a road hardly has
BACKGROUND = 0.3  # share of the frame that shows through a heat map


class Picture(NamedTuple):
    """An image in blue, green and red, and what it shows."""

    image: Array
    title: str
    note: str = ""


class Painter:
    """Everything is drawn in the camera's own shape."""

    def __init__(self, bundle: Bundle) -> None:
        camera = bundle.manifest.camera
        assert camera
        self._size = WIDTH, round(WIDTH * camera.height / camera.width)
        self.draws = not camera.pretrained
        self._decoder = cache(lambda scene: _drawing(bundle.networks[of_scene(DECODER, scene)]))

    def frame(self, image: Array | None, percept: Percept) -> Array:
        """The frame itself or, where only its percept was recorded, the encoder's small copy."""
        return self.lit(percept.picture) if image is None else image

    def fitted(self, image: Array) -> Array:
        """At the size of the rest."""
        return cv2.resize(image, self._size, interpolation=cv2.INTER_CUBIC)

    def lit(self, picture: Array) -> Array:
        """The encoder takes the light out of a frame. This puts an even one back."""
        image = GREY * np.exp(CONTRAST * picture.transpose(1, 2, 0))
        return self.fitted(image.clip(0, 255).astype(np.uint8))

    def heat(self, image: Array, values: Array, hottest: float) -> Array:
        """Black is none and yellow is `hottest`, over the frame in grey."""
        levels = (self.fitted(np.asarray(values / hottest, np.float32)) * 255).clip(0, 255)
        colours = cv2.applyColorMap(levels.astype(np.uint8), cv2.COLORMAP_INFERNO)
        grey = self.fitted(image).mean(2, keepdims=True)
        return np.asarray((1 - BACKGROUND) * colours + BACKGROUND * grey, np.uint8)

    def new_things(self, image: Array, patches: Array) -> Picture:
        """The frame with a line around the patches that are beyond their limit."""
        picture = self.fitted(image).copy()
        beyond = cv2.resize(
            (patches > 1).astype(np.uint8), self._size, None, 0, 0, cv2.INTER_NEAREST
        )
        outlines, _ = cv2.findContours(beyond, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(picture, outlines, -1, OUTLINE, 2)
        note = f"{np.mean(patches > 1):.0%} of the view differs from the recordings of this place"
        return Picture(picture, "New here", note)

    def draw(self, percept: Percept, latent: Array) -> tuple[Array, Array]:
        """A latent's picture, and its squared error from the percept's at each pixel."""
        decoder = self._decoder(percept.scene)
        decoder.inputs["latents"][...] = latent
        decoder.run()
        _, drawn = decoder.outputs.values()
        return self.lit(drawn[0]), ((drawn[0] - percept.picture) ** 2).mean(0)

    def compared(self, image: Array, percept: Percept, latent: Array, title: str) -> list[Picture]:
        """What the decoder draws from a latent, and where the frame differs from that."""
        if not (self.draws and np.isfinite(latent).all()):
            return []
        drawn, errors = self.draw(percept, latent)
        ranked = np.sort(errors, None)[::-1].cumsum()
        share = (ranked.searchsorted(ranked[-1] / 2) + 1) / errors.size
        note = f"mean {errors.mean():.2f}; half of it in {share:.0%} of the view"
        return [Picture(drawn, title), Picture(self.heat(image, errors, HOTTEST), "Error", note)]


def scene_encoder(bundle: Bundle, scene: int) -> Encoder:
    """One that stays with its scene, however strange a frame is."""
    networks = {**bundle.networks, ENCODER: bundle.networks[of_scene(ENCODER, scene)]}
    alone = replace(bundle, manifest=replace(bundle.manifest, pages=()), networks=networks)
    return encoder_of(alone, default_backend)


def _drawing(network: bytes) -> Runner:
    """The decoder gives only errors. Its picture is what the frame's is subtracted from."""
    model = onnx.load_from_string(network)
    (drawn,) = (node.input[0] for node in model.graph.node if "picture" in node.input)
    output = onnx.helper.make_tensor_value_info(drawn, onnx.TensorProto.FLOAT, (2, *PICTURE))
    model.graph.output.append(output)
    return default_backend(model.SerializeToString())
