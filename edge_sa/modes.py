"""What a vehicle's modes mean to the monitor."""

from collections.abc import Iterable

# By the names of ArduPilot and PX4. The first set that a model was learned in has its route.
ROUTE_MODES = ({"AUTO", "MISSION"}, {"GUIDED", "OFFBOARD"})
# An autopilot holds, returns or lands in these, wherever it is.
RECOVERY_MODES = {"HOLD", "BRAKE", "RTL", "SMART_RTL", "AUTO_RTL", "RETURN", "LAND", "TAKEOFF"}
# Nobody steers in these, so the monitor may act. PX4's LOITER is its Hold; ArduPilot's is flown.
AUTONOMOUS_MODES = {
    "ArduPilot": ("AUTO", "GUIDED", "FOLLOW", "DOCK", "BRAKE", "RTL", "SMART_RTL", "AUTO_RTL"),
    "PX4": ("MISSION", "OFFBOARD", "FOLLOWME", "TAKEOFF", "LOITER", "RTL"),
}


def mode_key(mode: str) -> str:
    """The spelling in which modes are compared."""
    return mode.strip().upper().replace(" ", "_").replace("-", "_")


def route_modes(learned: Iterable[str]) -> set[str]:
    """The keys of the learned modes in which the vehicle should do what its recordings did."""
    keys = {mode_key(mode) for mode in learned}
    choices = *(keys & modes for modes in ROUTE_MODES), keys - RECOVERY_MODES
    return next(filter(None, choices), keys)
