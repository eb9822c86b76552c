"""The alarms and warnings of a replay, each with the moment that shows it best."""

from collections import Counter, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2

from edge_sa.bundle.manifest import Limits
from edge_sa.detectors.patches import NEW_OBJECT
from edge_sa.detectors.sentences import is_blamed, strength_of, telling
from edge_sa.estimation.evidence import LASTING
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.signals import Signal
from edge_sa.monitor import Monitor
from edge_sa.perception.encoder import Percept
from edge_sa.values import SENSOR_LOST, Array, Frame, Verdict

MOST_PICTURED = 24  # alarms
MOST_CALM = 4  # normal moments
WIDEST = 480  # pixels of a frame that is kept
RECENT = 10  # frames, over which the occlusion maps filter
FIRST_CALM_S = 2.0
SAME_FRAME_S = 0.002  # a file may hold rounded times


class CameraView(NamedTuple):
    """The latest frame, the percepts that end with its own, and the latent that was expected."""

    image: Array | None
    percepts: tuple[Percept, ...]
    predicted: Array
    gains: tuple[float, ...]
    patches: Array | None = None  # how new each is, as a share of the limit

    def shrunk(self) -> "CameraView":
        """With no more pixels than the page shows."""
        if self.image is None or (scale := WIDEST / self.image.shape[1]) >= 1:
            return self
        image = cv2.resize(self.image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        return self._replace(image=image)


class Moment(NamedTuple):
    """The tick at which a signal was farthest from typical; `strength` is 1 at its limit."""

    strength: float
    signal: Signal
    row: int
    verdict: Verdict
    view: CameraView | None


@dataclass(eq=False)
class Alarm:
    """Or a warning. `moments` has one for each cause that was named, the most often named first.

    The part that was blamed first goes before them all, as a crash names other causes for longer.
    """

    number: int
    start: float
    end: float
    causes: Counter[str] = field(default_factory=Counter)
    moments: list[Moment] = field(default_factory=list)
    parts: tuple[str, ...] = ()  # that were blamed first

    @property
    def cause(self) -> str:
        """The one that leads."""
        return self.moments[0].signal.cause


class Alarms:
    """`all` are kept, but only the `pictured` ones with a frame. `calm` are normal views.

    `warnings` are those that are not just the start or the end of an alarm.
    """

    def __init__(self, limits: Mapping[str, Limits]) -> None:
        self.all: list[Alarm] = []
        self.pictured: list[Alarm] = []
        self.warnings: list[Alarm] = []
        self.calm: list[CameraView] = []
        self._limits = limits
        self._open: Alarm | None = None
        self._state = ""  # of the open one
        self._before: Alarm | None = None  # the one that ended as it began
        self._best: dict[str, Moment] = {}  # by the signal's name
        self._high = Counter[str]()  # ticks at which each one gathered evidence
        self._view: CameraView | None = None
        self._percepts = deque[Percept](maxlen=RECENT)
        self._gains: tuple[float, ...] = ()
        self._calm_s = FIRST_CALM_S

    def add(self, row: int, verdict: Verdict, monitor: Monitor) -> None:
        """Take in a tick."""
        self._look(monitor.inputs, monitor, self._limits[verdict.page])
        # A lost sensor has no signal, and is told apart from these.
        causes = [cause for cause in verdict.causes if cause != SENSOR_LOST]
        state = verdict.state if causes and verdict.state in ("warning", "alarm") else ""
        if state != self._state:
            self.close()
            self._state = state
            if not state:  # a warning's peaks count towards an alarm only if that follows at once
                self._before, self._best, self._high = None, {}, Counter()
        if state:
            number = len(self.all if state == "alarm" else self.warnings) + 1
            self._open = self._open or Alarm(number, verdict.t, verdict.t)
            self._open.end, self._open.parts = verdict.t, self._open.parts or verdict.parts
            self._open.causes.update((causes[0], *causes))  # the leading one counts twice
        if verdict.state == "normal":
            self._keep_calm(verdict.t)
        # Evidence gathers before a cause is named, so its signal may peak while all is normal.
        if state or monitor.judgement.causes or monitor.judgement.active:
            self._weigh(row, verdict, monitor.signals)
        elif self._best:
            self._best, self._high = {}, Counter()

    def close(self) -> None:
        """End the alarm or the warning that is under way, if there is one."""
        ended, before = self._open, self._before
        self._open, self._before = None, ended
        if not ended:
            return
        moments = [self._moment(cause, ended.parts) for cause, _ in ended.causes.most_common()]
        moments.sort(key=lambda moment: not is_blamed(moment.signal, ended.parts[:1]))
        ended.moments = [moment._replace(view=None) for moment in moments]
        if self._state == "warning":
            if not (before and ended.causes.keys() <= before.causes.keys()):
                self.warnings.append(ended)
            return
        if (
            self.warnings[-1:] == [before]
            and self.warnings[-1].causes.keys() <= ended.causes.keys()
        ):
            self.warnings.pop()
        self._best, self._high = {}, Counter()
        ended.moments[0] = moments[0]._replace(view=moments[0].view and moments[0].view.shrunk())
        self.all.append(ended)
        self.pictured.append(ended)
        if len(self.pictured) > MOST_PICTURED:
            self._drop_picture()

    def find_frames(self, frames: Iterable[Frame]) -> None:
        """A black box replays percepts, so the frames of its views must be read from its video."""
        views = [*self.calm, *(alarm.moments[0].view for alarm in self.pictured)]
        wanted = sorted({s.percepts[-1].t for s in views if s and s.image is None}, reverse=True)
        found: dict[float, Array] = {}
        for frame in frames if wanted else ():
            while wanted and wanted[-1] < frame.t + SAME_FRAME_S:
                if abs((t := wanted.pop()) - frame.t) < SAME_FRAME_S:
                    found[t] = frame.image
            if not wanted:
                break

        def filled(view: CameraView) -> CameraView:
            return view._replace(image=found.get(view.percepts[-1].t, view.image)).shrunk()

        self.calm = [filled(view) for view in self.calm]
        for main, moments in ((alarm.moments[0], alarm.moments) for alarm in self.pictured):
            moments[0] = main._replace(view=main.view and filled(main.view))

    def _moment(self, cause: str, parts: tuple[str, ...]) -> Moment:
        """Of the signals that stayed high or were blamed, the most telling."""
        own = [moment for moment in self._best.values() if moment.signal.cause == cause]
        longest = max(self._high[moment.signal.name] for moment in own)

        def rank(moment: Moment) -> tuple[float, ...]:
            blamed, *rest = telling(moment.signal, moment.strength, parts)
            ticks = self._high[moment.signal.name]
            return blamed and ticks > 0, 2 * ticks >= longest, *rest

        return max(own, key=rank)

    def _drop_picture(self) -> None:
        """The weakest of the commonest cause, so that a rare cause keeps its pictures."""
        causes = Counter(alarm.cause for alarm in self.pictured)
        alarm = max(self.pictured, key=lambda a: (causes[a.cause], -a.moments[0].strength))
        self.pictured.remove(alarm)
        alarm.moments[0] = alarm.moments[0]._replace(view=None)

    def _weigh(self, row: int, verdict: Verdict, signals: list[Signal]) -> None:
        limits = self._limits[verdict.page]
        for signal in (s for s in signals if s.cause and s.name in limits):
            name = signal.name
            strength = strength_of(verdict.signals[name], limits[name])
            if is_high := strength > LASTING.threshold:
                self._high[name] += 1
            if name not in self._best or strength > self._best[name].strength:
                view = self._view if is_high else None  # frames are large
                self._best[name] = Moment(strength, signal, row, verdict, view)

    def _look(self, inputs: TickInputs, monitor: Monitor, limits: Limits) -> None:
        if (percept := inputs.percept) and (video := monitor.estimate.layout.video):
            frames = (s.image for s in inputs.samples if isinstance(s, Frame) and s.t == percept.t)
            self._percepts.append(percept)
            predicted, found = video.predicted.copy(), monitor.estimate.recognition
            patches = None
            if found and found.patches is not None:
                patches = found.patches / limits[NEW_OBJECT.name][1]
            self._view = CameraView(
                next(frames, None), tuple(self._percepts), predicted, self._gains, patches
            )
        elif inputs.view is None:
            self._view = None
        self._gains = monitor.encoder.gains if monitor.encoder else ()

    def _keep_calm(self, t: float) -> None:
        """Spread them over a recording of unknown length, by halving them as they grow."""
        view = self._view
        if not view or (self.calm and t - self.calm[-1].percepts[-1].t < self._calm_s):
            return
        self.calm.append(view.shrunk())
        if len(self.calm) > MOST_CALM:
            self.calm, self._calm_s = self.calm[::2], 2 * self._calm_s
