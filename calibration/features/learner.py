"""What the learner of an optional detector is given, and what it gives."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import NamedTuple

import numpy as np

from edge_sa.bundle import schema
from edge_sa.bundle.manifest import Manifest
from edge_sa.bundle.tables import Tables
from edge_sa.calibration import features
from edge_sa.calibration.data.survey import LEAST_SAMPLES
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.calibration.model import Model
from edge_sa.calibration.vocabulary import statistics
from edge_sa.calibration.vocabulary.channels import ChannelData
from edge_sa.calibration.vocabulary.clustering import quantise
from edge_sa.detectors.protocol import Detector
from edge_sa.detectors.registry import detectors_of
from edge_sa.errors import InputError
from edge_sa.estimation.auxiliary import Vocabulary
from edge_sa.perception.encoder import Percept
from edge_sa.values import Array

MOST_WORDS = 48


@dataclass(frozen=True)
class TrainingData:
    """Each array and list has an entry for every tick."""

    model: Model
    ticks: Ticks
    labels: Array  # clusters
    channels: ChannelData | None
    percepts: list[Percept | None]
    unseen: Array  # whether the tick's frame is held out from the networks
    rng: np.random.Generator
    most_steps: int | None = None  # of training, for any network

    @property
    def size(self) -> int:
        """The number of clusters."""
        return len(schema.CHAIN.read(self.model.tables).prior)


class Learned(NamedTuple):
    """`refit` gives the tables of signals that vote again, without the ticks labelled -1."""

    tables: Tables
    refit: Callable[[Array], Tables] | None = None
    networks: dict[str, bytes] | None = None


Learner = Callable[[TrainingData], Learned]
_LEARNERS: dict[type[Detector], Learner] = {}


def learns(detector: type[Detector]) -> Callable[[Learner], Learner]:
    """Mark a function in this package as a detector's learner."""
    return lambda learner: _LEARNERS.setdefault(detector, learner)


def learners(manifest: Manifest) -> list[Learner]:
    """Those of a model's detectors, in the registry's order."""
    for module in pkgutil.iter_modules(features.__path__, f"{features.__name__}."):
        import_module(module.name)
    return [_LEARNERS[kind] for kind in detectors_of(manifest) if kind in _LEARNERS]


def plain_words(
    what: str, values: Array, scale: Array, rng: np.random.Generator
) -> tuple[schema.DiagonalGaussians, Array]:
    """Gaussians without correlations, and each tick's word. Differences under `scale` are noise."""
    known = values[np.isfinite(values).all(1)]
    if len(known) < LEAST_SAMPLES:
        raise InputError(f"too little to learn from: {len(known)} ticks have all of {what}")
    words = quantise(values / scale, rng, MOST_WORDS)
    mean, cov = statistics.moments(values, words.labels, words.size)
    return schema.DiagonalGaussians(mean, np.einsum("kii->ki", cov) + scale**2), words.labels


def auxiliary_vocabulary(
    states: Array, scale: Array, ticks: Ticks, tick_s: float, rng: np.random.Generator
) -> Vocabulary:
    """That of an `AuxiliaryFilter`. Differences under `scale` are noise."""
    words = quantise(states / scale, rng, MOST_WORDS)
    usable = ticks.regular(tick_s)
    A = statistics.shared_motion(states / scale, usable) * scale[:, None] / scale
    block = statistics.linear_block(states, words.labels, words.size, A, usable, scale)
    chain = statistics.transitions(words.nodes, words.labels, ticks.dt, ticks.follows)
    return Vocabulary(chain, block)
