"""What `replay` prints: its own alarms and lost sensors, and what was recorded on board."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from math import inf, isfinite
from operator import attrgetter

from edge_sa.recording import Recording
from edge_sa.recording.base import LoggedEvent
from edge_sa.runtime.blackbox.trace import TRACE
from edge_sa.telemetry import CLOCK, CLOCK_NAMES
from edge_sa.values import SENSOR_LOST, STATES, Channels, Engagement, Verdict

REPEAT_S = 3.0  # within which the same command is a retry
REBOOT_S = 2.0  # by which the autopilot's clock must step
UPKEEP = re.compile(r"trim_\d+|payload|battery_drain|\w+_gain|\w+_trim")  # readouts, in percent


def summary(verdicts: Iterable[Verdict], recording: Recording) -> Iterator[str]:
    """The lines of the summary. Those of the alarms come while the replay runs."""
    ticks: Counter[str] = Counter()
    losses, upkeep, alarms = _Losses(), _Upkeep(), 0
    for state, spell in groupby(verdicts, attrgetter("state")):
        leading, every, start = Counter[str](), Counter[str](), inf
        parts: tuple[str, ...] = ()
        for verdict in spell:
            parts = parts or verdict.parts
            upkeep.add(verdict)
            leading[verdict.cause] += 1
            every.update(verdict.causes)
            losses.add(verdict)
            start, end = min(start, verdict.t), verdict.t
        ticks[state] += leading.total()
        if state == "alarm":
            alarms += 1
            causes = dict.fromkeys(name for name, _ in leading.most_common() + every.most_common())
            blamed = f" ({', '.join(parts)})" if parts else ""
            yield f"alarm from {start:.1f} s to {end:.1f} s: {', '.join(causes)}{blamed}"
    for start, sensor, end in losses.spans():
        yield f"lost from {start:.1f} s to {end:.1f} s: {sensor}"
    yield from upkeep.lines()
    yield from _autopilot_time(recording)
    events = _recorded(recording)
    for event in events:
        yield f"recorded on board at {event.t:.1f} s: {event.text}"
    states = ", ".join(f"{ticks[state]} {state}" for state in STATES if ticks[state])
    total = f"{alarms} alarm{'s' * (alarms != 1)} in {ticks.total()} ticks: {states}"
    if acts := [event for event in events if event.acted]:
        total += f"; the monitor on board intervened, first at {acts[0].t:.1f} s"
    yield total


class _Losses:
    def __init__(self) -> None:
        self._ends: dict[tuple[float, str], float] = {}  # by start and sensor
        self._since: dict[str, float] = {}

    def add(self, verdict: Verdict) -> None:
        self._since = {sensor: self._since.get(sensor, verdict.t) for sensor in verdict.lost}
        for sensor, start in self._since.items():
            self._ends[start, sensor] = verdict.t

    def spans(self) -> list[tuple[float, str, float]]:
        return [(start, sensor, end) for (start, sensor), end in self._ends.items()]


class _Upkeep:
    """An airframe's slow states, as they last were in each flight while all was normal."""

    def __init__(self) -> None:
        self._names: list[str] | None = None
        self._flights: dict[float, dict[str, float]] = {}  # by the time of the first figure
        self._start = inf

    def add(self, verdict: Verdict) -> None:
        if self._names is None:
            self._names = [name for name in verdict.signals if UPKEEP.fullmatch(name)]
        if verdict.state == "standby" or verdict.signals.get("phase_ground", 0.0) > 0.5:
            self._start = inf
        elif not set(verdict.causes) - {SENSOR_LOST}:
            found = ((name, verdict.signals[name]) for name in self._names)
            if figures := {name: value for name, value in found if isfinite(value)}:
                self._start = min(self._start, verdict.t)
                self._flights.setdefault(self._start, {}).update(figures)

    def lines(self) -> Iterator[str]:
        for start, own in self._flights.items():
            which = f", from {start:.1f} s" if len(self._flights) > 1 else ""
            figures = (f"{name} {round(value):+}%" for name, value in own.items())
            yield f"for maintenance{which}: {', '.join(figures)}"


def _autopilot_time(recording: Recording) -> Iterator[str]:
    """Once for each of its boots."""
    if recording.channels.get(CLOCK) != CLOCK_NAMES:
        return
    offset = inf
    for sample in recording.stream(camera=False):
        if isinstance(sample, Channels) and sample.group == CLOCK:
            before, offset = offset, sample.values[0] - sample.t
            if abs(offset - before) > REBOOT_S:
                yield f"{sample.t:.1f} s here is {sample.values[0]:.1f} s in the autopilot's log"


def _recorded(recording: Recording) -> list[LoggedEvent]:
    if (recording.path / TRACE).is_file():
        return _mode_changes(recording)
    events, said_at = [], dict[str, float]()
    for event in recording.events:
        if event.t - said_at.get(event.text, -inf) > REPEAT_S:
            events.append(event)
        said_at[event.text] = event.t
    return events


def _mode_changes(clip: Recording) -> list[LoggedEvent]:
    """A clip holds only what the controller sent, so an intervention shows as a change of mode."""
    stream = clip.stream(camera=False, vehicle=False)
    modes = [sample for sample in stream if isinstance(sample, Engagement) and sample.mode]
    return [
        LoggedEvent(new.t, f"mode {old.mode} became {new.mode}; a clip does not say who chose it")
        for old, new in pairwise(modes)
        if old.mode != new.mode
    ]
