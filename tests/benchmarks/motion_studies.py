"""The optional detectors that need no camera. Each study takes a seed and yields its figures."""

import json
import tempfile
import time
from itertools import product
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import numpy as np

from edge_sa.calibration.continual.pages import extend
from edge_sa.calibration.evaluation import score
from edge_sa.calibration.learn import Options, learn
from edge_sa.detectors.lanes import THRESHOLD_BITS, WINDOWS
from edge_sa.detectors.style import classify
from edge_sa.monitor import Monitor
from edge_sa.recording import Label
from edge_sa.replay import replay
from edge_sa.runtime.loop import recorded_ticks
from edge_sa.simulator import Drive, Event, intersection, pursuit
from edge_sa.simulator.styles import STYLES
from edge_sa.values import Channels, Odometry
from tests.benchmarks.figures import at_least, at_most
from tests.benchmarks.recordings import altered, during, public, saved, simulated
from tests.support import changed, states, verdicts

NORMAL_DRIVERS, UNSEEN_DRIVERS = 20, 50  # of each style


def prediction_error(bundle, recordings, ahead_s=1.0):
    """Of the position a second on, by the dynamics of each tick's cluster, over normal time."""
    A, b = (bundle.tables[f"motion/{name}"] for name in "Ab")
    steps, errors = round(ahead_s / bundle.manifest.tick_s), []
    for recording in recordings:
        monitor, rows = Monitor(bundle), []
        for t, samples in recorded_ticks(recording.stream(), bundle.manifest.tick_s):
            monitor.step(t, samples)
            if motion := monitor.estimate.motion:
                rows.append((t, monitor.estimate.cluster, *motion.state(2)))
        rows = np.array(rows)
        t, k, x = rows[:-steps, 0], rows[:-steps, 1].astype(int), rows[:-steps, 2:]
        for _ in range(steps):
            x = np.einsum("tij,tj->ti", A[k], x) + b[k]
        normal = np.ones(len(t), bool)
        for label in recording.labels():
            normal &= (t < label.start - label.margin) | (t > label.end + label.margin)
        errors += np.hypot(*(x - rows[steps:, 2:])[normal, :2].T).tolist()
    return fmean(errors)


def rotation(seed):
    drives = [Drive(seconds=200, seed=100 * seed + i, camera=False) for i in range(4)]
    train, tests = public("icab")
    sets = {"icab": (train, tests.values()), "simulator": ([simulated(drives[0])], drives[1:])}
    for name, (train, tests) in sets.items():
        linear = learn(train, Options(seed=seed, dropped=["rotation"])).bundle()
        half, plain = len(linear.tables["chain/prior"]) // 2, prediction_error(linear, tests)
        turning, straight = (
            prediction_error(
                learn(train, Options(seed=seed, clusters=half, dropped=d)).bundle(), tests
            )
            for d in ([], ["rotation"])
        )
        detail = f"{straight / plain:.3g} for as few linear ones; {plain:.2f} m is 1"
        yield at_most(
            f"{name}: prediction error with half the clusters",
            1 if name == "icab" else None,
            turning / plain,
            detail,
        )


def swaying(start, seconds, metres, period_s):
    """A change to a stream, which moves the odometry from side to side."""

    def change(stream):
        way, last = 1, None
        for sample in stream:
            if isinstance(sample, Odometry):
                place = complex(sample.x, sample.y)
                if last is None or abs(place - last) > 0.5:
                    way, last = np.exp(1j * np.angle(place - (last or 0))), place
                if start < sample.t < start + seconds:
                    place += 1j * way * metres * np.sin(2 * np.pi * (sample.t - start) / period_s)
                sample = sample._replace(x=place.real, y=place.imag)
            yield sample

    return change


