"""One sentence on a cause: what happened, against what is usual. Charts show the same numbers."""

from collections.abc import Collection
from math import floor, inf, isfinite, log10

import numpy as np

from edge_sa.detectors.wording import wording_of
from edge_sa.estimation.signals import LIMIT, Quantity, Signal
from edge_sa.values import Array

# Among the signals of one cause, those that say most. A covered lens may also look frozen.
PLAINEST = {"covered", "frozen", "obstacle", "new_object", "course"}
PLAINEST |= {"too_slow_here", "too_fast_here", "turn_here"}
SIDELESS_DEG = 120.0  # beyond which a direction is neither left nor right of another


def strength_of(value: float, limits: tuple[float, float]) -> float:
    """0 at a signal's typical value, 1 at its limit, and lowest of all if it is not known."""
    typical, limit = limits
    return (value - typical) / (limit - typical) if value == value else -inf


def is_blamed(signal: Signal, parts: Collection[str]) -> bool:
    """Whether it is behind one of a verdict's parts."""
    start, _, end = signal.part.partition("{:.0f}")
    return bool(signal.part) and any(p.startswith(start) and p.endswith(end) for p in parts)


def telling(signal: Signal, strength: float, parts: Collection[str]) -> tuple[float, ...]:
    """Of a cause's high signals, the one with the highest of these gets the sentence.

    That is the one behind the verdict's `parts`, or else the plainest, or else the strongest.
    """
    return is_blamed(signal, parts), signal.name == "covered", signal.name in PLAINEST, strength


def as_told(signal: Signal, values: Array, moment: int = 0) -> tuple[Quantity, Array]:
    """Rows of actual and expected values, turned so that the actual one is positive at `moment`.

    A direction becomes its angle from the expected one.
    """
    quantity = wording_of(signal)
    if quantity.form == "direction":
        left = values[0] - values[1]
        if abs(left[moment]) > SIDELESS_DEG:
            side, angle = "away from", abs(left)
        else:
            side, angle = ("right of", -left) if left[moment] < 0 else ("left of", left)
        return quantity._replace(basis=f"{side} {quantity.basis}"), np.array([angle, 0 * angle])
    if quantity.opposite and values[0, moment] < 0:
        return quantity._replace(name=quantity.opposite), -values
    return quantity, values


def amounts(quantity: Quantity, actual: float, expected: float) -> tuple[str, str]:
    """With their unit, and three digits of the larger or as many as tell them apart.

    Nothing is gained by telling a value from its limit in the fourth digit.
    """
    size = max(abs(actual), abs(expected))
    if quantity.basis != LIMIT:
        size = min(size, 100 * abs(actual - expected)) or size
    decimals = min(max(2 - floor(log10(size)), 0), 7) if 0 < size < inf else 0
    decimals = 0 if quantity.form == "direction" else decimals
    unit = quantity.unit if quantity.unit[:1] in "°%" else f" {quantity.unit}"
    now, then = (f"{round(own, decimals) + 0.0:,.{decimals}f}{unit}" for own in (actual, expected))
    return now, then


def sentence(signal: Signal, actual: float, expected: float) -> str:
    """The numbers are of the signal's quantity or, without one, the signal and its limit."""
    quantity, values = as_told(signal, np.array([[actual], [expected]]))
    actual, expected = values.ravel().tolist()
    if quantity.form == "flag" or not isfinite(actual + expected):
        return f"{quantity.lead}."
    now, then = amounts(quantity, actual, expected)
    start, basis = f"{quantity.lead}: {quantity.name} is {now}", quantity.basis
    if quantity.form == "direction":
        return f"{start} {basis}."
    if now == then:
        return f"{start}, right at {LIMIT}." if basis == LIMIT else f"{start}."
    if basis == LIMIT and actual < expected:  # which raises an alarm if it lasts
        return f"{start}, and stays close to {LIMIT} of {then}."
    if quantity.opposite and then.startswith("-"):
        then = f"{then[1:]} the other way"
    return f"{start} where {then} is {basis}."


def title_of(quantity: Quantity) -> str:
    """Of its chart, with the unit."""
    name, unit = quantity.name.removeprefix("its "), quantity.unit
    if name.startswith("the ") or name != quantity.name:  # and so is not a channel's own name
        name = name.removeprefix("the ")
        name = name[0].upper() + name[1:]
    unit = f"{unit} {quantity.basis}" if quantity.form == "direction" else unit
    return f"{name}, {unit}" if unit else name
