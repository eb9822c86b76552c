"""How each vehicle's readings change from flight to flight."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import kendalltau

from edge_sa.fleet.flight import VIBRATION
from edge_sa.fleet.results import Result
from edge_sa.recording.images import natural

LEAST_FLIGHTS, LATEST = 6, 30  # over which a drift is looked for
CHANCE = 0.01  # that readings without a drift seem to have one
LEAST_PERCENT, LEAST_SHARE = 2.0, 0.25  # of a drift worth naming: in a trim, and of the vibration


class Drift(NamedTuple):
    """A reading that rose or fell steadily over a vehicle's latest flights."""

    vehicle: str
    reading: str
    before: float
    now: float
    flights: int


def in_order(results: Sequence[Result]) -> list[Result]:
    """One vehicle's flights by their dates or, unless all have one, by their names."""
    if all(result.flight.unix for result in results):
        return sorted(results, key=lambda result: result.flight.unix or 0.0)
    return sorted(results, key=lambda r: [natural(Path(part)) for part in Path(r.job.name).parts])


def drifts(vehicle: str, flights: Sequence[Result]) -> Iterator[Drift]:
    """Of flights that are `in_order`."""
    for name in dict.fromkeys(name for own in flights for name in own.flight.readings):
        values = [own.flight.readings[name] for own in flights if name in own.flight.readings]
        values = values[-LATEST:]
        if len(values) < LEAST_FLIGHTS:
            continue
        ends = max(len(values) // 5, 2)
        before, now = float(np.median(values[:ends])), float(np.median(values[-ends:]))
        least = LEAST_SHARE * before if name == VIBRATION else LEAST_PERCENT
        if abs(now - before) > least and kendalltau(range(len(values)), values).pvalue < CHANCE:
            yield Drift(vehicle, name, before, now, len(values))
