"""CPU time to open a generated log of each format and stream every sample."""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

from edge_sa.recording import Recording
from tests.edge_sa.logfiles import WRITERS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=3600, help="of driving in each log")
    seconds = parser.parse_args().seconds
    print("| log | MB | samples | CPU s |\n|---|---|---|---|")
    for name, write in WRITERS.items():
        if name.endswith((".ulg", ".BIN")):
            write = partial(write, imu_hz=200)
        with tempfile.TemporaryDirectory() as folder:
            path = write(Path(folder, name), seconds)
            start = time.process_time()
            samples = sum(1 for _ in Recording(path).stream())
            spent = time.process_time() - start
            print(f"| `{name}` | {path.stat().st_size / 1e6:.0f} | {samples:,} | {spent:.1f} |")


if __name__ == "__main__":
    main()
