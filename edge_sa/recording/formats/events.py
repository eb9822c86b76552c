"""What a monitor on board said and commanded, as far as a log holds that."""

import re
from math import isfinite

from edge_sa.firmware_bridge.mavlink.packets import mav
from edge_sa.firmware_bridge.mavlink.vehicles import COMPONENT
from edge_sa.recording.base import LoggedEvent
from edge_sa.recording.formats.autopilot import mode_name
from edge_sa.recording.formats.series import Contents

# ArduPilot and PX4 each put the sender before a text that they log.
TEXT = re.compile(r"(?s)(?:SRC=\d+/\d+:|GCS:|\[mavlink: component \d+\] )?edge-sa: (.*)")
ROUTINE = re.compile(r"(starting|normal|standby|warning)( |$)")
ACTED = re.compile(r"\w+: now in ")
MODE_BITS = 2**32 - 1


def add_text(contents: Contents, t: float, order: float, text: str) -> None:
    """Add a status text, if it is the monitor's and says more than a routine state."""
    if (found := TEXT.match(text)) and not ROUTINE.match(words := found[1].strip()):
        contents.events.append((order, LoggedEvent(t, words, acted=bool(ACTED.match(words)))))


def add_command(
    contents: Contents, t: float, order: float, command: list[float], autopilot: int, kind: int
) -> None:
    """Add a command, if it is an on-board computer's for a mode. `kind` is the vehicle's type.

    `command` is its sender's component, its number, and its second and third parameters.
    """
    component, number, main, sub = command
    if (component, number) == (COMPONENT, mav.MAV_CMD_DO_SET_MODE) and isfinite(main):
        custom = int(main)
        if autopilot == mav.MAV_AUTOPILOT_PX4:
            custom = custom << 16 | (int(sub) if isfinite(sub) else 0) << 24
        name = mode_name(autopilot, kind, custom & MODE_BITS)
        contents.events.append((order, LoggedEvent(t, f"commanded {name}", acted=True)))


def add_answer(contents: Contents, t: float, component: int, command: int, result: int) -> None:
    """Add the autopilot's answer to `component`, if it is to such a command."""
    final = result != mav.MAV_RESULT_IN_PROGRESS
    if (component, command) == (COMPONENT, mav.MAV_CMD_DO_SET_MODE) and final:
        answer = "accepted" if result == mav.MAV_RESULT_ACCEPTED else "refused"
        text = f"the autopilot {answer} a mode command"
        contents.events.append((t, LoggedEvent(t, text, acted=True)))
