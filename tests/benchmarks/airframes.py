"""Other airframes, missions and faults, flown afresh in ArduPilot's simulator with the live link.

Each is learned from the autopilot's own .bin files of three flights of one rectangle. Every test
flight has a mission and a wind of its own, and its fault begins at the second waypoint.
"""

import sys
import tempfile
from contextlib import closing, suppress
from itertools import pairwise
from pathlib import Path
from random import Random

from edge_sa.calibration.learn import learn
from edge_sa.recording import Recording
from tests.benchmarks.figures import print_row
from tests.sitl.pilot import LAP, Pilot

FRAMES = {"hexa": "copter", "octa": "copter", "rover-skid": "rover", "plane": "plane"}
REACH_M = {"copter": 100, "rover": 30, "plane": 600}
NOISE = {"SIM_GPS_NOISE": 0.5, "SIM_BARO_RND": 0.3, "SIM_MAG_RND": 5, "SIM_WIND_TURB": 0.5}
FAULT_S = 30


def weak(output, share):
    return {"SIM_ENGINE_FAIL": output - 1, "SIM_ENGINE_MUL": share}


# Parameters from the start, those that the fault sets, and the part that must be named.
COPTER = {
    "normal": ({}, {}, ""),
    "faster": ({"WPNAV_SPEED": 1500, "WPNAV_SPEED_UP": 400}, {}, ""),
    "motor 2 needs 6% more from the start": (weak(2, 0.94), {}, ""),
    "motor 3 needs 11% more": ({}, weak(3, 0.9), "motor 3"),
    "motor 6 stops": ({}, weak(6, 0), "motor 6"),
    "baro drifts at -0.2 m/s": ({}, {"SIM_BARO_DRIFT": -0.2}, "baro"),
    "compass turns by 45 degrees": ({}, {"SIM_MAG1_ORIENT": 1}, "compass"),
}
ROVER = {
    "normal": ({}, {}, ""),
    "slower": ({"WP_SPEED": 1}, {}, ""),
    "left wheels lose 60%": ({}, weak(1, 0.4), "weak"),
    "GPS jumps 11 m": ({}, {"SIM_GPS_GLITCH_X": 1e-4}, "GPS"),
}
PLANE = {
    "normal": ({}, {}, ""),
    "faster": ({"AIRSPEED_CRUISE": 26}, {}, ""),
    "ailerons 25 µs off from the start": (weak(1, 0.95), {}, ""),
    "ailerons slip by 150 µs": ({}, weak(1, 0.7), "ailerons"),
    "elevator slips by 150 µs": ({}, weak(2, 0.7), "elevator"),
    "engine stops": ({}, weak(3, 0), "engine"),
    "rudder goes to its stop": ({}, weak(4, 0), "rudder"),
}
CASES = {"copter": COPTER, "rover": ROVER, "plane": PLANE}


def learned(frame, folder):
    lap = [(8 * east, 8 * north) for east, north in LAP] if frame == "plane" else LAP
    for wind in (0, 2, 4):
        with closing(Pilot(FRAMES[frame], folder / str(wind), frame=frame, parameters=NOISE)) as p:
            p.launch(lap, wind)
            p.finish(lap)
    logs = (max(own.glob("logs/*.BIN"), key=lambda f: f.stat().st_size) for own in folder.iterdir())
    return learn([Recording(log) for log in logs]).bundle()


def flown(frame, bundle, folder, random, start, fault):
    """The verdicts, and when the fault began."""
    kind = FRAMES[frame]
    reach = REACH_M[kind]
    route = [(random.uniform(-reach, reach), random.uniform(-reach, reach)) for _ in range(4)]
    parameters = NOISE | start | {"SIM_WIND_DIR": random.uniform(0, 360)}
    with closing(Pilot(kind, folder, bundle, frame=frame, parameters=parameters)) as pilot:
        pilot.launch(route, random.uniform(0, 7))
        if not fault:
            pilot.finish(route)
            return pilot.verdicts, pilot.now
        pilot.reach(route[1])
        for name, value in fault.items():
            pilot.set(name, value)
        onset = pilot.now
        with suppress(AssertionError):  # no alarm is a result too
            pilot.until(lambda: pilot.verdicts[-1].state == "alarm", FAULT_S + 10)
        return pilot.verdicts, onset


def main(seed=0, *frames):
    print_row("frame", "flight", "false alarms", "delay, s", "named", header=True)
    random = Random(int(seed))
    for frame in frames or FRAMES:
        with tempfile.TemporaryDirectory() as name:
            bundle = learned(frame, Path(name, "learn"))
            for case, (start, fault, part) in CASES[FRAMES[frame]].items():
                verdicts, onset = flown(frame, bundle, Path(name, case), random, start, fault)
                pairs = pairwise(verdicts)
                alarms = [now for last, now in pairs if now.state == "alarm" != last.state]
                false = [", ".join(v.parts or v.causes) for v in alarms if v.t < onset]
                delay, named = "missed" if fault else "", ""
                if first := next((v for v in alarms if v.t >= onset), None):
                    delay, named = f"{first.t - onset:.1f}", (*first.parts, first.cause)[0]
                    named += "" if part in named else " (wrong)"
                print_row(frame, case, "; ".join(false) or "0", delay, named)


if __name__ == "__main__":
    main(*sys.argv[1:])
