"""The vocabulary of the sideways error (Slavic, 6.2.1)."""

import numpy as np

from edge_sa.calibration.lesson import Learned, Lesson, watcher_tables
from edge_sa.detectors.weaving import REVERSAL, Sideways


def learn_weaving(lesson: Lesson) -> Learned:
    """Cluster the error that the rotational clusters leave."""
    manifest, ticks = lesson.model.manifest, lesson.ticks
    info, states = manifest.odometry, np.full((len(ticks), 2), np.nan)
    assert info
    for rows in ticks.spans():
        sideways = Sideways(info.speed, lesson.model.tables if info.route else None)
        for row in rows:
            if (motion := ticks.motions[row]) and lesson.labels[row] >= 0:
                states[row] = sideways.step(ticks.dt[row], motion, lesson.labels[row])
    scale = np.full(2, REVERSAL * info.speed**0.5)
    return Learned(watcher_tables("sideways", states, scale, ticks, manifest.tick_s, lesson.rng)[0])
