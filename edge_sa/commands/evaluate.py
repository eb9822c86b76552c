"""`edge-sa evaluate`."""

import argparse
import json
import os
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, fields
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from edge_sa.calibration.evaluation import Evaluation, evaluate
from edge_sa.calibration.options import DEFAULTS
from edge_sa.commands.learning_options import add_learning_options, read_options
from edge_sa.commands.sources import add_source_options, chosen_sources
from edge_sa.errors import InputError
from edge_sa.runtime.config import load_config
from edge_sa.tally import Times
from edge_sa.terminal import printable

HEADINGS = (
    "  found  delay s  false alarms  each hour    AUC  camera error m"
    "  engaged s  in alarm  not judged  in part"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] {BUNDLE | --cross} RECORDING..."
    parser.add_argument("paths", type=Path, nargs="+", metavar="BUNDLE RECORDING")
    cross = "take no bundle, but learn one for each recording from the others"
    parser.add_argument("--cross", action="store_true", help=cross)
    parser.add_argument("--json", action="store_true", help="print every figure as JSON")
    parser.add_argument("--config", type=Path, metavar="FILE", help="apply its [causes]")
    add_learning_options(parser, "what --cross learns")
    add_source_options(parser)


def main(args: argparse.Namespace) -> None:
    # The same recording twice would count twice, or be held out against itself.
    named = args.paths if args.cross else args.paths[1:]
    args.recordings = list({path.resolve(): path for path in named}.values())
    judge = _judge(args)
    with ProcessPoolExecutor(min(len(args.recordings), os.cpu_count() or 1)) as pool:
        found = pool.map(judge, args.recordings)
        results = dict(zip(map(str, args.recordings), found, strict=True))
    total = _total(list(results.values()))
    if args.json:
        each = {
            name: asdict(result) | {"events": [event._asdict() for event in result.events]}
            for name, result in results.items()
        }
        print(json.dumps({"recordings": each, "total": total}, indent=1))
        return
    rows = {printable(name): _total([result]) for name, result in results.items()}
    width = max(map(len, [*rows, "recording"]))
    print(f"{'recording':{width}}{HEADINGS}")
    for name, figures in (*rows.items(), ("all", total)):
        print(f"{name:{width}}{_row(figures)}")
    if count := total["missed_in_alarm"]:
        print(f"\nMissed events that fell within an earlier alarm: {count}")
    if total["auc"]:
        print("\nAUC of each signal, averaged over the recordings:")
        for name, area in sorted(total["auc"].items(), key=lambda item: -item[1]):
            print(f"  {area:.3f}  {name}")


def _judge(args: argparse.Namespace) -> Callable[[Path], Evaluation]:
    causes = load_config(args.config).levels if args.config else None
    sources, options = chosen_sources(args), read_options(args)
    if args.cross:
        if len(args.recordings) < 2:
            raise InputError("--cross needs two or more different recordings")
        from edge_sa.calibration.crossing import evaluate_left_out  # a vehicle's install can't

        return partial(
            evaluate_left_out,
            every=args.recordings,
            sources=sources,
            options=options,
            causes=causes,
        )
    if not args.recordings:
        raise InputError("name a bundle, and then the recordings to score it on")
    if options != DEFAULTS:
        raise InputError("the options for learning need --cross")
    return partial(evaluate, args.paths[0], sources=sources, causes=causes)


def _total(results: list[Evaluation]) -> dict[str, Any]:
    delays = [delay for result in results for delay in result.delays_s]
    false_alarms = sum(result.false_alarms for result in results)
    hours = sum(result.normal_s for result in results) / 3600
    errors = [r.position_error_m["mean"] for r in results if r.position_error_m]
    areas = defaultdict(list)
    for result in results:
        for name, area in result.auc.items():
            areas[name].append(area)
    events = [event for result in results for event in result.events]
    return {
        "events": len(events),
        "found": len(delays),
        "missed_in_alarm": sum(event.already_on and event.delay_s is None for event in events),
        "mean_delay_s": fmean(delays) if delays else None,
        "false_alarms": false_alarms,
        "false_alarms_per_hour": false_alarms / hours if hours else None,
        "auc": {name: fmean(values) for name, values in areas.items()},
        "mean_position_error_m": fmean(errors) if errors else None,
        "times": {f.name: sum(getattr(r.times, f.name) for r in results) for f in fields(Times)},
    }


def _row(total: dict[str, Any]) -> str:
    def cell(value: float | None, width: int, digits: int) -> str:
        return f"{'-':>{width}}" if value is None else f"{value:{width}.{digits}f}"

    def share(name: str, width: int) -> str:
        engaged_s = total["times"]["engaged_s"]
        return (f"{total['times'][name] / engaged_s:.1%}" if engaged_s else "-").rjust(width)

    return (
        f"{total['found']}/{total['events']}".rjust(7)
        + cell(total["mean_delay_s"], 9, 1)
        + cell(total["false_alarms"], 14, 0)
        + cell(total["false_alarms_per_hour"], 11, 1)
        + cell(total["auc"].get("score"), 7, 3)
        + cell(total["mean_position_error_m"], 16, 2)
        + cell(total["times"]["engaged_s"], 11, 0)
        + share("alarm_s", 10)
        + share("unjudged_s", 12)
        + share("partly_judged_s", 9)
    )
