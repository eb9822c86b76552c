"""The `edge-sa` command line. Only the chosen command's module is imported."""

import argparse
import errno
import importlib
import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from edge_sa import __version__
from edge_sa.errors import InputError
from edge_sa.terminal import PrintableFormatter, printable

COMMANDS = {
    "demo": "watch a simulated cart through the real loop and serial protocol",
    "inspect": "show what a recording holds",
    "align": "put a recording's camera and odometry on one clock, or correct its drift by markers",
    "learn": "learn what is normal from recordings",
    "pages": "list the pages of a model's memory, or remove one",
    "export": "turn a model into a bundle for the vehicle",
    "replay": "run a bundle over a recording",
    "evaluate": "score a bundle against labelled recordings",
    "fleet": "judge the flights of many vehicles, and show them together",
    "classify": "name the style of driving in recordings",
    "profile": "time each stage of a frame on this machine",
    "run": "watch the live sensors and signal the controller",
    "record": "capture the live sensors into a recording",
    "package": "put the monitor, a bundle and its configuration into one .deb file for a board",
    "install": "set up the service, or give it a new bundle",
    "doctor": "check the installation, the sensors and the bundle",
}
WORKSTATION_PACKAGES = (
    *("torch", "onnx", "onnxscript", "tqdm", "scipy", "matplotlib", "plotly", "jinja2"),
    *("pyulog", "rosbags", "gpxpy", "pynmea2", "mcap", "lz4", "zstandard"),
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    argv = sys.argv[1:] if argv is None else argv
    handler = logging.StreamHandler()
    handler.setFormatter(PrintableFormatter("edge-sa: %(message)s"))
    logging.basicConfig(handlers=[handler])
    logging.getLogger("edge_sa").setLevel(logging.INFO)
    try:
        args = _parser(argv[0] if argv else "").parse_args(argv)
        _refuse_link_loops(args)
        return int(args.main(args) or 0)
    except InputError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except ModuleNotFoundError as error:
        if error.name not in WORKSTATION_PACKAGES:
            raise
        message = f"{argv[0]} needs {error.name}: install edge-sa with its [workstation] extra"
    except KeyboardInterrupt:
        return 130
    print(f"edge-sa: {printable(message)}", file=sys.stderr)
    return 2


def _refuse_link_loops(args: argparse.Namespace) -> None:
    """Before Python 3.13, resolving such a path raises a RuntimeError."""
    values = (value if isinstance(value, list) else [value] for value in vars(args).values())
    for path in (own for value in values for own in value if isinstance(own, Path)):
        try:
            path.stat()
        except OSError as error:
            if error.errno == errno.ELOOP:
                raise InputError(f"{path}: is a loop of symbolic links") from None


def _parser(chosen: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="edge-sa", description="Learn what is normal for a vehicle, and signal what is not."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name == chosen:
            module = importlib.import_module(f"edge_sa.commands.{name}")
            module.add_arguments(command)
            command.set_defaults(main=module.main)
    return parser
