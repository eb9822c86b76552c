"""Which sensors the recordings have, and their rates and scales."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from edge_sa.bundle.manifest import GroupInfo, Manifest, OdometryInfo
from edge_sa.calibration.data.runs import Collection, Run, paths_of
from edge_sa.errors import InputError
from edge_sa.estimation.odometry import VELOCITY_S, Track
from edge_sa.estimation.stillness import FROZEN_S, FROZEN_TIMES
from edge_sa.values import Array, Odometry

LEAST_S = 20.0  # of engaged time, for each sensor that is learned
LEAST_SAMPLES = 50
TICK_S = 0.1  # without a camera; longer if every sensor is slower
LEAST_SPEED = 0.05  # m/s: the scale for a vehicle that never moves
BOTH_AXES = 1.3  # a round Gaussian's distance over one coordinate, at their 90% quantiles
MOST_GROUPS, MOST_CHANNELS = 12, 32  # and channels in each


def survey(data: Collection, names: str) -> Manifest:
    """A manifest without limits. `names` are the recordings, for messages."""
    gaps = _gaps(data.runs)
    periods = {
        sensor: float(np.median(steps))
        for sensor, steps in gaps.items()
        if sum(steps) >= LEAST_S and len(steps) >= LEAST_SAMPLES
    }
    leaders = [name for name, has in (("odometry", data.frame), ("frames", data.camera)) if has]
    for sensor in [*leaders, *data.channels]:
        if sensor not in periods and (sensor in leaders or not periods):
            raise InputError(
                f"{names}: too little to learn from: {len(gaps[sensor])} valid samples of {sensor} "
                f"in {sum(gaps[sensor]):.0f} s of engaged time; it needs {LEAST_SAMPLES} "
                f"in {LEAST_S:.0f} s"
            )
    groups = {
        group: GroupInfo(channels, periods[group])
        for group, channels in sorted(data.channels.items())
        if group in periods
    }
    if len(groups) > MOST_GROUPS or any(len(g.names) > MOST_CHANNELS for g in groups.values()):
        raise InputError(
            f"{names}: too many channels; the most is {MOST_GROUPS} groups of {MOST_CHANNELS}"
        )
    return Manifest(
        tick_s=round(periods.get("frames") or max(TICK_S, min(periods.values())), 4),
        odometry=_odometry(data, _slowest(data, periods["odometry"])) if data.frame else None,
        camera=data.camera,
        groups=groups,
        modes=tuple(sorted(data.modes)),
        topics=data.topics,
    )


def _gaps(runs: Iterable[Run]) -> dict[str, list[float]]:
    """The seconds between each sensor's samples."""
    gaps: dict[str, list[float]] = defaultdict(list)
    for run in runs:
        for sensor, times in run.times().items():
            gaps[sensor] += [gap for gap in np.diff(times).tolist() if gap > 0]
    return gaps


def _slowest(data: Collection, usual: float) -> float:
    """The odometry's longest period in any recording, which would otherwise be stale."""
    each = (_gaps(run for run in data.runs if run.path == path) for path in paths_of(data.runs))
    gaps = [own["odometry"] for own in each]
    return max([usual, *(float(np.median(own)) for own in gaps if sum(own) >= LEAST_S)])


def _odometry(data: Collection, period_s: float) -> OdometryInfo:
    tables = [table for run in data.runs if len(table := run.odometry()) > 1]
    rows = np.vstack(tables)
    derived, reported = np.concatenate(
        [_velocities(t, max(VELOCITY_S, period_s)) for t in tables], 1
    )
    speeds = np.hypot(derived[:, 0], derived[:, 1])
    speed = max(float(np.median(speeds[speeds >= 0.3 * np.quantile(speeds, 0.9)])), LEAST_SPEED)
    known = np.isfinite(rows).mean(0) > 0.9
    # Velocities in the body's axes, or in other units, would be wrong here.
    misfit = np.hypot(*(reported - derived)[:, :2].T)[speeds >= 0.3 * speed]
    agrees = known[5] and known[6] and np.mean(misfit < 0.5 * speed) > 0.8 if misfit.size else False
    steps = np.concatenate([np.hypot(*np.diff(t[:, 1:3], axis=0).T) for t in tables])
    x, y, z = np.round(np.nanmedian(np.where(known[1:4], rows[:, 1:4], 0), 0)).tolist()
    info = OdometryInfo(
        axes=3 if known[3] else 2,
        frame=data.frame,
        geo_origin=data.geo_origin,
        centre=(x, y, z),
        period_s=period_s,
        speed=speed,
        jump_m=max(speed * 1.0, 2 * float(np.quantile(steps, 0.995)), 0.3),
        reported_velocity=bool(agrees),
        yaw=bool(known[4] and data.camera),
        route=False,
        places=False,
        step_m=float(np.quantile(np.concatenate([[0], *map(_jitter, tables)]), 0.9)),
        accuracy_m=_usual_accuracy(data),
    )
    if not info.yaw:
        return info
    still_s = max(_longest_same_yaw(table, info) for table in tables)
    return replace(info, frozen_yaw_s=max(FROZEN_S, FROZEN_TIMES * still_s))


def _usual_accuracy(data: Collection) -> float:
    """Or 0, if the source reports none."""
    reported = [s.accuracy for run in data.runs for s in run.samples if isinstance(s, Odometry)]
    known = np.extract(np.isfinite(reported), reported)
    return float(np.median(known)) if len(known) else 0.0


def _jitter(table: Array) -> Array:
    """How far each position is from where the two before it lead.

    It is taken across the way, as a time stamp that is a little wrong moves it along.
    """
    steps, dt = np.diff(table[:, 1:3] @ [1, 1j]), np.maximum(np.diff(table[:, 0]), 1e-6)
    errors, ways = steps[1:] - steps[:-1] * dt[1:] / dt[:-1], steps[1:] + steps[:-1]
    return np.asarray(BOTH_AXES * np.abs((errors * np.exp(-1j * np.angle(ways))).imag))


def _longest_same_yaw(table: Array, info: OdometryInfo) -> float:
    """A coarse heading, or one that is held, stays the same for long without being frozen."""
    track, longest = Track(info, info.centre), 0.0
    for row in table.tolist():
        track.add(Odometry(*row))
        longest = max(longest, track.same_yaw_s)
    return longest


def _velocities(table: Array, window_s: float) -> Array:
    """Velocity from positions, and as reported, once in each window."""
    t = np.arange(table[0, 0], table[-1, 0], window_s)
    sampled = np.column_stack([np.interp(t, table[:, 0], column) for column in table.T])
    return np.array(
        [np.diff(sampled[:, 1:4], axis=0) / window_s, (sampled[1:, 5:] + sampled[:-1, 5:]) / 2]
    )
