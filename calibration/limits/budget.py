"""Alarm limits from held-out signals, for a budget of false alarms per hour."""

import logging
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from edge_sa.bundle.manifest import Limits
from edge_sa.estimation.evidence import ALARM, LONGEST_TICK_S, cusum
from edge_sa.estimation.signals import Signal
from edge_sa.values import Array

STRETCH_S = 20.0  # shorter when there is too little data for LEAST_STRETCHES
LEAST_STRETCHES = 8
LEAST_HELD_OUT_S = 3.0
EPISODE = 5  # stretches, within which there is one alarm
SEEN = 0.5  # share of the budget for alarms in the recordings; the rest is for the fitted tails
SAME_ALARM_S = 30.0  # between two signals' episodes
UNLIKELY = 0.01  # the chance that normal data holds an episode that is taken for an anomaly
WORTH = 0.08  # share by which a limit must fall, for one more alarm in the recordings
BISECTIONS = 14
MARGIN = 1.0  # limits widen by 1 + MARGIN / (1 + recordings), as one day shows nothing of the next
GUMBEL_SCALE = np.sqrt(6) / np.pi  # for each standard deviation

log = logging.getLogger(__name__)


class Choice(NamedTuple):
    """A signal's span from typical to limit without its 0, 1, 2... highest episodes."""

    spans: Array
    times: Array  # of those episodes, highest first


def calibrate(
    signals: Sequence[Signal], values: Array, dt: Array, budget: float, recordings: int
) -> Limits:
    """Each signal's typical value and limit. `values` is NaN except where it was held out."""
    limits = dict(wanted_limits(signals, values, dt, budget, recordings))
    for signal in signals:
        if signal.name not in limits:
            continue
        usable = signal.usable_limit(limits[signal.name])
        if usable != limits[signal.name] and signal.cause:
            log.warning(
                "%s was often high in the recordings, and may raise false alarms", signal.name
            )
        limits[signal.name] = usable or limits[signal.name]
    for word in {signal.alike for signal in signals} - {""}:
        names = [s.name for s in signals if s.alike == word and s.name in limits]
        limits |= dict.fromkeys(names, max((limits[n] for n in names), key=max, default=(0, 0)))
    return limits


def wanted_limits(
    signals: Sequence[Signal], values: Array, dt: Array, budget: float, recordings: int
) -> Limits:
    """The same, whether or not a signal can reach its limit.

    Hours of data are rarely at hand, so a Gumbel tail is fitted to the limits at which each short
    stretch would just have raised an alarm. The causes share the budget equally.
    """
    causes = len({signal.cause for signal in signals} - {""})
    rate, margin = budget / max(causes, 1), 1 + MARGIN / (1 + recordings)
    typicals, choices, elapsed = {}, {}, np.cumsum(dt)
    allowed = round(dt[np.isfinite(values).any(1)].sum() / 3600 * budget * SEEN)
    for signal, column in zip(signals, values.T, strict=True):
        known = np.isfinite(column)
        if dt[known].sum() >= LEAST_HELD_OUT_S:
            typicals[signal] = typical = float(np.median(column[known]))
            most = allowed if signal.cause else 0
            fitted, seen, at = _spans(signal, column[known] - typical, dt[known], rate, most)
            spans = np.maximum(margin * fitted, seen) * (not signal.fixed)
            least = max(signal.least, (signal.times - 1) * typical)
            choices[signal] = Choice(np.maximum(spans, least), elapsed[known][at])
    spent = _spend(choices, allowed).items()
    return {signal.name: (typicals[signal], typicals[signal] + span) for signal, span in spent}


def _spans(signal: Signal, excess: Array, dt: Array, rate: float, most: int) -> tuple[Array, ...]:
    """From typical to limit, if the 0 to `most` highest episodes are taken for true anomalies:
    for a `rate` of alarms an hour, and for none in the rest. Also a tick of each episode."""
    count = min(max(round(dt.sum() / STRETCH_S), LEAST_STRETCHES), len(dt))
    critical = _critical_spans(signal, excess, float(np.median(dt)), count)
    around = maximum_filter1d(critical, EPISODE)
    _, first = np.unique(-critical, return_index=True)
    peaks = first[critical[first] == around[first]][: most + 1]
    kept = [critical[around <= critical[peak]] for peak in peaks]
    middles, scales = np.transpose([(own.mean(), GUMBEL_SCALE * own.std()) for own in kept])
    rarity = np.log(count * 3600 / dt.sum() / rate) - np.euler_gamma
    spans = np.array([middles + scales * rarity, critical[peaks]])
    # An episode is an anomaly only if the tail of the rest would hardly have reached it.
    reach = middles + scales * (np.log(count / UNLIKELY) - np.euler_gamma)
    spans[:, 1:][:, critical[peaks[:-1]] <= reach[1:]] = spans[:, :1]
    ticks = np.array_split(np.arange(len(dt)), count)
    return *spans, np.array([int(ticks[peak].mean()) for peak in peaks])


def _spend(choices: dict[Signal, Choice], allowed: int) -> dict[Signal, float]:
    """Long recordings hold true anomalies, and one of them can make a signal blind. So the alarms
    that the budget allows in them go where each lowers a limit most. Signals share an alarm."""
    dropped, alarms = dict.fromkeys(choices, 0), list[float]()
    while True:
        offers = []
        for signal, (spans, times) in choices.items():
            added = list[float]()
            for count in range(dropped[signal] + 1, len(spans)):
                if all(abs(times[count - 1] - t) > SAME_ALARM_S for t in (*alarms, *added)):
                    added = [*added, times[count - 1]]
                if len(alarms) + len(added) <= allowed:
                    gain = np.log(spans[dropped[signal]] / spans[count]) / max(len(added), 1)
                    offers.append((gain, signal, count, added))
        best = max(offers, key=lambda offer: offer[0], default=None)
        if not best or best[0] < WORTH:
            return {signal: float(own.spans[dropped[signal]]) for signal, own in choices.items()}
        _, signal, dropped[signal], added = best
        alarms += added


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
