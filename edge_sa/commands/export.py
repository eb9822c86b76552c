"""`edge-sa export`."""

import argparse
from pathlib import Path

from edge_sa.calibration.model import Model
from edge_sa.export.bundle import export


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="BUNDLE")


def main(args: argparse.Namespace) -> None:
    export(Model.open(args.model), args.output)
    size = sum(path.stat().st_size for path in args.output.iterdir())
    print(f"wrote {args.output} ({size / 1e3:.0f} kB)")
