"""The optional detectors that need a camera. Each study takes a seed and yields its figures."""

from dataclasses import replace
from math import nan, radians
from statistics import fmean

import cv2
import numpy as np

from edge_sa.calibration.continual.pages import extend
from edge_sa.calibration.evaluation import position_errors, score, true_positions
from edge_sa.calibration.learn import Options, learn
from edge_sa.monitor import Monitor
from edge_sa.replay import replay
from edge_sa.simulator import Drive, Event
from edge_sa.values import NEIGHBOUR, Channels, Frame, Odometry
from tests.benchmarks.figures import at_least, at_most
from tests.benchmarks.recordings import altered, during, public, simulated
from tests.closed_loop import ACTIONS, advised_lap, demonstrated_s
from tests.support import changed, scored, verdicts

OUTAGES_S = 10, 30, 60
LAPS = 100


def alarm_share(found):
    return 100 * fmean(verdict.state == "alarm" for verdict in found)


def replayed_in_order(recording, order):
    """Its frames at their own times, but with other frames' pictures."""

    def change(stream):
        frames = [sample for sample in stream if isinstance(sample, Frame)]
        return (Frame(a.t, b.image) for a, b in zip(frames, frames[order], strict=False))

    return altered(recording, change)


def video_dynamics(seed):
    train, tests = public("donkey")
    cases = {
        "normal laps": tests["laps"],
        "the reversed lap": tests["reversed"],
        "laps at twice the speed": replayed_in_order(tests["laps"], slice(None, None, 2)),
        "laps played backwards": replayed_in_order(tests["laps"], slice(None, None, -1)),
    }
    plain = {}
    for added in ([], ["networks"], ["flow"], ["flow", "networks"]):
        dropped = {"flow"} - {*added}
        bundle = learn(train, Options(seed=seed, added=added, dropped=dropped)).bundle()
        for case, recording in cases.items():
            found = list(replay(bundle, recording, camera_only=True))
            share, worst = alarm_share(found), at_most if case == "normal laps" else at_least
            if plain.setdefault(case, share) is not share:
                name = f"donkey with {' and '.join(added)}: % of {case} in alarm"
                yield worst(name, None, share, f"{plain[case]:.3g} without")
            if case == "normal laps" and "flow" not in added:
                error = np.nanmedian([verdict.signals["latent_a"] for verdict in found])
                if plain.setdefault("error", error) is not error:
                    yield at_most(
                        "the same: latent's error, over linear", None, error / plain["error"]
                    )


def camera_errors(run, tests):
    """Over the frames of all test runs together."""
    return np.concatenate(
        [
            position_errors(np.array([(v.t, v.x, v.y) for v in run(test)]), true_positions(test))
            for test in tests.values()
        ]
    )


def courtyard(seed, **options):
    """A model of four minutes of the simulated cart."""
    drives = [Drive(seconds=120, seed=100 * seed + i, start=i / 2) for i in (0, 1)]
    return learn([simulated(drive) for drive in drives], Options(seed=seed, **options))


def light(seed):
    adapting = courtyard(seed).bundle()
    features = tuple(name for name in adapting.manifest.features if name != "light")
    fixed = replace(adapting, manifest=replace(adapting.manifest, features=features))
    dusk = Event("dusk", 20, 240)
    faults = [Event(("obstacle", "covered")[i % 2], 60 + 30 * i, 4) for i in range(8)]
    drives = [
        Drive(seconds=320, seed=100 * seed + 50 + i, start=i / 3, events=[dusk]) for i in range(3)
    ]
    with_it, without = (
        fmean(alarm_share(verdicts(bundle, drive.stream())) for drive in drives)
        for bundle in (adapting, fixed)
    )
    yield at_most(
        "% of a fade to a seventeenth of the light in alarm", 0, with_it, f"{without:.3g} without"
    )
    results = [scored(adapting, replace(drive, events=[*faults, dusk])) for drive in drives]
    handled = sum(e.delay_s is not None and e.cleared_s < 4 for r in results for e in r.events)
    yield at_least("obstacles and covered lenses in it, found and cleared, of 24", 24, handled)
    yield at_most("false alarms between them", 0, sum(result.false_alarms for result in results))


