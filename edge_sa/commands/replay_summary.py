"""What `replay` prints: its own alarms and lost sensors, and what was recorded on board."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from math import inf

from edge_sa.recording import Recording
from edge_sa.recording.base import LoggedEvent
from edge_sa.runtime.blackbox.trace import TRACE
from edge_sa.tally import Episode, Tally
from edge_sa.telemetry import CLOCK, CLOCK_NAMES
from edge_sa.values import STATES, Channels, Engagement, Verdict

REPEAT_S = 3.0  # within which the same command is a retry
REBOOT_S = 2.0  # by which the autopilot's clock must step
LISTED_LOSSES = 10  # of one sensor, beyond which they are only counted


def summary(verdicts: Iterable[Verdict], recording: Recording) -> Iterator[str]:
    """The lines of the summary. Those of the alarms come while the replay runs."""
    tally, said = Tally(), 0
    for verdict in verdicts:
        tally.add(verdict)
        if verdict.state != "alarm" and said < len(tally.alarms):
            yield _alarm(tally.alarms[said])
            said += 1
    yield from map(_alarm, tally.alarms[said:])
    yield from _losses(tally)
    for start, own in tally.upkeep.items():
        which = f", from {start:.1f} s" if len(tally.upkeep) > 1 else ""
        figures = (f"{name} {round(value):+}%" for name, value in own.items())
        yield f"for maintenance{which}: {', '.join(figures)}"
    ticks, alarms = tally.ticks, len(tally.alarms)
    yield from _autopilot_time(recording)
    events = _recorded(recording)
    for event in events:
        yield f"recorded on board at {event.t:.1f} s: {event.text}"
    states = ", ".join(f"{ticks[state]} {state}" for state in STATES if ticks[state])
    total = f"{alarms} alarm{'s' * (alarms != 1)} in {ticks.total()} ticks: {states}"
    if acts := [event for event in events if event.acted]:
        total += f"; the monitor on board intervened, first at {acts[0].t:.1f} s"
    yield total


def _alarm(alarm: Episode) -> str:
    blamed = f" ({', '.join(alarm.parts)})" if alarm.parts else ""
    return (
        f"alarm from {alarm.first.t:.1f} s to {alarm.end:.1f} s: {', '.join(alarm.causes)}{blamed}"
    )


def _losses(tally: Tally) -> Iterator[str]:
    spans = defaultdict(list)
    for (start, sensor), end in tally.losses.items():
        spans[sensor].append((start, end))
    for (start, sensor), end in tally.losses.items():
        if len(own := spans[sensor]) <= LISTED_LOSSES:
            yield f"lost from {start:.1f} s to {end:.1f} s: {sensor}"
        elif start == own[0][0]:
            yield f"lost {len(own)} times from {start:.1f} s to {own[-1][1]:.1f} s: {sensor}"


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
