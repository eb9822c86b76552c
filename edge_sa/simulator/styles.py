"""How a driver drives."""

from math import exp
from random import Random
from typing import NamedTuple

PACE_VARIETY, VARIETY = 0.07, 0.2  # between drivers of one style, as logarithms


class Habits(NamedTuple):
    """The defaults are those of a drive without a style."""

    pace: float = 1.0  # times the route's speed
    pace_spread: float = 0.05
    line_spread_m: float = 0.2
    line_memory_s: float = 6.0
    look_ahead_m: float = 2.2
    acceleration_m_s2: float = 1.5
    speed_lag_s: float = 0.4
    lapses_per_s: float = 0.0  # in a lapse, the wheel is held still


STYLES = {
    "normal": Habits(lapses_per_s=0.02),
    "drowsy": Habits(0.92, 0.08, 0.3, 4.0, 2.4, 1.1, 0.6, 0.15),
    "aggressive": Habits(1.14, 0.08, 0.24, 5.0, 1.9, 2.4, 0.27, 0.02),
}


def habits(style: str, random: Random) -> Habits:
    """One driver of a style. Each habit overlaps with those of the other styles."""
    if not style:
        return Habits()
    pace, *rest = usual = STYLES[style]
    drawn = Habits(
        pace * exp(random.gauss(0, PACE_VARIETY)),
        *(habit * exp(random.gauss(0, VARIETY)) for habit in rest),
    )
    # A much shorter look ahead makes the steering unstable.
    return drawn._replace(look_ahead_m=(drawn.look_ahead_m + usual.look_ahead_m) / 2)
