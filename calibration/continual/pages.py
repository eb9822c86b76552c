"""Adding a page to a model's memory from clips that a person has accepted."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter

import numpy as np
from scipy.spatial.distance import cdist

from edge_sa.bundle import schema
from edge_sa.bundle.manifest import Limits, Page
from edge_sa.bundle.networks import LARGE, LARGE_HEAD
from edge_sa.bundle.tables import Tables, prefixed
from edge_sa.calibration.continual.merging import FRAMES, PLACES, merged, per_cluster
from edge_sa.calibration.continual.surprises import find_surprises
from edge_sa.calibration.data.runs import Collection
from edge_sa.calibration.data.survey import LEAST_S
from edge_sa.calibration.data.ticks import Ticks, tabulate
from edge_sa.calibration.features.learner import TrainingData
from edge_sa.calibration.features.light import learn_light
from edge_sa.calibration.limits.budget import calibrate, widened
from edge_sa.calibration.limits.heldout import ValidationReplay, in_sample_signals
from edge_sa.calibration.model import Model, with_page
from edge_sa.calibration.options import DEFAULTS, Options, checked_name
from edge_sa.calibration.vision.views import learn_views
from edge_sa.calibration.vocabulary.channels import ChannelData
from edge_sa.calibration.vocabulary.fitting import Fitting
from edge_sa.calibration.vocabulary.route import graph_tables
from edge_sa.detectors.registry import signals_of
from edge_sa.detectors.weaving import SIDEWAYS
from edge_sa.errors import InputError
from edge_sa.estimation.controls import FLYING_SPEED, RESPONSE
from edge_sa.estimation.memory import FIRST
from edge_sa.estimation.rotors import ROTORS
from edge_sa.recording import Recording
from edge_sa.replay import check_sensors
from edge_sa.values import Array

MOST_PAGES, MOST_CLUSTERS = 32, 1600  # the clusters of all pages together
SAMPLE_FRAMES = 4  # of a new scene, for the self-check
ALONE = ("rotation", "networks", "weaving")  # the features that a page can run with by itself

log = logging.getLogger(__name__)


def extend(
    model: Model, clips: Sequence[Recording], name: str = "", options: Options = DEFAULTS
) -> Model:
    """Learn again only the levels that the clips surprise. The first recordings are not needed."""
    manifest, bundle, name = model.manifest, model.bundle(), _new_name(model, name, clips[0])
    room = MOST_CLUSTERS - bundle.clusters
    if len(manifest.pages) == MOST_PAGES or room < 2:
        raise InputError(
            "the model's memory is full; remove a page, or learn from everything again"
        )
    if manifest.odometry and not manifest.odometry.learned:
        raise InputError("a model from a map alone has no memory; change the map, or learn with it")
    shape = schema.SAMPLE_FRAMES.read(model.tables).frames.shape[1:] if manifest.camera else ()
    data = Collection.like(manifest, shape)
    for clip in clips:
        if manifest.odometry and not clip.has_odometry:
            raise InputError(f"{clip.path}: has no odometry, which a page of this model needs")
        check_sensors(manifest, clip, camera_only=False)
        data.add(clip)
    try:
        if not data.runs:
            raise InputError("too little to learn from: it needs 3 s of engaged time")
        ticks = tabulate(data.runs, manifest)
        validation = ValidationReplay(data, ticks, bundle)
        surprises = find_surprises(bundle, ticks, validation, data.frame == "relative")
        log.info("page %s learns again: %s", name, ", ".join(surprises))
        page = Page(name, tuple(surprises), "", float(ticks.dt.sum()), manifest.limits)
        options = replace(options, clusters=min(options.clusters, room))
        if "scene" in surprises:
            model = _scene_page(model, page, data, ticks, options)
        else:
            model = _motion_page(model, page, ticks, validation, surprises, options)
        return _with_views(model, ticks, validation)
    except InputError as error:
        raise InputError(f"{', '.join(str(clip.path) for clip in clips)}: {error}") from None


def _with_views(model: Model, ticks: Ticks, validation: ValidationReplay) -> Model:
    """Give the last page the clips' views, if the model knows places by those."""
    first, manifest = schema.VIEWS.find(model.tables), model.manifest
    views = schema.VIEWS.write(first and learn_views(ticks, validation.percepts, manifest, first))
    return model.with_tables(prefixed(f"page{len(manifest.pages)}", **views))


def _new_name(model: Model, name: str, clip: Recording) -> str:
    taken = {FIRST, *(page.name for page in model.manifest.pages)}
    if name in taken:
        raise InputError(f"the model has a page {name} already")
    stem = re.sub(r"[^\w.-]+", "-", clip.path.resolve().stem).lstrip(".-")[:32] or "page"
    choices = (stem, *(f"{stem}-{i}" for i in range(2, len(taken) + 2)))
    return checked_name("page", name or next(own for own in choices if own not in taken))


def _motion_page(
    model: Model,
    page: Page,
    ticks: Ticks,
    validation: ValidationReplay,
    surprises: dict[str, Array],
    options: Options,
) -> Model:
    """New clusters where the motion was a surprise, and new links for surprised channels."""
    manifest, channels = model.manifest, _channels(model, ticks)
    tables: dict[str, Array] = {}
    if "motion" in surprises:
        fitting = Fitting(ticks, manifest, options, channels, None, surprises["motion"])
        fitted = _without_regression(fitting.tables(fitting.labels))
        fitted |= graph_tables(ticks, manifest.odometry, surprises["motion"])
        scene, tables = _inherited(model, fitting, validation, fitted)
        tables |= fitted
        if scene:
            seen_by = manifest.pages[scene - 1]
            page = replace(page, scene=seen_by.name, limits=seen_by.limits)
    if channels and "channels" in surprises:
        tables |= channels.regression(np.ones(len(ticks), bool))
    own, wanted = Model(manifest, tables), np.any([*surprises.values()], 0)
    unseen = np.zeros(len(ticks), bool)
    found = _limits(with_page(model, page, own), validation, ticks, wanted, unseen, options)
    return with_page(model, replace(page, limits=_raised(page.limits, found)), own)


