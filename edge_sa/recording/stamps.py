"""Time stamps in an unstated unit, or too coarse for their sensor's rate."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from operator import itemgetter
from pathlib import Path
from statistics import median, median_high
from typing import Any

from edge_sa.errors import InputError

PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
UNIX_S = 1e9, 4e9  # the years 2001 to 2096
FASTEST_STEP_S, SLOWEST_STEP_S = 5e-4, 3.0  # a sensor's usual step
LOGGER_STEP_S = 60.0  # up to which a step may be the seconds of a logger that is too slow
UNIX_STEP_S = 600.0  # the same, for what looks like Unix time
SPREADSHEET_DAYS = 36_000, 72_000  # the same years, as Excel counts
FEWEST_STEPS = 3  # needed to judge the usual step
STUCK_ROWS = 20  # with one time show that it never advances
COARSE = 0.2  # share of the new readings that have the time of the one before

log = logging.getLogger(__name__)


def is_unix(seconds: float) -> bool:
    """Whether a time is probably counted from 1970."""
    return UNIX_S[0] <= seconds < UNIX_S[1]


def per_second(
    path: Path,
    times: Sequence[float],
    unit: float,
    *,
    steady: bool,
    guess: bool,
    usual: float = 0.0,
) -> float:
    """How many of these times' units make a second. `unit` is in seconds, or 0 if not stated.

    Unix time shows its unit by its size. With `guess`, it is else the `usual` count of the files
    beside it, or that of the one unit that fits its step.
    """
    steps = [b - a for a, b in pairwise(times) if b != a]
    step = median(steps) if len(steps) >= FEWEST_STEPS else 0.0
    if step < 0:
        raise InputError(f"{path}: time runs backward; sort the rows by t, oldest first")
    if steady and len(times) >= STUCK_ROWS and not steps:
        raise InputError(f"{path}: its time never advances; save the times with every digit")
    count = round(1 / unit) if 0 < unit < 1 else 1 / (unit or 1)
    if not unit and times:
        count = _count(path, median(times), step, guess, usual)
    if steady and step / count > SLOWEST_STEP_S:
        raise InputError(
            f"{path}: t advances by {step:g} a row, as milliseconds would; name its unit with "
            f"--time-unit, or remove a sensor that is slower than one row in {SLOWEST_STEP_S:g} s"
        )
    return count


def _count(path: Path, middle: float, step: float, guess: bool, usual: float) -> float:
    for count in PER_SECOND.values():
        if is_unix(middle / count) and step / count <= UNIX_STEP_S:
            return count
    if guess and SPREADSHEET_DAYS[0] < middle < SPREADSHEET_DAYS[1] and 0 < step < FASTEST_STEP_S:
        raise InputError(f"{path}: its time looks like a spreadsheet's days; save it as ISO dates")
    if guess and usual:
        return usual
    if not guess or step <= SLOWEST_STEP_S:
        return 1.0
    fitting = [
        name
        for name, count in PER_SECOND.items()
        if FASTEST_STEP_S <= step / count <= (LOGGER_STEP_S if name == "s" else SLOWEST_STEP_S)
    ]
    if len(fitting) > 1:
        raise InputError(
            f"{path}: its time advances by {step:g} a row, which may be {' or '.join(fitting)}; "
            "name the unit with --time-unit"
        )
    if not fitting:
        return 1.0
    log.info("%s: its time is taken to be in %s; --time-unit overrides that", path, fitting[0])
    return PER_SECOND[fitting[0]]


def is_hhmmss(times: Iterable[float]) -> bool:
    """Whether numbers are times of day such as 221320.5, which leap from 59 seconds to 00."""
    for before, t in pairwise(times):
        if not (0 <= t < 240_000 and t % 100 < 60 and t % 10_000 < 6000):
            return False
        if before % 100 > 60 - SLOWEST_STEP_S and t > before and t % 100 < SLOWEST_STEP_S:
            return True
    return False


def is_coarse(times: Sequence[float], changed: Sequence[bool]) -> bool:
    """Whether new readings often lack a new time. `changed` is for each row but the first."""
    stuck = [a == b for (a, b), new in zip(pairwise(times), changed, strict=True) if new]
    return sum(stuck) > max(COARSE * len(stuck), 1)


def coarse_tick(times: Sequence[float], changed: Sequence[bool]) -> tuple[float, int]:
    """The step of a clock that is too coarse, and the usual rows in each; or else 0 and 1."""
    steps = [b - a for a, b in pairwise(times) if b > a]
    if not (steps and is_coarse(times, changed)):
        return 0.0, 1
    return median(steps), median_high(len(list(rows)) for _, rows in groupby(times))


def spread(items: Iterable[Any], tick: float, usual: int) -> Iterator[Any]:
    """Share each `tick` evenly among the tuples that begin with its time.

    The first and the last tick may be cut short, so their rows keep the `usual` pace.
    """
    if not tick:
        yield from items
        return
    ticks = ((t, list(rows)) for t, rows in groupby(items, itemgetter(0)))
    current, is_first = next(ticks, None), True
    while current:
        (t, rows), current = current, next(ticks, None)
        slots = max(len(rows), usual) if is_first or not current else len(rows)
        length = min(tick, current[0] - t) if current and current[0] > t else tick
        for slot, row in enumerate(rows, slots - len(rows) if is_first else 0):
            yield t + length * slot / slots, *row[1:]
        is_first = False
