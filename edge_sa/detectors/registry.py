"""Every detector and every optional part of a model, in the order that they are learned and run.

A learner joins its detector through `calibration.features.learner.learns`, as the board has none.
"""

from collections.abc import Collection
from typing import Literal, NamedTuple

from edge_sa.bundle.manifest import Limits, Manifest
from edge_sa.detectors import (
    advice,
    channels,
    coupling,
    cross_checks,
    flow,
    lanes,
    light,
    locator,
    motion,
    multirotor,
    neighbour,
    patches,
    reckoning,
    recognition,
    responses,
    route,
    self_reports,
    style,
    tracking,
    video,
    weaving,
)
from edge_sa.detectors.protocol import Detector
from edge_sa.errors import InputError
from edge_sa.estimation.signals import Signal

Need = Literal[
    "odometry",
    "a route",
    "a camera",
    "a camera alone",
    "a camera with places",
    "a camera on a site",
    "a large encoder",
    "channels",
    "odometry or a camera",
    "an autopilot",
    "an airframe",
    "a multirotor",
    "a rover or a plane",
]


class Entry(NamedTuple):
    """It is chosen by the `sensors` alone, by an `option` to `learn`, or by an `input` of its own.

    An option is on unasked where the recordings have its `default`.
    """

    name: str
    detector: type[Detector] | None
    chosen_by: Literal["sensors", "option", "input"]
    needs: tuple[Need, ...] = ()
    default: Need | None = None


# docs/accuracy.md has the figures behind the defaults.
REGISTRY = (
    Entry("motion", motion.MotionDetector, "sensors", ("odometry",)),
    Entry("route", route.RouteDetector, "sensors", ("a route",)),
    Entry("video", video.VideoDetector, "sensors", ("a camera",)),
    Entry("locator", locator.LocatorDetector, "sensors", ("a camera with places",)),
    Entry("patches", patches.Patches, "sensors", ("a large encoder",)),
    Entry("channels", channels.ChannelDetector, "sensors", ("channels",)),
    Entry("self_reports", self_reports.SelfReports, "sensors", ("an autopilot",)),
    Entry("cross_checks", cross_checks.CrossChecks, "sensors", ("an autopilot",)),
    Entry("tracking", tracking.Tracking, "sensors", ("an airframe",)),
    Entry("multirotor", multirotor.Multirotor, "sensors", ("a multirotor",)),
    Entry("controls", responses.Controls, "sensors", ("a rover or a plane",)),
    Entry("rotation", None, "option", ("odometry",), "odometry"),
    Entry("weaving", weaving.Weaving, "option", ("odometry",), "a route"),
    Entry("style", style.Style, "input"),
    Entry("lanes", lanes.Lanes, "option", ("odometry",)),
    Entry("coupling", coupling.Coupling, "option", ("channels", "odometry or a camera")),
    Entry("networks", None, "option", ("a camera",)),
    Entry("flow", flow.Flow, "option", ("a camera",), "a camera alone"),
    Entry("light", light.Light, "option", ("a camera",), "a camera"),
    Entry("views", recognition.Direction, "option", ("a camera",), "a camera on a site"),
    Entry("neighbour", neighbour.Neighbour, "input"),
    Entry("reckoning", reckoning.Reckoning, "option", ("odometry",), "odometry"),
    Entry("advice", advice.Adviser, "input"),
)
OPTIONS = {entry.name: entry for entry in REGISTRY if entry.chosen_by == "option"}


def detectors_of(manifest: Manifest) -> list[type[Detector]]:
    """Those that a monitor of this bundle runs."""
    if unknown := set(manifest.features).difference(entry.name for entry in REGISTRY):
        raise InputError(f"the feature {min(unknown)} is not in this edge-sa; upgrade it")
    has = _sensors(manifest)
    names = {e.name for e in REGISTRY if e.chosen_by == "sensors" and has.issuperset(e.needs)}
    return [e.detector for e in REGISTRY if e.detector and e.name in {*names, *manifest.features}]


def signals_of(manifest: Manifest) -> list[Signal]:
    """Every signal that a monitor of this bundle reports."""
    return [signal for kind in detectors_of(manifest) for signal in kind.signals(manifest)]


def limits_of(manifest: Manifest) -> list[Limits]:
    """For each page, limits with which every signal that has a cause can raise an alarm.

    There are none while a model is being calibrated.
    """
    voters = [signal for signal in signals_of(manifest) if signal.cause and manifest.limits]
    return [
        {**own, **{s.name: pair for s in voters if (pair := s.usable_limit(own.get(s.name)))}}
        for own in manifest.page_limits
    ]


def chosen_options(
    manifest: Manifest, added: Collection[str], dropped: Collection[str]
) -> list[str]:
    """The defaults for these sensors, with the user's changes."""
    has = _sensors(manifest)
    for name in (*added, *dropped):
        if name not in OPTIONS:
            raise InputError(f"there is no feature {name}; choose from {', '.join(OPTIONS)}")
        if name in added and (lacking := [need for need in OPTIONS[name].needs if need not in has]):
            raise InputError(f"{name} needs {lacking[0]}, which the recordings lack")
    wanted = (name for name, entry in OPTIONS.items() if name in added or entry.default in has)
    return [name for name in wanted if name not in dropped]


def _sensors(manifest: Manifest) -> set[Need]:
    info, camera, airframe = manifest.odometry, manifest.camera, manifest.airframe
    has: dict[Need, object] = {
        "odometry": info,
        "a route": info and info.route,
        "a camera": camera,
        "a camera alone": camera and not info,
        "a camera with places": manifest.locates,
        "a camera on a site": camera and (not info or info.places),
        "a large encoder": camera and camera.patch_features,
        "channels": manifest.groups,
        "odometry or a camera": info or camera,
        "an autopilot": manifest.autopilot,
        "an airframe": airframe,
        "a multirotor": airframe == "multirotor",
        "a rover or a plane": airframe in ("rover", "plane"),
    }
    return {need for need, met in has.items() if met}
