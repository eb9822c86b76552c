"""The answer at the top of a replay's page: whether all was well, and what was not judged."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from edge_sa.bundle.manifest import Manifest
from edge_sa.detectors.registry import signals_of
from edge_sa.estimation.health import SETTLE_S, sensors_of
from edge_sa.report.alarms import Alarms
from edge_sa.report.clock import Clock, minutes
from edge_sa.report.history import History, Spell
from edge_sa.report.page import counted
from edge_sa.values import UNRECOGNISED

JUDGED = "normal", "warning", "alarm"
MOST_SPANS = 3  # that a sentence lists
SLOW_START_S = 10.0  # a longer search for the route is a gap
WHOLE = 0.95  # share of the engaged time from which a sensor was missing throughout
MOSTLY = 0.5  # share of it from which a limit on what is judged is a gap
WITH_ODOMETRY = "height", "heading"  # which go when it does


class Outcome(NamedTuple):
    """`state` gives the colour, and is `normal` only if everything was judged and fitted."""

    state: str
    headline: str
    gaps: list[str]  # in what was judged
    notes: list[str]  # lesser ones, which are usual
    seconds: dict[str, float]  # in each state


def outcome_of(
    history: History, alarms: Alarms, manifest: Manifest, left_out: Collection[str], clock: Clock
) -> Outcome:
    """`left_out` are the sensors that the replay did without on purpose."""
    seconds = defaultdict[str, float](float)
    for spell in history.spells["state"]:
        seconds[spell.word] += spell.end - spell.start
    engaged_s = sum(own for state, own in seconds.items() if state != "standby")
    gaps = [*_lost(history, engaged_s, clock), *_left_out(left_out)]
    notes: list[str] = []
    for text, share in _limits(history, manifest, left_out, engaged_s):
        (gaps if share > MOSTLY else notes).append(text)
    if not gaps and (unknown := _unknown_causes(history, manifest)):
        notes.append(f"Never judged, being muted or without data: {_listed(unknown)}.")
    found = [
        counted(len(own), noun)
        for own, noun in ((alarms.all, "alarm"), (alarms.warnings, "warning"))
        if own
    ]
    start = " and ".join(found) if alarms.all else ", but ".join(["No alarms", *found])
    if not any(spell.word in JUDGED for spell in history.spells["state"]):
        gaps.append("The vehicle was never engaged with fresh data for long enough.")
        state, headline = "no_data", "Nothing was judged"
    elif gaps:
        state, headline = "no_data", f"{start}, {'and' if found else 'but'} not all was judged"
    elif found:
        state, headline = "warning", start
    else:
        state, headline = "normal", "No alarms, and every sensor worked"
        notes.insert(0, f"Judged by {_names(sensors_of(manifest).keys() - WITH_ODOMETRY)}.")
    return Outcome("alarm" if alarms.all else state, headline, gaps, notes, dict(seconds))


def _lost(history: History, engaged_s: float, clock: Clock) -> list[str]:
    lost, health, lines = history.spans("lost"), history.spans("health"), []
    for sensor, spells in lost.items():
        # It counts as lost from a little after it fell silent, until a little after it is back.
        silent = [
            own
            for own in health.get(f"stale:{sensor}", ())
            if any(s.start - SETTLE_S <= own.end and own.start <= s.end for s in spells)
        ] or spells
        name = _names([sensor])
        if sensor in WITH_ODOMETRY and _total(silent) <= _total(health.get("stale:odometry", ())):
            continue
        if _total(silent) >= WHOLE * engaged_s:
            lines.append(f"Nothing usable came from {name}, so it was not judged.")
            if sensor == "odometry":
                lines[-1] += " A source that is much slower than the one learned counts as lost."
            continue
        spans = [clock.span(spell.start, spell.end) for spell in silent[:MOST_SPANS]]
        if more := len(silent) - len(spans):
            spans.append(counted(more, "more time"))
        share = f"{minutes(_total(silent))} of {minutes(engaged_s)}"
        lines.append(f"{name[0].upper()}{name[1:]} was lost for {share}: {_listed(spans)}.")
    return lines


def _left_out(sensors: Collection[str]) -> list[str]:
    hidden = WITH_ODOMETRY if "odometry" in sensors else ()
    return [f"This replay left out {_names({*sensors}.difference(hidden))}."] if sensors else []


def _limits(
    history: History, manifest: Manifest, left_out: Collection[str], engaged_s: float
) -> list[tuple[str, float]]:
    """What else narrowed the judgement, each with the share of the time that it counts for."""
    health, found = history.spans("health"), []
    starts = [spell for spell in history.spells["state"] if spell.word == "starting"]
    has_route = manifest.odometry and manifest.odometry.route and "odometry" not in left_out
    if has_route and (searching_s := _total([s for s in starts if _total([s]) > SLOW_START_S])):
        found.append(
            (f"The route was not judged for {minutes(searching_s)}, as it was not found.", 1.0)
        )
    for flag, text in (
        ("health_only", "Only health was judged for {}, in modes that follow no route."),
        (UNRECOGNISED, "The camera did not recognise the place for {}."),
    ):
        if (own := _total(health.get(flag, ()))) >= 1:
            found.append((text.format(minutes(own)), own / engaged_s))
    return found


def _unknown_causes(history: History, manifest: Manifest) -> list[str]:
    """Those of which no signal ever had a value."""
    voters = [signal for signal in signals_of(manifest) if signal.cause]
    known = {s.cause for s in voters if np.isfinite(history.columns[s.name]).any()}
    return [cause for cause in dict.fromkeys(s.cause for s in voters) if cause not in known]


def _names(sensors: Collection[str]) -> str:
    """As in "the camera and the channel groups gps and imu"."""
    groups = sorted(own.partition(":")[2] for own in sensors if ":" in own)
    names = [f"the {own}" for own in sorted(sensors) if ":" not in own]
    if groups:
        names.append(f"the channel group{'s' * (len(groups) > 1)} {_listed(groups)}")
    return _listed(names)


def _total(spells: Sequence[Spell]) -> float:
    return sum(spell.end - spell.start for spell in spells)


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))
