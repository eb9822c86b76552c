"""Scripted events and their labels."""

from collections.abc import Iterable
from dataclasses import dataclass

from edge_sa.recording import Label

MOTION_KINDS = ("stop", "swerve", "weave", "uturn", "cut_in", "disengaged")
POSITION_KINDS = ("jump", "walk_off")
CAMERA_KINDS = ("frozen", "covered", "blurred", "askew", "elsewhere", "obstacle", "dim", "dusk")
KINDS = MOTION_KINDS + POSITION_KINDS + CAMERA_KINDS
MARGIN_S = 4.0
TURN_BACK_S = 6.0  # from the end of a U-turn event until the vehicle is on its line again


@dataclass(frozen=True)
class Event:
    """Something that happens for `duration` seconds. `strength` scales it, if it has a size."""

    kind: str
    start: float
    duration: float
    strength: float = 1.0

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise ValueError(f"no event {self.kind!r}; choose from {', '.join(KINDS)}")
        if not (self.duration > 0 and self.strength > 0):
            raise ValueError("an event's duration and strength must be positive")

    @property
    def end(self) -> float:
        """The first moment after the event."""
        return self.start + self.duration

    def covers(self, t: float) -> bool:
        """Whether the event is under way at `t`."""
        return self.start <= t < self.end


def labels_of(events: Iterable[Event]) -> list[Label]:
    """Label events for scoring. Dim light is normal, and disengaged time counts neither way."""
    labels = []
    for event in events:
        if event.kind not in ("dim", "dusk"):
            end = event.end + (TURN_BACK_S if event.kind == "uturn" else 0.0)
            kind = "ignore" if event.kind == "disengaged" else event.kind
            labels.append(Label(event.start, end, kind, MARGIN_S))
    return sorted(labels)
