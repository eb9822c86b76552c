"""The plain baseline: nearest neighbours on raw signals or thumbnails, with a held-out limit."""

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from edge_sa.runtime.loop import recorded_ticks
from edge_sa.values import Channels, Frame, Odometry, Verdict

TICK_S, SMOOTHING, FOLDS = 0.1, 5, 5  # the distance is averaged over SMOOTHING ticks


def _rows(recording):
    """Times, features and positions. With a camera, the features are 32x16 thumbnails."""
    latest, rows, position = {}, [], (np.nan, np.nan)
    for t, samples in recorded_ticks(recording.stream(), TICK_S):
        picture = None
        for sample in samples:
            if isinstance(sample, Odometry):
                position = sample.x, sample.y
            elif isinstance(sample, Channels):
                latest[sample.group] = sample.values
            elif isinstance(sample, Frame):
                picture = cv2.resize(sample.image, (32, 16), interpolation=cv2.INTER_AREA).ravel()
        if picture is not None:
            rows.append((t, (picture - picture.mean()) / (picture.std() + 1), position))
        elif not recording.has_camera and len(latest) == len(recording.channels):
            rows.append((t, np.concatenate([latest[group] for group in sorted(latest)]), position))
    t, features, positions = map(np.array, zip(*rows, strict=True))
    if not recording.has_camera:
        velocity = (positions - positions[np.maximum(np.arange(len(t)) - 5, 0)]) / (5 * TICK_S)
        t, features = t[5:], np.nan_to_num(np.c_[positions, velocity, features])[5:]
        positions = positions[5:]
    return t, features, positions


class Baseline:
    def __init__(self, recordings):
        _, features, positions = zip(*map(_rows, recordings), strict=True)
        features, self.positions = np.vstack(features), np.vstack(positions)
        self.scale = 1.0 if recordings[0].has_camera else features.std(0) + 1e-9
        self.features = features / self.scale
        fold = np.arange(len(features)) * FOLDS // len(features)
        self.limit = max(
            _nearest(self.features[fold == f], self.features[fold != f])[0].max()
            for f in range(FOLDS)
        )

    def replay(self, recording):
        t, features, _ = _rows(recording)
        distances, nearest = _nearest(features / self.scale, self.features)
        for time, score, (x, y) in zip(
            t, distances / self.limit, self.positions[nearest], strict=True
        ):
            state = "alarm" if score >= 1 else "normal"
            yield Verdict(time, state, score, "", (), x, y, np.nan, {})


def _nearest(rows, known):
    chunks = (cdist(chunk, known) for chunk in np.array_split(rows, len(rows) // 500 + 1))
    distances, nearest = np.hstack([(chunk.min(1), chunk.argmin(1)) for chunk in chunks])
    smoothed = np.convolve(distances, np.ones(SMOOTHING) / SMOOTHING)[: len(distances)]
    return smoothed, nearest.astype(int)
