"""`edge-sa learn`."""

import argparse
from dataclasses import replace
from itertools import chain
from pathlib import Path

from edge_sa.bundle.manifest import Manifest
from edge_sa.calibration.continual.pages import extend
from edge_sa.calibration.learn import learn
from edge_sa.calibration.model import STORE, Model
from edge_sa.calibration.options import DEFAULTS, Options
from edge_sa.commands.learning_options import add_learning_options, open_recordings, read_options
from edge_sa.commands.outputs import LEARNING_REPORT, check_report
from edge_sa.commands.sources import add_source_options
from edge_sa.errors import InputError
from edge_sa.modes import AUTONOMOUS_MODES, ROUTE_MODES, route_modes
from edge_sa.recording import Recording

FOR_PAGES = ("false_alarms", "clusters", "steps", "seed")  # the options that go with --extend


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("recordings", type=Path, nargs="*", metavar="RECORDING")
    add("-o", "--output", type=Path, required=True, metavar="MODEL")
    add(
        "--extend",
        type=Path,
        metavar="MODEL",
        help="add the recordings to it as a page of its memory",
    )
    add("--name", default="", help="of that page (default: the first recording's)")
    add("--report", type=Path, metavar="FILE.html", help="show what was learned")
    add_learning_options(parser, "what to learn")
    add_source_options(parser)


def main(args: argparse.Namespace) -> None:
    STORE.check_target(args.output)
    options, recordings = read_options(args), open_recordings(args, args.recordings)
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
