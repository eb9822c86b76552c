"""`edge-sa inspect`: what a recording holds."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from edge_sa.recording import Recording
from edge_sa.recording.summary import summarise


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("recording", type=Path, metavar="RECORDING", help="a recording's folder")
    parser.add_argument("--json", action="store_true", help="print JSON for other programs")


def main(args: argparse.Namespace) -> None:
    """Read the whole recording and print its summary."""
    summary = summarise(Recording(args.recording))
    print(json.dumps(summary, indent=2) if args.json else "\n".join(_lines(summary)))


def _lines(summary: dict[str, Any]) -> Iterator[str]:
    origin = " at {}, {}, {} m".format(*summary["origin"]) if summary["origin"] else ""
    yield (
        f"{summary['duration_s']:.1f} s, engaged for {summary['engaged_s']:.1f} s; "
        f"{summary['frame']} coordinates{origin}"
    )
    if odometry := summary.get("odometry"):
        yield f"odometry: {_timing(odometry)}"
        spans = [
            f"{k} {low:.1f} to {high:.1f} m" for k, (low, high) in odometry["extent_m"].items()
        ]
        if spans:
            yield f"  {', '.join(odometry['fields'])}; {', '.join(spans)}"
    if camera := summary.get("camera"):
        yield f"camera: {_timing(camera)}"
        yield f"  {camera['width']}x{camera['height']}"
    for group, channels in summary["channels"].items():
        yield f"{group}: {_timing(channels)}"
        yield f"  {', '.join(channels['names'])}"
    if labels := summary["labels"]:
        yield "labels: " + ", ".join(f"{count} {kind}" for kind, count in labels.items())


def _timing(sensor: dict[str, Any]) -> str:
    text = (
        f"{sensor['samples']} samples in {sensor['duration_s']:.1f} s, {sensor['rate_hz']:.1f} Hz"
    )
    if sensor["invalid"]:
        text += f", {sensor['invalid']} invalid"
    if gaps := sensor["gaps"]:
        text += f", {gaps} gap{'s' * (gaps > 1)} of up to {sensor['longest_step_s']:.1f} s"
    return text
