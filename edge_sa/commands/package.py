"""`edge-sa package`."""

import argparse
from pathlib import Path

from edge_sa.commands.options import add_run_options, read_config
from edge_sa.commands.outputs import check_own
from edge_sa.errors import InputError
from edge_sa.package import build_package, is_own_package
from edge_sa.runtime.config import Config, check_sources
from edge_sa.runtime.service.slots import open_checked


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("bundle", type=Path, metavar="BUNDLE")
    add("-o", "--output", type=Path, required=True, metavar="FILE.deb")
    made = "from `make wheels` (default: %(default)s)"
    add("--wheels", type=Path, default=Path("wheels"), metavar="DIR", help=made)
    add_run_options(parser)


def main(args: argparse.Namespace) -> None:
    if args.output.suffix != ".deb":
        raise InputError(f"{args.output}: a package's name must end in .deb")
    check_own(args.output, "package of edge-sa", lambda _: is_own_package(args.output))
    bundle, config = open_checked(args.bundle), read_config(args)
    has_config = bool(args.config) or config != Config()
    if has_config:
        check_sources(bundle, config)
    pythons = build_package(bundle, config if has_config else None, args.wheels, args.output)
    size = f"{args.output.stat().st_size / 1e6:.0f} MB"
    print(f"wrote {args.output}, {size}, for 64-bit ARM boards with Python {', '.join(pythons)}")
