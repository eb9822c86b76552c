"""The rows of a table in time order, without those whose time can't be right."""

import logging
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from math import inf, isfinite, nan
from typing import Any, TypeVar

from edge_sa.recording.stamps import coarse_tick, is_hhmmss, per_second, spread
from edge_sa.recording.table import Row, Table

LOOK_AHEAD_ROWS = 8  # they vote on whether a time stamp has jumped ahead
LONE_S = 60.0  # a sensor's row this far from both its neighbours is wild
RESTART_S = 5.0  # a clock that stays this far behind...
RESTART_ROWS = 20  # ...for this many rows has restarted
FIXED_WIDTH_ROWS = 8  # with equally many decimals show that the next should have them too
CLOCK_ROWS = 10_000  # among which a minute ends
BACKWARD = "ran backward"

log = logging.getLogger(__name__)

# Time, position among the file's rows, and the row.
Stamped = tuple[float, int, Row]
Timed = TypeVar("Timed", bound=tuple[Any, ...])


def set_clock(table: Table, *, steady: bool, unit: float = 0.0, usual: float = 0.0) -> None:
    """Find the unit and the coarseness of a table's times. A `steady` table is a sensor's.

    `unit` is in seconds, for a header that states none. `usual` is as for `per_second`.
    """
    column, rows = table.columns["t"], table.first_rows
    timed = [(t, row) for row in rows if isfinite(t := table.seconds(row, column))]
    if 2 * len(timed) < len(rows):
        bad = next(row for row in rows if not isfinite(table.seconds(row, column)))
        raise table.error(
            bad.line,
            f"time {bad.cells[column]!r} is neither seconds like 1234.5 "
            "nor a date like 2024-01-31T12:00:00.5",
        )
    if table.appended or not timed:
        return
    times, is_date = [t for t, _ in timed], ":" in timed[0][1].cells[column]
    unit = 1.0 if is_date else table.scales.get("t", unit)
    guess = steady and table.names[column] != "t"
    stamps = (table.seconds(row, column) for row in islice(table.rows(), CLOCK_ROWS) if row.cells)
    if guess and not unit and is_hhmmss(stamps):
        table.is_hhmmss, unit = True, 1.0
        times = [table.seconds(row, column) for _, row in timed]
    table.per_second = per_second(table.path, times, unit, steady=steady, guess=guess, usual=usual)
    if steady:
        changed = [a.cells != b.cells for (_, a), (_, b) in pairwise(timed)]
        table.tick = coarse_tick([t / table.per_second for t in times], changed)


def judged(source: Iterator[Timed], *, steady: bool) -> Iterator[tuple[Timed, str]]:
    """Yield each item, which begins with its time, and what is wrong with that, if anything."""
    ahead = deque(islice(source, LOOK_AHEAD_ROWS))
    last = -inf
    while ahead:
        item = ahead.popleft()
        t = item[0]
        ahead.extend(islice(source, 1))
        if t < last:
            yield item, BACKWARD
        elif _outvoted(last, t, ahead) or (steady and _lone(last, t, ahead)):
            yield item, "had a wild time"
        else:
            last = t
            yield item, ""


def in_order(table: Table, *, steady: bool) -> Iterator[Stamped]:
    """Yield the rows that are whole and in time order, and log how many were not."""
    dropped = _Dropped()
    last, behind = -inf, 0
    for item, fault in judged(spread(_stamped(table, dropped), *table.tick), steady=steady):
        t, _, row = item
        if not fault:
            last, behind = t, 0
            yield item
            continue
        dropped.add(row, fault)
        if fault == BACKWARD:
            behind = behind + 1 if last - t > RESTART_S else 0
        if behind == RESTART_ROWS:
            raise table.error(
                row.line - behind + 1,
                f"the clock restarts after t = {last:.3f}; split the recording there",
            )
    if dropped.counts:
        causes = ", ".join(f"{count} that {cause}" for cause, count in dropped.counts.items())
        log.warning("%s: dropped rows, from line %d: %s", table.path, dropped.first_line, causes)


class _Dropped:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.first_line = inf

    def add(self, row: Row, cause: str) -> None:
        self.counts[cause] += 1
        self.first_line = min(self.first_line, row.line)


def _stamped(table: Table, dropped: _Dropped) -> Iterator[Stamped]:
    column = table.columns["t"]
    previous: deque[str] = deque(maxlen=FIXED_WIDTH_ROWS)
    for index, row in enumerate(table.rows()):
        t = table.seconds(row, column) if row.cells else nan
        if not row.cells or (row.final and ends_early(row.cells[-1], previous)):
            dropped.add(row, "ended early")
        elif not isfinite(t):
            dropped.add(row, "had no time")
        else:
            previous.append(row.cells[-1])
            yield t, index, row


def ends_early(cell: str, above: Sequence[str]) -> bool:
    """Whether a file's very last cell stops short of the decimals that the cells above it have."""

    def decimals(text: str) -> int:
        tail = text.replace(",", ".").partition(".")[2].strip()
        return len(tail) if tail[-1:].isdigit() else 0

    widths = [decimals(text) for text in above]
    if len(set(widths)) == 1 and (len(widths) == FIXED_WIDTH_ROWS or "e" in above[-1]):
        return decimals(cell) < widths[0]
    return bool(widths and widths[-1]) and not decimals(cell)


def _outvoted(last: float, t: float, ahead: deque[Timed]) -> bool:
    """Whether most of the next rows carry on from `last` rather than from `t`."""
    return 2 * len([item for item in ahead if last <= item[0] < t]) > len(ahead)


def _lone(last: float, t: float, ahead: deque[Timed]) -> bool:
    if t - last <= LONE_S:
        return False
    return all(abs(item[0] - t) > LONE_S for item in ahead) if ahead else isfinite(last)
