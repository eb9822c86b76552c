"""`edge-sa replay`."""

import argparse
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

from edge_sa.atomic import staged
from edge_sa.bundle import Bundle
from edge_sa.commands.outputs import check_csv, check_report
from edge_sa.commands.replay_summary import summary
from edge_sa.commands.sources import add_source_options, open_recording
from edge_sa.errors import InputError
from edge_sa.replay import begin_replay
from edge_sa.runtime.config import load_config
from edge_sa.runtime.verdict_table import VerdictTable
from edge_sa.terminal import printable
from edge_sa.values import Verdict


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, metavar="BUNDLE")
    parser.add_argument("recording", type=Path, metavar="RECORDING")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="write every verdict and signal")
    parser.add_argument(
        "--report", type=Path, metavar="FILE.html", help="show the route, signals and alarms"
    )
    parser.add_argument(
        "--occlusion", action="store_true", help="add maps of what the model looks at to the report"
    )
    parser.add_argument("--camera-only", action="store_true", help="ignore odometry and channels")
    parser.add_argument(
        "--without",
        action="append",
        default=[],
        metavar="SENSOR",
        help="leave out odometry, height, heading, camera or channel:GROUP on purpose",
    )
    parser.add_argument("--config", type=Path, metavar="FILE", help="apply its [causes]")
    add_source_options(parser)


def main(args: argparse.Namespace) -> None:
    bundle = Bundle.open(args.bundle)
    recording = open_recording(args, args.recording, bundle.manifest.topics)
    _check_outputs(args, [args.bundle, *recording.files])
    causes = load_config(args.config).levels if args.config else None
    monitor, verdicts = begin_replay(
        bundle, recording, camera_only=args.camera_only, left_out=args.without, causes=causes
    )
    report = None
    if args.report:
        from edge_sa.report.replay import ReplayReport  # which a vehicle's install can't import

        report = ReplayReport(bundle, recording, occlusion=args.occlusion)
        verdicts = report.watch(monitor, verdicts)
    with ExitStack() as stack:
        if args.csv:
            path = stack.enter_context(staged(args.csv))
            file = stack.enter_context(path.open("w", newline="", encoding="utf-8"))
            verdicts = _written(verdicts, VerdictTable(file, bundle.manifest))
        for line in summary(verdicts, recording):
            print(printable(line))
    if report:
        report.write(args.report)
        print(f"wrote {args.report}")


def _check_outputs(args: argparse.Namespace, inputs: list[Path]) -> None:
    if args.occlusion and not args.report:
        raise InputError("--occlusion adds to a report; name one with --report")
    for file, check in ((args.csv, check_csv), (args.report, check_report)):
        if file:
            check(file, inputs, "the recording and the bundle")
    if args.csv and args.report and args.csv.resolve() == args.report.resolve():
        raise InputError(f"{args.report}: is named by both --csv and --report")


def _written(verdicts: Iterable[Verdict], table: VerdictTable) -> Iterator[Verdict]:
    for verdict in verdicts:
        table.write(verdict)
        yield verdict