def outages(bundle, recording, camera):
    """For a cut every 5 s: the errors and the sigmas, and the errors of constant velocity."""
    truth = np.array([s[:3] for s in recording.stream(camera=False) if isinstance(s, Odometry)])
    monitor = Monitor(bundle)
    samples = [
        monitor.perceive(sample) if isinstance(sample, Frame) else sample
        for sample in recording.stream(camera=camera)
    ]

    def place(t):
        return np.interp(t, truth[:, 0], truth[:, 1:] @ [1, 1j], right=nan)

    for cut in np.arange(truth[0, 0] + 3, truth[-1, 0] - OUTAGES_S[0], 5):
        kept = [s for s in samples if s.t < cut + OUTAGES_S[-1] + 1]
        kept = changed(kept, Odometry, lambda s, cut=cut: s if s.t <= cut else None)
        found = {v.t: v for v in verdicts(bundle, (s for s in kept if s.t > cut - 10))}
        row = []
        for seconds in OUTAGES_S:
            verdict = found[min(found, key=lambda t, due=cut + seconds: abs(t - due))]
            coasted = place(cut) + (place(cut) - place(cut - 0.5)) * 2 * seconds
            errors = np.abs(
                np.array([complex(verdict.x, verdict.y), coasted]) - place(cut + seconds)
            )
            row.append((errors[0], verdict.signals["position_sigma"], errors[1]))
        yield row


def reckoning(seed):
    """The test drives are under 40 s long, so a drive is held out from learning as well."""
    train, tests = public("rover")
    bundle = learn(train[:-1], Options(seed=seed)).bundle()
    for name, camera in (("camera and channels", True), ("channels alone", False)):
        rows = np.array(
            [r for test in (train[-1], *tests.values()) for r in outages(bundle, test, camera)]
        )
        for seconds, (error, _, coasted) in zip(OUTAGES_S, rows.transpose(1, 2, 0), strict=True):
            detail = f"{np.nanmean(coasted):.3g} by constant velocity"
            yield at_most(
                f"rover, {name}: mean error after {seconds} s, m", None, np.nanmean(error), detail
            )
        errors, sigmas, _ = rows[np.isfinite(rows[..., 0])].T
        yield at_least(
            f"rover, {name}: % of errors within two sigmas", None, 100 * fmean(errors < 2 * sigmas)
        )


def scenes(seed):
    """Another encoder for the other way round: on the real car's one lap, and on simulated laps."""

    def backwards(number, seconds):
        drive = Drive(
            seconds=seconds + 10, seed=100 * seed + number, events=[Event("uturn", 0, 1e6)]
        )
        return during(simulated(drive), (10, 1e6))

    stops = [Event("stop", 20 + 21 * i, 4) for i in range(8)]
    stopping = Drive(seconds=200, seed=100 * seed + 70, events=stops)
    bundle = extend(courtyard(seed), [backwards(60, 90)], options=Options(seed=seed)).bundle()
    yield at_most(
        "simulator: % of unseen reversed laps in alarm",
        5,
        alarm_share(replay(bundle, backwards(61, 120))),
    )
    result = scored(bundle, stopping)
    yield at_least("stops on the first route found of 8", 8, len(result.delays_s))
    yield at_most("false alarms between them", 0, result.false_alarms)


def reversed_lap(seed):
    """There is one real lap, so every fifth second of it is kept from the page, and judged."""
    train, tests = public("donkey")
    clip = altered(tests["reversed"], lambda stream: (s for s in stream if s.t % 5 < 4))
    bundle = extend(learn(train, Options(seed=seed)), [clip], options=Options(seed=seed)).bundle()
    unseen = [verdict for verdict in replay(bundle, tests["reversed"]) if verdict.t % 5 >= 4]
    yield at_most("donkey: % of the reversed lap's unseen seconds in alarm", 5, alarm_share(unseen))
    yield at_most(
        "alarms the first way round", 0, score(replay(bundle, tests["laps"]), []).false_alarms
    )


def traffic(seed):
    """Recordings of following and of overtaking, and a model that also learns to act from them."""
    kinds = ("following", 120), *[("overtaking", 300)] * 4
    drives = [
        Drive(seconds=s, seed=100 * seed + i, start=i / 5, traffic=kind)
        for i, (kind, s) in enumerate(kinds)
    ]
    recordings = [simulated(drive) for drive in drives]
    return recordings, learn(recordings, Options(seed=seed, actions=ACTIONS)).bundle()


def camera_samples(drive):
    """Each frame's time and thumbnail, the neighbour's position, and whether it is ahead."""
    samples = list(drive.stream())
    own = np.array([(s.t, s.x, s.y, s.yaw) for s in samples if isinstance(s, Odometry)])
    other = np.array(
        [(s.t, *s.values) for s in samples if isinstance(s, Channels) and s.group == NEIGHBOUR]
    )
    t, images = zip(*(s for s in samples if isinstance(s, Frame)), strict=True)
    place = np.interp(t, other[:, 0], other[:, 1:] @ [1, 1j])
    offset = place - np.interp(t, own[:, 0], own[:, 1:3] @ [1, 1j])
    offset *= np.exp(-1j * np.interp(t, own[:, 0], np.unwrap(own[:, 3])))
    small = np.array(
        [cv2.resize(image, (32, 16), interpolation=cv2.INTER_AREA).ravel() for image in images],
        "f4",
    )
    small = (small - small.mean(1, keepdims=True)) / small.std(1, keepdims=True)
    return np.array(t), small, place, (abs(np.angle(offset)) < radians(35)) & (abs(offset) < 12)


