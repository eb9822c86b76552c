"""Scoring verdicts against labels and true positions. docs/accuracy.md states the rules."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge_sa.bundle import Bundle
from edge_sa.detectors.locator import READOUTS
from edge_sa.detectors.registry import signals_of
from edge_sa.recording import Label, Recording, Sources
from edge_sa.replay import replay
from edge_sa.tally import Tally, Times
from edge_sa.values import Array, Odometry, Verdict

SETTLING_S = 3.0  # of a recording, in which position is not scored
LONGEST_TICK_S = 1.0  # a longer gap between verdicts is not time under watch

log = logging.getLogger(__name__)


class Finding(NamedTuple):
    """What became of one labelled event. `delay_s` is None if it was missed."""

    kind: str
    start: float
    delay_s: float | None
    cause: str
    alarm_share: float
    cleared_s: float  # from its end to the end of the alarm
    already_on: bool = False  # whether an earlier alarm lasted into it, which finds nothing
    is_outside: bool = False  # whether no verdict falls in it


@dataclass
class Evaluation:
    """The scores of one recording. `auc` has the fused "score" and each signal."""

    events: list[Finding]
    false_alarms: int
    normal_s: float
    alarm_share_of_normal: float
    auc: dict[str, float]
    position_error_m: dict[str, float] = field(default_factory=dict)
    times: Times = field(default_factory=Times)

    @property
    def delays_s(self) -> list[float]:
        """Of the events that were found."""
        return [event.delay_s for event in self.events if event.delay_s is not None]


def evaluate(
    bundle_path: Path,
    recording_path: Path,
    sources: Sources | None = None,
    causes: Mapping[str, str] | None = None,
) -> Evaluation:
    """Replay a recording and score it. The position that is scored is the camera's own."""
    bundle = Bundle.open(bundle_path)
    sources = (sources or Sources())._replace(learned=bundle.manifest.topics)
    return evaluated(bundle, Recording(recording_path, sources), causes)


def evaluated(
    bundle: Bundle, recording: Recording, causes: Mapping[str, str] | None = None
) -> Evaluation:
    """The same for those that are open."""
    verdicts = replay(bundle, recording, causes=causes)
    result = score(verdicts, recording.labels(), true_positions(recording))
    for event in result.events:
        if event.is_outside:
            text = "%s: the label at %g s lies outside its times, and counts as missed"
            log.warning(text, recording.path, event.start)
    scored = {"score", *(signal.name for signal in signals_of(bundle.manifest))}  # no readouts
    return replace(result, auc={name: area for name, area in result.auc.items() if name in scored})


def true_positions(recording: Recording) -> Array | None:
    """A row of t, x and y from the odometry, for each frame whose position is scored."""
    if not (recording.has_camera and recording.has_odometry) or recording.frame == "relative":
        return None
    rows = np.reshape(
        [s[:3] for s in recording.stream(camera=False) if isinstance(s, Odometry)], (-1, 3)
    )
    rows, t = rows[np.isfinite(rows).all(1)], np.array(recording.frame_times())
    if not (len(rows) and len(t)):
        return None
    t = t[t >= t[0] + SETTLING_S]
    for label in recording.labels():
        if label.kind == "ignore":
            t = t[(t < label.start) | (t > label.end)]
    return np.column_stack([t, *(np.interp(t, rows[:, 0], axis) for axis in rows.T[1:])])


def score(
    verdicts: Iterable[Verdict], labels: Sequence[Label], truth: Array | None = None
) -> Evaluation:
    """`truth` has rows of t, x and y."""
    rows: list[Array] = []
    states, causes, names = [], [], ["t", "score"]
    tally = Tally()
    for verdict in verdicts:
        tally.add(verdict)
        names = ["t", "score", *verdict.signals] if not rows else names
        rows.append(np.array([verdict.t, verdict.score, *verdict.signals.values()]))
        states.append(verdict.state)
        causes.append(verdict.cause)
    columns = dict(zip(names, np.reshape(rows, (-1, len(names))).T, strict=True))
    t, state = columns.pop("t"), np.array(states, str)
    alarm, normal, abnormal = state == "alarm", np.ones(len(t), bool), np.zeros(len(t), bool)
    onset, events = alarm & ~np.r_[False, alarm[:-1]], []
    for label in labels:
        inside = (t >= label.start) & (t <= label.end)
        near = (t >= label.start - label.margin) & (t <= label.end + label.margin)
        normal &= ~near
        if label.kind == "ignore":
            continue
        abnormal |= inside
        hits, calm = np.flatnonzero(near & onset), t[(t >= label.end) & ~alarm]
        held = np.flatnonzero(near & alarm)
        delay_s = max(0.0, float(t[hits[0]] - label.start)) if len(hits) else None
        cause = Counter(causes[i] for i in held).most_common(1)[0][0] if len(hits) else ""
        share = float(alarm[inside].mean()) if inside.any() else 0.0
        cleared_s = float(calm[0] - label.end) if len(calm) else 0.0
        already_on = bool(len(held) and not onset[held[0]])
        events.append(
            Finding(
                label.kind,
                label.start,
                delay_s,
                cause,
                share,
                cleared_s,
                already_on,
                not near.any(),
            )
        )
    camera = {name: columns.pop(name) for name in READOUTS if name in columns}
    watched = normal & np.isin(state, ("normal", "warning", "alarm"))
    areas = {name: _auc(values[abnormal], values[normal]) for name, values in columns.items()}
    return Evaluation(
        events=events,
        false_alarms=int((onset & normal).sum()),
        normal_s=float(np.minimum(np.diff(t, prepend=t[:1]), LONGEST_TICK_S)[watched].sum()),
        alarm_share_of_normal=float(alarm[normal].mean()) if normal.any() else 0.0,
        auc={name: area for name, area in areas.items() if area is not None},
        position_error_m=_position_error(t, camera, truth),
        times=tally.times,
    )


def _auc(abnormal: Array, normal: Array) -> float | None:
    """The chance that an abnormal value is above a normal one, where both are known."""
    abnormal, normal = abnormal[np.isfinite(abnormal)], np.sort(normal[np.isfinite(normal)])
    if not (len(abnormal) and len(normal)):
        return None
    ranks = np.searchsorted(normal, abnormal, "left") + np.searchsorted(normal, abnormal, "right")
    return float(ranks.mean() / 2 / len(normal))


def position_errors(estimates: Array, truth: Array) -> Array:
    """At each true position's time, the error of the latest estimate given by then.

    Both have rows of t, x and y. Any further columns of `estimates` follow the error.
    """
    latest = estimates[np.searchsorted(estimates[:, 0], truth[:, 0] + 1e-3) - 1]
    return np.column_stack([np.hypot(*(latest[:, 1:3] - truth[:, 1:]).T), latest[:, 3:]])


def _position_error(t: Array, camera: dict[str, Array], truth: Array | None) -> dict[str, float]:
    if not camera or truth is None or not len(truth):
        return {}
    estimates = np.column_stack([t, *(camera[f"camera_{name}"] for name in ("x", "y", "sigma"))])
    errors, sigma = position_errors(estimates, truth).T
    return {
        "mean": float(errors.mean()),
        "median": float(np.median(errors)),
        "within_2_sigma": float(np.mean(errors <= 2 * sigma)),
    }
