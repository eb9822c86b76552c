"""Which of the recordings' channels are an autopilot's, and which the user wants left out."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from edge_sa.bundle.manifest import AutopilotInfo, Manifest
from edge_sa.calibration.data.runs import Collection
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.errors import InputError
from edge_sa.estimation.telemetry import UNDER_WAY_M_S, Telemetry
from edge_sa.estimation.verdict import advice
from edge_sa.telemetry import CLOCK, CONTROL, INTERMITTENT, STATUS, is_status
from edge_sa.values import Array

STATION_PERIOD_S = 0.25  # at which ground stations usually ask for messages
SLOWEST_PERIOD_S = 0.7
THROUGHOUT = 0.9  # share of each recording's ticks

Step = TypeVar("Step")


def choose_channels(data: Collection, ignored: Sequence[str]) -> AutopilotInfo | None:
    """Leave in `data.channels` only those that are learned like any other."""
    data.channels.pop(CLOCK, None)
    status = [group for group, own in data.channels.items() if is_status(group, own)]
    fitting = {group for group, own in data.channels.items() if {*own} <= {*CONTROL.get(group, ())}}
    control = fitting >= {"attitude", "imu", "outputs"}
    names = [f"{group}:{name}" for group, own in data.channels.items() for name in own]
    for name in sorted({*ignored} - {*names}):
        hint = advice(name, names, "channels") if names else "they have none"
        raise InputError(f"--ignore {name}: the recordings have no such channel; {hint}")

    def kept(groups: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        left = {g: tuple(n for n in own if f"{g}:{n}" not in ignored) for g, own in groups.items()}
        return {group: own for group, own in left.items() if own}

    others = {group: own for group, own in data.channels.items() if group not in status}
    data.channels = kept(others)
    if not (control or (status and "attitude" in others)):
        return None
    return AutopilotInfo(kept({g: own for g, own in STATUS.items() if g not in others}), ())


def groups_throughout(ticks: Ticks) -> tuple[str, ...]:
    """The status groups that every recording has nearly all the time; the target, under way."""
    under_way, found = np.array([now.speed > UNDER_WAY_M_S for now in ticks.telemetry]), []
    for group in STATUS:
        due = under_way if group == "target" else np.ones(len(ticks), bool)
        known = due & [now.has(group) for now in ticks.telemetry]
        have, should = (np.bincount(ticks.recording, own) for own in (known, due))
        if known.any() and (have >= THROUGHOUT * should).all():
            found.append(group)
    return tuple(group for group in found if group not in INTERMITTENT)


def check_rates(manifest: Manifest, names: str) -> None:
    """Refuse an airframe's readings that are too far apart to be of one moment."""
    for group in sorted(manifest.groups.keys() & manifest.modelled):
        if (period_s := manifest.groups[group].period_s) > SLOWEST_PERIOD_S:
            raise InputError(
                f"{names}: {group} comes at {1 / period_s:.1f} Hz, and a {manifest.airframe}'s "
                "model needs 2 Hz; learn from the autopilot's own log, or raise the stream rates"
            )


def at_any_rate(manifest: Manifest) -> Manifest:
    """An airframe's groups and odometry must not be stale in a ground station's slower log."""
    groups = dict(manifest.groups)
    for name in groups.keys() & manifest.modelled:
        groups[name] = replace(groups[name], period_s=max(groups[name].period_s, STATION_PERIOD_S))
    info = manifest.odometry
    if info and manifest.airframe:
        info = replace(info, period_s=max(info.period_s, STATION_PERIOD_S))
    return replace(manifest, groups=groups, odometry=info)


def replayed(
    ticks: Ticks, start: Callable[[], Callable[[float, Telemetry], Step | None]]
) -> tuple[Array, list[Step]]:
    """The ticks at which a step gives something, and what it gives."""
    found = {}
    for rows in ticks.spans():
        step = start()
        for row, dt in zip(rows.tolist(), ticks.dt[rows].tolist(), strict=True):
            if now := step(dt, ticks.telemetry[row]):
                found[row] = now
    return np.array([*found], int), [*found.values()]
