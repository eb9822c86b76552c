"""Times as a person reads them: from the start, and by the time of day."""

from collections.abc import Callable
from datetime import datetime, timezone
from typing import NamedTuple


def minutes(seconds: float, decimals: int = 0) -> str:
    """Minutes and seconds, with hours from the first: "0:07", "12:07.5", "1:02:07"."""
    whole, fraction = divmod(round(abs(seconds) * 10**decimals), 10**decimals)
    hours, mins, secs = whole // 3600, whole // 60 % 60, whole % 60
    text = f"{hours}:{mins:02}:{secs:02}" if hours else f"{mins}:{secs:02}"
    text += f".{fraction:0{decimals}}" if decimals else ""
    return f"-{text}" if seconds < 0 and (whole or fraction) else text


def utc(unix: float, *, date: bool = False) -> str:
    """The time of day: "14:03:20 UTC"."""
    moment = datetime.fromtimestamp(unix, timezone.utc)
    return format(moment, "%Y-%m-%d %H:%M:%S UTC" if date else "%H:%M:%S UTC")


class Clock(NamedTuple):
    """A recording's. `start` is its first tick, and `unix_time` the moment of one of its times."""

    start: float
    unix_time: Callable[[float], float | None] = lambda t: None

    def at(self, t: float) -> str:
        """From the start."""
        return minutes(t - self.start, 1)

    def of_day(self, t: float, *, date: bool = False) -> str:
        """Empty if the recording does not tell."""
        return "" if (unix := self.unix_time(t)) is None else utc(unix, date=date)

    def span(self, start: float, end: float) -> str:
        """From the start, and then the time of day at which it begins."""
        text = f"{self.at(start)} to {self.at(end)}"
        return f"{text} (from {day})" if (day := self.of_day(start)) else text
