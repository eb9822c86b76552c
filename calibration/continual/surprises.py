"""Which levels of a model a clip surprises, and when."""

import numpy as np
from scipy.ndimage import binary_dilation

from edge_sa.bundle import Bundle
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.calibration.limits.heldout import ValidationReplay
from edge_sa.detectors.registry import limits_of, signals_of
from edge_sa.errors import InputError
from edge_sa.estimation.evidence import HOLDS, LONGEST_TICK_S, WARNING, cusum
from edge_sa.monitor import Monitor
from edge_sa.values import Array

LEVELS = {"place": "motion", "motion": "motion", "channels": "channels", "camera": "scene"}
# These follow from a surprise elsewhere, or are faults of a sensor that no page should excuse.
UNLEARNED = ("position_jump", "camera_disagrees", "neighbour")
AROUND_S = 2.5  # of each surprise, as evidence takes a moment to gather
SCENE_S = 2.0  # of camera evidence, from which a scene is new


def find_surprises(
    bundle: Bundle, ticks: Ticks, validation: ValidationReplay, relative: bool
) -> dict[str, Array]:
    """Mark the ticks of each surprised level. This also puts `ticks` in the site's coordinates."""
    manifest = bundle.manifest
    first, *later = limits_of(manifest)
    judged = [signal for signal in signals_of(manifest) if signal.name in first]
    # Nor does a page excuse an autopilot's checks, which are those that name a part.
    signals = [s for s in judged if s.cause and s.cause not in UNLEARNED and not s.part]
    if not signals:
        raise InputError("can't be a page of an autopilot's model; learn again with it included")
    typical, limit = np.array([first[signal.name] for signal in signals]).T
    evidence = np.zeros((len(ticks), len(signals)))
    for rows in ticks.spans():
        monitor, sums = Monitor(bundle, relative=relative), cusum(signals, typical, limit)
        pages = {page.name: own for page, own in zip(manifest.pages, later, strict=True)}
        for row in rows.tolist():
            verdict = monitor.step(ticks.t[row], validation.samples[row])
            ticks.motions[row] = monitor.estimate.motion
            if monitor.judgement.state != "starting":
                limits = pages.get(verdict.page, first)
                sums.set_limits(*np.array([limits[signal.name] for signal in signals]).T)
                values = [verdict.signals[signal.name] for signal in signals]
                sums.add(values, min(ticks.dt[row], LONGEST_TICK_S))
                evidence[row] = sums.evidence
    if manifest.odometry and sum(map(bool, ticks.motions)) < len(ticks) / 4:
        raise InputError("can't be placed on the route; take a clip that starts earlier")
    levels = np.array([LEVELS[signal.source] for signal in signals], object)
    if manifest.odometry:
        # The camera's order and flow also surprise when a familiar scene passes in a new way.
        levels[[s.cause == "sequence" or s.name.startswith("flow_") for s in signals]] = "motion"
    levels[[signal.cause.startswith("channel") for signal in signals]] = "channels"
    surprises, around = {}, round(AROUND_S / manifest.tick_s)
    for level in ("motion", "channels", "scene"):
        most = evidence[:, levels == level].max(1, initial=0)
        least_s = SCENE_S if level == "scene" and manifest.odometry else 0
        if ticks.dt[most >= WARNING].sum() > least_s:
            surprises[level] = binary_dilation(most >= HOLDS, iterations=around)
    if not surprises:
        raise InputError("holds nothing that surprises this model and that a page could learn")
    return surprises
