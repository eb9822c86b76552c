"""The camera on another day and in another season."""

from functools import partial

import numpy as np

from edge_sa.calibration.evaluation import score, true_positions
from tests.benchmarks import objects
from tests.benchmarks.camera_studies import camera_errors
from tests.benchmarks.figures import at_least, at_most

LARGE = "timm/mobilenetv4_conv_small.e2400_r224_in1k"


def with_odometry(run, tests, alarm=None, blames=None):
    """Where the sigma is honest, 90 to 99% of the errors are within two."""
    runs = [(list(run(test)), test) for test in tests.values()]
    results = [score(found, test.labels(), true_positions(test)) for found, test in runs]
    yield at_most(
        "% of the time in alarm", alarm, 100 * max(r.alarm_share_of_normal for r in results)
    )
    blamed = sum("camera_disagrees" in verdict.causes for found, _ in runs for verdict in found)
    yield at_most("ticks with camera_disagrees", blames, blamed)
    if all(result.position_error_m for result in results):
        shares = [100 * result.position_error_m["within_2_sigma"] for result in results]
        share = np.average(shares, weights=[len(true_positions(test)) for _, test in runs])
        yield at_least("% of errors within two sigmas", 90, share)
        yield at_most("the same, at most", 99, share)


def nordland_camera(run, tests, seed, large=False):
    within = 100 * np.mean(camera_errors(partial(run, camera_only=True), tests) < 10)
    yield at_least("camera alone: % of frames within 10 m", 98 if large else 96.5, within)
    yield objects.found(run, tests["winter"], seed, large)
    yield from with_odometry(run, tests, alarm=5)


def cyberzoo(run, tests, seed, large=False):
    errors = camera_errors(partial(run, camera_only=True), tests)
    yield at_most("camera alone: mean error, m", 0.12 if large else 0.15, errors.mean())
    yield from with_odometry(run, tests, blames=0)


def rover(run, tests, seed):
    errors = camera_errors(partial(run, camera_only=True), tests)
    yield at_most("camera alone: mean error, m", 8, errors.mean())
    yield at_most("camera alone: median error, m", 2.5, np.median(errors))
    yield from with_odometry(run, tests)


def labcar(run, tests, seed, large=False):
    results = [score(run(test), test.labels()) for test in tests.values()]
    events = [event for result in results for event in result.events]
    laps = [event for event in events if event.kind == "reversed"]
    faults = [event for event in events if event.kind not in ("reversed", "crash")]
    yield at_least("% of a reversed lap in alarm", 90, 100 * min(e.alarm_share for e in laps))
    yield at_least("those named wrong_way, of 2", 2, sum(e.cause == "wrong_way" for e in laps))
    yield at_least("added faults found of 6", 6, sum(e.delay_s is not None for e in faults))
    yield at_most("false alarms", 0, sum(result.false_alarms for result in results))
    yield objects.found(run, tests["jan19-b"], seed, large)


SETS = {own.__name__: own for own in (labcar, nordland_camera, cyberzoo, rover)}
SETS |= {f"{name}+large": partial(SETS[name], large=True) for name in SETS if name != "rover"}
OPTIONS = {"nordland_camera": {"route": "yes"}}  # it has one pass
