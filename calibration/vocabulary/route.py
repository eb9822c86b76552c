"""Whether the vehicle repeats a route, and that route's graph."""

import logging
from dataclasses import replace

import numpy as np
from scipy.ndimage import binary_dilation, binary_opening
from scipy.spatial import KDTree

from edge_sa.bundle import schema
from edge_sa.bundle.manifest import OdometryInfo, RouteInfo
from edge_sa.bundle.route_graph import SHARED
from edge_sa.bundle.tables import Tables
from edge_sa.calibration.alignment.frames import aligned, search_distance
from edge_sa.calibration.data import route
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.calibration.vocabulary.graph import Passes
from edge_sa.calibration.vocabulary.site import open_site, route_info
from edge_sa.errors import InputError
from edge_sa.values import Array

MOSTLY = 0.7  # share of the distance that must be covered twice, on a route
LEAST_DEPARTURES, DEPARTURES_PER_HOUR = 4, 20.0  # onto ways taken only once; with more it roams

log = logging.getLogger(__name__)


def find_route(ticks: Ticks, info: OdometryInfo, camera: bool, choice: str) -> OdometryInfo:
    """Decide whether places matter, and bring `ticks` into one frame if they do."""
    free = replace(info, site=open_site(ticks, info))
    if choice == "no" and not camera:
        return free
    speed, spacing, placed = info.speed, route.spacing_of(ticks, info), ticks
    site = RouteInfo.assumed(speed, spacing, info.step_m)
    if info.frame == "relative":
        motions, drift = aligned(ticks, info, site)
        placed, site = replace(ticks, motions=motions), replace(site, drift=drift)
    located = sum(map(bool, placed.motions)) / sum(map(bool, ticks.motions))
    tracks = route.tracks_of(placed, speed, spacing)
    site = replace(
        site, radius_m=route.radius_of(route.apart(tracks, speed), speed, info.frame == "relative")
    )
    passes = Passes(placed, info, site)
    share = located * float(np.mean(repeated(passes))) if passes.size else 0.0
    hours = ticks.dt.sum() / 3600
    is_route = _is_route(share, passes, hours, choice)
    if not (is_route or (camera and located >= MOSTLY)):
        return free
    ticks.motions, ticks.passes = placed.motions, passes
    if passes.size:
        site = route_info(ticks, passes, info, site)
    info = replace(info, route=is_route, places=True, site=site)
    if not is_route:
        return replace(info, roams=_roams(passes, hours))
    search_m = search_distance(passes.graph(info, site), tracks.parts, info, site)
    return replace(info, search_m=search_m)


def _roams(passes: Passes, hours: float) -> bool:
    """Free roaming on a small site repeats much of its distance too, but keeps taking new ways."""
    return _departures(passes) >= max(LEAST_DEPARTURES, DEPARTURES_PER_HOUR * hours)


def _departures(passes: Passes) -> int:
    starts, once = passes.edges[:, 0].astype(int), passes.edges[:, 2] == 1
    return len(np.unique(starts[once & (np.bincount(starts)[starts] > 1)]))


def _is_route(share: float, passes: Passes, hours: float, choice: str) -> bool:
    roaming, departures = _roams(passes, hours), _departures(passes)
    is_route = share >= MOSTLY and not roaming if choice == "auto" else choice == "yes"
    if is_route and not passes.size:
        raise InputError("holds no route; learn it with --route no")
    reason = f"{share:.0%} of the distance is covered more than once"
    if share < MOSTLY:
        reason += f", and a route needs {MOSTLY:.0%}"
    elif roaming:
        reason += (
            f", but a new way is taken {departures / hours:.0f} times an hour, and a route allows "
            f"{DEPARTURES_PER_HOUR:.0f}"
        )
    judged = "the route" if is_route else "how the vehicle moves, not where"
    override = " (--route yes overrides)" if choice == "auto" and not is_route else ""
    log.info("%s; judging %s%s", reason, judged, override)
    return is_route


def repeated(passes: Passes) -> Array:
    """Whether another pass went the same way through each point of the tracks."""
    counts = np.bincount(passes.node_of + 1)[passes.node_of + 1]
    return np.asarray((counts > 1) | (np.r_[2, passes.passes][passes.node_of + 1] > 1.4))


def passes_of(ticks: Ticks, info: OdometryInfo, kept: Array | None = None) -> Passes:
    """Of the `kept` ticks, or all."""
    assert info.site
    if kept is None and ticks.passes:
        return ticks.passes
    return Passes(ticks, info, info.site, kept)


def passed_again(ticks: Ticks, info: OdometryInfo) -> Array:
    """Whether, at each tick, the vehicle is under way where another pass went too."""
    passes, again = passes_of(ticks, info), np.zeros(len(ticks), bool)
    again[passes.rows] = repeated(passes)[passes.tracks.point_of[passes.rows]] & passes.under_way
    return again


def graph_tables(ticks: Ticks, info: OdometryInfo | None, kept: Array | None = None) -> Tables:
    """There are none without places."""
    if not (info and info.site and info.places):
        return {}
    return schema.GRAPH.write(passes_of(ticks, info, kept).graph(info, info.site))


def went_alone(ticks: Ticks, info: OdometryInfo, held: Array) -> Array:
    """The `held` ticks on or near a stretch that the others never passed that way."""
    assert info.site
    site = info.site
    own, rest = (route.tracks_of(ticks, info.speed, site.spacing_m, k) for k in (held, ~held))
    if not (own.parts and rest.parts):
        return held
    reach = np.hypot(site.radius_m, site.spacing_m / 2)
    scaled = [np.c_[t.points / reach, t.ways].view(float) for t in (own, rest)]
    alone = KDTree(scaled[1]).query(scaled[0])[0] > 1
    alone = binary_dilation(binary_opening(alone, np.ones(SHARED // 2)), iterations=2 * SHARED)
    return np.asarray(held & np.r_[alone, False][own.point_of])
