"""How far a copter truly flies in each action's mode after a GPS fault. Needs EDGE_SA_SITL.

The fault starts on a leg of the mission, 20 m up, and the mode is selected a second later, as the
monitor would. No monitor is involved.
"""

import tempfile
from contextlib import closing
from math import dist
from pathlib import Path

from edge_sa.firmware_bridge.mavlink.packets import mav
from tests.sitl.pilot import Pilot

SECONDS = 90
FAULTS = {"copter": ("jump", "drift", "off"), "px4": ("stuck", "off")}
JUMP_M, DRIFT_M_S = 33, 2


def trial(kind, fault, action, folder):
    with closing(Pilot(kind, folder)) as pilot:
        pilot.launch([(0, 300)])
        pilot.reach((0, 100))
        start, place, farthest, selected = pilot.now, pilot.place, 0.0, False
        if fault == "jump":
            pilot.shift_gps(JUMP_M)
        elif fault != "drift":
            pilot.fail_gps(fault)
        while pilot.vehicle.armed and (elapsed := pilot.now - start) < SECONDS:
            if fault == "drift":
                pilot.shift_gps(DRIFT_M_S * elapsed)
            if elapsed >= 1 and not selected:
                mode, selected = pilot.vehicle.plans[action][0], True
                pilot.command(mav.MAV_CMD_DO_SET_MODE, 1, mode.main, mode.sub)
            pilot.wait(0.2)
            farthest = max(farthest, dist(place, pilot.place))
        end = "still armed" if pilot.vehicle.armed else f"down after {elapsed:.0f} s"
        return f"{farthest:.0f} m, {end}, in {pilot.vehicle.mode}"


def main():
    for kind, faults in FAULTS.items():
        for fault in faults:
            for action in ("hold", "return", "land"):
                with tempfile.TemporaryDirectory() as folder:
                    print(kind, fault, action, trial(kind, fault, action, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
