"""What the channel groups say: whether each channel does what the others call for."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from math import inf, nan, pi

import numpy as np

from edge_sa.bundle.manifest import GroupInfo, Manifest
from edge_sa.bundle.tables import Tables, section
from edge_sa.cython_ext import Block, BlockFilter, ChannelMeans, ChannelRegression
from edge_sa.estimation.odometry import Motion
from edge_sa.estimation.signals import Signal
from edge_sa.values import Array, Channels

STALE_S = 0.5  # or four sample periods, if that is longer
RADIANS = {"_deg": pi / 180, "_rad": 1.0}
FILTERS = 5  # values that `ChannelRegression` keeps for each channel
PACE = 3  # speed, turn and climb follow the channels, and help to predict them


def channel_signals(groups: Mapping[str, GroupInfo]) -> list[Signal]:
    """One for each channel, and then the filter's distances for each group."""
    return [
        Signal(f"channel:{group}:{name}", "observation", "channels", f"channel:{group}", 2.0)
        for group, info in groups.items()
        for name in info.names
    ] + [
        Signal(f"{name}:{group}", "state", "channels")
        for group in groups
        for name in ("db1", "db2")
    ]


def spans_of(groups: Mapping[str, GroupInfo]) -> list[slice]:
    """Where each group lies in a row of all channels."""
    ends = np.cumsum([len(info.names) for info in groups.values()]).tolist()
    return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]


class ChannelTicks:
    """Takes readings at any rate, and gives one row of all channels at each tick."""

    def __init__(self, groups: Mapping[str, GroupInfo]) -> None:
        channels = [(group, name) for group, info in groups.items() for name in info.names]
        index = {channel: i for i, channel in enumerate(channels)}
        self.radians = np.array([RADIANS.get(name[-4:], 0.0) for _, name in channels] + [0] * PACE)
        stale_s = [max(STALE_S, 4 * groups[group].period_s) for group, _ in channels]
        self._means = ChannelMeans(self.radians, np.array(stale_s + [0] * PACE))
        self.clear = self._means.clear
        self.spans = spans_of(groups)

        @lru_cache(64)
        def columns(group: str, names: tuple[str, ...]) -> tuple[int, ...]:
            return tuple(index.get((group, name), -1) for name in names)

        self._columns = columns

    def add(self, sample: Channels) -> None:
        """Take in a reading. Channels are matched by name, and unknown ones are ignored."""
        columns = self._columns(sample.group, tuple(sample.names))
        self._means.add(sample.t, columns, tuple(sample.values))

    def row(self, t: float, motion: Motion | None) -> Array:
        """The values at a tick, in a buffer that the next call overwrites."""
        self._means.tick(t)
        if motion:
            self._means.values[-PACE:] = motion.pace(PACE)
        return self._means.values


class ChannelDetector:
    """Each group is one block of the filter, which steers the particles if it `leads`."""

    def __init__(self, manifest: Manifest, tables: Tables, leads: bool) -> None:
        groups, tick_s, pages = manifest.groups, manifest.tick_s, len(manifest.pages)
        self.ticks = ChannelTicks(groups)
        self.blocks = [
            Block(**section(tables, f"group{i}"), tick_s=tick_s, dof=4.0, weight=float(leads))
            for i in range(len(groups))
        ]
        self._dependence = first = ChannelRegression(**section(tables, "dependence"))
        # A channel is normal if it is so on any page of the memory.
        self._pages = {
            page: ChannelRegression(**own)
            for page in range(1, pages + 1)
            if (own := section(tables, f"dependence{page}"))
        }
        self.page = 0  # that explains what the first one can't
        self.states, self.filtered = first.states, first.inputs
        self._states = [first.states[span].reshape(-1) for span in self.ticks.spans]
        self._names = [signal.name for signal in channel_signals(groups)]
        judged = self._names[: self.ticks.spans[-1].stop]
        self._limits = np.array([manifest.limits.get(name, (0, inf))[1] for name in judged])
        self._flags = [f"stale:channel:{group}" for group in groups]

    def feed(
        self, t: float, dt: float, motion: Motion | None, blocks: Sequence[BlockFilter]
    ) -> None:
        """Give the filter each group's generalised state."""
        row = self.ticks.row(t, motion)
        for dependence in (self._dependence, *self._pages.values()):
            dependence.raw[...] = row
            dependence.step(dt)
        for block, state in zip(blocks, self._states, strict=True):
            block.y[...] = state

    def report(self, blocks: Sequence[BlockFilter], signals: dict[str, float]) -> list[str]:
        """Add the signals after the filter's step, and return a flag for each stale group."""
        values, stale = self._values().tolist(), []
        for block, flag in zip(blocks, self._flags, strict=True):
            observed = block.innovation == block.innovation
            values += (block.db1, block.db2 if observed else nan)
            if not observed:
                stale.append(flag)
        signals.update(zip(self._names, values, strict=True))
        return stale

    def _values(self) -> Array:
        values = self._dependence.values[:-PACE]
        if not self._pages:
            return values
        rivals = np.array([values, *[page.values[:-PACE] for page in self._pages.values()]])
        worst = np.fmax.reduce(rivals / self._limits, 1, initial=0.0)
        self.page = (0, *self._pages)[worst.argmin()] if worst[0] > 1 else 0
        return np.asarray(rivals.min(0))
