"""Time and memory of `edge-sa fleet`, on copies of a few three-minute flights.

Without a log, they are simulated drives of a cart.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from itertools import cycle
from pathlib import Path

from edge_sa.calibration.learn import learn
from edge_sa.export.bundle import export
from edge_sa.recording import Recording
from edge_sa.simulator import Drive, Event
from tests.support import EDGE_SA

VEHICLES = 10


def drives(folder):
    """A bundle, and four drives of which one has an alarm."""
    Drive(seconds=200, seed=1, camera=False).save(folder / "laps")
    export(learn([Recording(folder / "laps")]), folder / "bundle")
    paths = [folder / f"drive{seed}" for seed in range(4)]
    for seed, path in enumerate(paths):
        events = [] if seed else [Event("stop", 60, 8)]
        Drive(seconds=180, seed=10 + seed, camera=False, events=events).save(path)
    return folder / "bundle", paths


def resident_mb(pid):
    """Of a process and all below it, with shared pages counted once."""
    try:
        tasks = Path(f"/proc/{pid}/task").glob("*/children")
        children = [child for task in tasks for child in task.read_text().split()]
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    except OSError:
        return 0
    own = sum(int(line.split()[1]) for line in lines if line.startswith("Pss:"))
    return own / 1000 + sum(map(resident_mb, children))


def timed(command):
    start, most_mb = time.monotonic(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            most_mb = max(most_mb, resident_mb(process.pid))
            time.sleep(0.25)
    assert process.returncode == 0
    return time.monotonic() - start, most_mb


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flights", type=int, nargs="+", default=[200, 2000])
    parser.add_argument("--logs", type=Path, nargs="+", metavar="BUNDLE LOG")
    args = parser.parse_args()
    print("| flights | s | MB | again, s |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        bundle, paths = (args.logs[0], args.logs[1:]) if args.logs else drives(folder)
        paths = [path if path.is_dir() else Path(shutil.copy(path, folder)) for path in paths]
        for count in args.flights:
            for n, path in zip(range(count), cycle(paths)):
                copy = folder / str(count) / f"vehicle{n % VEHICLES}" / f"{n}{path.suffix}"
                copy.parent.mkdir(parents=True, exist_ok=True)
                if path.is_dir():
                    shutil.copytree(path, copy, copy_function=os.link)
                else:
                    os.link(path, copy)
            page = folder / f"{count}.html"
            command = [*EDGE_SA, "fleet", bundle, folder / str(count), "--report", page]
            (seconds, most_mb), (again_s, _) = timed(command), timed(command)
            print(f"| {count} | {seconds:.0f} | {most_mb:.0f} | {again_s:.1f} |", flush=True)


if __name__ == "__main__":
    main()
