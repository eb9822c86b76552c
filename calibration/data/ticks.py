"""The runs as one table of ticks, summarised by the very code that does so on board."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from edge_sa.bundle.manifest import Manifest
from edge_sa.calibration.data.runs import Run, Thumbnail, paths_of
from edge_sa.estimation.channels import ChannelTicks
from edge_sa.estimation.odometry import VELOCITY_S, Motion, Track
from edge_sa.estimation.telemetry import Telemetry, TelemetryTicks
from edge_sa.runtime.loop import recorded_ticks
from edge_sa.values import NEIGHBOUR, Array, Channels, Odometry

if TYPE_CHECKING:
    from edge_sa.calibration.vocabulary.graph import Passes

LONGEST_GAP_S = 2.0  # in a neighbour's track; in a longer one it is not there
MOST_HELD = 0.75  # share of the time that may be held out at once
MOST_FRAMES = 16_000  # that are held in memory to train on


@dataclass
class Ticks:
    """Each field has an entry for every tick of every run."""

    run: Array
    recording: Array
    resumes: Array  # whether it goes on from the tick before, if only after a silence
    t: Array
    dt: Array
    motions: list[Motion | None]
    channels: Array
    frames: list[Array | None]
    telemetry: list[Telemetry] = field(default_factory=list)  # of an autopilot
    neighbour: Array | None = None  # its offset and its velocity, forward and to the left
    passes: "Passes | None" = None  # over the graph that they all make, once that is grown

    def __len__(self) -> int:
        return len(self.t)

    @property
    def follows(self) -> Array:
        """Whether each tick has one before it in its run."""
        return np.concatenate([[False], np.diff(self.run) == 0])

    def spans(self) -> list[Array]:
        """The ticks of each run."""
        return np.split(np.arange(len(self)), np.flatnonzero(~self.follows)[1:])

    def later(self, values: Array, seconds: float, missing: float = np.nan) -> Array:
        """Each tick's row of `values` from so much later, where its run lasts that long."""
        found = np.full_like(values, missing)
        for rows in self.spans():
            t = self.t[rows]
            at = np.round(np.interp(t + seconds, t, rows, -1, -1)).astype(int)
            found[rows[at >= 0]] = values[at[at >= 0]]
        return found

    def framed(self, stretch: int) -> Array:
        """The ticks whose frames networks learn from: all, or else evenly spread stretches."""
        rows = np.flatnonzero([frame is not None for frame in self.frames])
        number, share = np.arange(len(rows)) // max(stretch, 1), MOST_FRAMES / max(len(rows), 1)
        return np.asarray(rows[np.floor((number + 1) * share) > np.floor(number * share)])

    def regular(self, tick_s: float) -> Array:
        """Whether each tick comes about one tick's time after the one before."""
        return np.asarray(self.follows & (np.abs(self.dt / tick_s - 1) < 0.3))

    def folds(self, count: int, rows: Array | slice = slice(None)) -> Array:
        """Cut these ticks, or all, into `count` unbroken parts of equal time."""
        elapsed = np.cumsum(self.dt[rows])
        return np.asarray(np.minimum(elapsed * count // elapsed[-1], count - 1), int)

    def held_out_parts(self, count: int) -> Array:
        """The part that each tick is held out with: its recording, if there are others to learn
        from. One that is most of the data is cut into `count` unbroken parts of equal time."""
        seconds = np.bincount(self.recording, self.dt)
        folds, rows = self.recording.copy(), self.recording == seconds.argmax()
        if seconds.max() > MOST_HELD * seconds.sum():
            folds[rows] = len(seconds) + self.folds(count, rows)
        return folds

    def column(self, name: str, rows: Array | None = None) -> Array:
        """One of `Motion`'s fields for each tick, which is NaN without odometry."""
        motions = self.motions if rows is None else [self.motions[row] for row in rows]
        return np.array([getattr(motion, name) if motion else np.nan for motion in motions])

    def table(self, method: str, *arguments: object) -> Array:
        """A row from one of `Motion`'s methods for each tick, which is NaN without odometry."""
        rows = [getattr(motion, method)(*arguments) for motion in self.motions if motion]
        table = np.full((len(self), len(rows[0])), np.nan)
        table[[motion is not None for motion in self.motions]] = rows
        return table


def neighbour_states(runs: list[Run], ticks: Ticks, centre: complex) -> Array:
    """What `Ticks.neighbour` holds, from motions that are still in each run's own coordinates."""
    states = np.full((len(ticks), 2), complex(np.nan, np.nan))
    for rows in ticks.spans():
        track, t = runs[ticks.run[rows[0]]].columns(NEIGHBOUR, "xy"), ticks.t[rows]
        if len(track) < 2:
            continue
        early, at, late = (
            np.interp(t + shift, track[:, 0], track[:, 1:] @ [1, 1j])
            for shift in (-VELOCITY_S / 2, 0, VELOCITY_S / 2)
        )
        gaps = np.r_[np.inf, np.diff(track[:, 0]), np.inf][np.searchsorted(track[:, 0], t)]
        for i in np.flatnonzero(gaps < LONGEST_GAP_S):
            if motion := ticks.motions[rows[i]]:
                state = at[i] - centre - motion.position, (late[i] - early[i]) / VELOCITY_S
                states[rows[i]] = np.array(state) * motion.facing.conjugate()
    return states.view(float)


def tabulate(runs: list[Run], manifest: Manifest) -> Ticks:
    """Replay the runs through the monitor's sensors."""
    info, rows, motions, channels, frames = manifest.odometry, [], [], [], []
    telemetry = []
    for number, run in enumerate(runs):
        autopilot = TelemetryTicks(manifest) if manifest.autopilot else None
        track = Track(info, info.centre) if info else None
        groups, last = ChannelTicks(manifest.groups), run.samples[0].t - manifest.tick_s
        for t, samples in recorded_ticks(run.samples, manifest.tick_s):
            pixels = None
            for sample in samples:
                if autopilot and not isinstance(sample, Thumbnail):
                    autopilot.add(sample)
                if isinstance(sample, Odometry) and track:
                    track.add(sample)
                elif isinstance(sample, Channels):
                    groups.add(sample)
                elif isinstance(sample, Thumbnail):
                    pixels = sample.pixels
            motions.append(track.motion(t) if track else None)
            channels.append(groups.row(t, motions[-1]).copy())
            frames.append(pixels)
            if autopilot:
                telemetry.append(autopilot.at(t))
            rows.append((number, t, t - last))
            last = t
    numbers, times, steps = np.array(rows).T
    numbers, paths = numbers.astype(int), paths_of(runs)
    recording = np.array([paths.index(run.path) for run in runs])[numbers]
    resumes = np.array([run.resumes for run in runs])[numbers] | (np.diff(numbers, prepend=-1) == 0)
    rest = times, steps.copy(), motions, np.array(channels), frames, telemetry
    return Ticks(numbers, recording, resumes, *rest)
