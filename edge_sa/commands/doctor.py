"""`edge-sa doctor`: check the machine, a bundle and the sensors, without commanding anything."""

import argparse
import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from itertools import chain
from math import inf
from pathlib import Path
from statistics import median

from edge_sa.bundle.manifest import Manifest
from edge_sa.commands.options import add_run_options, read_config
from edge_sa.errors import InputError
from edge_sa.estimation.verdict import check_causes
from edge_sa.firmware_bridge.link import LiveLink
from edge_sa.firmware_bridge.link import log as link_log
from edge_sa.runtime.config import Config, completed
from edge_sa.runtime.links import enter_ros, open_configured_link
from edge_sa.runtime.service import checkup, installed, units
from edge_sa.runtime.service.checkup import FAIL, NOTE, OK, Check
from edge_sa.runtime.service.slots import CONFIG, BundleSlots, open_checked
from edge_sa.values import Channels, Engagement, Odometry, Reading

ARMING = "an autopilot may first need a fix or to be armed"
LISTEN_S = 5.0
POLL_S = 0.01
FLUSH_S = 0.2  # for the test alert to leave the port


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, nargs="?", metavar="BUNDLE")
    add_run_options(parser)
    parser.add_argument(
        "--test-alert", action="store_true", help="send an alert that is marked as a test"
    )
    parser.add_argument(
        "--seconds", type=float, default=LISTEN_S, help="how long to listen (default: %(default)g)"
    )


def main(args: argparse.Namespace) -> int:
    if not 0 <= args.seconds < inf:
        raise InputError("--seconds must be 0 or more")
    slots = BundleSlots(checkup.in_system(units.BUNDLES))
    is_bare = not (args.bundle or args.config) and read_config(args) == Config()
    status = None
    if is_bare and slots.stamp():
        args.bundle, status = slots.folder, installed.unit_status()
    own = args.bundle and BundleSlots(args.bundle).current / CONFIG
    if not args.config and own and own.exists():
        args.config = own
    elif status is not None:
        args.config = checkup.in_system(units.CONFIG)
    config = read_config(args)
    if args.test_alert and not config.link.named:
        raise InputError("--test-alert needs --link PORT, or link.port in the configuration")
    enter_ros(config)
    checks = _examine(args, config, status)
    if is_bare and status is None:
        checks = chain(checks, [(NOTE, "service", "none is installed here")])
    healthy = True
    for mark, subject, found in checks:
        print(f"{mark:5}{subject:22} {found}", flush=True)
        healthy &= mark != FAIL
    return 0 if healthy else 1


def _examine(
    args: argparse.Namespace, config: Config, status: dict[str, str] | None
) -> Iterator[Check]:
    """`status` is that of the installed service, if it is the one that is checked."""
    yield from checkup.check_versions()
    bundle = None
    if args.bundle:
        slots = BundleSlots(args.bundle)
        try:
            bundle = open_checked(slots.current if slots.stamp() else args.bundle)
            yield OK, "bundle", f"{args.bundle} reproduces its samples"
        except InputError as error:
            fix = "install it again, or use --rollback" if slots.stamp() else "export it again"
            yield FAIL, "bundle", f"{error}; {fix}"
    manifest = bundle.manifest if bundle else None
    if manifest:
        try:
            config.link.check_groups(manifest.cause_groups)
        except InputError as error:
            yield FAIL, "actions", str(error)
        try:
            check_causes(config.causes, manifest.cause_groups)
        except InputError as error:
            yield FAIL, "causes", str(error)
    yield from checkup.check_gpu(config.engine, bundle)
    yield from checkup.check_permissions(config)
    yield from checkup.check_consoles(config.link.port)
    if status is not None:
        yield from installed.check_service(status, config)
        if status.get("ActiveState") == "active":  # it holds the devices
            if args.test_alert:
                yield FAIL, "test alert", "the service has the link; `sudo systemctl stop edge-sa`"
            return
    yield from _examine_sensors(args, completed(config, manifest) if manifest else config, manifest)


