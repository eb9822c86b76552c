"""`edge-sa record`."""

import argparse
import logging
import signal
from contextlib import ExitStack
from math import inf
from pathlib import Path

from edge_sa.commands.options import add_run_options, read_config
from edge_sa.errors import InputError
from edge_sa.recording.appender import Appender
from edge_sa.recording.ledger import Ledger, own_files
from edge_sa.recording.writer import check_new
from edge_sa.runtime.capture import Capture
from edge_sa.runtime.links import enter_ros, open_configured_link

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, metavar="RECORDING", help="a new folder")
    add("--seconds", type=float, default=inf, metavar="S", help="default: until Ctrl-C")
    add(
        "--coordinates",
        choices=("relative", "site"),
        help="whether the odometry restarts at each power-up (default: from the link)",
    )
    add_run_options(parser)


def main(args: argparse.Namespace) -> None:
    config, folder = read_config(args), args.output
    if config.camera is None and not config.link.named:
        raise InputError(f"{folder}: has nothing to record; name a --camera, a --link or both")
    if not args.seconds > 0:
        raise InputError("--seconds must be above 0")
    check_new(folder)
    enter_ros(config)
    relative = args.coordinates == "relative" if args.coordinates else config.relative
    # Wheel odometry that is taken for fixed coordinates teaches no route. The reverse still does.
    presumed = relative is None and config.link.protocol == "frames"
    with ExitStack() as stack:
        camera = link = None
        if config.camera is not None:
            from edge_sa.runtime.camera import Camera  # OpenCV is slow to import

            camera = Camera(config.camera, every_frame=True)
        if config.link.named:
            link = open_configured_link(config, None, camera=camera, find_origin=not relative)
            stack.callback(link.close)
            link.await_peer()
        capture = Capture(camera, link, find_grid=presumed, ask_link=relative is None)
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: capture.stop()))
        folder.mkdir(0o700, parents=True, exist_ok=True)
        files = Appender(Ledger(folder, ""), "relative" if relative or presumed else "site", None)
        log.info("recording to %s; Ctrl-C ends it", folder)
        capture.run(files, args.seconds)
    if not files.samples:
        for path in own_files(folder, "") or ():
            path.unlink()
        raise InputError(f"{folder}: no sample came; check the sensors with `edge-sa doctor`")
    lost = f"; {capture.lost} frames were lost" if capture.lost else ""
    print(f"{folder}: {files.frames} frames and {files.samples - files.frames} readings{lost}")
    if link:
        print(f"its coordinates are {files.frame}")
