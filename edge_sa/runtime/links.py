"""Opening the link that a configuration names, for a bundle or without one."""

import os
import sys
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from edge_sa.bundle.manifest import Manifest
from edge_sa.errors import InputError
from edge_sa.firmware_bridge import open_link
from edge_sa.firmware_bridge.link import LiveLink
from edge_sa.runtime.config import Config
from edge_sa.topics import ENGAGED, Topics, channel_groups
from edge_sa.values import Verdict

if TYPE_CHECKING:
    from edge_sa.runtime.camera import Camera

ROS_FOLDER = Path("/opt/ros")
SOURCED = "EDGE_SA_ROS_SETUP"  # the variable that says which script has been


def open_configured_link(
    config: Config,
    manifest: Manifest | None,
    *,
    camera: "Camera | None" = None,
    on_odometry: Callable[[], None] | None = None,
    explain: Callable[[Verdict], str] = lambda verdict: verdict.state,
    find_origin: bool = False,
    clock: Callable[[], float] = time.monotonic,
) -> LiveLink:
    """It delivers what the bundle was learned with, in its coordinates, or else all there is."""
    channels = manifest.channels if manifest else None
    origin = manifest.odometry.geo_origin if manifest and manifest.odometry else None
    if config.link.protocol != "ros2":
        return open_link(
            config.link,
            channels=channels,
            modes=manifest.modes if manifest else (),
            actions=manifest.actions if manifest else (),
            airframe=manifest.airframe if manifest else "",
            origin=origin,
            find_origin=find_origin,
            on_odometry=on_odometry,
            clock=clock,
        )
    if not os.geteuid():  # root's shared memory would cut Fast DDS's other users off
        os.environ.setdefault("FASTDDS_BUILTIN_TRANSPORTS", "UDPv4")
    try:
        from edge_sa.firmware_bridge.ros.link import RosLink
    except ImportError as error:
        raise InputError(
            f"ros2 needs ROS 2's own Python packages ({error}); source its setup.bash or name that "
            "in ros.setup, and run edge-sa on the Python that ROS has"
        ) from None
    images = camera.topic if camera else None
    link = RosLink(
        _topics(config, manifest, images.topic if images else ""),
        [str(word) for word in config.ros.args],
        channels=channels,
        origin=origin,
        fixes=_needs_fixes(config, manifest) if manifest else None,
        on_odometry=on_odometry,
        on_image=images.put if images else None,
        explain=explain,
    )
    link.start()
    if camera and not images and link.clock is not time.monotonic:
        link.close()
        raise InputError("use_sim_time needs the camera on a topic too, as in --camera ros:/image")
    return link


def enter_ros(config: Config) -> None:
    """Start this command again under ROS's environment, which sudo and systemd don't pass on."""
    if config.link.protocol != "ros2" or SOURCED in os.environ:
        return
    installed = [] if find_spec("rclpy") else sorted(ROS_FOLDER.glob("*/setup.bash"))
    if not (setup := config.ros.setup) and len(installed) != 1:
        return
    os.environ[SOURCED] = setup = setup or str(installed[0])
    if not os.access(setup, os.R_OK):
        raise InputError(f"ros.setup: can't read {setup}")
    script = 'command=("$@"); set --; . "$0"; exec "${command[@]}"'
    command = [str(Path(setup).absolute()), sys.executable, *sys.orig_argv[1:]]
    os.execv("/bin/bash", ["bash", "-c", script, *command])


def _topics(config: Config, manifest: Manifest | None, images: str) -> Topics:
    learned = (manifest and manifest.topics) or Topics()
    odometry = config.ros.odometry or learned.odometry or "/odom"
    groups = {**learned.groups, **channel_groups(config.ros.channels)}
    if manifest:
        groups = {group: source for group, source in groups.items() if group in manifest.channels}
        odometry = odometry if manifest.odometry else ""
    engaged = config.ros.engaged or learned.engaged or ENGAGED
    return Topics(odometry, learned.fixes, images, engaged, groups)


def _needs_fixes(config: Config, manifest: Manifest) -> bool | None:
    """Latitudes have no place among a site's coordinates, nor poses among latitudes."""
    info = manifest.odometry
    if not (info and info.places) or config.relative or info.frame == "relative":
        return None
    if info.frame == "site":
        return False
    return True if manifest.topics and manifest.topics.fixes else None
