"""The pages of a model's memory (Regazzoni, section III).

Each page's clusters follow those of the pages before it in one vocabulary, so one filter serves
them all. A cluster belongs to the scene of one encoder, and has one of that encoder's places.
"""

from collections.abc import Callable
from functools import partial
from math import inf

import numpy as np

from edge_sa.bundle import ENCODER, Bundle, schema
from edge_sa.bundle.manifest import Manifest
from edge_sa.bundle.networks import BACKBONE, LARGE, LARGE_HEAD, SPOTTER, of_scene
from edge_sa.cython_ext import ClusterScores
from edge_sa.estimation.state import Stateful
from edge_sa.estimation.video import FAMILIAR, latent_scores, unfamiliarity
from edge_sa.perception.backends import Backend
from edge_sa.perception.encoder import Encoder, Percept, Scene
from edge_sa.perception.pretrained import LargeEncoder, Pretrained
from edge_sa.values import Array

FIRST = "base"  # the name of what `learn` made from the first recordings
OTHER_SCENE = -1e3  # log likelihood of a cluster that the frame's encoder does not know
HOLD_S = 1.0  # a later page stays chosen for this long after it last fitted best


def scenes_of(manifest: Manifest) -> list[int]:
    """The numbers of the pages that have an encoder."""
    return [0, *(i for i, page in enumerate(manifest.pages, 1) if "scene" in page.levels)]


def encoder_of(bundle: Bundle, backend: Backend, edges: bool = False) -> Encoder:
    """The encoders of all scenes. Percepts have `edges` if asked, or if the bundle has views."""
    manifest, networks, scenes = bundle.manifest, bundle.networks, []
    for number in (numbers := scenes_of(manifest)):
        strangeness: Callable[[Array], float] | None = None
        if len(numbers) > 1:
            limits = manifest.pages[number - 1].limits if number else manifest.limits
            clusters = latent_scores(bundle.tables, number)
            strangeness = partial(_strangeness, clusters, *limits.get(FAMILIAR, (0.0, inf)))
        runner = backend(networks[of_scene(ENCODER, number)])
        if BACKBONE in networks:
            runner = Pretrained(backend(networks[BACKBONE]), runner)
        scenes.append(Scene(number, runner, strangeness))
    spotter = backend(networks[SPOTTER]) if SPOTTER in networks else None
    large = None
    if LARGE in networks:
        large = LargeEncoder(backend(networks[LARGE]), backend(networks[LARGE_HEAD]))
    return Encoder(scenes, spotter, edges or "views" in manifest.features, large)


def _strangeness(clusters: ClusterScores, typical: float, limit: float, latent: Array) -> float:
    return (unfamiliarity(clusters, latent) - typical) / (limit - typical)


class Memory(Stateful):
    """`page` is the number of the one that fits best, and `scene` that of the latest frame's."""

    STATE = ("page", "scene", "_chosen_t")

    def __init__(self, bundle: Bundle) -> None:
        manifest, size = bundle.manifest, bundle.clusters
        self.names = FIRST, *(page.name for page in manifest.pages)
        self.page = self.scene = 0
        pages, scenes, places = schema.MEMORY.read(bundle.tables).reshape(size, 3).astype(int).T
        if pages.max() >= len(self.names) or min(pages.min(), places.min()) < 0:
            raise ValueError("a cluster's page or place is impossible")
        self._pages, self._places = pages.tolist(), places
        self._masks = {
            n: np.where(scenes == n, 0, OTHER_SCENE).astype("f4") for n in scenes_of(manifest)
        }
        self._chosen_t = -inf

    def places(self, percept: Percept) -> Array:
        """The log likelihood of every cluster, from that of each of one encoder's places."""
        return self.in_scene(percept.places.take(self._places, mode="clip"))

    def in_scene(self, evidence: Array) -> Array:
        """Rule out the clusters of other scenes."""
        return np.asarray(evidence + self._masks[self.scene])

    def choose(self, t: float, cluster: int, by_channels: int) -> None:
        """Take the page of the cluster that fits best or, if that is the first, the channels'."""
        page = (self._pages[cluster] if cluster >= 0 else 0) or by_channels
        if page or not 0 <= t - self._chosen_t < HOLD_S:
            self.page, self._chosen_t = page, t if page else -inf