def _examine_sensors(
    args: argparse.Namespace, config: Config, manifest: Manifest | None
) -> Iterator[Check]:
    learned, camera = manifest.camera if manifest else None, None
    with ExitStack() as stack:
        if config.camera is not None:
            try:
                from edge_sa.runtime.camera import Camera  # OpenCV is slow to import

                camera = stack.enter_context(closing(Camera(config.camera, quiet=True)))
            except (ImportError, InputError) as error:
                yield FAIL, "camera", str(error)
        elif learned:
            yield NOTE, "camera", "the bundle was learned with one; name it with --camera"
        if config.link.named:
            stack.callback(link_log.setLevel, logging.NOTSET)
            link_log.setLevel(logging.ERROR)  # its problems are printed
            try:
                link = open_configured_link(config, manifest, camera=camera)
                stack.callback(link.close)
                yield from _examine_link(args, link, manifest)
                yield from _compare_coordinates(link, config, manifest)
            except InputError as error:
                yield FAIL, "link", str(error)
        if camera:
            yield from checkup.check_camera(camera, learned, args.seconds)


def _compare_coordinates(
    link: LiveLink, config: Config, manifest: Manifest | None
) -> Iterator[Check]:
    frame = manifest.odometry.frame if manifest and manifest.odometry else "relative"
    if link.coordinates == "relative" != frame and not config.relative:
        fix = "set `relative = true` if it restarts at each power-up"
        yield NOTE, "odometry", f"is in a local frame, and the bundle in a fixed one; {fix}"


def _examine_link(
    args: argparse.Namespace, link: LiveLink, manifest: Manifest | None
) -> Iterator[Check]:
    link.await_peer()
    heard = _listen(link, args.seconds)
    if args.test_alert and link.peer:
        link.send_test_alert()
        time.sleep(FLUSH_S)
    if link.peer:
        yield OK, "link", link.peer
        yield from _describe(heard)
        for name in _expected(manifest):
            if name not in heard:
                fix = "see `ros2 topic list`" if link.topics else ARMING
                yield FAIL, name, f"none arrived; {fix}"
        if args.test_alert:
            yield OK, "test alert", "sent; see that it reached the operator"
    else:
        yield FAIL, "link", link.silence()
    for note in dict.fromkeys(link.notes):
        yield NOTE, "link", note
    for problem in link.problems:
        yield FAIL, "link", problem


def _expected(manifest: Manifest | None) -> list[str]:
    if not manifest:
        return ["odometry"]
    info = manifest.autopilot
    optional = {"target", *info.channels.keys() - info.learned} if info else ()  # until it moves
    groups = [f"channels {group}" for group in manifest.channels if group not in optional]
    return ["odometry", *groups] if manifest.odometry else groups


def _listen(link: LiveLink, seconds: float) -> dict[str, list[tuple[Reading, float]]]:
    """Return each stream's readings, with their age when they were collected."""
    heard = defaultdict(list)
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        link.check()
        time.sleep(POLL_S)
        for reading in link.receive():
            group = f"channels {reading.group}" if isinstance(reading, Channels) else ""
            heard[group or type(reading).__name__.lower()].append(
                (reading, link.clock() - reading.t)
            )
    return heard


def _describe(heard: Mapping[str, list[tuple[Reading, float]]]) -> Iterator[Check]:
    for name, samples in sorted(heard.items()):
        first, last = samples[0][0], samples[-1][0]
        if isinstance(last, Engagement):
            yield OK, name, f"{'engaged' if last.engaged else 'standing by'} {last.mode}".strip()
            continue
        rate = (len(samples) - 1) / (last.t - first.t) if last.t > first.t else 0.0
        age_ms = 1000 * median(age for _, age in samples)
        where = f"at {last.x:.2f}, {last.y:.2f}" if isinstance(last, Odometry) else ""
        what = ", ".join(last.names) if isinstance(last, Channels) else where
        yield OK, name, f"{rate:.1f} Hz, {age_ms:.0f} ms old: {what}"
