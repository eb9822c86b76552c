"""Driving a monitor with simulated samples."""

from edge_sa.calibration.evaluation import score
from edge_sa.loop import recorded_ticks, watch
from edge_sa.monitor import Monitor


def verdicts(bundle, stream, **options):
    ticks = recorded_ticks(stream, bundle.manifest.tick_s)
    return list(watch(Monitor(bundle, **options), ticks))


def scored(bundle, drive, **options):
    return score(verdicts(bundle, drive.stream(), **options), drive.labels())


def between(found, start, end):
    chosen = [verdict for verdict in found if start <= verdict.t <= end]
    assert chosen
    return chosen


def states(found):
    return {verdict.state for verdict in found}


def changed(stream, kind, change):
    """Apply `change` to the samples of one kind; those for which it gives None are dropped."""
    return filter(None, (change(s) if isinstance(s, kind) else s for s in stream))
