"""Signals on data that their tables were not fitted to, from the monitor that will fly."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.ndimage import label

from edge_sa.bundle import Bundle
from edge_sa.bundle.tables import Tables
from edge_sa.calibration.data.runs import Collection, Thumbnail
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.calibration.model import Model
from edge_sa.calibration.vocabulary.route import graph_tables, went_alone
from edge_sa.detectors.motion import GLITCH_S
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
MOSTLY_ALONE = 0.6
LASTING_S = 60.0  # after which a jump is no glitch
RARE = 3  # fewer lasting jumps than this are faults of the recordings, and not the site's habit


class HeldOut(NamedTuple):
    """A row for each tick. A signal is NaN unless the tick was held out from its source."""

    values: Array  # of the signals
    usual: Array  # the same, but for what says nothing of how normal passes differ
    parts: Array  # with which it was held out
    alone: Array  # whether no other part went there

    @property
    def tests_route(self) -> bool:
        """The few places that one lap passes twice are no fair sample of a route."""
        return bool(self.alone.mean() <= MOSTLY_ALONE)


class ValidationReplay:
    """The runs with every frame encoded once, ready to be replayed many times."""

    def __init__(self, data: Collection, ticks: Ticks, bundle: Bundle) -> None:
        self._ticks, cache = ticks, data.cache
        encoder = (
            encoder_of(bundle, default_backend, edges=True) if bundle.manifest.camera else None
        )
        self.samples: list[list[Sample]] = []
        self.percepts: list[Percept | None] = []
        for run in data.runs:
            for _, samples in recorded_ticks(run.samples, bundle.manifest.tick_s):
                percept = None
                if encoder and samples and isinstance(frame := samples[-1], Thumbnail):
                    percept = encoder.encode(*frame)
                    percept = percept._replace(
                        places=cache.keep(percept.places),
                        picture=cache.keep(percept.picture),
                        patches=None if percept.patches is None else cache.keep(percept.patches),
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
) -> HeldOut:
    """The camera's signals come from the frames that the network never saw. The rest come from
    each recording in turn, with tables that `refit` has fitted to the others."""
    signals = signals_of(model.manifest)
    names, sources = [s.name for s in signals], np.array([s.source for s in signals])
    values = np.full((len(ticks), len(signals)), np.nan)

    def record(bundle: Bundle, wanted: Array, columns: Array) -> None:
        for row, verdict in validation.verdicts(bundle, wanted):
            values[row, columns] = np.array([verdict.signals[name] for name in names])[columns]

    if model.manifest.camera:
        record(model.bundle(), unseen_frames, sources == "camera")
    parts, info = ticks.held_out_parts(FOLDS), model.manifest.odometry
    alone = np.zeros(len(ticks), bool)
    for part in np.unique(parts) if (sources != "camera").any() else ():
        held = parts == part
        tables = {**refit(np.where(held, -1, labels)), **graph_tables(ticks, info, ~held)}
        record(model.with_tables(tables).bundle(), held, sources != "camera")
        if info and info.route:
            alone |= went_alone(ticks, info, held)
    result, place = HeldOut(values, values.copy(), parts, alone), sources == "place"
    if not result.tests_route:
        result.values[:, place] = result.usual[:, place] = np.nan
    result.usual[np.ix_(alone, place)] = np.nan
    if info:
        jump = result.usual[:, names.index("jump")]
        jump[_rare_jumps(jump, ticks, parts)] = np.nan
    return result


def _rare_jumps(seconds: Array, ticks: Ticks, parts: Array) -> Array:
    """The ticks of the jumps that were never undone, if there are few."""
    episodes, count = label(seconds > GLITCH_S)
    lasting = np.bincount(episodes, ticks.dt, count + 1) > LASTING_S
    ends = (np.diff(ticks.run, append=-1) != 0) | (np.diff(parts, append=-1) != 0)
    lasting[episodes[ends]] = True
    lasting[0] = False
    return np.asarray(lasting[episodes] & (lasting.sum() < RARE))


def in_sample_signals(model: Model, validation: ValidationReplay, wanted: Array) -> Array:
    """A row of signals for each tick, from the model that was fitted to it. NaN if not `wanted`."""
    names = [signal.name for signal in signals_of(model.manifest)]
    values = np.full((len(wanted), len(names)), np.nan)
    for row, verdict in validation.verdicts(model.bundle(), wanted):
        values[row] = [verdict.signals[name] for name in names]
    return values
