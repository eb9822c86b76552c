"""A few seconds of input that travel with the model, for the bundle's self-check."""

from math import ceil

import numpy as np

from edge_sa.calibration.runs import Run, Thumbnail
from edge_sa.manifest import Manifest
from edge_sa.selfcheck import ABSENT
from edge_sa.tables import Tables, prefixed
from edge_sa.values import Channels, Odometry

SAMPLE_S = 4.0
MOST_FRAMES = 12


def sample_tables(runs: list[Run], manifest: Manifest) -> Tables:
    """From the middle of the longest of the runs that have the most sensors."""
    run = max(runs, key=lambda run: (len(times := run.times()), "frames" in times, run.seconds))
    start = run.samples[len(run.samples) // 2].t - SAMPLE_S / 2
    samples = [sample for sample in run.samples if start <= sample.t <= start + SAMPLE_S]
    rows: dict[str, list[tuple[float, ...]]] = {
        "odometry": [s[:8] for s in samples if isinstance(s, Odometry)]
    }
    for i, (group, names) in enumerate(manifest.channels.items()):
        rows[f"group{i}"] = [
            (s.t, *(s.values[s.names.index(n)] if n in s.names else np.nan for n in names))
            for s in samples
            if isinstance(s, Channels) and s.group == group
        ]
    tables = {
        name: np.where(np.isfinite(table), table, ABSENT) for name, table in rows.items() if table
    }
    if manifest.camera:
        frames = [s for s in samples if isinstance(s, Thumbnail)] or [
            next(s for run in runs for s in run.samples if isinstance(s, Thumbnail))._replace(
                t=start
            )
        ]
        times, pixels = zip(*frames[:: ceil(len(frames) / MOST_FRAMES)], strict=True)
        tables |= {"frame_t": np.array(times), "frames": np.array(pixels)}
    return prefixed("sample", **tables)
