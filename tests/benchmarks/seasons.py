"""The camera on another day and in another season."""

from functools import partial

import numpy as np

from edge_sa.calibration.evaluation import score, true_positions
from tests.benchmarks.camera_studies import camera_errors
from tests.benchmarks.figures import at_least, at_most


def nordland_camera(run, tests, seed):
    errors = camera_errors(partial(run, camera_only=True), tests)
    yield at_least("camera alone: % of frames within 10 m", 96.5, 100 * np.mean(errors < 10))
    (winter,) = tests.values()
    result = score(run(winter), [], true_positions(winter))
    yield at_most("% of the time in alarm", 5, 100 * result.alarm_share_of_normal)
    if result.position_error_m:
        honest = 100 * result.position_error_m["within_2_sigma"]
        yield at_least("% of errors within two sigmas", 90, honest)


def labcar(run, tests, seed):
    results = [score(run(test), test.labels()) for test in tests.values()]
    events = [event for result in results for event in result.events]
    laps = [event for event in events if event.kind == "reversed"]
    faults = [event for event in events if event.kind not in ("reversed", "crash")]
    yield at_least("% of a reversed lap in alarm", 90, 100 * min(e.alarm_share for e in laps))
    yield at_least("those named wrong_way, of 2", 2, sum(e.cause == "wrong_way" for e in laps))
    yield at_least("added faults found of 6", 6, sum(e.delay_s is not None for e in faults))
    yield at_most("false alarms", 0, sum(result.false_alarms for result in results))


SETS = {"nordland_camera": nordland_camera, "labcar": labcar}
OPTIONS = {"nordland_camera": {"route": "yes"}}  # it has one pass
