"""One spelling for the names of columns, groups and channels."""

import re


def normalised(name: str) -> str:
    """As "Roll (deg)" becomes "roll_deg", and "/cmd_vel" "cmd_vel"."""
    return re.sub(r"\W+", "_", name.casefold()).strip("_")
