"""What a model can detect, found by adding detours, stops and overspeed to its recordings."""

from collections.abc import Callable, Iterator, Sequence
from math import inf, nan, sqrt
from typing import NamedTuple

import numpy as np

from edge_sa.bundle import Bundle
from edge_sa.calibration.data.runs import Run
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.calibration.limits.heldout import RELATIVE_LEAD_IN_S
from edge_sa.estimation.health import sensors_of
from edge_sa.estimation.odometry import MOVING
from edge_sa.monitor import Monitor
from edge_sa.runtime.loop import recorded_ticks
from edge_sa.values import Array, Odometry

PLACES, TRIES = 5, 3  # and for each, to find a start from which the recording itself is normal
LEAD_IN_S, RAMP_S, HOLD_S, BRAKING_S = 8.0, 5.0, 10.0, 1.0
DETOURS_M, OVERSPEEDS = (0.1, 200.0), (0.02, 2.0)  # the least and the most that are tried
BISECTIONS = 6
LONGEST_STOP_S, LONGEST_WAITS = 60.0, 4.0  # that is tried, and times the route's usual wait on top
CHORD_S = 1.0  # either way, across which a detour lies


class Smallest(NamedTuple):
    """That raise an alarm at one place: inf if none that was tried did, and NaN if none was."""

    detour_m: float
    stop_s: float  # from the start of braking
    overspeed: float  # as a share of the recorded speed


def sensitivity(bundle: Bundle, runs: Sequence[Run], ticks: Ticks) -> Array:
    """A row of `Smallest` for each of a few places, by the odometry alone."""
    info, found = bundle.manifest.odometry, list[Smallest]()
    if info:
        others = sensors_of(bundle.manifest).keys() - {"odometry", "height", "heading"}
        monitor = Monitor(bundle, left_out=others)
        fresh, longest_s = monitor.save(), LONGEST_STOP_S
        longest_s += LONGEST_WAITS * info.site.wait_s if info.site and info.route else 0.0
        lead_in_s = RELATIVE_LEAD_IN_S if info.frame == "relative" and info.route else LEAD_IN_S
        for rows in _starts(ticks, MOVING * info.speed, lead_in_s):
            for row in rows:
                monitor.load(fresh)
                trial = _Trial(monitor, runs[ticks.run[row]], ticks.t[row], lead_in_s)
                if trial.is_normal:
                    detour_m = _least(trial.detour, *DETOURS_M) if info.route else nan
                    overspeed = _least(trial.overspeed, *OVERSPEEDS)
                    found.append(Smallest(detour_m, trial.stop(longest_s), overspeed))
                    break
    return np.reshape(found, (-1, len(Smallest._fields)))


def describe(found: Array) -> list[str]:
    """A line for each kind of event, from the rows of `sensitivity`."""
    if not len(found):
        return []
    detours, stops, overspeeds = found.T
    held = f"held for {HOLD_S:.0f} s"
    return [
        f"a detour, {held}: {_sizes(detours, ' m')}",
        f"a stop: {_sizes(stops, ' s')}",
        f"overspeed, {held}: {_sizes(100 * overspeeds, '%')}",
    ]


