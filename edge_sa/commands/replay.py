"""`edge-sa replay`."""

import argparse
import csv
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from pathlib import Path

from edge_sa.atomic import staged
from edge_sa.bundle import Bundle
from edge_sa.errors import InputError
from edge_sa.recording import Recording
from edge_sa.replay import replay
from edge_sa.values import Verdict


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, metavar="BUNDLE")
    parser.add_argument("recording", type=Path, metavar="RECORDING")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="write every verdict and signal")
    parser.add_argument("--camera-only", action="store_true", help="ignore odometry and channels")


def main(args: argparse.Namespace) -> None:
    bundle, recording = Bundle.open(args.bundle), Recording(args.recording)
    verdicts = replay(bundle, recording, camera_only=args.camera_only)
    if args.csv is None:
        _print_alarms(verdicts)
        return
    target = args.csv.resolve()
    if target.parent in (args.recording.resolve(), args.bundle.resolve()) or target.is_dir():
        raise InputError(f"{args.csv}: name a file outside the recording and the bundle")
    with staged(args.csv) as path:
        _print_alarms(_written(verdicts, path))


def _written(verdicts: Iterable[Verdict], path: Path) -> Iterator[Verdict]:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer, numbers = csv.writer(file, lineterminator=""), ""
        for verdict in verdicts:
            t, state, score, cause, health, x, y, z, signals = verdict
            if not numbers:
                numbers = ",%.4f" * 3 + ",%.5g" * len(signals) + "\n"
                writer.writerow([*Verdict._fields[:-1], *signals])
                file.write("\n")
            writer.writerow((t, state, f"{score:.5g}", cause, " ".join(health)))
            file.write((numbers % (x, y, z, *signals.values())).replace("nan", ""))
            yield verdict


def _print_alarms(verdicts: Iterable[Verdict]) -> None:
    ticks = alarms = blind = 0
    for state, spell in groupby(verdicts, attrgetter("state")):
        first = last = next(spell)
        causes, length = {first.cause: 1}, 1
        for last in spell:
            causes[last.cause] = causes.get(last.cause, 0) + 1
            length += 1
        ticks += length
        blind += length * (state == "no_data")
        if state == "alarm":
            alarms += 1
            print(
                f"alarm from {first.t:.1f} s to {last.t:.1f} s: {max(causes, key=causes.__getitem__)}"
            )
    print(
        f"{alarms} alarm{'s' * (alarms != 1)} in {ticks} ticks"
        + f", {blind} without data" * bool(blind)
    )
