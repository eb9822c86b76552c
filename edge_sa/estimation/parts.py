"""Naming the part that is at fault."""

from collections.abc import Mapping, Sequence
from math import exp, isnan

from edge_sa.bundle.manifest import Limits
from edge_sa.estimation.evidence import Judgement
from edge_sa.estimation.signals import Signal
from edge_sa.estimation.state import Stateful

ONSET_S = 1.0  # over which a fault shows its part; later, a failed motor upsets all the others


class Parts(Stateful):
    """For each cause, the part whose signal was highest at the onset."""

    STATE = ("_blame", "_ages", "_words")

    def __init__(self, signals: Sequence[Signal], limits: Limits) -> None:
        self._signals = {s.name: s for s in signals if s.part and s.name in limits}
        self._spans = {name: limits[name][1] - limits[name][0] for name in self._signals}
        self._blame: dict[str, float] = {}
        self._ages: dict[str, float] = {}  # of each cause's evidence
        self._words: dict[str, str] = {}

    def step(self, dt: float, values: Mapping[str, float], judgement: Judgement) -> tuple[str, ...]:
        """In the order of the causes."""
        if not (judgement.active or self._ages):
            return ()
        holding = [self._signals[name] for name in sorted(judgement.active & self._signals.keys())]
        causes = {*judgement.causes, *(signal.cause for signal in holding)}
        self._ages = {cause: self._ages.get(cause, 0.0) + dt for cause in causes}
        blame = {n: own for n, own in self._blame.items() if self._signals[n].cause in causes}
        words = {name: self._words[name] for name in blame}
        for signal in holding:
            name, weight = signal.name, dt * exp(-self._ages[signal.cause] / ONSET_S)
            if not isnan(value := values[name]):
                blame[name] = blame.get(name, 0.0) + weight * value / self._spans[name]
                if value >= self._spans[name] or name not in words:
                    words[name] = signal.part.format(value)
        self._blame, self._words = blame, words
        named = {self._signals[n].cause: words[n] for n in sorted(blame, key=blame.__getitem__)}
        return tuple(named[cause] for cause in judgement.causes if cause in named)
