"""`edge-sa learn`."""

import argparse
from dataclasses import fields
from math import inf
from pathlib import Path

from edge_sa.calibration.learn import Options, learn
from edge_sa.calibration.model import STORE
from edge_sa.commands.sources import add_source_options, open_recording
from edge_sa.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recordings", type=Path, nargs="+", metavar="RECORDING")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL")
    parser.add_argument(
        "--false-alarms",
        type=float,
        metavar="N",
        help="budget for each hour (default: %(default)g)",
    )
    parser.add_argument(
        "--route",
        choices=("auto", "yes", "no"),
        help="whether leaving the recorded route is abnormal (default: if it was repeated)",
    )
    parser.add_argument(
        "--clustering",
        choices=("odometry", "joint"),
        help="cluster the odometry alone (default), or jointly with the video",
    )
    parser.add_argument(
        "--steps", type=int, help="most training steps for the network (default: from the data)"
    )
    parser.add_argument("--seed", type=int, help="of all random choices (default: %(default)d)")
    add_source_options(parser)
    parser.set_defaults(**vars(Options()))


def main(args: argparse.Namespace) -> None:
    if not 0 < args.false_alarms < inf:
        raise InputError("--false-alarms must be above 0")
    if args.seed < 0 or (args.steps is not None and args.steps < 1):
        raise InputError("--steps must be above 0, and --seed not below 0")
    STORE.check_target(args.output)
    options = Options(**{field.name: getattr(args, field.name) for field in fields(Options)})
    # The same recording twice would be held out against itself.
    paths = {path.resolve(): path for path in args.recordings}.values()
    learn([open_recording(args, path) for path in paths], options).save(args.output)
    print(f"wrote {args.output}")
