"""What positioning, prediction and update look at (Slavic, 8.6.6).

The camera-only filter runs over the frames before, and then takes the frame with one window
hidden. A map holds how far each window moves a result from that of the whole frame.
"""

from collections.abc import Sequence
from functools import cache, partial
from itertools import product

import numpy as np

from edge_sa.bundle import Bundle, schema
from edge_sa.cython_ext import SwitchingFilter
from edge_sa.estimation.locator import Locator
from edge_sa.estimation.memory import Memory
from edge_sa.estimation.restarts import CameraFilter
from edge_sa.estimation.video import LEADING_WEIGHT, feed_video, video_block
from edge_sa.perception.encoder import Percept
from edge_sa.report.alarms import CameraView
from edge_sa.report.pictures import Painter, Picture, scene_encoder
from edge_sa.values import Array, Frame

ROWS, COLUMNS, WINDOW = 9, 12, 3  # cells of the frame, and along each side of a window
SEED = 0  # the same for every window, so that only the frame differs


class Occlusion:
    """Without places, positioning is the filter's belief in each cluster."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle, self._places = bundle, bundle.manifest.locates
        self._memory = Memory(bundle) if bundle.manifest.pages else None
        self._encoder = cache(partial(scene_encoder, bundle))

    def maps(self, view: CameraView) -> Array:
        """One for positioning, one for prediction and one for update, with a value in each cell."""
        image, (*before, last) = view.image, view.percepts
        assert image is not None
        before = [percept for percept in before if percept.scene == last.scene]
        encoder, colour = self._encoder(last.scene), image.mean((0, 1))
        encoder.gains = view.gains

        def results(seen: Array) -> list[Array]:
            percept = encoder.perceive(Frame(last.t, seen))._replace(scene=last.scene)
            return self._filtered([*before, percept])

        whole, (height, width) = results(image), image.shape[:2]
        sums, counts = np.zeros((3, ROWS, COLUMNS)), np.zeros((ROWS, COLUMNS))
        for row, column in product(range(ROWS), range(COLUMNS)):
            top, left = max(row - WINDOW // 2, 0), max(column - WINDOW // 2, 0)
            bottom, right = row + WINDOW // 2 + 1, column + WINDOW // 2 + 1
            hidden = image.copy()
            rows = slice(top * height // ROWS, bottom * height // ROWS)
            hidden[rows, left * width // COLUMNS : right * width // COLUMNS] = colour
            moved = [np.linalg.norm(a - b) for a, b in zip(results(hidden), whole, strict=True)]
            sums[:, top:bottom, left:right] += np.reshape(moved, (3, 1, 1))
            counts[top:bottom, left:right] += 1
        return sums / counts

    def pictures(self, view: CameraView, painter: Painter) -> list[Picture]:
        """Each map is scaled to its own peak, which its note gives."""
        if view.image is None:
            return []
        place = "m" if self._places else "in the clusters' chances"
        units = {"Positioning": place, "Prediction": "in the next state", "Update": "in the state"}
        pictures = []
        for values, (title, unit) in zip(self.maps(view), units.items(), strict=True):
            heat = painter.heat(view.image, values, values.max() or 1.0)
            pictures.append(Picture(heat, title, f"up to {values.max():.2g} {unit}"))
        return pictures

    def _filtered(self, percepts: Sequence[Percept]) -> list[Array]:
        """After these frames: the place, the state that is predicted next, and the state."""
        manifest, tables = self._bundle.manifest, self._bundle.tables
        assert manifest.camera
        tick_s = manifest.tick_s
        if locator := Locator(manifest, tables, SEED) if self._places else None:
            kernel, step = locator.kernel, locator.step
        else:
            blocks = [video_block(tables, tick_s, LEADING_WEIGHT)]
            kernel = SwitchingFilter(schema.CHAIN.read(tables), blocks, manifest.particles, SEED)
            step = CameraFilter(kernel, manifest.camera.trust, tick_s).step
        video, t = kernel.blocks[0], percepts[0].t - tick_s
        for percept in percepts:
            if memory := self._memory:
                memory.scene = percept.scene
                percept = percept._replace(places=memory.places(percept))
            feed_video(video, percept)
            step(percept.t - t, percept)
            t = percept.t
        place = np.array([locator.fix.position]) if locator else kernel.cluster_weights().copy()
        state = video.mean.copy()
        feed_video(video, None)
        step(tick_s, None)
        return [place, video.mean.copy(), state]
