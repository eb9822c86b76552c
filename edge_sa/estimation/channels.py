"""Channels at each tick, and what the other channels call for."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from math import inf, isnan, pi
from typing import NamedTuple

import numpy as np

from edge_sa.bundle import Bundle, schema
from edge_sa.bundle.manifest import GroupInfo, Manifest
from edge_sa.cython_ext import ChannelMeans, ChannelRegression
from edge_sa.errors import InputError
from edge_sa.estimation.odometry import Motion
from edge_sa.estimation.state import Stateful
from edge_sa.telemetry import idle_outputs
from edge_sa.values import Array, Channels

STALE_S = 0.5  # or four sample periods, if that is longer
RADIANS = {"_deg": pi / 180, "_rad": 1.0}
UNKNOWN = 1e30  # the error that is expected of a channel that never changed
FILTERS = 5  # values that `ChannelRegression` keeps for each channel
AIRFRAME_NEEDS = {
    "multirotor": ("channel:attitude", "channel:imu"),
    "rover": ("channel:attitude", "odometry"),
    "plane": ("channel:attitude", "channel:imu", "channel:airspeed"),
}
PACE = 3  # speed, turn and climb follow the channels, and help to predict them


class ChannelFit(NamedTuple):
    """The first two have the channels and then the pace."""

    states: Array  # each one's standardised value and rate
    filtered: Array  # their low-pass filters
    errors: Array  # of each channel, over the usual one, on the page that fits it best
    page: int  # that explains what the first one can't


def channel_names(groups: Mapping[str, GroupInfo]) -> list[str]:
    """GROUP:NAME, in the order of a row of all channels."""
    return [f"{group}:{name}" for group, info in groups.items() for name in info.names]


def spans_of(groups: Mapping[str, GroupInfo]) -> list[slice]:
    """Where each group lies in a row of all channels."""
    ends = np.cumsum([len(info.names) for info in groups.values()]).tolist()
    return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]


class ChannelTicks(Stateful):
    """Takes readings at any rate, and gives one row of all channels at each tick."""

    STATE = ("_means",)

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
            idle = [name for name in idle_outputs(group, names) if (group, name) in index]
            return tuple(index.get((group, name), -1) for name in (*names, *idle))

        self._columns = columns

    def add(self, sample: Channels) -> None:
        """Take in a reading. Channels are matched by name, and unknown ones are ignored."""
        columns = self._columns(sample.group, tuple(sample.names))
        idle = (0.0,) * (len(columns) - len(sample.names))
        self._means.add(sample.t, columns, (*sample.values, *idle))

    def row(self, t: float, motion: Motion | None) -> Array:
        """The values at a tick, in a buffer that the next call overwrites."""
        self._means.tick(t)
        if motion:
            self._means.values[-PACE:] = motion.pace(PACE)
        return self._means.values


def regressions_of(bundle: Bundle) -> dict[int, schema.Regression]:
    """By page, for those that have one."""
    pages = range(1, len(bundle.manifest.pages) + 1)
    found = {page: schema.REGRESSION.numbered(page).find(bundle.tables) for page in pages}
    return {0: schema.REGRESSION.read(bundle.tables)} | {n: own for n, own in found.items() if own}


def check_predictors(bundle: Bundle, left_out: Collection[str]) -> None:
    """Refuse to leave out sensors without which another one's channel could not be judged."""
    _check_airframe(bundle.manifest, left_out)
    groups, first = bundle.manifest.groups, schema.REGRESSION.read(bundle.tables)
    owners = [f"channel:{group}" for group, info in groups.items() for _ in info.names]
    sensors = np.array([*owners, *["odometry"] * PACE])
    absent, fallback = np.isin(sensors, list(left_out)), schema.FALLBACK.find(bundle.tables)
    blind = ~absent & (first.needs @ absent > 0) & ((fallback or first).needs @ absent > 0)
    for channel in np.flatnonzero(blind):
        needed = ", ".join(sorted({*sensors[absent & (first.needs[channel] > 0)]}))
        raise InputError(
            f"can't leave out {needed} alone, as {sensors[channel]} is predicted from it; leave "
            "that out too, or learn again without it"
        )


def _check_airframe(manifest: Manifest, left_out: Collection[str]) -> None:
    airframe = manifest.airframe
    needed = sorted({*AIRFRAME_NEEDS.get(airframe, ())} & {*left_out})
    if needed and not {"channel:outputs", "channel:aux"} & {*left_out}:
        raise InputError(
            f"can't leave out {', '.join(needed)} alone, as a {airframe}'s outputs are judged by "
            "it; leave out channel:outputs too"
        )


class ChannelEstimator(Stateful):
    """A channel is normal if it is so on any page of the memory.

    While one that it is predicted from is missing, a fallback that does without it takes over.
    """

    STATE = ("_kernels", "_fallback")

    def __init__(self, bundle: Bundle) -> None:
        regressions, limits = regressions_of(bundle), bundle.manifest.limits
        self._pages = list(regressions)
        self._kernels = [ChannelRegression(**own._asdict()) for own in regressions.values()]
        fallback = schema.FALLBACK.find(bundle.tables)
        self._fallback = fallback and ChannelRegression(**fallback._asdict())
        names = channel_names(bundle.manifest.groups)
        self._limits = np.array([limits.get(f"channel:{name}", (0, inf))[1] for name in names])
        spans = spans_of(bundle.manifest.groups)
        self.observations = [self._kernels[0].states[span].reshape(-1) for span in spans]

    def step(self, dt: float, row: Array) -> ChannelFit:
        """Take in a tick's row. This updates `observations`, each group's generalised state."""
        for kernel in self._kernels:
            kernel.raw[...] = row
            kernel.step(dt)
        first, page = self._kernels[0], 0
        errors = first.values[:-PACE]
        if len(self._kernels) > 1:
            rivals = np.array([kernel.values[:-PACE] for kernel in self._kernels])
            worst = np.fmax.reduce(rivals / self._limits, 1, initial=0.0)
            errors, page = rivals.min(0), self._pages[worst.argmin()] if worst[0] > 1 else 0
        if fallback := self._fallback:
            fallback.raw[...] = row
            fallback.step(dt)
            if isnan(errors.dot(errors)):
                errors = np.where(np.isnan(errors), fallback.values[:-PACE], errors)
        return ChannelFit(first.states, first.inputs, errors, page)
