"""The options of every command that opens the live sensors."""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from edge_sa.bundle.manifest import Manifest
from edge_sa.firmware_bridge import open_link
from edge_sa.firmware_bridge.link import WireLink
from edge_sa.firmware_bridge.settings import PROTOCOLS, LinkSettings
from edge_sa.runtime.config import Config, load_config


def add_run_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `read_config` reads."""
    add = parser.add_argument
    add("--config", type=Path, metavar="FILE", help="TOML file; options override it")
    add("--camera", metavar="SOURCE", help="device number or path, csi:N, video file or pipeline")
    add("--link", metavar="PORT", help="serial device, udpin:ADDRESS:PORT or udpout:ADDRESS:PORT")
    add("--protocol", choices=PROTOCOLS, help=f"default: {LinkSettings.protocol}")
    add("--baud", type=int, help=f"default: {LinkSettings.baud}")


def read_config(args: argparse.Namespace) -> Config:
    """Return the file's settings, or the defaults, with the options that were given on top."""
    config = load_config(args.config) if args.config else Config()
    link = {"port": args.link, "protocol": args.protocol, "baud": args.baud}
    given = {key: value for key, value in link.items() if value is not None}
    camera = config.camera if args.camera is None else args.camera or None
    return replace(config, camera=camera, link=replace(config.link, **given))


def open_bundle_link(
    settings: LinkSettings,
    manifest: Manifest,
    on_odometry: Callable[[], None] | None = None,
    clock: Callable[[], float] = time.monotonic,
) -> WireLink:
    """Open a link that delivers what this bundle was learned with, in its coordinates."""
    return open_link(
        settings,
        channels=manifest.channels,
        modes=manifest.modes,
        actions=manifest.actions,
        airframe=manifest.airframe,
        origin=manifest.odometry.geo_origin if manifest.odometry else None,
        on_odometry=on_odometry,
        clock=clock,
    )