def _inherited(
    model: Model, fitting: Fitting, validation: ValidationReplay, fitted: Tables
) -> tuple[int, dict[str, Array]]:
    """The scene of new clusters, and for each the tables of the place that it sees or is at."""
    whole = merged(model.manifest, model.tables)
    pairs = zip(fitting.labels, validation.percepts, strict=True)
    seen = [(k, percept) for k, percept in pairs if percept and k >= 0]
    scene = int(np.bincount([p.scene for _, p in seen], minlength=1).argmax())
    first = int(np.argmax(schema.MEMORY.read(whole)[:, 0] == scene)) if scene else 0
    odds: dict[int, Array] = {}
    for k, percept in seen:
        if percept.scene == scene:
            odds[k] = odds.get(k, 0) + percept.places
    places = np.array([np.argmax(odds.get(k, 0)) for k in range(fitting.size)])
    places = places if seen else _nearest_clusters(model, fitted, fitting.size)
    tables = {name: whole[name][first + places] for name in per_cluster(whole)}
    return scene, PLACES.write(places) | tables


def _scene_page(
    model: Model, page: Page, data: Collection, ticks: Ticks, options: Options
) -> Model:
    """A whole small model of the clips, with an encoder of its own."""
    manifest = model.manifest
    if manifest.camera and manifest.camera.pretrained:
        raise InputError("shows a new scene, which a model with your own encoder can't add")
    if len(ticks.framed(1)) * manifest.tick_s < LEAST_S:
        raise InputError(f"shows a new scene, and learning one takes {LEAST_S:.0f} s of video")
    from edge_sa.calibration.vision.video import VideoLearner  # PyTorch is slow to import

    alone = replace(manifest, pages=(), features=tuple(f for f in manifest.features if f in ALONE))
    alone = replace(alone, camera=manifest.camera and replace(manifest.camera, patch_features=0))
    video = VideoLearner(ticks, alone, options.steps, options.seed)
    fitting = Fitting(ticks, alone, options, _channels(model, ticks), video)
    own = fitting.model(
        PLACES.write(np.arange(fitting.size)) | dict(graph_tables(ticks, manifest.odometry))
    )
    sections = SIDEWAYS, schema.FROZEN, ROTORS, RESPONSE, FLYING_SPEED
    shared = {n: table for n, table in model.tables.items() if any(s.holds(n) for s in sections)}
    large = {name: model.networks[name] for name in (LARGE, LARGE_HEAD) if name in model.networks}
    trial = replace(own, tables=shared | dict(own.tables), networks=large | dict(own.networks))
    validation = ValidationReplay(data, ticks, trial.bundle())
    found = _limits(trial, validation, ticks, fitting.labels >= 0, fitting.unseen, options)
    found = found if video.other_passes else widened(found, signals_of(alone))
    training = TrainingData(
        own, ticks, fitting.labels, None, validation.percepts, fitting.unseen, fitting.rng
    )
    rows = ticks.framed(1)[:: len(ticks) // SAMPLE_FRAMES]
    frames = np.array([ticks.frames[row] for row in rows])
    tables = {**own.tables, **learn_light(training).tables, **FRAMES.write(frames)}
    # Other detectors, such as the flow, are not learned again, but need a row for every cluster.
    rows = _nearest_clusters(model, tables, fitting.size)
    tables = {name: model.tables[name][rows] for name in per_cluster(model.tables)} | tables
    if "channels" not in page.levels:
        tables = _without_regression(tables)
    names = {signal.name for signal in signals_of(alone) if signal.source == "camera"}
    camera = {name: limit for name, limit in found.items() if name in names}
    page = replace(page, scene=page.name, limits={**_raised(page.limits, found), **camera})
    return with_page(model, page, replace(own, tables=tables))


def _nearest_clusters(model: Model, new: Tables, size: int) -> Array:
    """For each new cluster, the one of the first page that moves most like it, or else any."""
    if not model.manifest.odometry:
        return np.zeros(size, int)
    means = (schema.MOTION.read(tables).mean for tables in (new, model.tables))
    return np.asarray(cdist(*means).argmin(1))


def _without_regression(tables: dict[str, Array]) -> dict[str, Array]:
    return {name: table for name, table in tables.items() if not schema.REGRESSION.holds(name)}


def _channels(model: Model, ticks: Ticks) -> ChannelData | None:
    first = schema.REGRESSION.find(model.tables)
    return ChannelData(ticks, model.manifest, first) if model.manifest.groups else None


def _limits(
    model: Model,
    validation: ValidationReplay,
    ticks: Ticks,
    wanted: Array,
    unseen: Array,
    options: Options,
) -> Limits:
    """A clip may show a manoeuvre only once, so only the camera's signals are held out."""
    signals = signals_of(model.manifest)
    values = in_sample_signals(model, validation, wanted)
    values[:, [bool(signal.part) for signal in signals]] = np.nan
    values[np.outer(~unseen, [signal.source == "camera" for signal in signals])] = np.nan
    return calibrate(signals, values, ticks.dt, options.false_alarms, 1)


def _raised(limits: Limits, found: Limits) -> Limits:
    """A page is never stricter than the model that it joins, which saw more."""
    return {name: max(own, found.get(name, own), key=itemgetter(1)) for name, own in limits.items()}
