"""One spelling for the names of columns, groups and channels."""

import re

RESERVED_NAMES = ("odometry", "vehicle", "frames", "labels")  # a recording's own tables


def normalised(name: str) -> str:
    """As "Roll (deg)" becomes "roll_deg", and "/cmd_vel" "cmd_vel"."""
    return re.sub(r"\W+", "_", name.casefold()).strip("_")
