"""The last step of learning: the false alarms that a model raises, and what it can find."""

import logging

import numpy as np

from edge_sa.calibration.data.runs import Collection, paths_of
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.calibration.limits import false_alarms, sensitivity
from edge_sa.calibration.limits.coverage import report_coverage
from edge_sa.calibration.limits.heldout import HeldOut
from edge_sa.calibration.model import Model, Summary

SURELY = 1.5  # times its limit, at which a signal alarms within 2 s

log = logging.getLogger(__name__)


def assessed(
    summary: Summary, model: Model, data: Collection, ticks: Ticks, held: HeldOut, budget: float
) -> Summary:
    """Try the model out, and tell the user what it raised and what it can find."""
    assert summary.held_out_s is not None
    alarms = false_alarms.false_alarms(model.manifest, held, ticks, budget)
    seconds = float(ticks.dt[np.isfinite(held.values).any(1)].sum())
    paths = paths_of(data.runs)
    whole = len(np.unique(held.parts)) == len(paths)
    log.info(
        "false alarms, with each %s judged by a model of the others: %s",
        "recording" if whole else "part of the recordings",
        false_alarms.tally(len(alarms), seconds),
    )
    if not held.tests_route:
        log.info("  the route itself is not tested, as most of it was passed only once")
    for line in false_alarms.describe(alarms, paths, ticks):
        log.info("  %s", line)
    report_coverage(model.manifest, ticks, float(summary.held_out_s), budget)
    summary = summary._replace(alarms=np.array([len(alarms), seconds]))
    if motor := model.manifest.limits.get("motor_1"):
        log.info(
            "a motor raises an alarm once it needs about %.0f%% more output", SURELY * motor[1]
        )
    if model.manifest.autopilot and model.manifest.autopilot.any_mission:
        return summary  # on which no detour, stop or speed is abnormal in itself
    smallest = sensitivity.sensitivity(model.bundle(), data.runs, ticks)
    if len(smallest):
        log.info("events added to the odometry, at %d places:", len(smallest))
    for line in sensitivity.describe(smallest):
        log.info("  %s", line)
    return summary._replace(smallest=smallest)
