"""Learning what is normal, from recordings to a calibrated model."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from edge_sa.calibration import route
from edge_sa.calibration.channels import ChannelData
from edge_sa.calibration.clustering import Clusters, cluster
from edge_sa.calibration.coverage import report_coverage
from edge_sa.calibration.heldout import Rehearsal, held_out_signals
from edge_sa.calibration.limits import calibrate, widened
from edge_sa.calibration.model import Model
from edge_sa.calibration.motion import MotionData
from edge_sa.calibration.positioning import tune_positioning
from edge_sa.calibration.runs import Collection, Run
from edge_sa.calibration.sample import sample_tables
from edge_sa.calibration.survey import survey
from edge_sa.calibration.ticks import Ticks, tabulate
from edge_sa.calibration.vocabulary import chain_tables
from edge_sa.errors import InputError
from edge_sa.manifest import Manifest
from edge_sa.monitor import signals_of
from edge_sa.recording import Recording
from edge_sa.tables import Tables
from edge_sa.values import Array

RESOLUTION, CAMERA_RESOLUTION = 0.35, 0.25  # of clusters, in seconds of travel

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    """See `edge-sa learn --help`."""

    false_alarms: float = 1.0
    route: Literal["auto", "yes", "no"] = "auto"
    clustering: Literal["odometry", "joint"] = "odometry"
    steps: int | None = None
    seed: int = 0


def learn(recordings: Sequence[Recording], options: Options = Options()) -> Model:
    """Fit every sensor that the recordings have, and set the limits on held-out data."""
    data, names = Collection(), ", ".join(str(recording.path) for recording in recordings)
    for recording in recordings:
        data.add(recording)
    manifest = survey(data, names)
    ticks = tabulate(data.runs, manifest)
    if manifest.odometry and sum(map(bool, ticks.motions)) * manifest.tick_s < 10:
        raise InputError(f"{names}: too little to learn from: the odometry is mostly gaps")
    manifest, tables = _find_route(manifest, ticks, data.runs, options)
    info = manifest.odometry
    motion = MotionData(ticks, info, manifest.tick_s) if info else None
    channels = ChannelData(ticks, manifest) if manifest.groups else None
    rng = np.random.default_rng(options.seed)

    video, features = None, [motion.features()] if motion else []
    if manifest.camera:
        from edge_sa.calibration.video import VideoLearner  # PyTorch is slow to import

        video = VideoLearner(ticks, manifest, options.steps, options.seed)
        if options.clustering == "joint" or not (info and info.places):
            features.append(video.features())
    elif channels and not motion:
        if not channels.watched:
            raise InputError(f"{names}: too little to learn from: no channel ever changes")
        features.append(channels.features())
    clusters = cluster(np.hstack(features), CAMERA_RESOLUTION if video else RESOLUTION, rng)
    log.info("%.0f s of engaged time fall into %d clusters", ticks.dt.sum(), clusters.size)

    def fit(labels: Array) -> Tables:
        return _vocabulary(clusters, labels, ticks, motion, channels)

    model = Model(
        manifest, {**tables, **fit(clusters.labels), **sample_tables(data.runs, manifest)}
    )
    unseen = np.zeros(len(ticks), bool)
    if video:
        states = motion.states if motion and info and info.places else None
        model, unseen = video.fit(model, clusters, states), video.held_out
    rehearsal = Rehearsal(data.runs, ticks, model.bundle())
    if video and info and info.places:
        model = tune_positioning(model, rehearsal, ticks, unseen)
    values = held_out_signals(model, rehearsal, ticks, clusters.labels, fit, unseen)
    limits = calibrate(
        signals_of(manifest), values, ticks.dt, options.false_alarms, len(recordings)
    )
    if video and not video.other_passes:
        limits = widened(limits, signals_of(manifest))
    if not any(signal.cause and signal.name in limits for signal in signals_of(manifest)):
        raise InputError(f"{names}: too little to learn from: its runs are too short to set limits")
    report_coverage(manifest, ticks, unseen, options.false_alarms)
    return replace(model, manifest=replace(model.manifest, limits=limits))


def _find_route(
    manifest: Manifest, ticks: Ticks, runs: list[Run], options: Options
) -> tuple[Manifest, Tables]:
    """Decide whether places matter, and bring `ticks` into one frame if they do."""
    if not (info := manifest.odometry):
        return manifest, {}
    relative = info.frame == "relative"
    placed = replace(ticks, motions=route.align(ticks, runs, info.speed)) if relative else ticks
    tracks = route.tracks_of(placed, info.speed)
    located = sum(map(bool, placed.motions)) / sum(map(bool, ticks.motions))
    _, again = route.repeated(tracks, info.speed)
    share = located * again.mean() if tracks else 0.0
    is_route = located >= route.MOSTLY and route.is_route(tracks, again)
    is_route = is_route if options.route == "auto" else options.route == "yes"
    if is_route and not tracks:
        raise InputError(f"{runs[0].path}: holds no route; learn it with --route no")
    log.info(
        "%.0f%% of the distance is covered more than once; judging %s",
        100 * share,
        "the route" if is_route else "how the vehicle moves, not where (--route yes overrides)",
    )
    places = bool(is_route or (manifest.camera and located >= route.MOSTLY))
    if places:
        ticks.motions = placed.motions
    manifest = replace(manifest, odometry=replace(info, route=bool(is_route), places=places))
    return manifest, {"route": route.route_table(tracks, info.speed)} if places else {}


def _vocabulary(
    clusters: Clusters,
    labels: Array,
    ticks: Ticks,
    motion: MotionData | None,
    channels: ChannelData | None,
) -> Tables:
    tables = dict(chain_tables(clusters.nodes, labels, ticks.dt, ticks.follows))
    for sensor in (motion, channels):
        tables |= sensor.tables(labels, clusters.size) if sensor else {}
    return tables
