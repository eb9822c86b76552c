"""Simulated ArduPilot and PX4 vehicles, learned from each kind of log."""

from functools import partial

from edge_sa.calibration.evaluation import score
from tests.benchmarks.figures import at_least, at_most

# A word in a fault's name, and what its alarm must begin by naming.
PARTS = {
    "baro": "baro",
    "battery": "battery",
    "compass": "compass",
    "mag": "compass",
    "gps": "GPS",
    "gust": "wind",
    "motor": "motor 1",
    "thrust": "all motors",
    "vibration": "vibration",
    "drive": "drive",
    "steering": "steering",
    "stuck": "drive",
}


def vehicle(faults, false_alarms, run, tests, seed):
    """A fault counts only if its alarm begins within its label, which is the time allowed."""
    total = found = named = false = 0
    for test in tests.values():
        verdicts, labels = list(run(test)), test.labels()
        false += score(verdicts, labels).false_alarms
        for label in (label for label in labels if label.kind != "ignore"):
            total += 1
            alarms = [v for v in verdicts if v.state == "alarm" and v.t <= label.end]
            first = next((v for v in alarms if v.t >= label.start), None)
            if first and not any(0 < first.t - v.t < 0.5 for v in alarms):
                part = next(part for word, part in PARTS.items() if word in label.kind)
                found, named = found + 1, named + (part in "".join(first.parts[:1]))
    yield at_least(f"faults in time of {total}", faults, found)
    yield at_least("with the right part", faults, named)
    yield at_most(f"false alarms in {len(tests)} runs", false_alarms, false)


SETS = {
    "sitl_copter": partial(vehicle, 15, 1),
    "sitl_copter/dataflash": partial(vehicle, 14, 2),
    "sitl_rover": partial(vehicle, 7, 1),
    "sitl_px4": partial(vehicle, 8, 1),
    "sitl_px4/telemetry": partial(vehicle, 8, 1),
}
