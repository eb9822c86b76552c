"""One detector for each sensor. Each adds blocks to the filter, and signals to the verdict."""

from math import exp, sqrt


def hellinger(bhattacharyya: float) -> float:
    """The Hellinger distance, from 0 to 1, that goes with a Bhattacharyya distance."""
    return sqrt(1 - exp(-abs(bhattacharyya)))