def weaving(seed):
    train, tests = public("icab")
    real = [
        (altered(tests["stop"], swaying(start, 25, 0.3, 5)).stream, [Label(start, start + 25, "")])
        for start in (16, 96, 137, 180, 224, 262)
    ]
    drives = [
        Drive(seed=100 * seed + 10 + i, start=i / 10, camera=False, events=[Event("weave", 20, 25)])
        for i in range(10)
    ]
    laps = [simulated(Drive(seconds=200, seed=100 * seed, camera=False))]
    for name, learned, cases in (
        ("icab", train, real),
        ("simulator", laps, [(d.stream, d.labels()) for d in drives]),
    ):
        results = []
        for dropped in ([], ["weaving"]):
            bundle = learn(learned, Options(seed=seed, dropped=dropped)).bundle()
            results.append(
                [score(verdicts(bundle, s()), labels).events[0].cause for s, labels in cases]
            )
        with_it, without = results
        detail = f"{sum(map(bool, without))} raise any alarm without it"
        yield at_least(
            f"{name}: sways of 0.3 m named weaving, of {len(cases)}",
            len(cases),
            with_it.count("weaving"),
            detail,
        )


def styles(seed):
    def drivers(style, first, count, seconds):
        offset = 10_000 * seed + 1000 * list(STYLES).index(style) + first
        return [
            Drive(seconds=seconds, seed=offset + i, start=i * 0.37 % 1, camera=False, style=style)
            for i in range(count)
        ]

    known = {
        style: [simulated(d) for d in drivers(style, 0, NORMAL_DRIVERS, 180)] for style in STYLES
    }
    bundle = learn(known["normal"][:3], Options(seed=seed, styles=known)).bundle()
    whole, minute = [], []
    for style in STYLES:
        for drive in drivers(style, 100, UNSEEN_DRIVERS, 180):
            found = verdicts(bundle, drive.stream())
            whole.append(next(iter(classify(bundle.manifest, found))) == style)
            minute.append(found[-1].style == style)
    yield at_least(
        f"% of {len(whole)} unseen drivers named right, from 3 minutes", 90, 100 * fmean(whole)
    )
    yield at_least("the same from the last minute, as on board", None, 100 * fmean(minute))


def crossing_bundle(seed):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "lanes.geojson")
        path.write_text(json.dumps(intersection.lane_map()))
        response = saved(intersection.step_response(seed))
        return learn([], Options(map=path, step_response=response)).bundle()


def crossing(seed):
    """McKee's Table 2, over four vehicles in each of three cases."""
    bundle, results, abnormal, flags = crossing_bundle(seed), [], [], []
    for case, vehicle in product(intersection.CASES, (1, 2, 3, 4)):
        found = verdicts(bundle, intersection.drive(vehicle, case, seed))
        labels = intersection.labels(vehicle, case)
        results.append(score(found, labels))
        abnormal += [any(label.start <= v.t < label.end for label in labels) for v in found]
        flags += [
            (
                v.signals["tracking_error"] > intersection.LANE_M / 2,
                *(v.signals[name] > THRESHOLD_BITS for name in WINDOWS),
                v.state == "alarm",
            )
            for v in found
        ]
    delays = [delay for result in results for delay in result.delays_s]
    yield at_least("cases found of 3", 3, len(delays))
    yield at_most("longest delay, s", 2, max(delays))
    yield at_most("false alarms", 0, sum(result.false_alarms for result in results))
    abnormal = np.array(abnormal)
    for name, column in zip(
        ("tracking_error", *WINDOWS, "alarm"), np.transpose(flags), strict=True
    ):
        positives, negatives = (
            100 * fmean(wrong) for wrong in (column & ~abnormal, ~column & abnormal)
        )
        detail = f"{positives:.2f} false positives, {negatives:.2f} false negatives"
        yield at_most(
            f"% of samples wrong: {name}",
            2.32 if name == "alarm" else None,
            positives + negatives,
            detail,
        )


def voting(prefix):
    """A context in which only the signals that begin so can raise an alarm."""

    def limits_of(manifest):
        return [{k: v for k, v in manifest.limits.items() if k.startswith(prefix)}]

    return patch("edge_sa.monitor.limits_of", limits_of)


