"""The switching filter on a small vocabulary of its own."""

from collections.abc import Sequence
from typing import NamedTuple

from edge_sa.cython_ext import Block, ClusterScores, SwitchingFilter, Transitions
from edge_sa.estimation.restarts import step_on_evidence
from edge_sa.estimation.state import Stateful

PARTICLES = 32
DOF = 4.0


class Vocabulary(NamedTuple):
    chain: Transitions
    block: Block


class AuxiliaryFilter(Stateful):
    """Follows a few directly observed values. `words` scores them, and `block` filters them."""

    STATE = ("kernel",)

    def __init__(self, vocabulary: Vocabulary, tick_s: float, seed: int) -> None:
        block = vocabulary.block._replace(tick_s=tick_s, dof=DOF)
        self.words = ClusterScores(block.mean, block.cov, [(block.mean.shape[1], DOF)])
        self.kernel = SwitchingFilter(vocabulary.chain, [block], PARTICLES, seed)
        (self.block,) = self.kernel.blocks

    def step(self, dt: float, values: Sequence[float]) -> int:
        """Take in the whole state, and return the word that fits it best."""
        self.words.sample[...] = self.block.y[...] = values
        word = self.words.match()
        self.kernel.evidence[...] = self.words.scores
        step_on_evidence(self.kernel, dt)
        return word
