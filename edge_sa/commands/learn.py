"""`edge-sa learn`."""

import argparse
from dataclasses import fields, replace
from itertools import chain
from math import inf
from pathlib import Path

from edge_sa.bundle.manifest import Manifest
from edge_sa.calibration.continual.pages import extend
from edge_sa.calibration.learn import learn
from edge_sa.calibration.model import STORE, Model
from edge_sa.calibration.options import DEFAULTS, Options
from edge_sa.calibration.vocabulary.clustering import MOST_CLUSTERS
from edge_sa.commands.outputs import LEARNING_REPORT, check_report
from edge_sa.commands.sources import add_source_options, open_recording
from edge_sa.detectors.registry import OPTIONS
from edge_sa.errors import InputError
from edge_sa.modes import AUTONOMOUS_MODES, ROUTE_MODES, route_modes
from edge_sa.recording import Recording

FOR_PAGES = ("false_alarms", "clusters", "steps", "seed")  # the options that go with --extend


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(
        **{k: v for k, v in vars(DEFAULTS).items() if isinstance(v, int | float | str)}
    )
    add = parser.add_argument
    add("recordings", type=Path, nargs="*", metavar="RECORDING")
    add("-o", "--output", type=Path, required=True, metavar="MODEL")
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
    add(
        "--extend",
        type=Path,
        metavar="MODEL",
        help="add the recordings to it as a page of its memory",
    )
    add("--name", default="", help="of that page (default: the first recording's)")
    add("--report", type=Path, metavar="FILE.html", help="show what was learned")
    add_source_options(parser)


def main(args: argparse.Namespace) -> None:
    if not 0 < args.false_alarms < inf:
        raise InputError("--false-alarms must be above 0")
    if args.seed < 0 or (args.steps is not None and args.steps < 1):
        raise InputError("--steps must be above 0, and --seed not below 0")
    if not 2 <= args.clusters <= MOST_CLUSTERS:
        raise InputError(f"--clusters must be from 2 to {MOST_CLUSTERS}")
    STORE.check_target(args.output)
    options, recordings = _options(args), _recordings(args, args.recordings)
    if not recordings and (args.extend or not args.map):
        raise InputError("name a recording to learn from, or a --map")
    if not recordings and replace(options, map=None, step_response=None) != DEFAULTS:
        raise InputError(
            "a map alone takes no option but --step-response; the rest need recordings"
        )
    if args.report:
        _check_report(args, recordings, options)
        from edge_sa.report.learning import write_model_report  # now, in case it is not installed
    if not args.extend:
        model = learn(recordings, options)
    elif args.output.resolve() == args.extend.resolve():
        raise InputError(
            f"{args.output}: is the model that is extended, which is kept; name a new one"
        )
    elif options != Options(**{name: getattr(options, name) for name in FOR_PAGES}):
        raise InputError(
            "--extend keeps the model's features; learn from everything to change them"
        )
    else:
        model = extend(Model.open(args.extend), recordings, args.name, options)
    model.save(args.output)
    print(*_describe_modes(model.manifest), f"wrote {args.output}", sep="\n")
    if args.report:
        budget = None if args.extend else args.false_alarms
        write_model_report(args.report, model, args.output.resolve().name, budget)
        print(f"wrote {args.report}")


def _describe_modes(manifest: Manifest) -> list[str]:
    way = "motion" if manifest.odometry and not manifest.odometry.route else "route"
    if manifest.autopilot and manifest.autopilot.any_mission:
        way = "target"
    if not (learned := manifest.modes):
        return [f"watches the {way} and health whenever engaged, as the recordings name no modes"]
    route = route_modes(learned)
    missions = route & set().union(*ROUTE_MODES)
    lines = [f"watches the {way} in {', '.join(sorted(route))}, and health in every armed mode"]
    lines += [
        f"acts by link.actions in {autopilot}'s {', '.join(modes)}"
        for autopilot, modes in AUTONOMOUS_MODES.items()
        if not missions or missions.intersection(modes)
    ]
    return lines


def _check_report(args: argparse.Namespace, recordings: list[Recording], options: Options) -> None:
    others = (options.step_response, *chain.from_iterable(options.styles.values()))
    files = [file for each in (*recordings, *filter(None, others)) for file in each.files]
    files += filter(None, (args.extend, args.map, args.encoder))
    check_report(args.report, files, "the recordings and other inputs", LEARNING_REPORT)
    report, model = args.report.resolve(), args.output.resolve()
    if report.is_relative_to(model) or model.is_relative_to(report):
        raise InputError(f"{args.report}: name a file outside the model")


def _listed(text: str) -> list[str]:
    return [name.strip().lower() for name in text.split(",")]


def _recordings(args: argparse.Namespace, paths: list[Path]) -> list[Recording]:
    """The same recording twice would be held out against itself."""
    return [open_recording(args, path) for path in {p.resolve(): p for p in paths}.values()]


def _options(args: argparse.Namespace) -> Options:
    given = {f.name: value for f in fields(Options) if (value := getattr(args, f.name)) is not None}
    paths: dict[str, list[Path]] = {}
    for name, *recordings in args.styles or ():
        paths.setdefault(name, []).extend(map(Path, recordings))
    given["styles"] = {name: _recordings(args, own) for name, own in paths.items()}
    if args.step_response:
        given["step_response"] = open_recording(args, args.step_response)
    return Options(**given)
