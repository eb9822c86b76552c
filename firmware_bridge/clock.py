"""The controller's clock, mapped onto ours."""

from collections import deque

WINDOW_S = 5.0  # long enough to hold one prompt message, short enough to follow a resonator's drift
REBOOT_BACK_S = 1.0  # a larger step back is a reboot, not a reordered message
REBOOT_AHEAD_S = 600.0  # a reboot, seen through a counter that wraps, can look like a leap ahead


def wrapped_step(counter: int, previous: int) -> int:
    """Return the shortest way from one value of a 32-bit counter to another."""
    return (counter - previous + 2**31) % 2**32 - 2**31


class Uptime:
    """Seconds since the controller's boot, from a 32-bit counter that wraps."""

    def __init__(self, ticks_per_s: int) -> None:
        self.reboots = 0
        self._ticks_per_s = ticks_per_s
        self._latest: tuple[int, float] | None = None

    def read(self, counter: int, now: float) -> float:
        """Unwrap a counter that arrived at `now`, and count a reboot if it shows one."""
        ticks = counter
        if self._latest:
            previous, then = self._latest
            step = wrapped_step(counter, previous)
            if -REBOOT_BACK_S <= step / self._ticks_per_s <= now - then + REBOOT_AHEAD_S:
                ticks = previous + step
            else:
                self.reboots += 1
        self._latest = ticks, now
        return ticks / self._ticks_per_s


class ClockOffset:
    """Maps sample times by the least delayed recent message, so that jitter and queues drop out."""

    def __init__(self) -> None:
        self._offsets: deque[tuple[float, float]] = deque()  # arrival and offset, both rising

    def local(self, remote: float, now: float) -> float:
        """Return our time for a sample that was stamped `remote` and arrived at `now`."""
        offset = now - remote
        while self._offsets and self._offsets[-1][1] >= offset:
            self._offsets.pop()
        self._offsets.append((now, offset))
        while self._offsets[0][0] < now - WINDOW_S:
            self._offsets.popleft()
        return min(now, remote + self._offsets[0][1])


class ControllerClock:
    """Turns the controller's time stamps into our time, across wraps and reboots."""

    def __init__(self, ticks_per_s: int) -> None:
        self._uptime = Uptime(ticks_per_s)
        self._alignment = ClockOffset()

    @property
    def reboots(self) -> int:
        return self._uptime.reboots

    def local(self, counter: int, now: float) -> float:
        """Return our time for a sample that was stamped `counter` and arrived at `now`."""
        reboots = self.reboots
        remote = self._uptime.read(counter, now)
        if self.reboots != reboots:
            self._alignment = ClockOffset()
        return self._alignment.local(remote, now)
