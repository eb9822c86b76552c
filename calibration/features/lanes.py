"""The lane detector's tables, and a whole model from a map alone."""

import logging
from dataclasses import replace

import numpy as np

from edge_sa.bundle import schema
from edge_sa.bundle.manifest import Manifest, OdometryInfo
from edge_sa.bundle.tables import Tables
from edge_sa.calibration.data.route import LINE_FLOOR
from edge_sa.calibration.data.runs import Collection, Run
from edge_sa.calibration.data.sample import SAMPLE_S, sample_tables
from edge_sa.calibration.data.survey import TICK_S
from edge_sa.calibration.features.lane_map import LaneMap
from edge_sa.calibration.model import Model
from edge_sa.cython_ext import Block, Transitions
from edge_sa.detectors.lanes import LANES, VOTERS, LaneTables
from edge_sa.detectors.registry import signals_of
from edge_sa.errors import InputError
from edge_sa.recording import Recording
from edge_sa.values import COMMAND, Array, Odometry

ROUTE_WIDTH = 10 * LINE_FLOOR  # metres at 1 m/s, and twice that at 4 m/s
LINES = 4.0  # standard deviations of the passes' lines, by which a route's lane is wider
LONGEST_DELAY_S, DELAY_STEP_S, SPAN_S = 2.0, 0.01, 0.5
LEAST_FIT = 0.8  # share of the motion that the commands must explain
SLOWEST_PERIOD_S = 0.5  # of the odometry that a map's model allows for

log = logging.getLogger(__name__)


def add_lanes(model: Model, lanes: LaneMap | None, step_response: Recording | None) -> Model:
    """The lanes are the map's or else the learned route's."""
    info = model.manifest.odometry
    if lanes is None:
        if not (info and info.route):
            raise InputError("lanes need a route that the recordings repeat, or a --map")
        graph = schema.GRAPH.read(model.tables)
        ends = graph.nodes[graph.edges[:, :2].astype(int), :2].reshape(-1, 4)
        lines = graph.columns.line[graph.edges[:, 0].astype(int)]
        segments = np.c_[ends, ROUTE_WIDTH * info.speed**0.5 + LINES * lines]
    else:
        frame = "geo" if lanes.origin else "site"
        if not info or info.frame != frame:
            theirs = f'"{info.frame}" coordinates' if info else "no odometry"
            raise InputError(
                f'{lanes.path}: its frame is "{frame}", but the recordings have {theirs}'
            )
        segments = lanes.segments - [*info.centre[:2] * 2, 0]
    names, gain, delay_s = fit_vehicle(step_response) if step_response else ((), 1.0, 0.0)
    tables = LANES.write(LaneTables(segments, np.array([gain, delay_s])))
    manifest = replace(model.manifest, command=names)
    return replace(model, manifest=manifest, tables={**model.tables, **tables})


def fit_vehicle(recording: Recording) -> tuple[tuple[str, ...], float, float]:
    """The command's channels, and the gain and delay of an integrator that follows them (13)."""
    data = Collection(shape=())
    data.add(recording)
    known = {*data.channels.get(COMMAND, ())}
    names = ("vx", "vy") if known >= {"vx", "vy"} else ("speed",)
    run = max(data.runs, key=lambda run: run.seconds, default=Run(recording.path))
    commands, track = run.columns(COMMAND, names), run.odometry()
    if len(commands) < 2 or len(track) < 2:
        raise InputError(
            f"{recording.path}: a step response needs odometry, and {COMMAND}.csv with speed, or "
            "with vx and vy"
        )
    times, asked = commands[:, 0], commands[:, 1:] @ [1, 1j][: len(names)]
    ordered = np.r_[0, np.cumsum(asked[:-1] * np.diff(times))]  # each holds until the next
    edges = np.arange(track[0, 0], min(track[-1, 0], times[-1]), SPAN_S / 5)
    place = np.interp(edges, track[:, 0], track[:, 1:3] @ [1, 1j])
    moved = place[5:] - place[:-5] if len(names) == 2 else abs(place[5:] - place[:-5])

    def fit(delay_s: float) -> tuple[float, float, float]:
        sums = np.interp(edges - delay_s, times, ordered)
        asked = sums[5:] - sums[:-5]
        gain = np.vdot(asked, moved).real / max(np.vdot(asked, asked).real, 1e-12)
        return float(np.var(moved - gain * asked)), float(gain), float(delay_s)

    error, gain, delay_s = min(map(fit, np.arange(0, LONGEST_DELAY_S, DELAY_STEP_S)))
    if not error < (1 - LEAST_FIT) * np.var(moved):
        raise InputError(f"{recording.path}: its motion does not follow a step in its commands")
    log.info("the vehicle follows its commands with a gain of %.3g, %.2f s late", gain, delay_s)
    return names, gain, delay_s


def model_from_map(lanes: LaneMap, step_response: Recording | None = None) -> Model:
    """Nothing is learned: the filter has one cluster, in which the velocity stays as it is."""
    first, speed = lanes.segments[0], float(np.median(lanes.segments[:, 4]))  # a width a second
    x, y = np.round(lanes.segments[:, :2].mean(0)).tolist()
    info = OdometryInfo(
        axes=2,
        frame="geo" if lanes.origin else "site",
        geo_origin=lanes.origin,
        centre=(x, y, 0.0),
        period_s=SLOWEST_PERIOD_S,
        speed=speed,
        jump_m=2 * speed,
        reported_velocity=False,
        yaw=False,
        route=False,
        places=False,
        learned=False,
    )
    manifest = Manifest(TICK_S, info, None, {}, particles=1, features=("lanes",))
    voters = [signal for signal in signals_of(manifest) if signal.fixed or signal.name in VOTERS]
    manifest = replace(manifest, limits={signal.name: (0.0, signal.least) for signal in voters})
    times = np.arange(0, 2 * SAMPLE_S, TICK_S)
    places = first[:2] + (first[2:4] - first[:2]) * times[:, None] / times[-1]
    drive = Run(lanes.path, [Odometry(*row) for row in np.c_[times, places].tolist()])
    tables = {**_no_force(speed), **sample_tables([drive], manifest)}
    return add_lanes(Model(manifest, tables), lanes, step_response)


def _no_force(speed: float) -> Tables:
    def spreads(*sigmas: float) -> Array:
        return np.diag(np.square(sigmas))[None]

    zero, one = np.zeros((1, 4)), np.ones(1)
    A, step = np.kron([[1, TICK_S], [0, 1]], np.eye(2))[None], speed * TICK_S
    cov = spreads(100 * speed, 100 * speed, speed, speed)
    block = Block(A, zero, spreads(*[step] * 4), zero + (step / 10) ** 2, zero, cov)
    pace = schema.Gaussians(np.array([[speed, 0.0]]), spreads(speed, 1))
    chain = Transitions(np.zeros((1, 1, 1)), one, one)
    return schema.CHAIN.write(chain) | schema.PACE.write(pace) | schema.MOTION.write(block)
