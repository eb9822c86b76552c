"""`edge-sa classify`."""

import argparse
import json
from pathlib import Path

from edge_sa.bundle import Bundle
from edge_sa.commands.sources import add_source_options, open_recording
from edge_sa.detectors.style import classify
from edge_sa.errors import InputError
from edge_sa.replay import replay


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, metavar="BUNDLE")
    parser.add_argument("recordings", type=Path, nargs="+", metavar="RECORDING")
    parser.add_argument("--json", action="store_true", help="print each style's chance as JSON")
    add_source_options(parser)


def main(args: argparse.Namespace) -> None:
    bundle, results = Bundle.open(args.bundle), {}
    if not bundle.manifest.styles:
        raise InputError(f"{args.bundle}: knows no styles; learn them with --style")
    for path in args.recordings:
        recording = open_recording(args, path, bundle.manifest.topics)
        chances = classify(bundle.manifest, replay(bundle, recording))
        if not chances:
            raise InputError(f"{path}: has too little driving to tell a style")
        results[str(path)] = {"style": next(iter(chances)), "chances": chances}
        if not args.json:
            print(f"{path}: " + ", ".join(f"{name} {share:.0%}" for name, share in chances.items()))
    if args.json:
        print(json.dumps(results, indent=1))
