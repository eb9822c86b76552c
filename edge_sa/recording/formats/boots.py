"""One rising clock for a log whose own clock restarts or slips."""

from collections.abc import Mapping
from math import inf

import numpy as np

from edge_sa.firmware_bridge.clock import REBOOT_BACK_S
from edge_sa.recording.clock import LONE_S, judged
from edge_sa.recording.formats.series import Series
from edge_sa.values import Array

REBOOT_GAP_S = 6.0  # is put between two boots
SHUTDOWN_S = 0.001  # from a boot's last sample to its disengagement
VOTERS = 5  # samples on each side of a step back, which tell a reboot from a wild time
FEWEST_VOTERS = 3
LATE_ROWS = 1000  # the longest burst of late ones


def mend(
    parts: Mapping[str, Series], lead: str, sparse: set[str]
) -> tuple[dict[str, Series], list[tuple[float, float]]]:
    """Return the series with only rising times, and the span of each boot on that clock.

    A reboot is where the clock of the series `lead` steps back and stays there. Series in `sparse`
    may fall silent for long, and so a lone sample in them is not taken for a wild one.
    """
    timed = {name: series.take(np.isfinite(series.t)) for name, series in parts.items()}
    restarts = _restarts(timed[lead].t)
    pieces = {}
    for name, series in timed.items():
        own = _split(series, timed[lead], restarts)
        pieces[name] = [piece.take(_rising(piece.t, steady=name not in sparse)) for piece in own]
    spans: list[tuple[float, float]] = []
    for boot in range(len(restarts) + 1):
        times = [own[boot].t for own in pieces.values() if len(own[boot].t)]
        if not times:
            continue
        start, end = float(min(t[0] for t in times)), float(max(t[-1] for t in times))
        shift = spans[-1][1] + REBOOT_GAP_S - start if spans else 0.0
        spans.append((start + shift, end + shift))
        for own in pieces.values():
            own[boot] = own[boot]._replace(t=own[boot].t + shift)
    joined = {n: Series(*map(np.concatenate, zip(*own, strict=True))) for n, own in pieces.items()}
    return joined, spans


def _restarts(t: Array) -> list[int]:
    back = (np.flatnonzero(np.diff(t) < -REBOOT_BACK_S) + 1).tolist()
    back = [i for i in back if FEWEST_VOTERS <= i <= len(t) - FEWEST_VOTERS]
    back = [i for i in back if np.median(t[i : i + VOTERS]) < np.median(t[max(0, i - VOTERS) : i])]
    return [i for i in back if not _resumes(t, i)]


def _resumes(t: Array, i: int) -> bool:
    """Whether the rows from `i` were only late: the clock then leaps back to where it was."""
    fresh = i + np.flatnonzero(t[i : i + LATE_ROWS] >= t[i - 1])
    if not len(fresh):
        return False
    late, resumed = t[fresh[0] - 1], t[fresh[0]]
    return bool(
        resumed - t[i - 1] <= late - t[i] + REBOOT_BACK_S and resumed - late > REBOOT_BACK_S
    )


def _split(series: Series, lead: Series, restarts: list[int]) -> list[Series]:
    """Between the lead's samples on either side of a reboot, a row's own time tells its boot."""
    cuts = [0]
    for i in restarts:
        early = (series.order > lead.order[i - 1]) & (series.t < lead.t[i - 1] - REBOOT_BACK_S)
        later = np.append(early | (series.order >= lead.order[i]), True)
        cuts.append(max(cuts[-1], int(later.argmax())))
    return [series.take(slice(*ends)) for ends in zip(cuts, [*cuts[1:], None], strict=True)]


def _rising(t: Array, *, steady: bool) -> Array:
    steps = np.diff(t)
    if ((steps >= 0) & (steps <= (LONE_S if steady else inf))).all():
        return np.ones(len(t), bool)
    return np.array([not fault for _, fault in judged(zip(t.tolist()), steady=steady)])
