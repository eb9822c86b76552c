"""What each optional part of a model adds to a tick, through `Monitor.step`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from edge_sa.bundle.networks import SPOTTER
from edge_sa.bundle.tables import section
from edge_sa.calibration.continual.pages import extend
from edge_sa.calibration.learn import Options, learn
from edge_sa.calibration.model import Model, with_page
from edge_sa.export.bundle import export
from edge_sa.monitor import Monitor
from edge_sa.runtime.loop import recorded_ticks
from edge_sa.simulator import Drive, Event
from edge_sa.values import Odometry
from tests.benchmarks.figures import at_most, medians_us
from tests.benchmarks.recordings import during, simulated
from tests.benchmarks.seasons import LARGE
from tests.closed_loop import ACTIONS
from tests.roads import driven, learned, road

STEPS = 300  # of training, as only the time counts here
PAGES = 10


def tick_ratio(name, target, bundle, plain, drive):
    ticks = list(recorded_ticks(drive.stream(), bundle.manifest.tick_s))
    ours, theirs = medians_us([Monitor(each).step for each in (bundle, plain)], ticks)
    return at_most(name, target, ours / theirs, f"{ours:.0f} against {theirs:.0f} µs")


def only(bundle, feature):
    """The bundle with one of its features, or with none."""
    tables, networks = dict(bundle.tables), dict(bundle.networks)
    if feature != "networks":
        tables = {k: v for k, v in tables.items() if k[-3:] not in ("/W1", "/b1", "/W2")}
    if feature != "neighbour":
        del networks[SPOTTER]
    manifest = replace(bundle.manifest, features=(feature,))
    return replace(bundle, manifest=manifest, tables=tables, networks=networks)


def features():
    laps = [simulated(Drive(seconds=150, traffic="following"))]
    styles = {
        style: [simulated(Drive(seconds=180, camera=False, style=style))]
        for style in ("normal", "drowsy", "aggressive")
    }
    added = "lanes", "coupling", "networks", "flow"
    bundle = learn(laps, Options(steps=STEPS, added=added, styles=styles, actions=ACTIONS)).bundle()
    drive, plain = Drive(seconds=120, seed=9, traffic="following"), only(bundle, "rotation")
    for feature in bundle.manifest.features[1:]:
        yield tick_ratio(f"a tick with {feature}", None, only(bundle, feature), plain, drive)
    yield tick_ratio("a tick with all of them", None, bundle, plain, drive)


def pages():
    laps, drive = [simulated(Drive(seconds=120))], Drive(seconds=120, seed=9)
    one = moved = seen = learn(laps, Options(steps=STEPS))
    backwards = during(simulated(Drive(seed=1, events=[Event("uturn", 0, 60)])), (10, 60))
    other = extend(one, [backwards], options=Options(steps=STEPS))
    networks = {k.removeprefix("page1."): v for k, v in other.networks.items() if "page1." in k}
    scene = Model(one.manifest, section(other.tables, "page1"), networks)
    for i in range(1, PAGES):
        stop = Drive(seconds=20, seed=i, start=i / PAGES, events=[Event("stop", 8, 4)])
        moved = extend(moved, [simulated(stop)], options=Options(steps=STEPS))
        seen = with_page(seen, replace(other.manifest.pages[0], name=f"{i}", scene=f"{i}"), scene)
    strange = replace(drive, events=[Event("askew", 0, 120, 4)])
    for name, model, case in (
        ("ten pages of motion", moved, drive),
        ("ten pages, each with an encoder", seen, drive),
        ("the same in a scene that none knows", seen, strange),
    ):
        yield tick_ratio(f"{name}: a tick", 2, model.bundle(), one.bundle(), case)
    large = learn(laps, Options(steps=STEPS, encoder=LARGE))
    yield tick_ratio("a tick with the large encoder", None, large.bundle(), one.bundle(), drive)


def long_route():
    """Odometry alone. At 2 Hz every tick weighs the particles, and on the courtyard one in five."""
    line = road(1_000_000)
    *laps, drive = (driven(line, 20.0, 2.0, 0.2, 1.0, seed) for seed in range(3))
    courtyard = [s for s in Drive(seconds=600, camera=False).stream() if isinstance(s, Odometry)]
    models, steps = (learned(*laps), learned(courtyard)), []
    for model, samples in zip(models, (drive[-6000:], courtyard), strict=True):
        ticks, step = recorded_ticks(samples, model.manifest.tick_s), Monitor(model.bundle()).step
        steps.append(partial(lambda step, ticks: step(*next(ticks)), step, iter([*ticks])))
    ours, theirs = medians_us(steps, [()] * 5000)
    detail = f"{ours:.0f} against {theirs:.0f} µs"
    yield at_most("1,000 km: a tick, over the courtyard's", 1.5, ours / theirs, detail)
    with TemporaryDirectory() as folder:
        export(models[0], Path(folder, "bundle"))
        size = sum(path.stat().st_size for path in Path(folder, "bundle").iterdir())
    yield at_most("1,000 km: the bundle, MB", 50, size / 1e6)
