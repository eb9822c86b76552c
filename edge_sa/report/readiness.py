"""The answer at the top of a model's page: what it can detect, and how much more to record."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edge_sa.bundle.manifest import Manifest, OdometryInfo, RouteInfo
from edge_sa.calibration.data import route
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.calibration.limits.assessment import SURELY
from edge_sa.calibration.limits.coverage import Stretch, needed_seconds, passed_once
from edge_sa.calibration.limits.sensitivity import describe
from edge_sa.calibration.model import Summary
from edge_sa.calibration.options import DEFAULTS
from edge_sa.calibration.vocabulary.route import MOSTLY, passes_of, repeated
from edge_sa.detectors.registry import signals_of
from edge_sa.estimation.odometry import Motion
from edge_sa.report.page import counted, number
from edge_sa.terminal import duration

# What each signal finds, where no figure says more. {} stands for where its alarm begins.
FINDS = {
    "jump": "a jump of the position",
    "wrong_way": "going the wrong way along the route",
    "lane_off": "leaving a lane",
    "lane_against": "going against a lane",
    "turn": "an unusual turn",
    "sway": "weaving, from about {} m to each side",
    "covered": "a covered or frozen camera",
    "obstacle": "something that blocks the view",
    "new_object": "a new object in a known place",
    "camera_odometry": "odometry that disagrees with the camera",
    "interaction": "another vehicle in an unusual place",
    "motor_1": "a weak motor, once it needs about {}% more output",
    "steering_weak": "a drive or steering that does not follow its command",
    "ailerons_weak": "an engine or a control surface that does not follow its command",
    "off_target": "being off its target by about {} m",
    "no_fix": "faults of the GPS, the compass, the barometer, the IMU or the battery",
}
JUDGES_MOTION = "The model judges how the vehicle moves, not where."


class Readiness(NamedTuple):
    """`state` gives the colour. `steps` say what to record, the most useful first."""

    state: str
    headline: str
    steps: list[str]
    finds: list[str]
    misses: list[str]
    placeless: str  # why places are not judged, if they aren't
    once: list[Stretch]


def readiness_of(manifest: Manifest, learned: Summary, budget: float | None) -> Readiness:
    """`budget` is the false alarms an hour that were aimed at, if that is known."""
    info, budget = manifest.odometry, budget or DEFAULTS.false_alarms
    ticks = _ticks(learned, info) if info else None
    once = passed_once(ticks, info) if ticks and info and info.places else []
    share = _repeated_share(ticks, info) if ticks and info and not info.route else None
    any_mission = bool(manifest.autopilot and manifest.autopilot.any_mission)
    faults = _faults(learned, once, None if any_mission else share, budget)
    more = _more_time(learned, budget)
    if faults:
        state, headline = "alarm", "Record more before you rely on this model"
    elif more:
        state, headline = (
            "warning",
            "Enough for a trial, but too little to confirm its false alarms",
        )
    elif learned.held_out_s:
        state, headline = "normal", "Enough was recorded"
    elif info and not info.learned:
        state, headline = "starting", "Made from a map, which needs no recordings"
    else:
        state, headline = "starting", "This model does not say how much it was learned from"
    finds, misses = _abilities(manifest, learned)
    placeless = _placeless(manifest, share)
    return Readiness(state, headline, faults + more, finds, misses, placeless, once)


def _faults(learned: Summary, once: list[Stretch], share: float | None, budget: float) -> list[str]:
    """What is known to be lacking. `share` of the distance was repeated, if there is no route."""
    steps = []
    if once:
        metres = sum(stretch.metres for stretch in once)
        steps.append(
            f"Go again along the {metres:,.0f} m that were passed only once, in "
            f"{counted(len(once), 'place')} marked on the map."
        )
    if share is not None and share < MOSTLY:
        steps.append("If the vehicle should keep to a route, record all of it twice or more.")
    count, seconds = (0, 1) if learned.alarms is None else learned.alarms
    if (rate := count * 3600 / seconds) > budget:
        steps.append(
            f"The normal recordings raised {counted(int(count), 'false alarm')}, which is "
            f"{rate:.1f} an hour against an aim of {budget:g}. Record more at the places and in "
            "the conditions of those that learn listed."
        )
    return steps


def _more_time(learned: Summary, budget: float) -> list[str]:
    """With a camera only a share of the time is held out, and more of it is taken to keep that."""
    if not learned.held_out_s or (times := needed_seconds(budget) / float(learned.held_out_s)) <= 1:
        return []
    recorded_s = float(learned.held_out_s if learned.seconds is None else learned.seconds.sum())
    return [
        f"To show fewer than {budget:g} false alarm{'s' * (budget != 1)} an hour, record about "
        f"{duration(recorded_s * (times - 1))} more, on other days and wherever the vehicle works. "
        f"The model has {duration(recorded_s)} so far."
    ]


def _abilities(manifest: Manifest, learned: Summary) -> tuple[list[str], list[str]]:
    """What the model finds, and what it does not."""
    voters = [signal for signal in signals_of(manifest) if signal.cause]
    limits = {s.name: s.usable_limit(manifest.limits.get(s.name)) for s in voters}
    tried = [] if learned.smallest is None else describe(learned.smallest)
    finds = [line for line in tried if "an alarm from" in line]
    misses = [line for line in tried if line not in finds]
    if not tried and "too_slow" in limits:
        finds.append("an unusual speed")
    for name, text in FINDS.items():
        if pair := limits.get(name):
            finds.append(text.format(number(float(f"{SURELY * pair[1]:.2g}"))))
    if groups := [group for group in manifest.groups if group not in manifest.modelled]:
        finds.append(f"a channel that does not fit the others, in {', '.join(groups)}")
    finds.append("a sensor that falls silent")
    if manifest.autopilot and manifest.autopilot.any_mission:
        misses.append("a detour, a stop or a speed that the autopilot was told to make")
    if not manifest.camera:
        misses.append("an obstacle or a changed scene, as it was learned without a camera")
    return finds, misses


def _placeless(manifest: Manifest, share: float | None) -> str:
    info = manifest.odometry
    if not info:
        return "The recordings have no odometry, so there are no positions to judge."
    if info.route:
        return ""
    if not info.learned:
        return "Only the map's lanes are judged, as there were no recordings to learn a route from."
    if manifest.autopilot and manifest.autopilot.any_mission:
        return (
            "The autopilot reports its target, so the vehicle is judged against that, on any "
            "mission. To hold it to the recorded route, learn with --route yes."
        )
    if share is not None and share < MOSTLY:
        return (
            f"About {share:.0%} of the distance was covered more than once, and a route needs "
            f"{MOSTLY:.0%}. {JUDGES_MOTION} Record more laps, or learn with --route yes."
        )
    reason = "The vehicle kept taking new ways"
    if not info.roams:
        reason = "Either it was learned with --route no, or the vehicle kept taking new ways"
    if info.frame == "relative" and not info.places:
        reason += ", or too little of its relative odometry could be laid over another pass"
    return f"{reason}. {JUDGES_MOTION} To hold it to the recorded ways, learn with --route yes."


def _ticks(learned: Summary, info: OdometryInfo) -> Ticks | None:
    """From the model's thinned track, as if that had been driven at the typical speed."""
    if learned.track is None or not len(learned.track):
        return None
    place, run = learned.track[:, :2] @ [1, 1j], learned.track[:, 4].astype(int)
    dt = np.abs(np.diff(place, prepend=place[0])) / info.speed
    follows = np.diff(run, prepend=-1) == 0
    motions: list[Motion | None] = [Motion(p, 0, info.speed, 0, 0j, 0, 0j) for p in place.tolist()]
    return Ticks(run, run, follows, np.cumsum(dt), dt, motions, dt, [])


def _repeated_share(ticks: Ticks, info: OdometryInfo) -> float | None:
    """Of the distance. It is not known of runs that each have coordinates of their own."""
    if not info.places:
        if info.frame == "relative":
            return None
        spacing = route.spacing_of(ticks, info)
        apart = route.apart(route.tracks_of(ticks, info.speed, spacing), info.speed)
        site = RouteInfo.assumed(info.speed, spacing, info.step_m)
        info = replace(info, site=replace(site, radius_m=route.radius_of(apart, info.speed, False)))
    passes = passes_of(ticks, info)
    return float(np.mean(repeated(passes))) if passes.size else 0.0