def lanes(seed):
    train, tests = public("icab")
    bundle = learn(train, Options(seed=seed, added=["lanes"])).bundle()
    with voting("lane_"):
        results = [score(replay(bundle, test), test.labels()) for test in tests.values()]
    found = sum(len(result.delays_s) for result in results)
    yield at_least("icab, by the lanes alone: events found of 20", None, found)
    yield at_most("false alarms", None, sum(result.false_alarms for result in results))
    ours, plain = (min(r.auc[name] for r in results) for name in ("mi_mixed2", "tracking_error"))
    yield at_least("AUC of mi_mixed2, worst run", None, ours, f"{plain:.3g} for tracking_error")


def steering_late(seconds):
    def late(sample):
        return sample._replace(
            t=sample.t + seconds,
            names=("steering",),
            values=(dict(zip(sample.names, sample.values, strict=True))["steering"],),
        )

    def change(stream):
        samples = list(stream)
        control = [sample for sample in samples if isinstance(sample, Channels)]
        others = [s._replace(names=s.names[:1], values=s.values[:1]) for s in control]
        moved = [*changed(samples, Channels, late), *others]
        return sorted(moved, key=lambda sample: sample.t)

    return change


def coupling(seed):
    train, tests = public("icab")
    bundle = learn(train, Options(seed=seed, added=["coupling"])).bundle()

    def alarms(bundle, recording, prefix="coupling"):
        labels = [label._replace(kind="ignore") for label in recording.labels()]
        with voting(prefix):
            return score(replay(bundle, recording), labels).false_alarms

    def in_alarm(bundle, prefix, cases):
        with voting(prefix):
            return sum("alarm" in states(verdicts(bundle, samples)) for samples, _ in cases)

    late = altered(tests["stop"], steering_late(5))
    plain = learn(train, Options(seed=seed)).bundle()
    yield at_least(
        "icab, steering 5 s late: alarms from the coupling alone",
        1,
        alarms(bundle, late),
        f"{alarms(plain, late, '')} from the default signals",
    )
    yield at_most("the same with the steering on time", 0, alarms(bundle, tests["stop"]))
    chases = [saved(pursuit.chases(60, 100 * seed)[0])]
    coupled, plain = (
        learn(chases, Options(seed=seed, added=added)).bundle() for added in (["coupling"], [])
    )
    for obstacle in (True, False):
        cases = [pursuit.chases(1, 100 * seed + 1 + i, obstacle) for i in range(30)]
        cases = [case for case in cases if case[1] or not obstacle][:20]  # some meet before it
        with_it, without = (
            in_alarm(bundle, prefix, cases)
            for bundle, prefix in ((coupled, "coupling"), (plain, ""))
        )
        name = f"follower: chases of 20 in alarm, {'with' if obstacle else 'without'} an obstacle"
        figure = at_least(name, 20, with_it) if obstacle else at_most(name, 0, with_it)
        yield figure._replace(detail=f"{without} from the default signals")


def pages(seed):
    train, tests = public("icab")
    model, turns = learn(train, Options(seed=seed)), tests["uturn"].labels()
    clip = during(
        tests["uturn"], *((turn.start - turn.margin, turn.end + turn.margin) for turn in turns[:3])
    )
    start = time.process_time()
    bundle = extend(model, [clip], options=Options(seed=seed)).bundle()
    seconds = time.process_time() - start
    fourth = score(replay(bundle, tests["uturn"]), turns).events[3]
    yield at_most("icab: % of the fourth U-turn in alarm, after three", 5, 100 * fourth.alarm_share)
    yield at_most("alarms on the first route", 0, score(replay(bundle, train[0]), []).false_alarms)
    stops = score(replay(bundle, tests["stop"]), tests["stop"].labels())
    yield at_least("stops still found of 8", 8, len(stops.delays_s))
    yield at_most("false alarms between them", None, stops.false_alarms)
    yield at_most("seconds to extend", 10, seconds)


STUDIES = {
    study.__name__: study for study in (rotation, weaving, styles, crossing, lanes, coupling, pages)
}
