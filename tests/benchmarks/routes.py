"""Real roads and a railway on other days, and what the filter's memory adds there."""

from functools import partial
from unittest.mock import patch

from edge_sa.calibration.evaluation import score
from edge_sa.calibration.learn import Options, learn
from edge_sa.estimation.localiser import UNSEEN, Localiser
from edge_sa.replay import replay
from tests.benchmarks.corridor import Corridor
from tests.benchmarks.figures import at_least, at_most
from tests.benchmarks.recordings import public


def without_memory():
    """A context in which the route's particles know only the latest position and velocity."""
    step = Localiser.step

    def forgetful(self, dt, motion, *rest):
        behind = motion.position - 1.01 * self._spacing * motion.direction
        self.filter.restart()
        self.filter.step(dt, behind, motion.height, abs(motion.velocity), 0j, 0, 0, UNSEEN, False)
        self._last = None
        return step(self, dt, motion, *rest)

    return patch.object(Localiser, "step", forgetful)


def found(run, recordings):
    return sum(len(score(run(own), own.labels()).delays_s) for own in recordings)


def route(false_alarms, events, reversed_share, run, tests, seed):
    """`events` has each kind's target, by a part of its runs' names, or "real" for the others."""
    real = [test for name, test in tests.items() if not name.startswith("added")]
    results = [score(run(test), test.labels()) for test in real]
    yield at_most("false alarms", false_alarms, sum(r.false_alarms for r in results))
    share = max(r.alarm_share_of_normal for r in results)
    yield at_most("% of normal time in alarm", 2, 100 * share)
    for kind, target in events.items():
        own = real if kind == "real" else [test for name, test in tests.items() if kind in name]
        total = sum(label.kind != "ignore" for test in own for label in test.labels())
        name = "real detours" if kind == "real" else f"added {kind}s"
        yield at_least(f"{name} of {total}", target, found(run, own))
    backwards = tests["added-reversed"]
    (event,) = score(run(backwards), backwards.labels()).events
    yield at_least("% of the reversed run in alarm", reversed_share, 100 * event.alarm_share)


SETS = {
    "robotloop": partial(route, 0, {"detour": 8, "stop": 4, "overspeed": 4}, 90),
    "robotcar": partial(route, 1, {"real": 1, "detour": 14, "overspeed": 5}, 30),
    "robotcar_vo": partial(route, 1, {"real": 1, "overspeed": 5}, None),
    "nordland_gps": partial(route, 1, {"detour": 40, "stop": 20, "overspeed": 18}, 85),
}


def _days(name):
    train, tests = public(name)
    return [*train, *(test for own, test in tests.items() if not own.startswith("added"))]


def _alarms(name, bundle, plain, day):
    ours, theirs = (score(run(day), day.labels()) for run in (partial(replay, bundle), plain))
    detail = (
        f"{ours.alarm_share_of_normal:.1%} of the time; "
        f"corridor {theirs.false_alarms}, {theirs.alarm_share_of_normal:.1%}"
    )
    return at_most(f"{name}: alarms", None, ours.false_alarms, detail)


def days(seed):
    """Each day against a model of the other three."""
    for name in ("robotcar", "nordland_gps"):
        for day in (each := _days(name)):
            others = [other for other in each if other is not day]
            bundle, plain = learn(others, Options(seed=seed)).bundle(), Corridor(others).replay
            yield _alarms(f"{name} {day.path.name}", bundle, plain, day)


def one_lap(seed):
    """The test runs against a model of one recording."""
    for name, figures in SETS.items():
        train, tests = public(name)
        bundle = learn(train[1:2], Options(seed=seed, route="yes")).bundle()
        for figure in figures(partial(replay, bundle), tests, seed):
            yield figure._replace(name=f"{name}: {figure.name}", target=None)


STUDIES = {"days": days, "one_lap": one_lap}
