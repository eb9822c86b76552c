"""One clock for a bag's topics, whatever their stamps and the order in which they are stored."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from edge_sa.recording.clock import LONE_S
from edge_sa.recording.formats.series import Series
from edge_sa.recording.stamps import is_coarse
from edge_sa.values import Array

Key = TypeVar("Key")


def places_in_time(recorded: Array, track: Series | None) -> Array:
    """Each message's place by the recorder's times, as chunks may be stored in any order.

    If the recorder's clock went back, that would shuffle two stretches of the track together. The
    order of the file then gives the shorter way, and is kept.
    """
    places = np.argsort(np.argsort(recorded, kind="stable"))
    if track:
        stored = track.values[:, 0] + 1j * track.values[:, 1]
        timed = stored[np.argsort(places[track.order.astype(int)])]
        if np.nansum(abs(np.diff(timed))) > np.nansum(abs(np.diff(stored))):
            return np.arange(len(recorded))
    return places


def on_one_clock(
    every: Mapping[Key, Series], lead: Key, recorded: Array, places: Array
) -> dict[Key, Series]:
    """Put each series in order, and on the clock of the `lead`'s stamps.

    A stamp is replaced by the recorder's time if it is missing, stuck or from another clock, such
    as a camera's own. A missing one is 0. A series' `order` indexes `recorded` and `places`.
    """

    def ordered(series: Series) -> tuple[Series, Array, bool]:
        series = series.take(np.argsort(places[series.order.astype(int)]))
        own = series.order.astype(int)
        stamped = series.t.any() and not is_coarse(series.t.tolist(), series.changed())
        return series._replace(order=places[own]), recorded[own], bool(stamped)

    leader, heard, stamped = ordered(every[lead])
    offsets = np.where((leader.t != 0) & stamped, leader.t - heard, 0.0)
    by_time, found = np.argsort(heard), {}
    for key, unordered in every.items():
        series, arrived, stamped = ordered(unordered)
        expected = arrived + np.interp(arrived, heard[by_time], offsets[by_time])
        own = np.where(series.t != 0, series.t, expected)
        fits = stamped and (key == lead or np.median(abs(own - expected)) <= LONE_S)
        found[key] = series._replace(t=own if fits else expected)
    return found
