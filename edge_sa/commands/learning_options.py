"""The options of every command that learns."""

import argparse
from dataclasses import fields
from math import inf
from pathlib import Path

from edge_sa.calibration.options import DEFAULTS, Options
from edge_sa.calibration.vocabulary.clustering import MOST_CLUSTERS
from edge_sa.commands.sources import open_recording
from edge_sa.detectors.registry import OPTIONS
from edge_sa.errors import InputError
from edge_sa.recording import Recording


def add_learning_options(parser: argparse.ArgumentParser, title: str) -> None:
    """Add the options that `read_options` reads, as a group with this title."""
    parser.set_defaults(
        **{k: v for k, v in vars(DEFAULTS).items() if isinstance(v, int | float | str)}
    )
    add = parser.add_argument_group(title).add_argument
    add(
        "--false-alarms",
        type=float,
        metavar="N",
        help="budget for each hour (default: %(default)g)",
    )
    add(
        "--route",
        choices=("auto", "yes", "no"),
        help="whether leaving the recorded route is abnormal (default: if it was repeated, and no "
        "autopilot reports a target)",
    )
    add(
        "--clustering",
        choices=("odometry", "joint"),
        help="cluster the odometry alone (default), or jointly with the video",
    )
    add("--clusters", type=int, metavar="N", help="most clusters (default: %(default)d)")
    add("--steps", type=int, help="most training steps for the network (default: from the data)")
    add("--seed", type=int, help="of all random choices (default: %(default)d)")
    for option, dest, verb in (("--with", "added", "add"), ("--without", "dropped", "leave out")):
        text = f"{verb} features, with commas between: {', '.join(OPTIONS)}"
        add(option, dest=dest, type=_listed, action="extend", metavar="NAMES", help=text)
    add(
        "--map", type=Path, metavar="FILE", help="GeoJSON lanes; with these, no recording is needed"
    )
    add(
        "--step-response", type=Path, metavar="RECORDING", help="to fit the lanes' vehicle model to"
    )
    add(
        "--encoder",
        type=Path,
        metavar="NAME",
        help="add a large encoder: a timm model on the hub or in a folder, or an ONNX file",
    )
    add(
        "--style",
        dest="styles",
        nargs="+",
        action="append",
        metavar=("NAME", "RECORDING"),
        help="a style of driving and its recordings; give two or more",
    )
    add(
        "--actions",
        type=_listed,
        action="extend",
        metavar="GROUP:NAME,...",
        help="learn to propose values for these control channels",
    )
    add(
        "--ignore",
        dest="ignored",
        type=_listed,
        action="extend",
        metavar="GROUP:NAME,...",
        help="leave these channels out",
    )


def _listed(text: str) -> list[str]:
    return [name.strip().lower() for name in text.split(",")]


def open_recordings(args: argparse.Namespace, paths: list[Path]) -> list[Recording]:
    """The same recording twice would be held out against itself."""
    return [open_recording(args, path) for path in {p.resolve(): p for p in paths}.values()]


def read_options(args: argparse.Namespace) -> Options:
    """Refuse those that are out of range."""
    if not 0 < args.false_alarms < inf:
        raise InputError("--false-alarms must be above 0")
    if args.seed < 0 or (args.steps is not None and args.steps < 1):
        raise InputError("--steps must be above 0, and --seed not below 0")
    if not 2 <= args.clusters <= MOST_CLUSTERS:
        raise InputError(f"--clusters must be from 2 to {MOST_CLUSTERS}")
    given = {f.name: value for f in fields(Options) if (value := getattr(args, f.name)) is not None}
    paths: dict[str, list[Path]] = {}
    for name, *recordings in args.styles or ():
        paths.setdefault(name, []).extend(map(Path, recordings))
    given["styles"] = {name: open_recordings(args, own) for name, own in paths.items()}
    if args.step_response:
        given["step_response"] = open_recording(args, args.step_response)
    return Options(**given)
