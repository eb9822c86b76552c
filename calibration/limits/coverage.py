"""Telling the user how much their data supports, and where more of it would help."""

import logging
from typing import NamedTuple

import numpy as np

from edge_sa.bundle.manifest import Manifest, OdometryInfo
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.calibration.vocabulary.route import passes_of, repeated
from edge_sa.values import Array

CONFIDENT = 3.0  # no event in a time T bounds the rate by 3 / T, with 95% confidence
SHORTEST_POINTS = 6
MOST_PLACES = 5

log = logging.getLogger(__name__)


class Stretch(NamedTuple):
    """Complex points along the track, in the site's coordinates."""

    points: Array
    metres: float

    def __str__(self) -> str:
        first, last = (f"({point.real:.1f}, {point.imag:.1f})" for point in self.points[[0, -1]])
        return f"from {first} to {last}: {self.metres:.0f} m passed only once"


def report_coverage(manifest: Manifest, ticks: Ticks, held_out_s: float, budget: float) -> None:
    """Log what the limits rest on, and the longest stretches that were passed only once."""
    log.info("%s", evidence(held_out_s, budget))
    info = manifest.odometry
    if not (info and info.places):
        return
    for stretch in passed_once(ticks, info)[:MOST_PLACES]:
        log.info("more laps would help %s", str(stretch))


def held_out_seconds(ticks: Ticks, unseen_frames: Array) -> float:
    """With a camera, those of its unseen frames. Other sensors hold out every tick in turn."""
    return float(ticks.dt[unseen_frames].sum() or ticks.dt.sum())


def needed_seconds(budget: float) -> float:
    """Of held-out data without an alarm, to show fewer than so many an hour."""
    return CONFIDENT * 3600 / budget


def evidence(seconds: float, budget: float | None) -> str:
    """The least rate of false alarms that so much held-out data could show, against the aim."""
    proven = CONFIDENT * 3600 / seconds
    text = f"{seconds:.0f} s of held-out data could at best show under {float(f'{proven:.2g}'):g}"
    if budget is None:
        return f"{text} an hour"
    rest = f", and the rest is extrapolated (showing it takes {proven / budget:.0f} times the data)"
    return f"the limits aim at {budget:g} an hour; {text}{rest * (proven > budget)}"


def passed_once(ticks: Ticks, info: OdometryInfo) -> list[Stretch]:
    """Those that no other pass covers, longest first."""
    assert info.site
    passes = passes_of(ticks, info)
    points, again = passes.tracks.points, repeated(passes)
    stretches = np.split(np.arange(len(points)), np.flatnonzero(np.diff(again)) + 1)
    once = [rows for rows in stretches if len(rows) >= SHORTEST_POINTS and not again[rows[0]]]
    return [
        Stretch(points[rows] + complex(*info.centre[:2]), len(rows) * info.site.spacing_m)
        for rows in sorted(once, key=len, reverse=True)
    ]
