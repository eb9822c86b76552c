"""The alarms that each recording raises against a model, and limits, from the others."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge_sa.bundle.manifest import Manifest
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.calibration.limits.budget import wanted_limits
from edge_sa.calibration.limits.heldout import HeldOut
from edge_sa.detectors.registry import limits_of, signals_of
from edge_sa.estimation.evidence import Fusion
from edge_sa.estimation.verdict import blind_sources
from edge_sa.terminal import duration
from edge_sa.values import Array

MOST_LISTED = 4  # alarms of one recording


class Alarm(NamedTuple):
    recording: int
    t: float
    cause: str
    alone: bool  # whether no other recording went there

    def __str__(self) -> str:
        return f"{self.cause} at {self.t:.0f} s{' where no other went' if self.alone else ''}"


def false_alarms(manifest: Manifest, held: HeldOut, ticks: Ticks, budget: float) -> list[Alarm]:
    """The camera keeps the model's limits, as its frames are not held out by recording."""
    signals, alarms = signals_of(manifest), list[Alarm]()
    refitted = [signal for signal in signals if signal.cause and signal.source != "camera"]
    usual = held.usual[:, [signals.index(signal) for signal in refitted]]
    for part in np.unique(held.parts):
        others = held.parts != part
        recordings = len(np.unique(ticks.recording[others]))
        limits = wanted_limits(refitted, usual[others], ticks.dt[others], budget, recordings)
        (limits,) = limits_of(replace(manifest, limits={**manifest.limits, **limits}))
        for rows in ticks.spans():
            alarms += _onsets(Fusion(signals, limits), manifest, held, ticks, rows[~others[rows]])
    return sorted(alarms)


def _onsets(
    fusion: Fusion, manifest: Manifest, held: HeldOut, ticks: Ticks, rows: Array
) -> Iterator[Alarm]:
    names, before = [signal.name for signal in signals_of(manifest)], "normal"
    for row in rows.tolist():
        fusion.watch(True, blind_sources(() if ticks.motions[row] else ("stale:odometry",)))
        values = dict(zip(names, held.values[row].tolist(), strict=True))
        state, _, causes, _, _ = fusion.judge(values, ticks.dt[row])
        if state == "alarm" != before:
            yield Alarm(ticks.recording[row], ticks.t[row], causes[0], held.alone[row])
        before = state


def describe(alarms: Sequence[Alarm], paths: Sequence[Path], ticks: Ticks) -> list[str]:
    """A line for each recording that raised any. `paths` are in the order of `Ticks.recording`."""
    lines = []
    for number, seconds in enumerate(np.bincount(ticks.recording, ticks.dt)):
        if own := [str(alarm) for alarm in alarms if alarm.recording == number]:
            listed = [*own[:MOST_LISTED], "..."] if len(own) > MOST_LISTED else own
            lines.append(f"{paths[number]}: {len(own)} in {duration(seconds)}: {', '.join(listed)}")
    return lines


def tally(count: float, seconds: float) -> str:
    """So many alarms in so long."""
    if not count:
        return f"none in {duration(seconds)}"
    return f"{count:.0f} in {duration(seconds)}, which is {count * 3600 / seconds:.1f} an hour"
