"""The runs as one table of ticks, summarised by the very code that does so on board."""

from dataclasses import dataclass

import numpy as np

from edge_sa.calibration.runs import Run, Thumbnail
from edge_sa.detectors.channels import ChannelTicks
from edge_sa.loop import recorded_ticks
from edge_sa.manifest import Manifest
from edge_sa.odometry import Motion, Track
from edge_sa.values import Array, Channels, Odometry


@dataclass
class Ticks:
    """Each field has an entry for every tick of every run."""

    run: Array
    t: Array
    dt: Array
    motions: list[Motion | None]
    channels: Array
    frames: list[Array | None]

    def __len__(self) -> int:
        return len(self.t)

    @property
    def follows(self) -> Array:
        """Whether each tick has one before it in its run."""
        return np.concatenate([[False], np.diff(self.run) == 0])

    def folds(self, count: int) -> Array:
        """Cut into `count` unbroken parts of equal time."""
        elapsed = np.cumsum(self.dt)
        return np.minimum(elapsed * count // elapsed[-1], count - 1).astype(int)  # type: ignore[no-any-return]

    def table(self, method: str, *arguments: object) -> Array:
        """A row from one of `Motion`'s methods for each tick, which is NaN without odometry."""
        rows = [getattr(motion, method)(*arguments) for motion in self.motions if motion]
        table = np.full((len(self), len(rows[0])), np.nan)
        table[[motion is not None for motion in self.motions]] = rows
        return table


def tabulate(runs: list[Run], manifest: Manifest) -> Ticks:
    """Replay the runs through the monitor's sensors."""
    info, rows, motions, channels, frames = manifest.odometry, [], [], [], []
    for number, run in enumerate(runs):
        track = Track(info, info.centre) if info else None
        groups, last = ChannelTicks(manifest.groups), run.samples[0].t - manifest.tick_s
        for t, samples in recorded_ticks(run.samples, manifest.tick_s):
            pixels = None
            for sample in samples:
                if isinstance(sample, Odometry) and track:
                    track.add(sample)
                elif isinstance(sample, Channels):
                    groups.add(sample)
                elif isinstance(sample, Thumbnail):
                    pixels = sample.pixels
            motions.append(track.motion(t) if track else None)
            channels.append(groups.row(t, motions[-1]).copy())
            frames.append(pixels)
            rows.append((number, t, t - last))
            last = t
    numbers, times, steps = np.array(rows).T
    return Ticks(numbers.astype(int), times, steps.copy(), motions, np.array(channels), frames)
