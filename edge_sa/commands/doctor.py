"""`edge-sa doctor`: check the machine, a bundle and the sensors, without commanding anything."""

import argparse
import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from statistics import median

from edge_sa.bundle.manifest import Manifest
from edge_sa.commands.options import add_run_options, open_bundle_link, read_config
from edge_sa.errors import InputError
from edge_sa.estimation.verdict import check_causes
from edge_sa.firmware_bridge import LinkSettings, open_link
from edge_sa.firmware_bridge.link import WireLink
from edge_sa.firmware_bridge.link import log as link_log
from edge_sa.runtime.config import Config
from edge_sa.runtime.service import checkup
from edge_sa.runtime.service.checkup import FAIL, NOTE, OK, Check
from edge_sa.runtime.service.slots import BundleSlots, open_checked
from edge_sa.values import Channels, Engagement, Odometry, Reading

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
    config = read_config(args)
    if args.test_alert and config.link.port is None:
        raise InputError("--test-alert needs --link PORT, or link.port in the configuration")
    healthy = True
    for mark, subject, found in _examine(args, config):
        print(f"{mark:5}{subject:22} {found}", flush=True)
        healthy &= mark != FAIL
    return 0 if healthy else 1


def _examine(args: argparse.Namespace, config: Config) -> Iterator[Check]:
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
    if config.camera is not None:
        learned = manifest.camera if manifest else None
        yield from checkup.check_camera(config.camera, learned, args.seconds)
    elif manifest and manifest.camera:
        yield NOTE, "camera", "the bundle was learned with one; name it with --camera"
    if config.link.port is not None:
        try:
            yield from _examine_link(args, config.link, manifest)
        except InputError as error:
            yield FAIL, "link", str(error)


def _examine_link(
    args: argparse.Namespace, settings: LinkSettings, manifest: Manifest | None
) -> Iterator[Check]:
    link_log.setLevel(logging.ERROR)  # its problems are printed below
    try:
        link = open_bundle_link(settings, manifest) if manifest else open_link(settings)
        with closing(link):
            heard = _listen(link, args.seconds)
            if args.test_alert and link.peer:
                link.send_test_alert()
                time.sleep(FLUSH_S)
    finally:
        link_log.setLevel(logging.NOTSET)
    if link.peer:
        yield OK, "link", link.peer
        yield from _describe(heard)
        for name in _expected(manifest):
            if name not in heard:
                yield FAIL, name, "none arrived; an autopilot may first need a fix or to be armed"
        if args.test_alert:
            yield OK, "test alert", "sent; see that it reached the operator"
    elif link.bytes_received:
        found = f"{link.bytes_received} bytes, but no {settings.protocol} peer"
        yield FAIL, "link", f"{found}; check --baud and --protocol"
    else:
        yield FAIL, "link", "nothing arrived; check the wiring, and that the controller is on"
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


def _listen(link: WireLink, seconds: float) -> dict[str, list[tuple[Reading, float]]]:
    """Return each stream's readings, with their age when they were collected."""
    heard = defaultdict(list)
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        link.check()
        time.sleep(POLL_S)
        for reading in link.receive():
            group = f"channels {reading.group}" if isinstance(reading, Channels) else ""
            heard[group or type(reading).__name__.lower()].append(
                (reading, time.monotonic() - reading.t)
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
