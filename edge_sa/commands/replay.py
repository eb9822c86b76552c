"""`edge-sa replay`."""

import argparse
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from math import inf
from operator import attrgetter
from pathlib import Path

from edge_sa.atomic import staged
from edge_sa.bundle import Bundle
from edge_sa.commands.sources import add_source_options, open_recording
from edge_sa.errors import InputError
from edge_sa.replay import replay
from edge_sa.values import STATES, Verdict
from edge_sa.verdict_table import VerdictTable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, metavar="BUNDLE")
    parser.add_argument("recording", type=Path, metavar="RECORDING")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="write every verdict and signal")
    parser.add_argument("--camera-only", action="store_true", help="ignore odometry and channels")
    add_source_options(parser)


def main(args: argparse.Namespace) -> None:
    bundle, recording = Bundle.open(args.bundle), open_recording(args, args.recording)
    verdicts = replay(bundle, recording, camera_only=args.camera_only)
    if args.csv is None:
        _print_alarms(verdicts)
        return
    target = args.csv.resolve()
    inputs = {path.resolve() for path in (args.bundle, *recording.files)}
    if {target, target.parent} & inputs or target.is_dir():
        raise InputError(f"{args.csv}: name a file outside the recording and the bundle")
    with staged(args.csv) as path, path.open("w", newline="", encoding="utf-8") as file:
        _print_alarms(_written(verdicts, VerdictTable(file, bundle.manifest)))


def _written(verdicts: Iterable[Verdict], table: VerdictTable) -> Iterator[Verdict]:
    for verdict in verdicts:
        table.write(verdict)
        yield verdict


def _print_alarms(verdicts: Iterable[Verdict]) -> None:
    ticks: Counter[str] = Counter()
    alarms = 0
    for state, spell in groupby(verdicts, attrgetter("state")):
        causes: Counter[str] = Counter()
        start = inf
        for verdict in spell:
            causes[verdict.cause] += 1
            start, end = min(start, verdict.t), verdict.t
        ticks[state] += causes.total()
        if state == "alarm":
            alarms += 1
            print(f"alarm from {start:.1f} s to {end:.1f} s: {causes.most_common(1)[0][0]}")
    states = ", ".join(f"{ticks[state]} {state}" for state in STATES if ticks[state])
    print(f"{alarms} alarm{'s' * (alarms != 1)} in {ticks.total()} ticks: {states}")
