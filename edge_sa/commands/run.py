"""`edge-sa run`."""

import argparse
import logging
import signal
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from edge_sa import realtime
from edge_sa.budget import Budget
from edge_sa.bundle import Bundle
from edge_sa.commands.options import add_run_options, read_config
from edge_sa.config import Config
from edge_sa.errors import InputError
from edge_sa.firmware_bridge import open_link
from edge_sa.live import LiveTicks
from edge_sa.loop import watch
from edge_sa.monitor import Monitor
from edge_sa.selfcheck import check_encoder

if TYPE_CHECKING:
    from edge_sa.camera import Camera

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, metavar="BUNDLE")
    add_run_options(parser)


def main(args: argparse.Namespace) -> None:
    config, bundle = read_config(args), Bundle.open(args.bundle)
    manifest, camera = bundle.manifest, _open_camera(bundle, config)
    if not (config.link.port or camera):
        raise InputError(f"{args.bundle}: has nothing to watch; name the controller with --link")
    # The autopilot's position follows the camera's once it is sent there.
    monitor = Monitor(
        bundle, relative=config.relative, muted=["camera_disagrees"] * config.link.vision
    )
    budget = Budget(config.realtime.deadline_ms / 1000)
    live = LiveTicks(monitor, camera, budget)
    realtime.enter(config.realtime, lambda: check_encoder(bundle, monitor))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: live.stop())
    with ExitStack() as stack:
        link = None
        if config.link.port:
            link = open_link(
                config.link,
                channels=manifest.channels,
                modes=manifest.modes,
                origin=manifest.odometry.geo_origin if manifest.odometry else None,
                on_odometry=live.wake,
            )
            stack.enter_context(closing(link))
        shown = None
        for verdict in watch(monitor, live.ticks(link), budget):
            if link:
                link.send(verdict)
            if (status := (verdict.state, verdict.cause, *verdict.health)) != shown:
                log.info("%s", " ".join(filter(None, shown := status)))
    log.info("%d of %d ticks missed the deadline", budget.missed, budget.ticks)


def _open_camera(bundle: Bundle, config: Config) -> "Camera | None":
    manifest = bundle.manifest
    if config.camera is None:
        if manifest.camera and not manifest.odometry:
            raise InputError(f"{bundle.path}: can't do without a camera; name one with --camera")
        return None
    if not manifest.camera:
        raise InputError(f"{bundle.path}: was learned without a camera; leave out --camera")
    from edge_sa.camera import Camera  # OpenCV is slow to import

    return Camera(config.camera)
