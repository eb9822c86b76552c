"""`edge-sa pages`."""

import argparse
from pathlib import Path

from edge_sa import bundle
from edge_sa.calibration.model import Model, without_page
from edge_sa.errors import InputError
from edge_sa.estimation.memory import FIRST


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="or a bundle, to list its pages")
    parser.add_argument("--remove", metavar="NAME", help="write the model without this page")
    parser.add_argument("-o", "--output", type=Path, metavar="NEW", help="where to write it")


def main(args: argparse.Namespace) -> None:
    if bool(args.remove) != bool(args.output):
        raise InputError("--remove and -o go together, as the old model is kept")
    if not args.remove:
        kind = bundle.Bundle if (args.model / bundle.STORE.index).exists() else Model
        manifest = kind.open(args.model).manifest
    elif args.output.resolve() == args.model.resolve():
        raise InputError(f"{args.output}: is the old model, which is kept; name a new one")
    else:
        model = without_page(Model.open(args.model), args.remove)
        model.save(args.output)
        manifest = model.manifest
    print(f"{FIRST}: the first recordings")
    for page in manifest.pages:
        print(f"{page.name}: {', '.join(page.levels)}, from {page.seconds:.0f} s")
