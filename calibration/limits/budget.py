"""Alarm limits from held-out signals, for a budget of false alarms per hour."""

import logging
from collections.abc import Collection, Sequence

import numpy as np

from edge_sa.bundle.manifest import Limits
from edge_sa.estimation.evidence import ALARM, LONGEST_TICK_S, cusum
from edge_sa.estimation.signals import Signal
from edge_sa.values import Array

STRETCH_S = 20.0  # shorter when there is too little data for LEAST_STRETCHES
LEAST_STRETCHES = 8
LEAST_HELD_OUT_S = 3.0
BISECTIONS = 14
MARGIN = 1.0  # limits widen by 1 + MARGIN / (1 + recordings), as one day shows nothing of the next
GUMBEL_SCALE = np.sqrt(6) / np.pi  # for each standard deviation

log = logging.getLogger(__name__)


def calibrate(
    signals: Sequence[Signal], values: Array, dt: Array, budget: float, recordings: int
) -> Limits:
    """Each signal's typical value and limit. `values` is NaN except where it was held out.

    Hours of data are rarely at hand, so a Gumbel tail is fitted to the limits at which each short
    stretch would just have raised an alarm. The causes share the budget equally.
    """
    causes = len({signal.cause for signal in signals} - {""})
    limits = {}
    for signal, column in zip(signals, values.T, strict=True):
        known = np.isfinite(column)
        seconds = dt[known].sum()
        if seconds < LEAST_HELD_OUT_S:
            continue
        typical = float(np.median(column[known]))
        count = min(max(round(seconds / STRETCH_S), LEAST_STRETCHES), known.sum())
        critical = _critical_spans(signal, column[known] - typical, np.median(dt[known]), count)
        rarity = np.log(count * 3600 / seconds * causes / budget)
        tail = critical.mean() + GUMBEL_SCALE * critical.std() * (rarity - np.euler_gamma)
        span = (1 + MARGIN / (1 + recordings)) * max(tail, critical.max())
        span = max(0.0 if signal.fixed else span, signal.least, (signal.times - 1) * typical)
        wanted = typical, typical + float(span)
        limits[signal.name] = usable = signal.usable_limit(wanted) or wanted
        if usable != wanted:
            log.warning(
                "%s was often high in the recordings, and may raise false alarms", signal.name
            )
    return limits


def widened(limits: Limits, signals: Sequence[Signal]) -> Limits:
    """For a site that was filmed only once: held-out frames then say little about another day."""
    scenic = {s.name for s in signals if s.source == "camera" and s.cause in ("scene", "sequence")}
    return {**limits, **doubled(limits, scenic)}


def doubled(limits: Limits, names: Collection[str]) -> Limits:
    """Those of these names, twice as far from their typical values."""
    return {name: (low, 2 * high - low) for name, (low, high) in limits.items() if name in names}


def _critical_spans(signal: Signal, excess: Array, dt: float, count: int) -> Array:
    """For each of `count` stretches, the span from typical to limit at which it just alarms."""
    stretches = np.array_split(excess, count)
    table = np.zeros((len(stretches[0]), count))
    for column, stretch in zip(table.T, stretches, strict=True):
        column[: len(stretch)] = stretch
    low, high = np.zeros(count), 2 * np.maximum(table.max(0), 0) + 1e-9
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        sums = cusum([signal] * count, np.zeros(count), middle)
        alarms = sums.peaks(table, min(dt, LONGEST_TICK_S)) >= ALARM
        low, high = np.where(alarms, middle, low), np.where(alarms, high, middle)
    return np.asarray(high)
