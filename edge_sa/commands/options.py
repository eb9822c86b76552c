"""The options of every command that opens the live sensors."""

import argparse
from dataclasses import replace
from pathlib import Path

from edge_sa.errors import InputError
from edge_sa.firmware_bridge.settings import PROTOCOLS, LinkSettings
from edge_sa.runtime.config import Config, load_config


def add_run_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `read_config` reads."""
    add = parser.add_argument
    add("--config", type=Path, metavar="FILE", help="TOML file; options override it")
    add("--camera", metavar="SOURCE", help="device, csi:N, ros:TOPIC, video file or pipeline")
    add("--link", metavar="PORT", help="serial device, udpin:ADDRESS:PORT or udpout:ADDRESS:PORT")
    add("--protocol", choices=PROTOCOLS, help=f"default: {LinkSettings.protocol}")
    add("--baud", type=int, help=f"default: {LinkSettings.baud}")
    add("--ros-args", nargs=argparse.REMAINDER, default=[], help="all that follows is for ROS 2")


def read_config(args: argparse.Namespace) -> Config:
    """Return the file's settings, or the defaults, with the options that were given on top."""
    config = load_config(args.config) if args.config else Config()
    link = {"port": args.link, "protocol": args.protocol, "baud": args.baud}
    given = {key: value for key, value in link.items() if value is not None}
    if args.protocol == "ros2" and not args.link:
        given["port"] = None
    if args.ros_args:
        if (args.protocol or config.link.protocol) != "ros2":
            raise InputError("--ros-args needs --protocol ros2")
        config = replace(config, ros=replace(config.ros, args=[*config.ros.args, *args.ros_args]))
    camera = config.camera if args.camera is None else args.camera or None
    return replace(config, camera=camera, link=replace(config.link, **given))
