"""`edge-sa install`."""

import argparse
import logging
from pathlib import Path

from edge_sa.commands.options import add_run_options, read_config
from edge_sa.errors import InputError
from edge_sa.runtime.config import check_sources
from edge_sa.runtime.service import units
from edge_sa.runtime.service.installation import Installation
from edge_sa.runtime.service.slots import open_checked

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    which, add = parser.add_mutually_exclusive_group(), parser.add_argument
    which.add_argument(
        "bundle", type=Path, nargs="?", metavar="BUNDLE", help="default: the one that is installed"
    )
    which.add_argument("--rollback", action="store_true", help="return to the bundle before")
    add("--root", type=Path, default=Path("/"), metavar="DIR", help="an image to write into")
    add("--python", type=Path, metavar="PATH", help="the service's interpreter, on the board")
    add_run_options(parser)


def main(args: argparse.Namespace) -> None:
    installation = Installation(args.root)
    slots = installation.slots
    with installation.exclusive():
        if not args.config and installation.config_path.exists():
            args.config = installation.config_path
        config, first = read_config(args), slots.stamp() is None
        if args.rollback:
            bundle = slots.open_previous()
        elif first and not args.bundle:
            raise InputError(f"{slots.folder}: holds no bundle yet; name one to install")
        else:
            bundle = open_checked(args.bundle or slots.current.resolve())
        if config.camera is None and not config.link.port:
            log.warning("the service stays down until %s names a camera or a port", units.CONFIG)
        else:
            check_sources(bundle, config)
        installation.plan(config, args.python)
        for path in installation.apply():
            print(f"wrote {path}")
        print(f"{slots.roll_back() if args.rollback else slots.add(bundle)} is current")
        installation.activate()
    if not installation.live:
        print("the service starts when the image boots")
    elif first:
        print(f"the service is starting; follow it with `journalctl -fu {units.UNIT.stem}`")
    else:
        print(
            "a running service takes this up when the vehicle next stands by, or at the next boot"
        )
