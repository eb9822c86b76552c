"""The views by which the camera recognises a place."""

from collections.abc import Iterator, Sequence
from itertools import compress, pairwise

import numpy as np

from edge_sa.bundle.manifest import Manifest
from edge_sa.bundle.schema import Views
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.calibration.vocabulary.route import passes_of
from edge_sa.estimation.views import (
    FIRST_LOOKS,
    MOST_TICKS,
    SHARPNESS,
    Look,
    Looks,
    features_of,
    follow,
    view_filter,
)
from edge_sa.perception.encoder import Percept
from edge_sa.values import Array

MOST_VIEWS, FINEST_LOOKS = 4096, 0.5  # they are spaced more widely where there would be more
STEPS = 800.0  # of a byte, for a view of length 1
MARGIN, MOST_CHANCE = 1.5, 4.5  # evidence for each look: over that of mirror images, and in all
TRIED_FRAMES = 3000
RUN, SAME_PASS = 2, 16  # views on each side: that are compared too, and that are never joined


def learn_views(
    ticks: Ticks,
    percepts: Sequence[Percept | None],
    manifest: Manifest,
    like: Views | None = None,
    wanted: Array | None = None,
) -> Views | None:
    """Of the `wanted` ticks or all, if any has a frame. `like` are those that these will join."""
    usable = np.array([percept is not None for percept in percepts])
    if manifest.locates:
        usable &= np.isfinite(ticks.column("position"))
    rows = np.flatnonzero(usable if wanted is None else usable & wanted)
    if not len(rows):
        return None
    frames, tick_s = [p for row in rows.tolist() if (p := percepts[row])], manifest.tick_s
    mean = like.means.mean(0) if like else _mean(frames, tick_s)
    bounds = [0, *np.flatnonzero(np.diff(ticks.recording[rows])) + 1, len(rows)]
    drives = [frames[first:last] for first, last in pairwise(bounds)]
    means = [_mean(drive, tick_s, mean) for drive in drives]

    def looks() -> Iterator[Look]:
        """Each recording has its own mean, as it may be from another season."""
        for drive, own in zip(drives, means, strict=True):
            yield from _looks(drive, own, tick_s)

    breaks = np.diff([frame.t for frame in frames], prepend=-np.inf) / tick_s
    starts = (np.abs(breaks) > MOST_TICKS) | (np.diff(ticks.run[rows], prepend=-1) != 0)
    kept, lengths = _spaced(np.array([look.travel for look in looks()]), starts)
    features = np.array([np.round(128 + STEPS * look.view) for look in compress(looks(), kept)])
    features = features.clip(0, 255).astype(np.uint8)
    info, nodes = manifest.odometry, None
    if info and info.places:
        nodes = passes_of(ticks, info).node_at(rows[kept])
    views = Views(np.array(means), np.zeros(1), features, lengths, _joins(features, nodes))
    if manifest.locates:
        views = views._replace(states=_states(ticks, rows[kept]))
    if frames[0].patches is not None:
        views = views._replace(patches=np.array([f.patches for f in compress(frames, kept)]))
    chance = like.chance if like else _chance(views, frames[:TRIED_FRAMES], tick_s)
    return views._replace(chance=chance)


def _looks(frames: Sequence[Percept], mean: Array, tick_s: float) -> Iterator[Look]:
    looks = Looks(mean, tick_s)
    return (looks.take(frame.t, features_of(frame)) for frame in frames)


def _mean(frames: Sequence[Percept], tick_s: float, prior: Array | None = None) -> Array:
    """Each frame counts by how new it is, and a long stop therefore hardly."""
    if prior is None:
        prior = np.asarray(sum(features_of(frame).astype(float) for frame in frames)) / len(frames)
    weights = [look.novelty for look in _looks(frames, prior, tick_s)]
    total = sum(weight * features_of(frame) for weight, frame in zip(weights, frames, strict=True))
    return np.asarray((total + FIRST_LOOKS * prior) / (sum(weights) + FIRST_LOOKS))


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


def _joins(features: Array, nodes: Array | None) -> Array:
    """From each view to the likest of another pass, which makes a graph of the tracks.

    It is at the same node of the route's graph or, without one, in a run that is clearly alike.
    """
    views, own = features - np.float32(128), np.arange(len(features))
    likeness = views @ views.T
    likeness -= likeness.mean(1, keepdims=True)
    likeness /= likeness.std(1, keepdims=True) + 1
    runs = likeness.copy()
    for shift in range(1, RUN + 1):
        runs[shift:, shift:] += likeness[:-shift, :-shift]
        runs[:-shift, :-shift] += likeness[shift:, shift:]
    if nodes is None:
        runs[runs * SHARPNESS < MOST_CHANCE * (2 * RUN + 1)] = -np.inf
    else:
        runs[(nodes[:, None] != nodes) | (nodes < 0)] = -np.inf
    for shift in range(-SAME_PASS, SAME_PASS + 1):
        runs[own, (own + shift).clip(0, own[-1])] = -np.inf
    return np.asarray(np.where(np.isfinite(runs.max(1)), runs.argmax(1) - own, 0))


def _states(ticks: Ticks, rows: Array) -> Array:
    position, velocity = ticks.column("position", rows), ticks.column("velocity", rows)
    height = np.nan_to_num(ticks.column("height", rows))
    return np.column_stack([position.real, position.imag, height, velocity.real, velocity.imag])


def _chance(views: Views, frames: Sequence[Percept], tick_s: float) -> Array:
    """Mirror images stand for other places of the same kind, which fit some views by chance."""
    kernel, looks = view_filter(views), list(_looks(frames, views.means, tick_s))
    evidence = sum(follow(kernel, look.mirrored()) for look in looks)
    return np.array([min(evidence / sum(look.novelty for look in looks) + MARGIN, MOST_CHANCE)])
