"""How far a copter truly flies in each action's mode after a GPS fault. Needs EDGE_SA_SITL.

The fault starts on a leg of the mission, 20 m up, and the mode is selected a second later. No
monitor is involved.
"""

import tempfile
from collections import deque
from contextlib import closing
from math import dist
from pathlib import Path

from edge_sa.firmware_bridge.mavlink.packets import mav
from tests.sitl.pilot import Pilot

SECONDS, TOUCHDOWN_M = 90, 0.5
FAULTS = {"copter": ("jump", "drift", "off"), "px4": ("stuck", "off")}
JUMP_M, DRIFT_M_S = 33, 2


def trial(kind, fault, action, folder):
    with closing(Pilot(kind, folder)) as pilot:
        pilot.launch([(0, 300)])
        pilot.reach((0, 100))
        start, place, farthest, selected = pilot.now, pilot.place, 0.0, False
        heights = deque(maxlen=5)
        if fault == "jump":
            pilot.shift_gps(JUMP_M)
        elif fault != "drift":
            pilot.fail_gps(fault)
        while pilot.height > TOUCHDOWN_M and (elapsed := pilot.now - start) < SECONDS:
            if fault == "drift":
                pilot.shift_gps(DRIFT_M_S * elapsed)
            if elapsed >= 1 and not selected:
                mode, selected = pilot.vehicle.plans[action][0], True
                pilot.command(mav.MAV_CMD_DO_SET_MODE, 1, mode.main, mode.sub)
            heights.append((pilot.now, pilot.height))
            pilot.wait(0.2)
            farthest = max(farthest, dist(place, pilot.place))
        (then, above), *_, (now, below) = heights
        down = f"down after {elapsed:.0f} s at {(above - below) / (now - then):.1f} m/s"
        end = "still flying" if elapsed >= SECONDS else down
        pilot.wait(20)
        return f"{farthest:.0f} m, {end}, {'armed' if pilot.vehicle.armed else 'disarmed'} 20 s on"


def main():
    for kind, faults in FAULTS.items():
        for fault in faults:
            for action in ("hold", "return", "land"):
                with tempfile.TemporaryDirectory() as folder:
                    print(kind, fault, action, trial(kind, fault, action, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
