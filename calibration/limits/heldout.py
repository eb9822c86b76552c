"""Signals on data that their tables were not fitted to, from the monitor that will fly."""

from collections.abc import Callable, Iterator

import numpy as np

from edge_sa.bundle import Bundle
from edge_sa.bundle.tables import Tables
from edge_sa.calibration.data.runs import Collection, Thumbnail
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.calibration.model import Model
from edge_sa.detectors.registry import signals_of
from edge_sa.estimation.inputs import Sample
from edge_sa.estimation.memory import encoder_of
from edge_sa.monitor import Monitor
from edge_sa.perception.backends import default_backend
from edge_sa.perception.encoder import Percept
from edge_sa.runtime.loop import recorded_ticks
from edge_sa.values import Array, Verdict

FOLDS = 5
LEAD_IN_S = 15.0  # replayed before held-out ticks, so that the filters have settled
RELATIVE_LEAD_IN_S = 90.0  # and so that the route has been found
SUPPORT = 0.25  # of a cluster's ticks that must lie outside a fold for its place to be judged


class ValidationReplay:
    """The runs with every frame encoded once, ready to be replayed many times."""

    def __init__(self, data: Collection, ticks: Ticks, bundle: Bundle) -> None:
        self._ticks, cache = ticks, data.cache
        encoder = encoder_of(bundle, default_backend) if bundle.manifest.camera else None
        self.samples: list[list[Sample]] = []
        self.percepts: list[Percept | None] = []
        for run in data.runs:
            for _, samples in recorded_ticks(run.samples, bundle.manifest.tick_s):
                percept = None
                if encoder and samples and isinstance(frame := samples[-1], Thumbnail):
                    percept = encoder.encode(*frame)
                    percept = percept._replace(
                        places=cache.keep(percept.places), picture=cache.keep(percept.picture)
                    )
                readings = [sample for sample in samples if not isinstance(sample, Thumbnail)]
                self.samples.append([*readings, percept] if percept else [*readings])
                self.percepts.append(percept)

    def spans(self, wanted: Array, lead_in_s: float) -> Iterator[Array]:
        """Unbroken spans of ticks that cover those `wanted`, each with its lead-in."""
        ticks = self._ticks
        for rows in ticks.spans():
            times = np.r_[ticks.t[rows[wanted[rows]]], np.inf]
            rows = rows[times[np.searchsorted(times, ticks.t[rows])] - ticks.t[rows] <= lead_in_s]
            yield from filter(len, np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1))

    def verdicts(self, bundle: Bundle, wanted: Array) -> Iterator[tuple[int, Verdict]]:
        """The verdict at each wanted tick at which the monitor judges."""
        info = bundle.manifest.odometry
        lead_in_s = RELATIVE_LEAD_IN_S if info and info.frame == "relative" else LEAD_IN_S
        times = self._ticks.t.tolist()
        for rows in self.spans(wanted, lead_in_s):
            monitor = Monitor(bundle)
            for row in rows.tolist():
                verdict = monitor.step(times[row], self.samples[row])
                if (
                    wanted[row]
                    and verdict.state != "no_data"
                    and monitor.judgement.state != "starting"
                ):
                    yield row, verdict


def held_out_signals(
    model: Model,
    validation: ValidationReplay,
    ticks: Ticks,
    labels: Array,
    refit: Callable[[Array], Tables],
    unseen_frames: Array,
) -> Array:
    """A row of signals for each tick, each NaN unless the tick was held out from its source.

    The camera's signals come from the frames that the network never saw. The rest come from
    stretches of time, each in turn left out of `refit`.
    """
    signals = signals_of(model.manifest)
    names, sources = [s.name for s in signals], np.array([s.source for s in signals])
    values = np.full((len(ticks), len(signals)), np.nan)

    def record(bundle: Bundle, wanted: Array, columns: Array) -> None:
        for row, verdict in validation.verdicts(bundle, wanted):
            values[row, columns] = np.array([verdict.signals[name] for name in names])[columns]

    if model.manifest.camera:
        record(model.bundle(), unseen_frames, sources == "camera")
    if (sources == "camera").all():
        return values
    folds, counts = ticks.folds(FOLDS), np.bincount(labels + 1)
    for fold in range(FOLDS):
        held = folds == fold
        refitted = model.with_tables(refit(np.where(held, -1, labels)))
        record(refitted.bundle(), held, sources != "camera")
        info = model.manifest.odometry
        if info and info.route:
            # A place that only this fold visits says nothing about how passes differ.
            alone = np.bincount(labels[~held] + 1, minlength=len(counts)) < SUPPORT * counts
            values[np.ix_(held & alone[labels + 1], sources == "place")] = np.nan
    return values


def in_sample_signals(model: Model, validation: ValidationReplay, wanted: Array) -> Array:
    """A row of signals for each tick, from the model that was fitted to it. NaN if not `wanted`."""
    names = [signal.name for signal in signals_of(model.manifest)]
    values = np.full((len(wanted), len(names)), np.nan)
    for row, verdict in validation.verdicts(model.bundle(), wanted):
        values[row] = [verdict.signals[name] for name in names]
    return values
