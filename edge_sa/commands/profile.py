"""`edge-sa profile`."""

import argparse
import json
import re
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from edge_sa.bundle import PRECISIONS, Bundle
from edge_sa.commands.outputs import check_own
from edge_sa.errors import InputError
from edge_sa.profiling.harness import STAGES, Harness, competing_load
from edge_sa.profiling.inputs import endless
from edge_sa.recording import Recording
from edge_sa.runtime import machine
from edge_sa.runtime.config import Config, load_config
from edge_sa.runtime.engines.choice import open_backend
from edge_sa.runtime.engines.settings import BACKENDS
from edge_sa.values import Array

PERCENTILES = {"p50_us": 50, "p99_us": 99, "p99.9_us": 99.9, "max_us": 100}
TICKS, PACED_TICKS, MOST_TICKS = 3000, 300, 10_000_000
LARGEST_SIDE = 8192
ON_CPU = {"chosen": "onnxruntime"}
COMPARED = ": {onnxruntime_us:.0f} us on onnxruntime, {tensorrt_us:.0f} us on TensorRT as {source}"
TOTALS = """

{missed} ticks missed the deadline of {deadline_ms:g} ms; {shed} shed work
{resident:.0f} MB resident, {peak:.0f} MB at the peak
{startup_s:.2f} s from the start of the process to the first verdict"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("bundle", type=Path, metavar="BUNDLE")
    add("recording", type=Path, nargs="?", metavar="RECORDING", help="default: the bundle's sample")
    add("--frame-size", type=_size, metavar="WxH", help="scale the frames to this size first")
    add("--ticks", type=int, metavar="N", help=f"default: {TICKS}, or {PACED_TICKS} when paced")
    add(
        "--paced", action="store_true", help="keep the input's own timing instead of going flat out"
    )
    add("--load", type=int, default=0, metavar="N", help="run N busy processes meanwhile")
    add("--budget", type=float, metavar="MS", help="the deadline; exit with 1 if a tick misses it")
    add("--config", type=Path, metavar="FILE", help="apply its [realtime] and [engine] tables")
    add("--backend", choices=BACKENDS, help="default: auto, which compares them")
    add("--precision", choices=PRECISIONS, help="of TensorRT's engines")
    add("--json", action="store_true", help="print JSON instead of a table")
    add("--plot", type=Path, metavar="FILE", help="draw the times as .png, .svg or .pdf")


def main(args: argparse.Namespace) -> int:
    config = load_config(args.config) if args.config else Config()
    given = {key: value for key in ("backend", "precision") if (value := getattr(args, key))}
    settings, engine = config.realtime, replace(config.engine, **given)
    if args.budget is not None:
        settings = replace(settings, deadline_ms=args.budget)
    count = (PACED_TICKS if args.paced else TICKS) if args.ticks is None else args.ticks
    if not 0 < count <= MOST_TICKS:
        raise InputError(f"--ticks must be from 1 to {MOST_TICKS}")
    if args.plot and args.plot.suffix not in (".png", ".svg", ".pdf"):
        raise InputError(f"{args.plot}: must end in .png, .svg or .pdf")
    bundle = Bundle.open(args.bundle)
    stream = endless(bundle, args.recording and Recording(args.recording), args.frame_size)
    with competing_load(args.load), closing(open_backend(bundle, engine)) as backend:
        harness = Harness(bundle, settings, args.paced, backend)
        times, tracing = (1e6 * seconds for seconds in harness.measure(stream, count))
    stages = {name: column for name, column in zip(STAGES, times.T, strict=True) if column.any()}
    result = machine.describe() | {
        "mode": "paced" if args.paced else "flat out",
        "load": args.load,
        "ticks": count,
        "frame": _percentiles(times.sum(1)),
        "stages": {name: _percentiles(column) for name, column in stages.items()},
        "blackbox": _percentiles(tracing),
        "networks": {
            name: found._asdict() if (found := backend.comparisons.get(name)) else ON_CPU
            for name in bundle.networks
        },
        "deadline_ms": settings.deadline_ms,
        "missed": int((times.sum(1) > 1000 * settings.deadline_ms).sum()),
        "shed": harness.shed_ticks,
        "memory_mb": machine.memory_mb(),
        "startup_s": round(harness.startup_s, 2),
    }
    print(json.dumps(result, indent=1) if args.json else _table(result))
    if args.plot:
        # Imported only now, as matplotlib would count towards the memory and the start's time.
        from edge_sa.profiling.plot import is_plot, write_plot

        check_own(args.plot, "plot of profile", is_plot)
        write_plot(args.plot, {"frame": times.sum(1), **stages})
    if args.budget is not None and result["missed"]:
        print(f"edge-sa: {result['missed']} ticks missed {args.budget:g} ms", file=sys.stderr)
        return 1
    return 0


def _size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([1-9]\d*)[xX]([1-9]\d*)", text)
    if not match or max(map(int, match.groups())) > LARGEST_SIDE:
        raise argparse.ArgumentTypeError(f"write it as 640x480, with sides up to {LARGEST_SIDE}")
    return int(match[1]), int(match[2])


def _percentiles(times: Array) -> dict[str, float]:
    return {name: round(float(np.percentile(times, q)), 1) for name, q in PERCENTILES.items()}


def _table(result: dict[str, Any]) -> str:
    lines = ["{hardware}, {kernels} kernels, power mode {power_mode}".format(**result)]
    for name, found in result["networks"].items():
        compared = "" if found == ON_CPU else COMPARED.format(**found)
        lines.append(f"{name} runs on {found['chosen']}{compared}")
    lines.append("{ticks} ticks, {mode}, beside {load} busy processes\n".format(**result))
    lines.append(f"{'us':8}{'median':>10}{'p99':>10}{'p99.9':>10}{'max':>10}")
    rows = {**result["stages"], "frame": result["frame"], "blackbox": result["blackbox"]}
    for name, figures in rows.items():
        lines.append(f"{name:8}" + "".join(f"{value:10.0f}" for value in figures.values()))
    return "\n".join(lines) + TOTALS.format(**result, **result["memory_mb"])
