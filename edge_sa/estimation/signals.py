"""The record that every signal has, whichever detector computes it."""

from typing import Literal, NamedTuple

Level = Literal["observation", "state", "cluster"]
Source = Literal["place", "motion", "camera", "channels"]


class Quantity(NamedTuple):
    """What a signal measures, in the unit that a person thinks in."""

    name: str
    unit: str = ""
    basis: str = "usual"  # of the expected value


class Measurement(NamedTuple):
    """A signal's quantity at one tick, which sentences and charts both show."""

    actual: float
    expected: float


class Signal(NamedTuple):
    """A number that is higher when things are less normal, and NaN when it can't be known.

    Its limit is calibrated on held-out data of its `source`, but lies at least `least` above its
    typical value, and at `times` that value or more. A signal without a `cause` is reported and
    takes no part in the verdict.
    """

    name: str
    level: Level
    source: Source
    cause: str = ""
    least: float = 1e-3
    quantity: Quantity | None = None  # without one, the signal itself is shown
    times: float = 1.0
    fixed: bool = False  # the limit is always the least, whatever the recordings held
