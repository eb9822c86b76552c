"""`make accuracy`: every accuracy target, the worst of several seeds, beside the plain baseline.

It fails where a figure is worse than docs/accuracy.md states.
"""

import argparse
import cmath
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from functools import partial
from random import Random
from statistics import fmean

import numpy as np

from edge_sa.calibration.evaluation import score
from edge_sa.calibration.learn import Options, learn
from edge_sa.monitor import Monitor
from edge_sa.replay import replay
from edge_sa.runtime.loop import recorded_ticks, watch
from edge_sa.simulator import Drive, Event, labels_of, with_camera_faults
from edge_sa.values import Odometry
from tests.benchmarks import autopilots, camera_studies, motion_studies, objects, routes, seasons
from tests.benchmarks.baseline import Baseline
from tests.benchmarks.corridor import Corridor
from tests.benchmarks.figures import at_least, at_most, print_row
from tests.benchmarks.manual import PAGE, SEEDS, Manual
from tests.benchmarks.recordings import altered, public

RIGHT_CAUSES = {
    "stop": {"speed"},
    "uturn": {"wrong_way"},
    "swerve": {"turning", "off_route", "weaving"},
}
FAULTS = ("frozen", "covered", "blurred", "askew", "elsewhere", "obstacle", "obstacle")
SIMULATED = ("simulator", "styles", "crossing", "light", "neighbour", "advice", "scenes")
SIMULATED_HOURS = 10


def restarted(recording, random):
    """As wheel odometry would give it: shifted and turned."""
    turn = cmath.exp(1j * random.uniform(0, 2 * np.pi))
    shift = complex(random.uniform(-100, 100), random.uniform(-100, 100))

    def move(sample):
        if not isinstance(sample, Odometry):
            return sample
        position = turn * complex(sample.x, sample.y) + shift
        return sample._replace(x=position.real, y=position.imag)

    return altered(recording, partial(map, move), frame="relative")


def detection(prefix, results, found, false_alarms, share):
    yield at_least(f"{prefix}events found of 20", found, sum(len(r.delays_s) for r in results))
    yield at_most(f"{prefix}false alarms", false_alarms, sum(r.false_alarms for r in results))
    worst = max(r.alarm_share_of_normal for r in results)
    yield at_most(f"{prefix}% of normal time in alarm, worst run", share, 100 * worst)


def icab(run, tests, seed):
    results = [score(run(test), test.labels()) for test in tests.values()]
    yield from detection("", results, 20, 1, 2)
    yield at_least("AUC, worst run", 0.98, min(r.auc["score"] for r in results))
    events = [event for result in results for event in result.events]
    yield at_least("causes right of 20", 18, sum(e.cause in RIGHT_CAUSES[e.kind] for e in events))
    random = Random(seed)
    results = [score(run(restarted(test, random)), test.labels()) for test in tests.values()]
    yield from detection("relative: ", results, 17, 2, 5)


def alfa(run, tests, seed):
    results = [score(run(test), test.labels()) for test in tests.values()]
    right = sum(len(r.delays_s) == len(r.events) and not r.false_alarms for r in results)
    yield at_least("flights right of 22", 20, right)
    yield at_most("mean delay, s", 4.0, fmean([d for r in results for d in r.delays_s] or [np.nan]))


def donkey(run, tests, seed, large=False):
    laps, reverse = tests["laps"], tests["reversed"]
    yield at_most("false alarms", 0, score(run(laps), []).false_alarms)
    (event,) = score(run(reverse), reverse.labels()).events
    yield at_least("% of the reversed lap in alarm", 80, 100 * event.alarm_share)
    random = Random(seed)
    kinds = random.sample(FAULTS, len(FAULTS))
    faults = [Event(kind, 21 + 14 * i + random.uniform(0, 3), 4) for i, kind in enumerate(kinds)]
    spoiled = altered(laps, partial(with_camera_faults, events=faults, seed=seed))
    result = score(run(spoiled), labels_of(faults))
    handled = sum(e.delay_s is not None and e.cleared_s <= 4 for e in result.events)
    yield at_least(f"added faults found and cleared of {len(faults)}", len(faults), handled)
    yield at_most("false alarms between the faults", 0, result.false_alarms)
    dim = altered(laps, partial(with_camera_faults, events=[Event("dim", 0, 1e6)]))
    yield at_most("false alarms in 25% dimmer light", 0, score(run(dim), []).false_alarms)
    yield objects.found(run, laps, seed, large)