def _sizes(sizes: Array, unit: str) -> str:
    if np.isnan(sizes).any():
        return "not judged, as there is no route"
    if np.isinf(sizes).all():
        return "raises no alarm"
    ranked = np.sort(sizes[np.isfinite(sizes)])
    least, middle, most = (
        f"{float(f'{size:.2g}'):g}{unit}" for size in ranked[[0, len(ranked) // 2, -1]]
    )
    text = f"an alarm from {middle}"
    if least != most:
        text += f" ({least} to {most}, by the place)"
    if missed := len(sizes) - len(ranked):
        text += f", but none at {missed} of {len(sizes)} places"
    return text


def _starts(ticks: Ticks, slowest: float, lead_in_s: float) -> Iterator[Array]:
    """For each of the places, some ticks from which the vehicle keeps going for a whole event.

    A glitch in the recording would make a smaller event look enough.
    """
    halts = np.cumsum(~(np.abs(ticks.column("velocity")) > slowest)).astype(float)
    jumps = np.cumsum(np.abs(np.diff(ticks.column("leaps"), prepend=0)) > 0).astype(float)
    usable = ticks.later(halts, RAMP_S + HOLD_S) == halts
    usable &= np.isfinite(ticks.later(halts, -lead_in_s))
    usable &= ticks.later(jumps, RAMP_S + HOLD_S + CHORD_S) == ticks.later(jumps, -LEAD_IN_S)
    for part in filter(len, np.array_split(np.flatnonzero(usable), PLACES)):
        yield part[len(part) * np.arange(1, 2 * TRIES, 2) // (2 * TRIES)]


def _least(alarms: Callable[[float], bool], low: float, most: float) -> float:
    high = most
    for _ in range(BISECTIONS):
        middle = sqrt(low * high)
        low, high = (low, middle) if alarms(middle) else (middle, high)
    return high if high < most or alarms(most) else inf


class _Trial:
    """One place of a run, from which the monitor goes on again and again."""

    def __init__(self, monitor: Monitor, run: Run, start: float, lead_in_s: float) -> None:
        assert monitor.manifest.odometry
        self._monitor, self._start = monitor, start
        self._period_s = monitor.manifest.odometry.period_s
        end = start + (1 + OVERSPEEDS[1]) * (RAMP_S + HOLD_S)
        own = [s for s in run.samples if isinstance(s, Odometry) and start - lead_in_s < s.t < end]
        self._table = np.array([sample[:8] for sample in own])
        known = np.isfinite(self._table[:, 4])
        self._table[known, 4] = np.unwrap(self._table[known, 4])
        lead_in = recorded_ticks(
            self._samples(np.arange(-lead_in_s, 0, self._period_s)), self._tick_s
        )
        states = [monitor.step(*tick).state for tick in lead_in]
        self._saved = monitor.save()
        self._t = np.arange(0, RAMP_S + HOLD_S, self._period_s)
        self._ramp = (1 - np.cos(np.pi * np.minimum(self._t / RAMP_S, 1))) / 2
        self.is_normal = states[-1] == "normal" and not self.overspeed(0.0)

    @property
    def _tick_s(self) -> float:
        return self._monitor.manifest.tick_s

    def detour(self, metres: float) -> bool:
        """Whether it raises an alarm."""
        before, after = (self._at(self._t + s)[:, 1:3] @ [1, 1j] for s in (-CHORD_S, CHORD_S))
        left = 1j * np.exp(1j * np.angle(after - before))
        return self._alarm_s(self._samples(self._t, offset=metres * self._ramp * left)) < inf

    def overspeed(self, share: float) -> bool:
        """Whether it raises an alarm."""
        return self._alarm_s(self._samples(self._t, 1 + share * self._ramp)) < inf

    def stop(self, longest_s: float) -> float:
        """The seconds until the alarm."""
        t = np.arange(0, longest_s, self._period_s)
        return self._alarm_s(self._samples(t, np.maximum(1 - t / BRAKING_S, 0)))

    def _at(self, t: Array) -> Array:
        times = self._table[:, 0]
        return np.column_stack([np.interp(self._start + t, times, own) for own in self._table.T])

    def _samples(
        self, t: Array, rate: Array | float = 1.0, offset: Array | None = None
    ) -> Iterator[Odometry]:
        """The run from `t[0]` on, driven at so many times its speed and moved aside."""
        rates = np.broadcast_to(rate, t.shape)
        recorded = t[0] + (np.cumsum(rates) - rates[0]) * self._period_s
        rows = self._at(recorded)
        rows[:, 0] = self._start + t
        rows[:, 5:] *= rates[:, None]
        if offset is not None:
            rows[:, 1:3] += np.c_[offset.real, offset.imag]
            rows[:, 5:7] += np.gradient(np.c_[offset.real, offset.imag], t, axis=0)
        return (
            Odometry(*row) for row in rows[self._start + recorded < self._table[-1, 0]].tolist()
        )

    def _alarm_s(self, samples: Iterator[Odometry]) -> float:
        self._monitor.load(self._saved)
        verdicts = (self._monitor.step(*tick) for tick in recorded_ticks(samples, self._tick_s))
        return next((v.t - self._start for v in verdicts if v.state == "alarm"), inf)
