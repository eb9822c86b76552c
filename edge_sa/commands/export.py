"""`edge-sa export`."""

import argparse
from pathlib import Path

from edge_sa.bundle import PRECISIONS, STORE, Bundle
from edge_sa.errors import InputError
from edge_sa.runtime.engines.settings import EngineSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a model, or a bundle to build engines for")
    add("-o", "--output", type=Path, metavar="BUNDLE", help="for a bundle, the default is itself")
    add("--engine", action="store_true", help="also build TensorRT engines for this machine")
    add(
        "--precision",
        choices=PRECISIONS,
        help=f"of the engines; implies --engine (default: {EngineSettings.precision})",
    )


def main(args: argparse.Namespace) -> None:
    output, engine = args.output or args.model, args.engine or args.precision
    if (args.model / STORE.index).exists():
        if not engine:
            raise InputError(f"{args.model}: is a bundle already; --engine builds its engines")
        if output.resolve() != args.model.resolve():
            Bundle.open(args.model).save(output)
    else:
        from edge_sa.calibration.model import Model
        from edge_sa.export.bundle import export

        model = Model.open(args.model)
        if not args.output:
            raise InputError(f"{args.model}: is a model; name the bundle to write with -o")
        export(model, output, reduced=True)
    if engine:
        from edge_sa.export.engines import build_engines

        for plan in build_engines(Bundle.open(output), args.precision or EngineSettings.precision):
            print(f"built {plan}")
    size = sum(path.stat().st_size for path in output.iterdir())
    print(f"wrote {output} ({size / 1e3:.0f} kB)")
