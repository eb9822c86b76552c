"""What every format is read into."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from edge_sa.errors import InputError
from edge_sa.topics import Topics
from edge_sa.values import Reading

if TYPE_CHECKING:
    from edge_sa.recording.footage import Footage

Origin = tuple[float, float, float]


class Label(NamedTuple):
    """A span of time in which something happened, to be found within `margin` seconds of it."""

    start: float
    end: float
    kind: str
    margin: float = 0.0


class LoggedEvent(NamedTuple):
    """Something that a monitor on board said or did. `text` is as the log has it, unchecked."""

    t: float
    text: str
    acted: bool = False  # whether it shows that the monitor commanded a mode


class Sources(NamedTuple):
    """Choices among what a recording holds. Most are command-line options too."""

    odometry: str | None = None  # a topic or a message
    images: str | None = None  # a topic
    system: int | None = None  # of a telemetry log's vehicles
    times: Path | None = None  # one to a line, for KITTI's poses and images
    video: Path | None = None  # a file, or a folder of images
    video_start: float | None = None  # seconds after the first sample
    no_video: bool = False
    any_clock: bool = False  # a video on an unknown clock starts with the first sample
    learned: Topics | None = None  # a bundle's, which stand in for choices if a bag has them
    channels: Sequence[str] = ()  # of a bag, each as TOPIC:FIELD,FIELD
    engaged: str | None = None  # a bag's topic
    columns: Sequence[str] = ()  # of a table, each as ROLE=NAME or ROLE=NAME:UNIT
    time_unit: str | None = None  # of a table or a trajectory that states none: "ms"


class PassedOver(NamedTuple):
    """A topic, a file or a column that is not used. `positional` if it may hold positions."""

    name: str
    why: str
    positional: bool = False


class Sensors(ABC):
    """Everything in a recording but its labels and the video beside it."""

    frame = "site"
    origin: Origin | None = None
    has_odometry = False
    source = ""  # of the odometry, in a log
    other_sources: tuple[str, ...] = ()
    invalid = 0  # positions that were dropped on opening
    reboots = 0
    airframe = ""  # "multirotor" or "rover", if an autopilot's log says so
    events: tuple[LoggedEvent, ...] = ()  # in time order
    topics: Topics | None = None  # if it is from ROS
    footage: "Footage | None" = None  # the images in the log itself
    epoch: float | None = None  # what makes Unix time of its own, if it counts from elsewhere

    def __init__(self) -> None:
        self.channels: dict[str, tuple[str, ...]] = {}
        self.passed_over: list[PassedOver] = []

    def keep(self, groups: Mapping[str, Sequence[str]]) -> None:  # noqa: B027
        """Add these to `channels`, if they were left out only for being zero throughout."""

    @abstractmethod
    def streams(self, vehicle: bool) -> list[Iterator[Reading]]:
        """Engagement first and, with `vehicle`, odometry and each group. Each is in time order."""

    @abstractmethod
    def span(self) -> tuple[float, float] | None:
        """The times of the first and last samples, if there are any."""


def choose(path: Path, ranks: Mapping[str, int], wanted: str | None, option: str) -> str | None:
    """The source that is `wanted`, or else the one of lowest rank. A tie is refused."""
    if wanted is not None:
        for name in ranks:
            if name.lstrip("/") == wanted.lstrip("/"):
                return name
        known = ", ".join(ranks) or "none"
        raise InputError(f"{path}: has no {wanted} for {option}, only: {known}")
    best = sorted(name for name, rank in ranks.items() if rank == min(ranks.values()))
    if len(best) > 1:
        raise InputError(f"{path}: {' and '.join(best)} rank alike; choose one with {option}")
    return best[0] if best else None
