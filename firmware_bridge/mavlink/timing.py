"""When each of the autopilot's messages was sampled."""

from math import inf

from edge_sa.firmware_bridge.clock import REBOOT_BACK_S, ControllerClock, Uptime, wrapped_step
from edge_sa.firmware_bridge.mavlink.packets import Message

TICKS_PER_S = 1000
# Other messages can carry the stamp of an old measurement, which would look like a reboot.
PROMPT_MESSAGES = ("LOCAL_POSITION_NED", "ATTITUDE", "ODOMETRY")
UNSTAMPED = ("HEARTBEAT", "COMMAND_ACK", "STATUSTEXT", "TIMESYNC")  # and too rare to be dropped
PROMPT_S = 3.0  # without one of those for this long, any stamp will do
NEAR_S = 1.0
LATEST_S = 30.0  # that a radio or a router holds a packet back
CONFIRMED_S = 2.0  # of nothing but older stamps than that show a reboot


def boot_ms(message: Message) -> int | None:
    """Return a message's milliseconds since boot, if it has them in full."""
    ms: int | None = getattr(message, "time_boot_ms", None)
    if ms is None and message.get_type() == "ODOMETRY" and message.time_usec < 1000 * 2**32:
        return int(message.time_usec // 1000)  # which is not UNIX time
    return ms


class LatePackets:
    """Tells packets that come late or twice from those of a new boot."""

    def __init__(self) -> None:
        self._newest: tuple[int, float] | None = None  # stamp, and when it came
        self._late_from = inf  # the uptime at which a run of late ones began
        self._has_prompt = False

    def is_late(self, message: Message, now: float) -> bool:
        """Return whether to drop a message of the autopilot. A log has no `now`, and gives 0."""
        kind = message.get_type()
        self._has_prompt |= (is_prompt := kind in PROMPT_MESSAGES)
        if (ms := boot_ms(message) if is_prompt or not self._has_prompt else None) is None:
            return self._late_from < inf and kind not in UNSTAMPED and not self._is_new(message)
        newest, heard_at = self._newest or (ms, now)
        uptime, back = ms / TICKS_PER_S, -wrapped_step(ms, newest) / TICKS_PER_S
        # A new boot's stamps are near zero, or at least within the silence before them.
        if back > REBOOT_BACK_S and uptime > max(back, now - heard_at):
            self._late_from = min(self._late_from, uptime)
            if back <= LATEST_S or uptime - self._late_from < CONFIRMED_S:
                return True
        self._newest, self._late_from = (ms, now), inf
        return False

    def _is_new(self, message: Message) -> bool:
        if (ms := boot_ms(message)) is None or not self._newest:
            return False
        return wrapped_step(ms, self._newest[0]) >= -REBOOT_BACK_S * TICKS_PER_S


class Timing:
    """Maps the autopilot's mixed time stamps onto the clock that messages arrive by."""

    def __init__(self) -> None:
        self._clock = ControllerClock(TICKS_PER_S)
        self._prompt_at = -inf
        self._latest_us = 0
        self._latest_t = -inf
        self.reboots = 0

    def sample_time(self, message: Message, now: float) -> float:
        """Return when a message that arrived `now` was sampled, or `now` if it doesn't say."""
        ms = boot_ms(message)
        prompt = message.get_type() in PROMPT_MESSAGES
        if ms is not None and (prompt or now - self._prompt_at > PROMPT_S):
            self._prompt_at = now if prompt else self._prompt_at
            self._latest_us, self._latest_t = ms * 1000, self._clock.local(ms, now)
            self.reboots = self._clock.reboots
            return self._latest_t
        us = getattr(message, "time_usec", None) if ms is None else ms * 1000
        step = inf if us is None else wrapped_step(us, self._latest_us) / 1e6
        return min(now, self._latest_t + step) if abs(step) < NEAR_S else now


class LogClock:
    """Arrival times for a log: the autopilot's own clock, which runs on across its reboots."""

    def __init__(self) -> None:
        self._uptime = Uptime(TICKS_PER_S)
        self._booted_at = 0.0
        self._now: float | None = None
        self._prompt = False

    def advance(self, message: Message) -> float | None:
        """Return when a message arrived, or None before the first time stamp."""
        prompt = message.get_type() in PROMPT_MESSAGES
        self._prompt |= prompt
        if (ms := boot_ms(message)) is not None:
            reboots, now = self._uptime.reboots, self._now or 0.0
            uptime = ms / TICKS_PER_S
            if prompt or not self._prompt:
                uptime = self._uptime.read(ms, now)
            elif self._booted_at + uptime > now + PROMPT_S:
                return now
            if self._uptime.reboots != reboots:
                self._booted_at = now
            self._now = max(now, self._booted_at + uptime)
        return self._now
