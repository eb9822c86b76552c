"""`edge-sa install`."""

import argparse
import logging
from pathlib import Path

from edge_sa.commands.options import add_run_options, read_config
from edge_sa.errors import InputError
from edge_sa.package import install_package
from edge_sa.runtime.config import Config, check_sources, load_config
from edge_sa.runtime.service import units
from edge_sa.runtime.service.installation import Installation
from edge_sa.runtime.service.slots import open_checked

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    which, add = parser.add_mutually_exclusive_group(), parser.add_argument
    what = "or a .deb file, for --root; default: the one that is installed"
    which.add_argument("bundle", type=Path, nargs="?", metavar="BUNDLE", help=what)
    which.add_argument(
        "--rollback", action="store_true", help="return to the bundle and configuration before"
    )
    add("--root", type=Path, metavar="DIR", help="an image to write into")
    add("--python", type=Path, metavar="PATH", help="the service's interpreter, on the board")
    add("--runtime", type=Path, help=argparse.SUPPRESS)  # from a package's own script
    add_run_options(parser)


def main(args: argparse.Namespace) -> None:
    if args.bundle and args.bundle.suffix == ".deb" and not args.bundle.is_dir():
        args.bundle.stat()  # names a file that is missing
        if not args.root or args.python or args.config or read_config(args) != Config():
            raise InputError(f"{args.bundle}: takes only --root DIR; on a board, use `dpkg -i`")
        install_package(args.bundle, args.root)
        return
    installation = Installation(args.root)
    slots = installation.slots
    with installation.exclusive():
        first = slots.stamp() is None
        if args.rollback:
            bundle = slots.open_previous()
        elif first and not args.bundle:
            raise InputError(f"{slots.folder}: holds no bundle yet; name one to install")
        else:
            bundle = open_checked(args.bundle or slots.current.resolve())
        own = installation.installed_config(True) if args.rollback else installation.config_path
        args.config = args.config or (own if own.exists() else None)
        config = read_config(args)
        if config.camera is None and not config.link.named:
            log.warning("the service stays down until %s names a camera or a port", units.CONFIG)
        else:
            check_sources(bundle, config)
        returns = args.rollback and own.exists() and config == load_config(own)
        installation.plan(config, args.python, args.runtime, returns)
        for path in installation.apply(bundle):
            print(f"wrote {path}")
        print(f"{slots.current.resolve()} is current")
        installation.activate()
    if not installation.live:
        print("the service starts when the image boots")
    elif first:
        print(f"the service is starting; follow it with `journalctl -fu {units.UNIT.stem}`")
    else:
        print(
            "a running service takes this up when the vehicle next stands by, or at the next boot"
        )
