"""Telling the user how much their data supports, and where more of it would help."""

import logging

import numpy as np

from edge_sa.alignment import SPACING
from edge_sa.calibration import route
from edge_sa.calibration.ticks import Ticks
from edge_sa.manifest import Manifest
from edge_sa.values import Array

CONFIDENT = 3.0  # no event in a time T bounds the rate by 3 / T, with 95% confidence
SHORTEST_POINTS = 6
MOST_PLACES = 5

log = logging.getLogger(__name__)


def report_coverage(manifest: Manifest, ticks: Ticks, unseen_frames: Array, budget: float) -> None:
    """Log what the limits rest on, and the longest stretches that were passed only once."""
    seconds = ticks.dt[unseen_frames].sum() if manifest.camera else ticks.dt.sum()
    proven = CONFIDENT * 3600 / seconds
    log.info(
        "false alarms: the limits aim at %g an hour; %.0f s of held-out data can show under %g%s",
        budget,
        seconds,
        float(f"{proven:.2g}"),
        f", and the rest is extrapolated (showing it takes {proven / budget:.0f} times the data)"
        if proven > budget
        else "",
    )
    info = manifest.odometry
    if not (info and info.places):
        return
    points, again = route.repeated(route.tracks_of(ticks, info.speed), info.speed)
    stretches = np.split(np.arange(len(points)), np.flatnonzero(np.diff(again)) + 1)
    once = [rows for rows in stretches if len(rows) >= SHORTEST_POINTS and not again[rows[0]]]
    for rows in sorted(once, key=len, reverse=True)[:MOST_PLACES]:
        first, last = points[rows[[0, -1]]] + complex(*info.centre[:2])
        log.info(
            "more laps would help from (%.1f, %.1f) to (%.1f, %.1f): %.0f m passed only once",
            *(first.real, first.imag, last.real, last.imag),
            len(rows) * SPACING * info.speed,
        )
