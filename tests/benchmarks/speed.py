"""`make bench`: every speed target, side by side in one run, on one core.

EDGE_SA_PEERS names the folder of Numba and JAX filters, and EDGE_SA_DATA that of the public
recordings. Without the first, those rows are left out; without the second, the demo's bundle and
a simulated drive stand in for the rover's.
"""

import argparse
import compileall
import os
import tempfile
from pathlib import Path

import edge_sa
from edge_sa.demo import BUNDLE
from edge_sa.runtime.machine import describe
from edge_sa.simulator import Drive
from tests.benchmarks import features, filters, frames
from tests.benchmarks.figures import at_most, print_row
from tests.benchmarks.frames import timed


def camera_bundle(folder):
    """A bundle and a recording for it. Learning is timed on all cores."""
    if "EDGE_SA_DATA" not in os.environ:
        Drive(seed=9).save(folder / "drive")
        return BUNDLE, folder / "drive"
    rover = Path(os.environ["EDGE_SA_DATA"], "rover")
    learn, _ = timed("learn", *sorted((rover / "train").iterdir()), "-o", folder / "model")
    export, _ = timed("export", folder / "model", "-o", folder / "rover")
    print(f"rover, on {os.cpu_count()} cores: learn {learn:.0f} s, export {export:.2f} s\n")
    return folder / "rover", rover / "test" / "east"


def commands(folder):
    """Each command on three minutes and on half an hour of simulated driving."""
    results = {}
    for seconds in (180, 1800):
        video, laps, model = (folder / f"{name}{seconds}" for name in ("video", "laps", "model"))
        Drive(seconds=seconds, seed=7).save(video)
        Drive(seconds=seconds, seed=7, camera=False).save(laps)
        for name, arguments in {
            "learn, without a camera": ("learn", laps, "-o", model),
            "export": ("export", model, "-o", folder / "bundle"),
            "replay, with a camera": ("replay", BUNDLE, video, "--csv", folder / "out.csv"),
            "evaluate, with a camera": ("evaluate", BUNDLE, video),
        }.items():
            results.setdefault(name, []).append(timed(*arguments))
    for name, ((short, _), (long, _)) in results.items():
        yield at_most(
            f"ten times the recording: {name}",
            12,
            long / short,
            f"{long:.2f} against {short:.2f} s",
        )
    (_, short), (_, long) = results["replay, with a camera"]
    yield at_most(
        "ten times the recording: replay's memory",
        1.05,
        long / short,
        f"{long:.0f} against {short:.0f} MB",
    )


def figures(folder, bundle, recording, ticks):
    if "EDGE_SA_PEERS" in os.environ:
        yield from filters.against_peers(Path(os.environ["EDGE_SA_PEERS"]).resolve())
    yield from frames.whole_frame(bundle, recording)
    yield from filters.against_numpy()
    yield from filters.scaling()
    yield from features.features()
    yield from features.pages()
    yield from features.long_route()
    yield from commands(folder)
    yield from frames.start_up(bundle, recording / "video.mp4")
    yield from frames.endurance(bundle, ticks)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bundle", nargs=2, type=Path, metavar=("BUNDLE", "RECORDING"))
    parser.add_argument("--ticks", type=int, default=1_000_000)
    args = parser.parse_args()
    for source in Path(edge_sa.__file__).parent.resolve().parent.glob("*/__init__.py"):
        compileall.compile_dir(source.parent, quiet=1)  # as an installation would
    print("{hardware}, {kernels} kernels, power mode {power_mode}\n".format(**describe()))
    with tempfile.TemporaryDirectory() as folder:
        bundle, recording = args.bundle or camera_bundle(Path(folder))
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        print_row("figure", "target", "measured", "from", header=True)
        for figure in figures(Path(folder), bundle, recording, args.ticks):
            print_row(figure.name, figure.goal, figure.shown(figure.value), figure.detail)


if __name__ == "__main__":
    main()
