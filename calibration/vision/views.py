"""The views by which the camera recognises a place."""

from collections.abc import Iterator, Sequence

import numpy as np

from edge_sa.bundle.manifest import Manifest
from edge_sa.bundle.schema import Views
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.calibration.vocabulary.route import passes_of, roams
from edge_sa.estimation.views import MOST_TICKS, Look, Looks, follow, view_filter
from edge_sa.perception.encoder import Percept
from edge_sa.values import Array

MOST_VIEWS, FINEST_LOOKS = 4096, 0.5  # they are spaced more widely where there would be more
STEPS = 800.0  # of a byte, for a view of length 1
MARGIN, MOST_CHANCE = 1.5, 4.5  # evidence for each look: over that of mirror images, and in all
TRIED_FRAMES = 3000

Frames = Sequence[tuple[float, Array]]  # the time and the edges of each


def retraces(ticks: Ticks, manifest: Manifest) -> bool:
    """Whether places are to be known by their recorded views. A vehicle that roams sees them from
    new angles, which only the network can learn."""
    info = manifest.odometry
    if not (manifest.camera and info):
        return bool(manifest.camera)
    return info.route or (info.places and not roams(passes_of(ticks, info), ticks.dt.sum() / 3600))


def learn_views(
    ticks: Ticks, percepts: Sequence[Percept | None], manifest: Manifest, like: Views | None = None
) -> Views:
    """`like` are those of a model that these will join."""
    rows = np.flatnonzero([percept is not None for percept in percepts])
    if manifest.locates:
        rows = rows[np.isfinite(ticks.column("position", rows))]
    seen = (percepts[row] for row in rows.tolist())
    frames = [(p.t, p.edges) for p in seen if p and p.edges is not None]
    mean = like.mean if like else _mean(frames, manifest.tick_s)
    travel = np.array([look.travel for look in _looks(frames, mean, manifest.tick_s)])
    breaks = np.diff([t for t, _ in frames], prepend=-np.inf) / manifest.tick_s
    starts = (np.abs(breaks) > MOST_TICKS) | (np.diff(ticks.run[rows], prepend=-1) != 0)
    kept, lengths = _spaced(travel, starts)
    looks = zip(_looks(frames, mean, manifest.tick_s), kept, strict=True)
    edges = np.array([np.round(128 + STEPS * look.view) for look, own in looks if own])
    states = _states(ticks, rows[kept]) if manifest.locates else None
    views = Views(mean, np.zeros(1), edges.clip(0, 255).astype(np.uint8), lengths, states)
    chance = like.chance if like else _chance(views, frames[:TRIED_FRAMES], manifest.tick_s)
    return views._replace(chance=chance)


def _looks(frames: Frames, mean: Array, tick_s: float) -> Iterator[Look]:
    looks = Looks(mean, tick_s)
    return (looks.take(*frame) for frame in frames)


def _mean(frames: Frames, tick_s: float) -> Array:
    """Each frame counts by how new it is, and a long stop therefore hardly."""
    plain = np.asarray(sum(edges.astype(float) for _, edges in frames)) / len(frames)
    weights = [look.novelty + 1e-6 for look in _looks(frames, plain, tick_s)]
    total = sum(weight * edges for weight, (_, edges) in zip(weights, frames, strict=True))
    return np.asarray(total / sum(weights))


def _spaced(travel: Array, starts: Array) -> tuple[Array, Array]:
    """Which frames to keep, and the travel from each of those to the next of its track."""
    spacing, since = max(FINEST_LOOKS, travel.sum() / MOST_VIEWS), 0.0
    kept, lengths = starts.copy(), []
    for i, step in enumerate(travel.tolist()):
        since += step
        if starts[i] or since >= spacing:
            lengths.append(0.0 if starts[i] else since)
            kept[i], since = True, 0.0
    return kept, np.array([*lengths[1:], 0.0])


def _states(ticks: Ticks, rows: Array) -> Array:
    position, velocity = ticks.column("position", rows), ticks.column("velocity", rows)
    height = np.nan_to_num(ticks.column("height", rows))
    return np.column_stack([position.real, position.imag, height, velocity.real, velocity.imag])


def _chance(views: Views, frames: Frames, tick_s: float) -> Array:
    """Mirror images stand for other places of the same kind, which fit some views by chance."""
    kernel, looks = view_filter(views), list(_looks(frames, views.mean, tick_s))
    evidence = sum(follow(kernel, look.mirrored()) for look in looks)
    return np.array([min(evidence / sum(look.novelty for look in looks) + MARGIN, MOST_CHANCE)])
