"""The record that every signal has, whichever detector computes it."""

from math import inf
from typing import Literal, NamedTuple

HEADROOM = 1.25  # a signal at its most is so many times its limit, which alarms in 3 s
STRONGEST = 4.0  # so that one bad sample is no alarm
SUDDEN = 8.0  # the same for a fault that leaves no time, which then alarms in 0.2 s
SECOND = 2.0  # the same for a signal with spikes, which must then last a second
MOST_KLDA = 18.0  # that its smoothing allows among ten clusters
LIMIT = "the limit"  # the basis of a quantity that is set against it

Level = Literal["observation", "state", "cluster"]
Source = Literal["place", "motion", "camera", "channels"]


class Quantity(NamedTuple):
    """What a signal measures, in the unit that a person thinks in."""

    name: str
    unit: str = ""
    basis: str = "usual"  # of the expected value
    opposite: str = ""  # its name when it is negative, if it has two ways: "the descent"
    form: Literal["number", "direction", "flag"] = "number"  # a direction is anticlockwise
    lead: str = ""  # of its sentence, where the signal's name does not tell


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
    most: float = inf  # that it can be
    assumed: float = 0.0  # the limit where a bundle has none, if twice the least won't do
    strongest: float = STRONGEST  # times its limit; more counts no faster
    part: str = ""  # what it blames, with a place for its value: "{:.0f} m off its target"
    alike: str = ""  # signals that have the same word here share the widest of their limits
    precedence: int = 0  # among channels: -1 if its cause explains others, 1 if it follows them

    def usable_limit(self, stored: tuple[float, float] | None) -> tuple[float, float] | None:
        """A typical value and a limit that it can exceed, unless its scale is unknown."""
        if stored is None and self.times > 1 and not self.assumed:
            return None
        typical, limit = stored or (0.0, self.assumed or self.least * (1 if self.fixed else 2))
        typical = min(typical, self.most - HEADROOM * self.least)
        return typical, min(limit, typical + (self.most - typical) / HEADROOM)
