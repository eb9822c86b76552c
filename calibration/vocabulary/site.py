"""What holds for a whole route: how the odometry errs, and whether there is traffic."""

from dataclasses import replace

import numpy as np

from edge_sa.bundle.manifest import OdometryInfo, RouteInfo
from edge_sa.calibration.data.route import line_floor
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.calibration.vocabulary.graph import BRAKING, Passes, bulk_sigma
from edge_sa.cython_ext import Drift
from edge_sa.values import Array

LINE_S, DRIFT_S = 5.0, 30.0  # what changes within the first is the line, and the rest is an offset
OFFSET_FLOOR = 2.0  # times the line's, as one day's laps show nothing of the next day's offset
ACCURACIES = 5.0  # that floor is at most so many times the reported accuracy, as with RTK
SHORTEST_S, LONGEST_S = 30.0, 3600.0  # over which the offset changes
LEAST_PAIRS = 100  # ticks at places that were passed twice
TRAFFIC_STOPS, TRAFFIC_PER_HOUR = 3, 4.0  # each at a place of its own
SEVERAL = 3  # jumps, which one glitch does not make
STOP_S = 1.0  # the shortest that counts
USUAL_WAIT = 0.9  # quantile of those that were recorded, which is usual at any place


def route_info(ticks: Ticks, passes: Passes, info: OdometryInfo, base: RouteInfo) -> RouteInfo:
    """`base` with what these passes show."""
    errors = np.full(len(ticks), np.nan)
    errors[passes.rows] = passes.unbiased(passes.left)
    ends, seconds = passes.waits()
    stops = _unusual_stops(ticks, passes, ends[seconds >= STOP_S], base.spacing_m)
    traffic = stops >= max(TRAFFIC_STOPS, TRAFFIC_PER_HOUR * ticks.dt.sum() / 3600)
    wait_s = seconds.max() if traffic else np.quantile(seconds, USUAL_WAIT) if len(ends) else 0
    drift = _drift(ticks, errors, info, base.drift)._replace(glitch_m=_common_jump(ticks))
    return RouteInfo(base.spacing_m, base.radius_m, drift, bool(traffic), float(wait_s))


def open_site(ticks: Ticks, info: OdometryInfo) -> RouteInfo:
    """Without places, only the odometry's jumps show how it errs."""
    site = RouteInfo.assumed(info.speed, info.speed, info.step_m)
    return replace(site, drift=site.drift._replace(glitch_m=_common_jump(ticks)))


def _common_jump(ticks: Ticks) -> float:
    """Twice the size that several jumps reached."""
    steps = np.abs(np.diff(ticks.column("leaps")))[ticks.follows[1:]]
    return 2 * float(np.sort(np.r_[np.zeros(SEVERAL), np.nan_to_num(steps)])[-SEVERAL])


def _drift(ticks: Ticks, errors: Array, info: OdometryInfo, drift: Drift) -> Drift:
    """From the variogram of the distance between passes."""

    def variance(values: Array) -> float:
        return bulk_sigma(values[np.isfinite(values)]) ** 2

    if np.isfinite(errors).sum() < LEAST_PAIRS:
        return drift
    line, later = (variance(ticks.later(errors, lag) - errors) / 2 for lag in (LINE_S, DRIFT_S))
    floor = line_floor(info.speed)
    least = min(OFFSET_FLOOR * floor, ACCURACIES * info.accuracy_m or np.inf)
    offset = max(variance(errors) - line, least**2)
    rate = max(later - line, 1e-12) / (DRIFT_S - LINE_S)
    offset_s = min(max(offset / rate, SHORTEST_S), LONGEST_S)
    return drift._replace(
        line_m=max(line**0.5, floor / 10), offset_m=offset**0.5, offset_s=offset_s
    )


def _unusual_stops(ticks: Ticks, passes: Passes, ends: Array, spacing: float) -> int:
    """Those at a place where no other pass stopped.

    `ends` are among `passes.rows`. A queue counts once, and the end of a run not at all.
    """
    rows = passes.rows[ends]
    first = np.diff(passes.tracks.point_of[rows], prepend=-np.inf) > BRAKING
    goes_on = np.isfinite(ticks.later(ticks.t, STOP_S)[rows])
    places = passes.place[passes.node[ends]]
    stopped = (np.abs(places[:, None] - places[first]) < BRAKING * spacing).sum(1)
    return int(np.count_nonzero(first & goes_on & (stopped < 2)))
