"""When the vehicle in an ArduPilot log was armed. Each version says so in its own way."""

from collections.abc import Iterable

import numpy as np

from edge_sa.recording.formats.boots import SHUTDOWN_S
from edge_sa.recording.formats.dataflash_index import Messages
from edge_sa.recording.formats.series import Rows, Series, changes

ARMED, DISARMED = 10, 11  # events
TEXTS = {"arming motors": 1, "throttle armed": 1, "disarming motors": 0, "throttle disarmed": 0}
PAUSE_S = 5.0  # without samples, in which a log that is kept only while armed was closed
RESUMED_ROWS = 20  # samples after such a pause, among which its arming is logged


def arming_texts(texts: Iterable[tuple[int, str]]) -> Series:
    """Whether it is armed, from each text's place in the file and its words."""
    rows = Rows()
    for order, words in texts:
        if (armed := TEXTS.get(words.strip().casefold())) is not None:
            rows.add(np.nan, order, (armed,))
    return rows.series()


def states(messages: Messages, samples: Series, texts: Series) -> Series:
    """Whether it is armed, and its mode, at the first sample and at each change of either."""
    order, arming = samples.order, _arming(messages, texts)
    paused = np.flatnonzero(np.diff(samples.t) > PAUSE_S)  # each sample before a pause
    if arming:
        armed = (arming.held_at(order)[:, 0] != 0) ^ (order < arming.order[0])
        # By default a log stops on disarming, and that record may be the one that is lost.
        until = order[np.minimum(paused + RESUMED_ROWS, len(order) - 1)]
        rearmed = arming.order[arming.values[:, 0] != 0]
        paused = paused[np.searchsorted(rearmed, until) > np.searchsorted(rearmed, order[paused])]
    else:
        armed = np.full(len(order), not messages.index.params.get("LOG_DISARMED"))
    modes = messages.series("MODE", "ModeNum")
    mode = np.nan_to_num(modes.held_at(order)[:, 0], nan=-1) if modes else np.full(len(order), -1)
    rows = np.column_stack([samples.t, order, armed, mode])
    stops = rows[paused] * [1, 1, 0, 1] + [SHUTDOWN_S, 0, 0, 0]
    rows = np.insert(rows, paused + 1, stops, axis=0)
    rebooted = np.diff(rows[:, 0], prepend=np.inf) < 0
    rows = rows[rebooted | (np.diff(changes(*rows[:, 2:].T), prepend=0) > 0)]
    return Series(rows[:, 0], rows[:, 1], rows[:, 2:])


def _arming(messages: Messages, texts: Series) -> Series | None:
    """Records of arming and their events, or else a plane's status, or else the texts."""
    found = [own for own in [messages.series("ARM", "ArmState")] if own]
    if events := messages.series("EV", "Id"):
        events = events.take(np.isin(events.values[:, 0], (ARMED, DISARMED)))
        found.append(events.with_values(events.values == ARMED))
    if not any(len(own.t) for own in found):
        status = messages.series("STAT", "Armed")
        found = [_turns(status)] if status else [texts]
    joined = Series(*map(np.concatenate, zip(*found, strict=True)))
    return joined.take(np.argsort(joined.order)) if len(joined.t) else None


def _turns(status: Series) -> Series:
    """A status as records: the first row, those that change, and those after a pause.

    The first holds from the start of the file.
    """
    new = np.diff(status.values[:, 0], prepend=np.nan) != 0
    turns = status.take(new | (np.diff(status.t, prepend=0) > PAUSE_S))
    return turns._replace(order=np.r_[-1, turns.order[1:]])
