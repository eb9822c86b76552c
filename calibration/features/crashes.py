"""Flights that ended badly. One of them would make a dead motor count as normal."""

import logging
from math import cos, radians

import numpy as np

from edge_sa.bundle.manifest import AutopilotInfo
from edge_sa.calibration.data.runs import SHORTEST_RUN_S, Collection
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.calibration.features.airframe import identified

OFF_TARGET_RAD, OVERTURNED_RAD = radians(30), radians(75)
UPSET_S, UPSET_SHARE = 2.0, 0.7  # of which a flip or a step in the target takes less
BEFORE_S = 5.0  # in which the cause may already show

log = logging.getLogger(__name__)


def cut_crashes(data: Collection, ticks: Ticks, info: AutopilotInfo) -> bool:
    """End each of a multirotor's runs before it lost control. Return whether any did."""
    upright = np.array([cos(now.attitude[0]) * cos(now.attitude[1]) for now in ticks.telemetry])
    errors = np.array([now.tilt_error for now in ticks.telemetry])
    upset_s = np.cumsum(ticks.dt * ((errors > OFF_TARGET_RAD) | (upright < cos(OVERTURNED_RAD))))
    lost = np.flatnonzero(ticks.later(upset_s, UPSET_S) - upset_s > UPSET_SHARE * UPSET_S)
    if not len(lost) or (data.airframe or identified(ticks, info).airframe) != "multirotor":
        return False
    for number, first in zip(*np.unique(ticks.run[lost], return_index=True), strict=True):
        run, end = data.runs[number], ticks.t[lost[first]] - BEFORE_S
        log.warning("%s: it lost control, so the flight is left out from %.0f s on", run.path, end)
        run.samples = [sample for sample in run.samples if sample.t < end]
    data.runs = [run for run in data.runs if run.seconds >= SHORTEST_RUN_S]
    return True
