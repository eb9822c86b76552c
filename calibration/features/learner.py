"""What the learner of an optional detector is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge_sa.bundle.tables import Tables, prefixed
from edge_sa.calibration.data.survey import LEAST_SAMPLES
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.calibration.model import Model
from edge_sa.calibration.vocabulary.channels import ChannelData
from edge_sa.calibration.vocabulary.clustering import quantise
from edge_sa.calibration.vocabulary.statistics import (
    chain_tables,
    linear_block,
    moments,
    shared_motion,
)
from edge_sa.errors import InputError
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
        return len(self.model.tables["chain/prior"])


class Learned(NamedTuple):
    """`refit` gives the tables of signals that vote again, without the ticks labelled -1."""

    tables: Tables
    refit: Callable[[Array], Tables] | None = None
    networks: dict[str, bytes] | None = None


def plain_words(
    prefix: str, values: Array, scale: Array, rng: np.random.Generator
) -> tuple[Tables, Array]:
    """Gaussians without correlations, and each tick's word. Differences under `scale` are noise."""
    known = values[np.isfinite(values).all(1)]
    if len(known) < LEAST_SAMPLES:
        raise InputError(
            f"too little to learn from: {len(known)} ticks have all of {prefix}'s inputs"
        )
    words = quantise(values / scale, rng, MOST_WORDS)
    mean, cov = moments(values, words.labels, words.size)
    return prefixed(prefix, mean=mean, variance=np.einsum("kii->ki", cov) + scale**2), words.labels


def auxiliary_tables(
    prefix: str, states: Array, scale: Array, ticks: Ticks, tick_s: float, rng: np.random.Generator
) -> tuple[Tables, Array]:
    """An `AuxiliaryFilter`'s tables, and each tick's word. Differences under `scale` are noise."""
    words = quantise(states / scale, rng, MOST_WORDS)
    usable = ticks.regular(tick_s)
    A = shared_motion(states / scale, usable) * scale[:, None] / scale
    block = linear_block(states, words.labels, words.size, A, usable, scale)
    chain = chain_tables(words.nodes, words.labels, ticks.dt, ticks.follows)
    return prefixed(prefix, **chain, **prefixed("block", **block)), words.labels
