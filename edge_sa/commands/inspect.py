"""`edge-sa inspect`: what a recording holds."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from edge_sa.calibration.data.runs import GAP_S, SHORTEST_RUN_S
from edge_sa.calibration.data.survey import LEAST_S, LEAST_SAMPLES
from edge_sa.commands.sources import add_source_options, open_recording
from edge_sa.recording.summary import Needs, summarise
from edge_sa.terminal import printable

LISTED = 30  # of the things that were passed over
NEEDS = Needs(LEAST_S, LEAST_SAMPLES, GAP_S, SHORTEST_RUN_S)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("recording", type=Path, metavar="RECORDING", help="a folder or a log")
    parser.add_argument("--json", action="store_true", help="print JSON for other programs")
    add_source_options(parser)


def main(args: argparse.Namespace) -> None:
    """Read the whole recording and print its summary."""
    summary = summarise(open_recording(args, args.recording), NEEDS)
    lines = map(printable, _lines(summary))
    print(json.dumps(summary, indent=2) if args.json else "\n".join(lines))


def _lines(summary: dict[str, Any]) -> Iterator[str]:
    origin = " at {:.7f}, {:.7f}, {:.1f} m".format(*summary["origin"]) if summary["origin"] else ""
    yield (
        f"{summary['duration_s']:.1f} s, engaged for {summary['engaged_s']:.1f} s; "
        f"{summary['frame']} coordinates{origin}"
    )
    if reboots := summary["reboots"]:
        yield f"split by {reboots} {'reboots' if reboots > 1 else 'reboot'}"
    if odometry := summary.get("odometry"):
        yield f"odometry: {_timing(odometry)}"
        extent = odometry["extent_m"].items()
        spans = [f"{axis} {low:.1f} to {high:.1f} m" for axis, (low, high) in extent]
        if spans:
            yield f"  {', '.join(odometry['fields'])}; {', '.join(spans)}"
        if summary["source"]:
            others = ", ".join(summary["other_sources"])
            choice = f"; --odometry can choose {others}" if others else ""
            yield f"  from {summary['source']}{choice}"
    if camera := summary.get("camera"):
        yield f"camera: {_timing(camera)}"
        yield f"  {camera['width']}x{camera['height']}"
    for group, channels in summary["channels"].items():
        yield f"{group}: {_timing(channels)}"
        yield f"  {', '.join(channels['names'])}"
    if labels := summary["labels"]:
        yield "labels: " + ", ".join(f"{count} {kind}" for kind, count in labels.items())
    for own in summary["passed_over"][:LISTED]:
        yield "passed over {name}: {why}".format_map(own)
    if unlisted := summary["passed_over"][LISTED:]:
        yield f"passed over {len(unlisted)} more, which --json lists"
    yield _learning(summary["learning"])


def _learning(learning: dict[str, Any]) -> str:
    if missed := learning["missed"]:
        return (
            f"not ready to learn from: it has no positions, and they may be in {', '.join(missed)}"
        )
    verdict = "enough to learn from" if learning["enough"] else "too little to learn from"
    if not learning["short"]:
        return verdict
    amount = "{samples} samples in {seconds:.0f} s".format_map
    short = ", ".join(f"{sensor} has {amount(has)}" for sensor, has in learning["short"].items())
    return (
        f"{verdict}{', but' if learning['enough'] else ':'} {short} of engaged time; "
        f"a sensor needs {amount(learning['needs'])}"
    )


def _timing(sensor: dict[str, Any]) -> str:
    text = "{samples} samples in {duration_s:.1f} s, {rate_hz:.1f} Hz".format(**sensor)
    if sensor["invalid"]:
        text += f", {sensor['invalid']} invalid"
    if gaps := sensor["gaps"]:
        noun = "gaps" if gaps > 1 else "gap"
        text += f", {gaps} {noun} of up to {sensor['longest_step_s']:.1f} s"
    return text
