"""The Kalman VAE's block of a filter, and the clusters of its latents."""

from math import nan

from edge_sa.bundle import schema
from edge_sa.bundle.tables import Tables
from edge_sa.cython_ext import Block, BlockFilter, ClusterScores
from edge_sa.perception.encoder import Percept
from edge_sa.values import Array

DOF = 6.0
LEADING_WEIGHT = 0.1  # of the block's likelihood, where there is no odometry to lead
FAMILIAR = "video_cluster_likelihood"  # a scene is so while this signal is within its limit


def video_block(tables: Tables, tick_s: float, weight: float) -> Block:
    """The Kalman VAE's linear part: z moves by A and B, and is seen through C as a."""
    return schema.VIDEO.read(tables)._replace(tick_s=tick_s, dof=DOF, weight=weight)


def latent_scores(tables: Tables, scene: int) -> ClusterScores:
    """The clusters of one scene's latents."""
    own = (schema.LATENT.numbered(scene) if scene else schema.LATENT).read(tables)
    return ClusterScores(*own, [(own.mean.shape[1], DOF)])


def unfamiliarity(clusters: ClusterScores, latent: Array) -> float:
    """Minus the log likelihood of the cluster that fits best."""
    clusters.sample[...] = latent
    clusters.match()
    return -clusters.best_score


def feed_video(block: BlockFilter, percept: Percept | None) -> None:
    """Give a video block its observation."""
    if percept:
        block.y[...], block.noise[...] = percept.latent, percept.variance
    else:
        block.y[...] = nan
