"""`edge-sa fleet`."""

import argparse
import os
from pathlib import Path

from tqdm import tqdm

from edge_sa.bundle import Bundle
from edge_sa.calibration.model import Model
from edge_sa.commands.outputs import FLEET_REPORT, check_outside, check_own, check_report
from edge_sa.commands.sources import add_source_options, as_options, chosen_sources
from edge_sa.errors import InputError
from edge_sa.fleet.finding import find_flights
from edge_sa.fleet.judging import Judge
from edge_sa.fleet.overview import Overview
from edge_sa.fleet.page import Accepting, write_fleet_page
from edge_sa.fleet.results import Results
from edge_sa.fleet.table import TABLE_START, write_table
from edge_sa.monitor import Monitor
from edge_sa.report.page import counted, relative_url
from edge_sa.runtime.config import load_config
from edge_sa.terminal import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("bundle", type=Path, metavar="BUNDLE")
    add(
        "folders", type=Path, nargs="+", metavar="FOLDER", help="of logs, recordings or black boxes"
    )
    add("--report", type=Path, required=True, metavar="FILE.html", help="the page to write")
    add("--csv", type=Path, metavar="FILE", help="write a line for each flight")
    add("--model", type=Path, help="the bundle's, for the commands that accept an alarm")
    add("--config", type=Path, metavar="FILE", help="apply its [causes]")
    cores = os.cpu_count() or 1
    add("--jobs", type=int, default=cores, metavar="N", help="flights at a time (default: cores)")
    add_source_options(parser)


def main(args: argparse.Namespace) -> None:
    if args.jobs < 1:
        raise InputError("--jobs must be 1 or more")
    bundle, sources = Bundle.open(args.bundle), chosen_sources(args, several=True)
    causes = load_config(args.config).levels if args.config else None
    Monitor(bundle, causes=causes)  # refuses now what every flight would
    if args.model:
        Model.open(args.model)
    jobs = list(find_flights(args.folders, bundle.manifest))
    if not jobs:
        raise InputError(f"{', '.join(map(str, args.folders))}: no log, recording or black box")
    _check_outputs(args, [args.bundle, *filter(None, [args.model]), *(j.paths[0] for j in jobs)])
    folder = args.report.with_name(f"{args.report.stem}_flights")
    judge = Judge(args.bundle, sources, causes, relative_url(args.report, folder / "any.html"))
    results = Results(folder, judge).of(jobs, args.jobs)
    overview = Overview(tqdm(results, total=len(jobs), unit="flight", leave=False, disable=None))
    for result in overview.failed:
        print(printable(f"not judged: {result.job.paths[0]}: {result.flight.problem}"))
    known = sum(not result.is_new for result in overview.flights)
    flights, vehicles = len(overview.flights), counted(len(overview.vehicles), "vehicle")
    alarmed = overview.states["alarm"]
    print(
        f"{counted(flights, 'flight')} of {vehicles}, {known} judged before: {alarmed} with alarms"
    )
    write_fleet_page(
        args.report, folder, bundle, overview, Accepting(args.model, as_options(sources))
    )
    print(printable(f"wrote {args.report}, which needs {folder} beside it"))
    if args.csv:
        write_table(args.csv, [(*r.job[:2], r.flight) for r in overview.flights + overview.failed])
        print(printable(f"wrote {args.csv}"))
    if not overview.flights:
        raise InputError("no flight could be judged")


def _check_outputs(args: argparse.Namespace, inputs: list[Path]) -> None:
    what = "the flights and the bundle"
    check_report(args.report, inputs, what, FLEET_REPORT)
    if args.csv:
        check_outside(args.csv, inputs, what)
        check_own(args.csv, "CSV file of fleet", TABLE_START.match)
        if args.csv.resolve() == args.report.resolve():
            raise InputError(f"{args.report}: is named by both --csv and --report")
