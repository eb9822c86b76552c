"""The switching filter on a small vocabulary of its own."""

from collections.abc import Sequence

from edge_sa.bundle.tables import Tables, section
from edge_sa.cython_ext import Block, ClusterScores, SwitchingFilter, Transitions

PARTICLES = 32
DOF = 4.0
RESTART_SURPRISE, RESTART_SHARE = 3.0, 0.25  # when the evidence has left the particles behind


class AuxiliaryFilter:
    """Follows a few directly observed values. `words` scores them, and `block` filters them."""

    def __init__(self, tables: Tables, prefix: str, tick_s: float, seed: int) -> None:
        own = section(tables, prefix)
        block = Block(**section(own, "block"), tick_s=tick_s, dof=DOF)
        self.words = ClusterScores(block.mean, block.cov, [(block.mean.shape[1], DOF)])
        self.kernel = SwitchingFilter(
            Transitions(**section(own, "chain")), [block], PARTICLES, seed
        )
        (self.block,) = self.kernel.blocks

    def step(self, dt: float, values: Sequence[float]) -> int:
        """Take in the whole state, and return the word that fits it best."""
        self.words.sample[...] = self.block.y[...] = values
        word = self.words.match()
        self.kernel.evidence[...] = self.words.scores
        self.kernel.step(dt, True)
        if self.kernel.surprise > RESTART_SURPRISE:
            self.kernel.restart(RESTART_SHARE)
        return word
