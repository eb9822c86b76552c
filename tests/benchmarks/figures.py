"""Timing, and rows of a table of targets."""

import time
from typing import NamedTuple

import numpy as np


class Figure(NamedTuple):
    name: str
    target: float | None
    value: float
    worst: object  # min or max: which of several values counts
    detail: str = ""

    @property
    def goal(self):
        if self.target is None:
            return ""
        return f"{'>=' if self.worst is min else '<='} {self.target:g}"

    def meets_target(self, value):
        if self.target is None:
            return True
        return value >= self.target if self.worst is min else value <= self.target

    def shown(self, value):
        return f"{value:.3g}" + ("" if self.meets_target(value) else " (missed)")


def at_least(name, target, value, detail=""):
    return Figure(name, target, value, min, detail)


def at_most(name, target, value, detail=""):
    return Figure(name, target, value, max, detail)


def median_us(step, inputs, repeats=3):
    """The best of several medians, as the peers' own harness takes it."""
    medians = []
    for _ in range(repeats):
        times = []
        for arguments in inputs:
            start = time.perf_counter_ns()
            step(*arguments)
            times.append(time.perf_counter_ns() - start)
        medians.append(np.median(times) / 1e3)
    return min(medians)


def medians_us(pair, inputs, stretch=40):
    """Two steps' medians, over the stretch of inputs with the median ratio. They take turns, so
    that a busy spell slows both."""
    parts = [inputs[i : i + stretch] for i in range(0, len(inputs), stretch)]
    times = [[median_us(step, part, 1) for step in pair] for part in parts]
    return sorted(times, key=lambda both: both[0] / both[1])[len(times) // 2]


def print_row(*cells, header=False):
    print("|", " | ".join(cells), "|", flush=True)
    if header:
        print("|---" * len(cells) + "|")