def simulator(seed, **options):
    bundle = camera_studies.courtyard(seed, **options).bundle()
    alarms = 0
    for i in range(2 * SIMULATED_HOURS):
        drive = Drive(seconds=1800, seed=100 * seed + 10 + i, start=i * 0.37 % 1)
        ticks = recorded_ticks(drive.stream(), bundle.manifest.tick_s)
        alarms += score(watch(Monitor(bundle), ticks), []).false_alarms
    yield at_most(f"false alarms an hour, over {SIMULATED_HOURS}", 1, alarms / SIMULATED_HOURS)


SETS = {
    "icab": icab,
    "alfa": alfa,
    "donkey": donkey,
    "donkey+large": partial(donkey, large=True),
    **seasons.SETS,
    **routes.SETS,
    **autopilots.SETS,
}


STUDIES = motion_studies.STUDIES | camera_studies.STUDIES | routes.STUDIES


def measure(name, seed, added=(), dropped=(), forgetful=False):
    """The figures of one set or study and one seed; seed None is the baseline."""
    recordings, _, large = name.partition("+")
    options = {"added": added, "dropped": dropped} | seasons.OPTIONS.get(recordings, {})
    options |= {"encoder": seasons.LARGE} if large else {}
    if name not in SETS:
        if seed is None:
            return []
        return list(simulator(seed, **options) if name == "simulator" else STUDIES[name](seed))
    if seed is None and (large or name in autopilots.SETS):
        return []
    train, tests = public(recordings)
    if seed is None and train[0].frame == "relative":
        return []  # the baselines need fixed coordinates
    if seed is None:
        baseline = (Corridor if name in routes.SETS else Baseline)(train)
        return list(SETS[name](lambda test, **_: baseline.replay(test), tests, 0))
    with routes.without_memory() if forgetful else nullcontext():
        bundle = learn(train, Options(seed=seed, **options)).bundle()
        return list(SETS[name](partial(replay, bundle), tests, seed))


def arguments(words):
    parser, known = argparse.ArgumentParser(description=__doc__), [*SETS, "simulator", *STUDIES]
    parser.add_argument("sets", nargs="*", help=f"of {', '.join(known)}; default: all")
    parser.add_argument("--seeds", type=int, default=SEEDS)
    for option, dest in (("--with", "added"), ("--without", "dropped")):
        parser.add_argument(option, dest=dest, type=lambda text: text.split(","), default=[])
    parser.add_argument(
        "--forgetful", action="store_true", help="without the route filter's memory"
    )
    args = parser.parse_args(words)
    if args.seeds < 1:
        parser.error("--seeds must be at least 1")
    possible = known if "EDGE_SA_DATA" in os.environ else SIMULATED
    for name in args.sets:
        if name not in known:
            parser.error(f"there is no set or study {name}")
        if name not in possible:
            parser.error(f"{name} needs EDGE_SA_DATA to name the folder of public recordings")
    if not args.sets and possible is SIMULATED:
        print("EDGE_SA_DATA does not name the public recordings, so only simulations are scored.")
    args.sets = args.sets or possible
    return args


def print_figures(name, plain, runs):
    for i, seeds in enumerate(zip(*runs, strict=True)):
        not_numbers = [figure for figure in seeds if np.isnan(figure.value)]
        worst = seeds[0].worst(not_numbers or seeds, key=lambda figure: figure.value)
        print_row(
            name,
            worst.name,
            f"{plain[i].value:.3g}" if plain else worst.detail,
            worst.goal,
            worst.shown(worst.value),
            " ".join(f"{figure.value:.3g}" for figure in seeds),
        )


def main(words=None):
    args, manual = arguments(words), Manual(PAGE.read_text())
    complaints = list(manual.check_names([*SETS, "simulator"]))
    os.environ |= {"OMP_NUM_THREADS": "1", "TQDM_DISABLE": "1"}  # a process for each core instead
    print_row("set", "figure", "beside", "target", "worst seed", "each seed", header=True)
    job = partial(measure, added=args.added, dropped=args.dropped, forgetful=args.forgetful)
    seeds = range(args.seeds)
    with ProcessPoolExecutor() as pool:
        jobs = {name: [pool.submit(job, name, s) for s in (None, *seeds)] for name in args.sets}
        for name, futures in jobs.items():
            plain, *runs = (future.result() for future in futures)
            print_figures(name, plain, runs)
            if name in STUDIES:
                complaints += manual.check_study(name, runs)
            elif args.added or args.dropped or args.forgetful:
                print(f"{name} is not checked, as the manual's figures are for default options.")
            else:
                complaints += manual.check_set(name, runs)
    for complaint in complaints:
        print(complaint, file=sys.stderr)
    return 1 if complaints else 0


if __name__ == "__main__":
    sys.exit(main())
