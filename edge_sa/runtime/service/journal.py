"""Logs that suit journald: one line each, with a priority, no date, and a bound on their rate."""

import logging
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

BURST, REFILL_S = 20, 2.0  # each call site may log so many lines, and then one so often
PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3}  # syslog's


class Journal(logging.StreamHandler):  # type: ignore[type-arg]
    """Each call site has its own rate limit, so that a noisy one can't silence another."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        super().__init__()
        self._clock, self._prefixed = clock, _is_journal()
        self._sites: dict[tuple[str, int], tuple[float, float, int]] = {}

    def emit(self, record: logging.LogRecord) -> None:
        site, now = (record.pathname, record.lineno), self._clock()
        then, allowance, dropped = self._sites.get(site, (now, BURST, 0))
        allowance = min(BURST, allowance + (now - then) / REFILL_S)
        if allowance < 1:
            self._sites[site] = now, allowance, dropped + 1
        else:
            self._sites[site] = now, allowance - 1, 0
            record.dropped = f" ({dropped} such lines were left out)" if dropped else ""
            super().emit(record)

    def format(self, record: logging.LogRecord) -> str:
        prefix = f"<{PRIORITIES.get(record.levelno, 2)}>" if self._prefixed else "edge-sa: "
        return f"{prefix}{' '.join(record.getMessage().splitlines())}{vars(record)['dropped']}"


@contextmanager
def journal() -> Iterator[None]:
    """Send this process's log through a `Journal`, in site of the command line's own handler."""
    root = logging.getLogger()
    before = root.handlers
    root.handlers = [Journal(), *(h for h in before if type(h) is not logging.StreamHandler)]
    try:
        yield
    finally:
        root.handlers = before


def _is_journal() -> bool:
    """The variable is inherited, so it counts only while it names this very stream."""
    with suppress(OSError, ValueError):
        status = os.fstat(sys.stderr.fileno())
        return os.environ.get("JOURNAL_STREAM") == f"{status.st_dev}:{status.st_ino}"
    return False
