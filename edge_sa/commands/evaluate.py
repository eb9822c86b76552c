"""`edge-sa evaluate`."""

import argparse
import json
import os
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from edge_sa.calibration.evaluation import Evaluation, evaluate
from edge_sa.commands.sources import add_source_options, chosen_sources
from edge_sa.runtime.config import load_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, metavar="BUNDLE")
    parser.add_argument("recordings", type=Path, nargs="+", metavar="RECORDING")
    parser.add_argument("--json", action="store_true", help="print every figure as JSON")
    parser.add_argument("--config", type=Path, metavar="FILE", help="apply its [causes]")
    add_source_options(parser)


def main(args: argparse.Namespace) -> None:
    causes = load_config(args.config).levels if args.config else None
    with ProcessPoolExecutor(min(len(args.recordings), os.cpu_count() or 1)) as pool:
        judge = partial(evaluate, args.bundle, sources=chosen_sources(args), causes=causes)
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
    width = max(map(len, [*results, "recording"]))
    print(f"{'recording':{width}}  found  delay s  false alarms  each hour    AUC  camera error m")
    for name, result in results.items():
        print(f"{name:{width}}{_row(_total([result]))}")
    print(f"{'all':{width}}{_row(total)}")
    if total["auc"]:
        print("\nAUC of each signal, averaged over the recordings:")
        for name, area in sorted(total["auc"].items(), key=lambda item: -item[1]):
            print(f"  {area:.3f}  {name}")


def _total(results: list[Evaluation]) -> dict[str, Any]:
    delays = [delay for result in results for delay in result.delays_s]
    false_alarms = sum(result.false_alarms for result in results)
    hours = sum(result.normal_s for result in results) / 3600
    errors = [r.position_error_m["mean"] for r in results if r.position_error_m]
    areas = defaultdict(list)
    for result in results:
        for name, area in result.auc.items():
            areas[name].append(area)
    return {
        "events": sum(len(result.events) for result in results),
        "found": len(delays),
        "mean_delay_s": fmean(delays) if delays else None,
        "false_alarms": false_alarms,
        "false_alarms_per_hour": false_alarms / hours if hours else None,
        "auc": {name: fmean(values) for name, values in areas.items()},
        "mean_position_error_m": fmean(errors) if errors else None,
    }


def _row(total: dict[str, Any]) -> str:
    def cell(value: float | None, width: int, digits: int) -> str:
        return f"{'-':>{width}}" if value is None else f"{value:{width}.{digits}f}"

    return (
        f"{total['found']}/{total['events']}".rjust(7)
        + cell(total["mean_delay_s"], 9, 1)
        + cell(total["false_alarms"], 14, 0)
        + cell(total["false_alarms_per_hour"], 11, 1)
        + cell(total["auc"].get("score"), 7, 3)
        + cell(total["mean_position_error_m"], 16, 2)
    )
