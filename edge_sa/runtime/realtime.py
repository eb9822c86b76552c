"""The whole real-time policy. Whatever the system refuses is logged, and the loop goes on."""

import ctypes
import gc
import logging
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from math import inf

from edge_sa.errors import InputError

SWITCH_S = 0.0005  # the longest that another Python thread can keep the loop waiting
MCL_CURRENT, MCL_ONFAULT = 1, 4  # lock what is mapped, but only once it has been used

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RealtimeSettings:
    """The `[realtime]` table of the configuration."""

    deadline_ms: float = 100.0
    lock_memory: bool = True
    core: int | None = None
    priority: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.deadline_ms < inf:
            raise InputError("realtime.deadline_ms: must be above 0")
        if not 0 <= self.priority <= 99:
            raise InputError("realtime.priority: must be from 0 to 99")
        if not 0 <= (self.core or 0) < 4096:
            raise InputError("realtime.core: must be the number of a core, from 0")


def enter(settings: RealtimeSettings, warm_up: Callable[[], object]) -> None:
    """Call once everything is loaded and before any thread starts, so that those inherit it."""
    warm_up()
    # The collector stays on, for the odd cycle from an error, but skips all that exists by now.
    gc.freeze()
    sys.setswitchinterval(SWITCH_S)
    if (core := settings.core) is not None:
        _ask(f"pin to core {core}", "see realtime.core", lambda: os.sched_setaffinity(0, {core}))
    if priority := settings.priority:
        _ask("raise the priority", "raise LimitRTPRIO", lambda: _schedule(priority))
    if settings.lock_memory:
        _ask("lock memory", "raise LimitMEMLOCK, or turn off realtime.lock_memory", _lock_memory)


def step_back(levels: int = 1) -> None:
    """Put the calling thread below the loop, so that it can't starve it by spinning."""
    with suppress(AttributeError, OSError):
        if priority := os.sched_getparam(0).sched_priority:
            _schedule(max(priority - levels, 0))


def use_spare_time() -> None:
    """Let the calling thread, and those that it starts, run only when a core has nothing to do."""
    with suppress(AttributeError, OSError):
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))


def _schedule(priority: int) -> None:
    policy = os.SCHED_FIFO if priority else os.SCHED_OTHER
    os.sched_setscheduler(0, policy, os.sched_param(priority))


def _lock_memory() -> None:
    if ctypes.CDLL(None, use_errno=True).mlockall(MCL_CURRENT | MCL_ONFAULT):
        raise OSError(os.strerror(ctypes.get_errno()))


def _ask(wish: str, fix: str, call: Callable[[], None]) -> None:
    try:
        call()
    except (AttributeError, OSError) as error:
        log.warning("could not %s (%s), and goes on without; %s", wish, error, fix)
