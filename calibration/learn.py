"""Learning what is normal, from recordings to a calibrated model."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from edge_sa.bundle.manifest import AutopilotInfo, Manifest
from edge_sa.bundle.networks import SPOTTER
from edge_sa.bundle.tables import Tables
from edge_sa.calibration.data.autopilot import at_any_rate, check_rates, choose_channels
from edge_sa.calibration.data.runs import Collection
from edge_sa.calibration.data.sample import sample_tables, summary_of
from edge_sa.calibration.data.survey import survey
from edge_sa.calibration.data.ticks import Ticks, neighbour_states, tabulate
from edge_sa.calibration.features.advice import action_columns
from edge_sa.calibration.features.airframe import find_airframe, reports_target
from edge_sa.calibration.features.crashes import cut_crashes
from edge_sa.calibration.features.lane_map import read_lane_map
from edge_sa.calibration.features.lanes import add_lanes, model_from_map
from edge_sa.calibration.features.learner import TrainingData, learners
from edge_sa.calibration.features.styles import learn_styles
from edge_sa.calibration.limits.assessment import assessed
from edge_sa.calibration.limits.budget import calibrate, doubled, widened
from edge_sa.calibration.limits.heldout import (
    ValidationReplay,
    held_out_signals,
    in_sample_signals,
)
from edge_sa.calibration.limits.positioning import tune_positioning
from edge_sa.calibration.limits.recognition import with_views
from edge_sa.calibration.model import SUMMARY, Model
from edge_sa.calibration.options import DEFAULTS, checked_name
from edge_sa.calibration.options import Options as Options
from edge_sa.calibration.vocabulary.channels import ChannelData
from edge_sa.calibration.vocabulary.fitting import Fitting
from edge_sa.calibration.vocabulary.route import find_route, graph_tables
from edge_sa.detectors.registry import chosen_options, signals_of
from edge_sa.errors import InputError
from edge_sa.recording import Recording
from edge_sa.values import NEIGHBOUR, Array

log = logging.getLogger(__name__)


def learn(recordings: Sequence[Recording], options: Options = DEFAULTS) -> Model:
    """Fit every sensor that the recordings have, and set the limits on held-out data."""
    if options.map and not recordings:
        return model_from_map(read_lane_map(options.map), options.step_response)
    data, names = Collection(), ", ".join(str(recording.path) for recording in recordings)
    backbone = video = None
    if options.encoder:
        if "views" in options.dropped:
            raise InputError("--encoder compares frames with the views; drop --without views")
        from edge_sa.calibration.vision.backbone import open_backbone  # onnx is slow to import

        backbone = open_backbone(options.encoder)
        data.shape = backbone.shape
    for recording in recordings:
        data.add(recording)
    manifest, ticks, tables = _surveyed(data, names, options)
    by_views = "views" in manifest.features
    manifest = replace(manifest, features=tuple(f for f in manifest.features if f != "views"))
    model = _with_maps_and_styles(Model(manifest, tables), options)
    manifest = model.manifest
    if manifest.camera:
        from edge_sa.calibration.vision.video import VideoLearner

        video = VideoLearner(ticks, manifest, options.steps, options.seed)
    channels = ChannelData(ticks, manifest) if manifest.groups else None
    try:
        fitting = Fitting(ticks, manifest, options, channels, video)
        guards = channels.fallback() | channels.frozen() if channels else {}
        model = fitting.model({**model.tables, **guards, **sample_tables(data.runs, manifest)})
        if backbone:
            from edge_sa.calibration.vision.patches import large_networks

            model = replace(model, networks={**model.networks, **large_networks(backbone, ticks)})
        validation = ValidationReplay(data, ticks, model.bundle())
        model, refit = _with_detectors(model, fitting, ticks, validation, options.steps)
    except InputError as error:
        raise InputError(f"{names}: {error}") from None
    if SPOTTER in model.networks:
        validation = ValidationReplay(data, ticks, model.bundle())
    if manifest.locates and (manifest.roams or not by_views):
        model = tune_positioning(model, validation, ticks, fitting.unseen)
    held = held_out_signals(model, validation, ticks, fitting.labels, refit, fitting.unseen)
    signals = signals_of(manifest)
    limits = calibrate(signals, held.usual, ticks.dt, options.false_alarms, len(recordings))
    if video and not video.other_passes:
        limits = widened(limits, signals)
    if not any(signal.cause and signal.name in limits for signal in signals):
        raise InputError(f"{names}: too little to learn from: its runs are too short to set limits")
    if missing := [s.name for s in signals if s.cause and not s.assumed and s.name not in limits]:
        log.info("too little was held out for %s, so their limits are wide", ", ".join(missing))
        values = in_sample_signals(model, validation, np.ones(len(ticks), bool))
        rough = calibrate(signals, values, ticks.dt, options.false_alarms, 1)
        limits = {**limits, **doubled(rough, missing)}
    model = replace(model, manifest=replace(model.manifest, limits=limits))
    summary = summary_of(ticks, fitting.labels, fitting.unseen)
    summary = assessed(summary, model, data, ticks, held, options.false_alarms)
    model = model.with_tables(SUMMARY.write(summary))
    return with_views(model, ticks, validation, options.false_alarms) if by_views else model


def _surveyed(data: Collection, names: str, options: Options) -> tuple[Manifest, Ticks, Tables]:
    """Decide what is to be learned, and refuse at once what can't be."""
    tracked = {"x", "y"} <= {*data.channels.get(NEIGHBOUR, ())} and data.camera and data.frame
    if tracked:
        del data.channels[NEIGHBOUR]
    autopilot = choose_channels(data, options.ignored)
    manifest, ticks = _tabulated(data, names, autopilot)
    if autopilot and cut_crashes(data, ticks, autopilot):
        manifest, ticks = _tabulated(data, names, autopilot)
    if options.encoder and not manifest.camera:
        raise InputError(f"{names}: --encoder needs a camera")
    info = manifest.odometry
    if info and sum(map(bool, ticks.motions)) * manifest.tick_s < 10:
        raise InputError(f"{names}: too little to learn from: the odometry is mostly gaps")
    if info and tracked:
        ticks.neighbour = neighbour_states(data.runs, ticks, complex(*info.centre[:2]))
    route = options.route
    if autopilot:
        autopilot = find_airframe(ticks, autopilot, options.ignored)
        if route != "yes" and reports_target(ticks, autopilot):
            log.info("judging it against its own target, on any mission (--route yes pins it)")
            autopilot, route = replace(autopilot, any_mission=True), "no"
        manifest = at_any_rate(replace(manifest, autopilot=autopilot))
        check_rates(manifest, names)
        info = manifest.odometry
    if info:
        try:
            info = find_route(ticks, info, bool(manifest.camera), route)
        except InputError as error:
            raise InputError(f"{names}: {error}") from None
        manifest = replace(manifest, odometry=info)
    added = [*options.added, "lanes"] if options.map or options.step_response else options.added
    implied = {"neighbour": tracked, "style": options.styles, "advice": options.actions}
    added = [*added, "views"] if options.encoder else added
    features = *chosen_options(manifest, added, options.dropped), *filter(implied.get, implied)
    styles = tuple(checked_name("style", name) for name in options.styles)
    actions = tuple(dict.fromkeys(options.actions))
    manifest = replace(manifest, features=features, styles=styles, actions=actions)
    action_columns(manifest)
    return manifest, ticks, graph_tables(ticks, info)