def neighbour(seed):
    recordings, bundle = traffic(seed)
    _, known, places, _ = map(np.concatenate, zip(*map(camera_samples, recordings), strict=True))
    ours, retrieved, speeds, false_alarms = [], [], [], 0
    for i, kind in enumerate(("following", "overtaking") * 2):
        drive = Drive(
            seconds=100 * (1 + i % 2), seed=100 * seed + 20 + i, start=i * 0.37 % 1, traffic=kind
        )
        t, small, place, ahead = camera_samples(drive)
        found = {v.t: v.signals for v in verdicts(bundle, drive.stream(vehicle=False))}
        rows = np.array(
            [[found[at][f"neighbour_{n}"] for n in ("x", "y", "vx", "vy")] for at in t]
        ).view(complex)
        ahead &= t > 3
        retrieval = abs(places[(small @ known.T).argmax(1)] - place)[ahead]
        errors = abs(rows[:, 0] - place)[ahead]
        ours += np.where(np.isnan(errors), retrieval, errors).tolist()  # a miss gains nothing
        retrieved += retrieval.tolist()
        speeds += abs(rows[:, 1] - np.gradient(place, t))[ahead].tolist()
        false_alarms += scored(bundle, drive).false_alarms
    detail = f"{fmean(ours):.2f} m against {fmean(retrieved):.2f} m"
    yield at_most(
        "neighbour's position error, over retrieval's", 0.5, fmean(ours) / fmean(retrieved), detail
    )
    yield at_most("its velocity's error, m/s", None, np.nanmean(speeds))
    yield at_most("false alarms in 10 minutes of traffic", 0, false_alarms)
    cut_ins = [
        Drive(
            seconds=30,
            seed=100 * seed + 30 + i,
            start=i / 10,
            traffic="following",
            events=[Event("cut_in", 15, 8)],
        )
        for i in range(10)
    ]
    causes = [scored(bundle, drive).events[0].cause for drive in cut_ins]
    yield at_least(
        "cut-ins named neighbour, of 10",
        10,
        causes.count("neighbour"),
        f"{sum(map(bool, causes))} raise an alarm",
    )


def advice(seed):
    _, bundle = traffic(seed)
    drives = [
        Drive(
            seconds=60,
            seed=1000 * seed + 500 + i,
            start=i / LAPS,
            beside=(-1) ** i,
            traffic="overtaking",
        )
        for i in range(LAPS)
    ]
    laps, usual = (
        [advised_lap(bundle, drive) for drive in drives],
        fmean(map(demonstrated_s, drives)),
    )
    done = [lap for lap in laps if lap.seconds and lap.seconds <= 1.5 * usual and not lap.touched]
    detail = f"{sum(lap.overtook for lap in done)} with an overtaking"
    yield at_least(
        f"laps of {LAPS} in 1.5 times the demonstrator's time, without contact",
        95,
        len(done),
        detail,
    )
    moving = [lap.speed > 0.1 for lap in laps if lap.touched]
    detail = f"{moving.count(False)} more when it stood, and the blind neighbour drove on"
    yield at_most("contacts while it moves", 0, sum(moving), detail)
    yield at_most(
        "their time, over the demonstrator's",
        1.5,
        fmean([lap.seconds for lap in done] or [nan]) / usual,
    )


def commands(seed):
    for name, test, channels in (
        ("icab", "stop", ("steering", "speed")),
        ("donkey", "laps", ("steering", "throttle")),
    ):
        train, tests = public(name)
        bundle = learn(
            train, Options(seed=seed, actions=[f"control:{c}" for c in channels])
        ).bundle()
        found = [
            v for v in replay(bundle, tests[test]) if v.state == "normal" and not v.advice.stop
        ]
        t, stream = np.array([v.t for v in found]), tests[test].stream(camera=False)
        taken = np.array(
            [(s.t, s.values[s.names.index("steering")]) for s in stream if isinstance(s, Channels)]
        )
        now, later = (taken[np.searchsorted(taken[:, 0], t + s, "right") - 1, 1] for s in (0, 1))
        error = np.mean(abs(np.array([v.advice.values[0] for v in found]) - later))
        detail = f"{np.mean(abs(now - later)):.3g} by repeating the last"
        yield at_most(f"{name}: steering's error a second ahead", None, error, detail)


STUDIES = {
    study.__name__: study
    for study in (
        video_dynamics,
        light,
        reckoning,
        scenes,
        reversed_lap,
        neighbour,
        advice,
        commands,
    )
}
