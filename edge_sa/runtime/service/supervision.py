"""The running monitor's side of systemd: readiness, the watchdog, and restarts for an update."""

import logging
import os
import socket
from contextlib import suppress
from math import inf
from time import monotonic

from edge_sa.errors import InputError
from edge_sa.firmware_bridge.link import LiveLink
from edge_sa.firmware_bridge.messages import reasons
from edge_sa.runtime.config import Config, load_config
from edge_sa.runtime.service.slots import CONFIG, BundleSlots
from edge_sa.values import GLITCH, UNRECOGNISED, Verdict

BAD_CONFIG = os.EX_CONFIG  # the one exit status after which the service is not restarted
LOOK_S = 1.0  # between pings, unless the watchdog needs more of them
PINGS = 4  # in each of the watchdog's periods
NAMES_S = 5.0  # between lines for which only the page, the style or one of these has changed
PASSING = {GLITCH, UNRECOGNISED}
STANDBY_S = 2.0  # without a break, before an update may restart the service

log = logging.getLogger(__name__)


class Supervision:
    """Call `attend` from the frame loop, so that the pings stop when the verdicts do.

    Make it before opening a bundle from `slots`, so that no installation goes unseen.
    """

    def __init__(self, slots: BundleSlots | None = None) -> None:
        self._slots, self._stamp = slots, slots and slots.stamp()
        self._address = address = os.environ.get("NOTIFY_SOCKET", "")
        if address.startswith("@"):
            self._address = "\0" + address[1:]
        watchdog_us = os.environ.get("WATCHDOG_USEC", "")
        watchdog_s = int(watchdog_us) / 1e6 if watchdog_us.isdecimal() else 0
        self._period = min(LOOK_S, watchdog_s / PINGS or inf)
        self.config: Config | None = None  # that the monitor runs with, once it does
        self._due, self._standby_since, self._unheard_since = -inf, inf, inf
        self._status: tuple[object, ...] = ()
        self._names, self._named_at = ("", "", set[str]()), -inf
        self._bytes = 0
        self._ready = self._announced = False

    def attend(self, verdict: Verdict, link: LiveLink | None) -> bool:
        """Log any change of state, and ping. True means: exit now, as an update is waiting."""
        health = [flag for flag in verdict.health if flag not in PASSING]
        now, names = monotonic(), (verdict.page, verdict.style, PASSING & {*verdict.health})
        if (status := (verdict.state, reasons(verdict), health)) != self._status:
            self._status, self._names = status, names
            log.info("%s", _describe(verdict))
            standby = verdict.state == "standby"
            self._standby_since = min(self._standby_since, now) if standby else inf
        elif names != self._names and now - self._named_at >= NAMES_S:
            self._names, self._named_at = names, now
            log.info("%s", _describe(verdict))  # the journal limits each place by itself
        if now < self._due:
            return False
        self._due = now + self._period
        ready = "" if self._ready else "READY=1\n"
        self._ready |= self._notify(f"{ready}WATCHDOG=1\nSTATUS={_describe(verdict)}")
        return self._update_is_due(now, link)

    def close(self) -> None:
        """Say that the exit is on purpose."""
        if self._ready:
            self._notify("STOPPING=1")

    def _update_is_due(self, now: float, link: LiveLink | None) -> bool:
        received = link.bytes_received if link else 0
        # A silent controller may have been engaged since it last said that it was standing by.
        if received == self._bytes and self._standby_since < inf:
            self._standby_since = now
        self._bytes = received
        if not self._slots or self._slots.stamp() == self._stamp:
            return False
        self._unheard_since = min(self._unheard_since, now) if self._is_unheard(link) else inf
        if now - min(self._standby_since, self._unheard_since) >= STANDBY_S:
            log.info("restarting for the update")
            return True
        if not self._announced:
            self._announced = True
            log.info("an update is waiting for the vehicle to stand by")
        return False

    def _is_unheard(self, link: LiveLink | None) -> bool:
        """Whether no verdict reaches a controller, so that no standby can be waited for.

        One that has never answered may still listen, unless the update is to mend the link.
        """
        if not (link and link.is_open):
            return True
        if link.peer or not (self._slots and self.config):
            return False
        with suppress(InputError):
            new = load_config(self._slots.current / CONFIG)
            return (new.link, new.ros) != (self.config.link, self.config.ros)
        return False

    def _notify(self, message: str) -> bool:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                return bool(sender.sendto(message.encode(), socket.MSG_DONTWAIT, self._address))
        return False


def _describe(verdict: Verdict) -> str:
    names = verdict.page and f"page:{verdict.page}", verdict.style and f"style:{verdict.style}"
    parts = f"({', '.join(verdict.parts)})" if verdict.parts else ""
    words = verdict.state, *reasons(verdict), *verdict.health, *names, parts
    return " ".join(filter(None, words))
