"""The loop: a source of ticks, the monitor, and whoever takes the verdicts."""

from collections.abc import Iterable, Iterator
from typing import Protocol, TypeVar

from edge_sa.estimation.inputs import Sample
from edge_sa.monitor import Monitor
from edge_sa.runtime.budget import Budget
from edge_sa.values import Reading, Shed, Verdict

FRAME_WAIT = 1.6  # ticks after a frame before the loop goes on without the next
LONGEST_GAP_S = 10.0  # of a recording's silence that gets verdicts; the rest is skipped
ROUNDING_S = 1e-6


class Timed(Protocol):
    @property
    def t(self) -> float: ...


Item = TypeVar("Item", bound=Timed)


def watch(
    monitor: Monitor, ticks: Iterable[tuple[float, list[Sample]]], budget: Budget | None = None
) -> Iterator[Verdict]:
    """Yield a verdict for each tick. Its `budget` covers what the caller does with it."""
    for t, samples in ticks:
        yield monitor.step(t, samples, budget.shed if budget else Shed.NOTHING)
        if budget:
            budget.finish(t)


def recorded_ticks(stream: Iterable[Item], tick_s: float) -> Iterator[tuple[float, list[Item]]]:
    """Group time-ordered samples into ticks: one for each frame, or else every `tick_s`."""
    pending: list[Item] = []
    due = None
    for sample in stream:
        due = sample.t if due is None else due
        silent_until = due + LONGEST_GAP_S
        while sample.t > due + ROUNDING_S:
            yield round(due, 6), pending
            pending, due = [], due + tick_s if due < silent_until else sample.t
        pending.append(sample)
        if not isinstance(sample, Reading):
            yield sample.t, pending
            pending, due = [], sample.t + FRAME_WAIT * tick_s
    if pending and due is not None:
        yield round(due, 6), pending
