"""Counts, rates, gaps and extent of a recording."""

from array import array
from collections import Counter, defaultdict
from math import inf, isfinite
from typing import Any

import numpy as np

from edge_sa.recording.folder import Recording
from edge_sa.values import Channels, Engagement, Frame, Odometry

GAP_STEPS = 5.0  # a gap is longer than this many usual steps...
GAP_S = 0.5  # ...and than this
DECIMALS = 6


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


def summarise(recording: Recording) -> dict[str, Any]:
    """Read every sample, and describe them in types that JSON can hold."""
    odometry, camera = _Sensor(), _Sensor()
    groups: defaultdict[str, _Sensor] = defaultdict(_Sensor)
    ranges: dict[str, list[float]] = {}
    height = width = 0
    previous, duration, engaged_s, engaged = inf, 0.0, 0.0, True
    for sample in recording.stream():
        step, previous = max(sample.t - previous, 0.0), sample.t
        duration += step
        engaged_s += step * engaged
        match sample:
            case Engagement():
                engaged = sample.engaged
            case Odometry():
                odometry.add(sample.t, valid := isfinite(sample.x) and isfinite(sample.y))
                if valid:
                    _widen(ranges, sample)
            case Channels():
                groups[sample.group].add(sample.t, any(map(isfinite, sample.values)))
            case Frame():
                camera.add(sample.t, True)
                height, width = sample.image.shape[:2]
    summary: dict[str, Any] = {
        "frame": recording.frame,
        "origin": recording.origin,
        "duration_s": round(duration, DECIMALS),
        "engaged_s": round(engaged_s, DECIMALS),
    }
    if recording.has_odometry:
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
    return summary


def _widen(ranges: dict[str, list[float]], sample: Odometry) -> None:
    for name, value in zip(Odometry._fields[1:-1], sample[1:-1], strict=True):
        if isfinite(value):
            low, high = ranges.get(name, (value, value))
            ranges[name] = [min(low, value), max(high, value)]
