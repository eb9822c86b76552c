"""What travels with the model of its recordings, such as the sample for the self-check."""

from math import ceil

import numpy as np

from edge_sa.bundle import schema
from edge_sa.bundle.manifest import Manifest
from edge_sa.bundle.tables import Tables
from edge_sa.calibration.data.runs import Run, Thumbnail
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.calibration.limits.coverage import held_out_seconds
from edge_sa.calibration.model import Summary
from edge_sa.runtime.selfcheck import ABSENT
from edge_sa.values import Array, Channels, Odometry

SAMPLE_S = 4.0
MOST_FRAMES = 12
MOST_TRACK, LEARNED_BYTES = 20_000, 256 * 3 * 32 * 64


def sample_tables(runs: list[Run], manifest: Manifest) -> Tables:
    """From the middle of the longest of the runs that have the most sensors."""
    run = max(runs, key=lambda run: (len(times := run.times()), "frames" in times, run.seconds))
    start = run.samples[len(run.samples) // 2].t - SAMPLE_S / 2
    samples = [sample for sample in run.samples if start <= sample.t <= start + SAMPLE_S]
    rows: dict[str, list[tuple[float, ...]]] = {
        schema.SAMPLE_ODOMETRY.name: [s[:8] for s in samples if isinstance(s, Odometry)]
    }
    for i, (group, names) in enumerate(manifest.channels.items()):
        rows[schema.SAMPLE_GROUP.numbered(i).name] = [
            (s.t, *(s.values[s.names.index(n)] if n in s.names else np.nan for n in names))
            for s in samples
            if isinstance(s, Channels) and s.group == group
        ]
    tables = {
        name: np.where(np.isfinite(table), table, ABSENT) for name, table in rows.items() if table
    }
    if manifest.camera:
        first = next(s for run in runs for s in run.samples if isinstance(s, Thumbnail))
        frames = [s for s in samples if isinstance(s, Thumbnail)] or [first._replace(t=start)]
        # In pairs, as the optical flow needs two in a row.
        every = max(ceil(2 * len(frames) / MOST_FRAMES), 2)
        times, pixels = zip(*(f for i, f in enumerate(frames) if i % every < 2), strict=True)
        tables |= schema.SAMPLE_FRAMES.write(schema.SampleFrames(np.array(times), np.array(pixels)))
    return tables


def summary_of(ticks: Ticks, labels: Array, unseen: Array) -> Summary:
    """The part that the recordings alone give."""
    rows = np.arange(len(ticks))[:: ceil(len(ticks) / MOST_TRACK)]
    seconds = np.bincount(labels[labels >= 0], ticks.dt[labels >= 0])
    summary = Summary(seconds, np.array(held_out_seconds(ticks, unseen)))
    if any(ticks.motions):
        track = np.c_[
            ticks.table("place", 2, False)[rows][:, [0, 1, 4, 5]], ticks.run[rows], labels[rows]
        ]
        summary = summary._replace(track=track[np.isfinite(track).all(1)])
    if len(rows := ticks.framed(1)):
        most = LEARNED_BYTES // np.asarray(ticks.frames[rows[0]]).size
        rows = rows[:: ceil(len(rows) / max(most, 1))]
        frames = np.array([ticks.frames[row] for row in rows])
        summary = summary._replace(frames=frames, unseen=unseen[rows])
    return summary
