"""One simulated drive, as a stream of samples or as a recording."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from operator import itemgetter
from pathlib import Path
from random import Random

from edge_sa.recording import Label, write_recording
from edge_sa.simulator.events import Event, labels_of
from edge_sa.simulator.faults import with_camera_faults
from edge_sa.simulator.motion import Pilot, Script, Trajectory, Truth
from edge_sa.simulator.noise import sample_times
from edge_sa.simulator.sensors import Odometer, read_control, read_neighbour
from edge_sa.simulator.styles import STYLES
from edge_sa.simulator.traffic import TRAFFIC
from edge_sa.values import Engagement, Frame, Reading

ODOMETRY_HZ = 20.0
CONTROL_HZ = 10.0

Sensor = Callable[[float, Truth], Reading | Frame]


@dataclass(frozen=True)
class Drive:
    """Laps of the courtyard, from `start`, a fraction of a lap. Equal drives give equal samples."""

    vehicle: str = "cart"
    seconds: float = 60.0
    seed: int = 0
    events: Sequence[Event] = ()
    camera: bool = True
    start: float = 0.0
    frame_size: tuple[int, int] = (128, 96)
    frame_rate: float = 10.0
    light: float = 1.0
    frame: str = "site"
    style: str = ""
    traffic: str = ""
    beside: float = 0.0
    pilot: Pilot | None = None

    def __post_init__(self) -> None:
        if self.vehicle not in ("cart", "drone"):
            raise ValueError(f'vehicle is "cart" or "drone", not {self.vehicle!r}')
        if self.frame not in ("site", "relative"):
            raise ValueError(f'frame is "site" or "relative", not {self.frame!r}')
        for name, known in (("style", STYLES), ("traffic", TRAFFIC)):
            if (value := getattr(self, name)) and value not in known:
                raise ValueError(f"{name} is one of {', '.join(known)}, not {value!r}")
        if not self.traffic and any(event.kind == "cut_in" for event in self.events):
            raise ValueError("a cut_in needs traffic")

    def stream(self, *, camera: bool = True, vehicle: bool = True) -> Iterator[Reading | Frame]:
        """Simulate the drive as it is read. Order and options are those of `Recording.stream`."""
        samples = self._measurements(camera and self.camera, vehicle)
        merged = heapq.merge(self._engagement(), samples, key=itemgetter(0))
        return with_camera_faults(merged, self.events, self.seed)

    def labels(self) -> list[Label]:
        """The labels of the events that begin during the drive."""
        return labels_of(event for event in self.events if event.start < self.seconds)

    def save(self, path: Path) -> None:
        """Write the drive as a recording."""
        write_recording(path, self.stream(), self.labels(), self.frame)

    def _random(self, purpose: str) -> Random:
        """Each part draws its own numbers, so that leaving out a sensor changes no other."""
        return Random(f"{self.seed} {purpose}")

    def _measurements(self, camera: bool, vehicle: bool) -> Iterator[Reading | Frame]:
        flies = self.vehicle == "drone"
        sensors: dict[str, tuple[float, Sensor]] = {}
        if vehicle:
            relative = self.frame == "relative"
            odometer = Odometer(self._random("odometry"), relative, flies, self.events)
            sensors["odometry"] = ODOMETRY_HZ, odometer.read
            sensors["control"] = CONTROL_HZ, partial(read_control, self._random("control"))
            if self.traffic and not relative:
                sensors["neighbour"] = CONTROL_HZ, partial(read_neighbour, self._random("other"))
        if camera:
            from edge_sa.simulator.render import Renderer

            renderer = Renderer(self._random("camera"), self.frame_size, flies, self.light)
            sensors["camera"] = self.frame_rate, lambda t, truth: Frame(t, renderer.view(truth))
        script = Script(self.start, self.events, self.style, self.traffic, self.beside, self.pilot)
        motion = Trajectory(self._random("motion"), flies, script)
        schedules = [
            zip(sample_times(self._random(f"{name} times"), rate, self.seconds), repeat(read))
            for name, (rate, read) in sensors.items()
        ]
        for t, read in heapq.merge(*schedules, key=itemgetter(0)):
            yield read(t, motion.at(t))

    def _engagement(self) -> Iterator[Reading | Frame]:
        spells = [event for event in self.events if event.kind == "disengaged"]
        for t in sorted({0.0, *(float(t) for event in spells for t in (event.start, event.end))}):
            if 0 <= t < self.seconds:
                yield Engagement(t, not any(event.covers(t) for event in spells))
