"""`Odometry.accuracy` from what a GPS receiver reports."""

from math import inf, nan

# The nominal horizontal error in metres of each type of fix, at an HDOP of 1.
FIX_ERROR_M = {"none": inf, "2d": 5.0, "3d": 2.5, "dgps": 1.0, "rtk_float": 0.5, "rtk_fixed": 0.02}
# By MAVLink's GPS_FIX_TYPE, whose numbers PX4's and ArduPilot's logs share.
FIX_TYPES = dict(enumerate(("none", "none", "2d", "3d", "dgps", "rtk_float", "rtk_fixed")))


def accuracy_of(fix: str = "", hdop: float = nan, reported: float = nan) -> float:
    """The `reported` error, or else the fix's nominal one times HDOP. Zero stands for unknown."""
    nominal = FIX_ERROR_M.get(fix, nan)
    if nominal == inf:
        return inf
    if reported > 0:
        return reported
    return FIX_ERROR_M.get(fix, FIX_ERROR_M["3d"]) * hdop if hdop > 0 else nominal
