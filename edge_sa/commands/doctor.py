"""`edge-sa doctor`: check the installation, a bundle and the link, without commanding anything."""

import argparse
import importlib
import logging
import platform
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from statistics import median

from edge_sa import __version__
from edge_sa.bundle import Bundle
from edge_sa.commands.options import add_run_options, read_config
from edge_sa.cython_ext import INSTRUCTIONS
from edge_sa.errors import InputError
from edge_sa.firmware_bridge import LinkSettings, open_link
from edge_sa.firmware_bridge.link import WireLink
from edge_sa.firmware_bridge.link import log as link_log
from edge_sa.manifest import Manifest
from edge_sa.selfcheck import check_bundle
from edge_sa.values import Channels, Engagement, Odometry, Reading

LIBRARIES = ("numpy", "cv2", "onnxruntime", "serial", "pymavlink")
LISTEN_S = 5.0
POLL_S = 0.01
FLUSH_S = 0.2  # for the test alert to leave the port

OK, NOTE, FAIL = "ok", "note", "FAIL"

# One of those three, what was checked, and what was found.
Finding = tuple[str, str, str]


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
    settings = read_config(args).link
    if args.test_alert and settings.port is None:
        raise InputError("--test-alert needs --link PORT, or link.port in the configuration")
    healthy = True
    for mark, subject, found in _examine(args, settings):
        print(f"{mark:5}{subject:22} {found}", flush=True)
        healthy &= mark != FAIL
    return 0 if healthy else 1


def _examine(args: argparse.Namespace, settings: LinkSettings) -> Iterator[Finding]:
    yield OK, "edge-sa", __version__
    yield OK, "python", f"{platform.python_version()} on {platform.machine()}"
    yield OK, "kernels", INSTRUCTIONS
    for name in LIBRARIES:
        try:
            yield OK, name, importlib.import_module(name).__version__
        except ImportError as error:
            yield FAIL, name, " ".join(str(error).split())
    manifest = None
    if args.bundle:
        try:
            bundle = Bundle.open(args.bundle)
            check_bundle(bundle)
            manifest = bundle.manifest
            yield OK, "bundle", f"{args.bundle} reproduces its samples"
        except InputError as error:
            yield FAIL, "bundle", str(error)
    if settings.port is not None:
        try:
            yield from _examine_link(args, settings, manifest)
        except InputError as error:
            yield FAIL, "link", str(error)


def _examine_link(
    args: argparse.Namespace, settings: LinkSettings, manifest: Manifest | None
) -> Iterator[Finding]:
    link_log.setLevel(logging.ERROR)  # its problems are printed below
    try:
        with closing(_open(settings, manifest)) as link:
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


def _open(settings: LinkSettings, manifest: Manifest | None) -> WireLink:
    if not manifest:
        return open_link(settings)
    origin = manifest.odometry.geo_origin if manifest.odometry else None
    return open_link(settings, channels=manifest.channels, modes=manifest.modes, origin=origin)


def _expected(manifest: Manifest | None) -> list[str]:
    if not manifest:
        return ["odometry"]
    return ["odometry"] * bool(manifest.odometry) + [f"channels {g}" for g in manifest.channels]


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


def _describe(heard: Mapping[str, list[tuple[Reading, float]]]) -> Iterator[Finding]:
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
