"""What `replay` prints: its own alarms and lost sensors, and what was recorded on board."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from math import inf
from operator import attrgetter

from edge_sa.recording import Recording
from edge_sa.recording.base import LoggedEvent
from edge_sa.runtime.blackbox.trace import TRACE
from edge_sa.values import STATES, Engagement, Verdict

REPEAT_S = 3.0  # within which the same command is a retry


def summary(verdicts: Iterable[Verdict], recording: Recording) -> Iterator[str]:
    """The lines of the summary. Those of the alarms come while the replay runs."""
    ticks: Counter[str] = Counter()
    losses, alarms = _Losses(), 0
    for state, spell in groupby(verdicts, attrgetter("state")):
        leading, every, start = Counter[str](), Counter[str](), inf
        for verdict in spell:
            leading[verdict.cause] += 1
            every.update(verdict.causes)
            losses.add(verdict)
            start, end = min(start, verdict.t), verdict.t
        ticks[state] += leading.total()
        if state == "alarm":
            alarms += 1
            causes = dict.fromkeys(name for name, _ in leading.most_common() + every.most_common())
            yield f"alarm from {start:.1f} s to {end:.1f} s: {', '.join(causes)}"
    for start, sensor, end in losses.spans():
        yield f"lost from {start:.1f} s to {end:.1f} s: {sensor}"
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
