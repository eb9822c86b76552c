"""Counts, rates, gaps and extent of a recording."""

from array import array
from collections import Counter, defaultdict
from math import inf, isfinite
from typing import Any, NamedTuple

import numpy as np

from edge_sa.recording.reader import Recording
from edge_sa.values import Channels, Engagement, Frame, Odometry

GAP_STEPS = 5.0  # a gap is longer than this many usual steps...
GAP_S = 0.5  # ...and than this
DECIMALS = 6


class Needs(NamedTuple):
    """What learning asks of each sensor, and how it divides engaged time into runs."""

    seconds: float
    samples: int
    gap_s: float
    shortest_run_s: float


class _Runs:
    """Each sensor's steps within the runs that learning would keep."""

    def __init__(self, needs: Needs) -> None:
        self.steps: Counter[str] = Counter()
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self._needs, self._start, self._latest = needs, inf, -inf
        self._run: dict[str, tuple[float, float, int]] = {}  # first time, last time and steps

    def add(self, sensor: str, t: float) -> None:
        if t - self._latest > self._needs.gap_s:
            self.end()
        first, last, steps = self._run.get(sensor, (t, t, 0))
        self._run[sensor] = first, t, steps + (t > last)
        self._start, self._latest = min(self._start, t), t

    def end(self) -> None:
        if self._latest - self._start >= self._needs.shortest_run_s:
            for sensor, (first, last, steps) in self._run.items():
                self.steps[sensor] += steps
                self.seconds[sensor] += last - first
        self._run, self._start = {}, inf

    def summary(self, recording: Recording) -> dict[str, Any]:
        """Odometry and the camera must each suffice. Without them, any one group will do."""
        self.end()
        needs = self._needs
        present = {"odometry": recording.has_odometry, "camera": recording.has_camera}
        leaders, short = [sensor for sensor, there in present.items() if there], {}
        for sensor in (*leaders, *recording.channels):
            samples, seconds = self.steps[sensor], self.seconds[sensor]
            if samples < needs.samples or seconds < needs.seconds:
                short[sensor] = {"samples": samples, "seconds": round(seconds, DECIMALS)}
        enough = not short.keys() & leaders if leaders else len(short) < len(recording.channels)
        enough = enough and not recording.missed_positions
        least = {"samples": needs.samples, "seconds": needs.seconds}
        return {
            "enough": enough,
            "needs": least,
            "short": short,
            "missed": recording.missed_positions,
        }


class _Sensor:
    def __init__(self) -> None:
        self.times = array("d")
        self.invalid = 0

    def add(self, t: float, valid: bool) -> None:
        if valid:
            self.times.append(t)
        else:
            self.invalid += 1

    def summary(self) -> dict[str, Any]:
        steps = np.diff(self.times)
        duration = float(steps.sum())
        usual = float(np.median(steps[steps > 0])) if duration else 0.0
        gaps = steps > max(GAP_S, GAP_STEPS * usual)
        running = steps[~gaps]
        return {
            "samples": len(self.times),
            "invalid": self.invalid,
            "start_s": self.times[0] if self.times else None,
            "duration_s": round(duration, DECIMALS),
            "rate_hz": round(len(running) / float(running.sum()), DECIMALS) if duration else 0.0,
            "gaps": int(gaps.sum()),
            "longest_step_s": round(float(steps.max(initial=0.0)), DECIMALS),
        }


def summarise(recording: Recording, needs: Needs) -> dict[str, Any]:
    """Read every sample, and describe them in types that JSON can hold."""
    odometry, camera, runs, sensors = _Sensor(), _Sensor(), _Runs(needs), recording.sensors
    odometry.invalid = sensors.invalid
    groups: defaultdict[str, _Sensor] = defaultdict(_Sensor)
    ranges: dict[str, list[float]] = {}
    height = width = 0
    previous, duration, engaged_s, engaged = inf, 0.0, 0.0, True
    for sample in recording.stream():
        step, previous = max(sample.t - previous, 0.0), sample.t
        duration += step
        engaged_s += step if engaged else 0.0
        sensor = ""
        match sample:
            case Engagement():
                if not (engaged := sample.engaged):
                    runs.end()
            case Odometry():
                odometry.add(sample.t, valid := isfinite(sample.x) and isfinite(sample.y))
                if valid:
                    sensor = "odometry"
                    _widen(ranges, sample)
            case Channels():
                sensor = sample.group
                groups[sensor].add(sample.t, any(map(isfinite, sample.values)))
            case Frame():
                camera.add(sample.t, True)
                sensor, (height, width) = "camera", sample.image.shape[:2]
        if sensor and engaged:
            runs.add(sensor, sample.t)
    summary: dict[str, Any] = {
        "frame": recording.frame,
        "origin": recording.origin,
        "duration_s": round(duration, DECIMALS),
        "engaged_s": round(engaged_s, DECIMALS),
        "reboots": sensors.reboots,
        "source": sensors.source or None,
        "other_sources": sensors.other_sources,
    }
    if recording.has_odometry or sensors.invalid:
        summary["odometry"] = odometry.summary() | {
            "fields": [name for name in Odometry._fields if name in ranges],
            "extent_m": {name: ranges[name] for name in "xyz" if name in ranges},
        }
    if recording.has_camera:
        summary["camera"] = camera.summary() | {"width": width, "height": height}
    summary["channels"] = {
        group: groups[group].summary() | {"names": names}
        for group, names in recording.channels.items()
    }
    summary["labels"] = dict(Counter(label.kind for label in recording.labels()))
    summary["passed_over"] = [{"name": own.name, "why": own.why} for own in sensors.passed_over]
    summary["learning"] = runs.summary(recording)
    return summary


def _widen(ranges: dict[str, list[float]], sample: Odometry) -> None:
    for name, value in zip(Odometry._fields[1:], sample[1:], strict=True):
        if name != "resets" and isfinite(value):
            if not (ends := ranges.get(name)):
                ranges[name] = [value, value]
            elif value < ends[0]:
                ends[0] = value
            elif value > ends[1]:
                ends[1] = value