def _tabulated(
    data: Collection, names: str, autopilot: AutopilotInfo | None
) -> tuple[Manifest, Ticks]:
    manifest = replace(survey(data, names), autopilot=autopilot)
    return manifest, tabulate(data.runs, manifest)


def _with_maps_and_styles(model: Model, options: Options) -> Model:
    """The parts that come from other inputs than the normal recordings."""
    manifest = model.manifest
    if "lanes" in manifest.features:
        origin = manifest.odometry.geo_origin if manifest.odometry else None
        lanes = read_lane_map(options.map, origin) if options.map else None
        model = add_lanes(model, lanes, options.step_response)
    if options.styles:
        model = model.with_tables(learn_styles(manifest, options.styles, options.seed))
    return model


def _with_detectors(
    model: Model, fitting: Fitting, ticks: Ticks, validation: ValidationReplay, steps: int | None
) -> tuple[Model, Callable[[Array], Tables]]:
    """Add the optional detectors. Also return how to fit again with some ticks held out."""
    refits: list[Callable[[Array], Tables]] = [fitting.tables]
    for learner in learners(model.manifest):
        training = TrainingData(
            model,
            ticks,
            fitting.labels,
            fitting.channels,
            validation.percepts,
            fitting.unseen,
            fitting.rng,
            steps,
        )
        tables, refit, networks = learner(training)
        refits += [refit] if refit else []
        model = replace(model.with_tables(tables), networks={**model.networks, **(networks or {})})
    return model, lambda labels: {k: v for refit in refits for k, v in refit(labels).items()}
