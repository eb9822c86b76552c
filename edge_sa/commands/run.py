"""`edge-sa run`."""

import argparse
import logging
import signal
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from edge_sa.bundle import Bundle
from edge_sa.commands.options import add_run_options, read_config
from edge_sa.errors import InputError
from edge_sa.monitor import Monitor
from edge_sa.runtime import realtime
from edge_sa.runtime.blackbox.box import BlackBox
from edge_sa.runtime.blackbox.trace import Tracer
from edge_sa.runtime.budget import Budget
from edge_sa.runtime.config import Config, check_sources, completed, left_out
from edge_sa.runtime.engines.choice import open_backend
from edge_sa.runtime.explanation import Explainer
from edge_sa.runtime.links import enter_ros, open_configured_link
from edge_sa.runtime.live import LiveTicks
from edge_sa.runtime.loop import watch
from edge_sa.runtime.selfcheck import check_encoder
from edge_sa.runtime.service import units
from edge_sa.runtime.service.installed import pending_edit
from edge_sa.runtime.service.journal import journal
from edge_sa.runtime.service.slots import CONFIG, BundleSlots
from edge_sa.runtime.service.supervision import BAD_CONFIG, Supervision

if TYPE_CHECKING:
    from edge_sa.runtime.camera import Camera

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, metavar="BUNDLE")
    add_run_options(parser)
    parser.add_argument(
        "--service",
        action="store_true",
        help="as the installed service: outlast any faulty sensor, and exit to take up an update",
    )


@journal()
def main(args: argparse.Namespace) -> int:
    slots = BundleSlots(args.bundle)
    supervision = Supervision(slots if args.service else None)
    bundle = slots.open() if slots.stamp() else Bundle.open(args.bundle)
    if not args.config and slots.stamp() and (bundle.path / CONFIG).exists():
        args.config = bundle.path / CONFIG
    try:
        check_sources(bundle, config := read_config(args))
        enter_ros(config)
    except InputError as error:
        if not args.service:
            raise
        log.error("%s", error)
        return BAD_CONFIG
    supervision.config, config = config, completed(config, bundle.manifest)
    if args.service:
        if args.bundle == units.BUNDLES and (edited := pending_edit(supervision.config)):
            log.warning("%s", edited)
        config = replace(config, link=replace(config.link, wait=True))
    with closing(supervision):
        _run(bundle, config, supervision, args.service)
    return 0


def _run(bundle: Bundle, config: Config, supervision: Supervision, service: bool) -> None:
    with ExitStack() as stack:
        camera = _open_camera(config, needed=not (service and config.link.named))
        backend = stack.enter_context(closing(open_backend(bundle, config.engine)))
        relative, absent = bool(config.relative), left_out(bundle.manifest, config)
        if absent:
            log.info("going without %s, as configured", ", ".join(absent))
        if causes := config.levels:
            log.info("causes: %s", ", ".join(f"{name} = {to}" for name, to in causes.items()))
        if config.blackbox.enabled:
            tracer = Tracer(bundle, backend, relative, left_out=absent, causes=causes)
            monitor = tracer.monitor
        else:
            monitor = Monitor(
                bundle, relative=relative, left_out=absent, causes=causes, backend=backend
            )
        budget = Budget(config.realtime.deadline_ms / 1000)
        live = LiveTicks(monitor, camera, budget, persist=service)
        backend.start()
        realtime.enter(config.realtime, lambda: check_encoder(bundle, monitor))
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: live.stop())
        link = box = None
        if config.link.named:
            link = open_configured_link(
                config,
                bundle.manifest,
                camera=camera,
                on_odometry=live.wake,
                explain=Explainer(monitor),
            )
            stack.callback(link.close)
        if config.blackbox.enabled:
            box = stack.enter_context(closing(BlackBox(config.blackbox, tracer)))
        for verdict in watch(monitor, live.ticks(link), budget):
            if link:
                link.send(verdict)
            if box:
                box.add(verdict, live.frame)
            if supervision.attend(verdict, link):
                live.stop()
    log.info("%d of %d ticks missed the deadline", budget.missed, budget.ticks)


def _open_camera(config: Config, needed: bool) -> "Camera | None":
    if config.camera is None:
        return None
    try:
        from edge_sa.runtime.camera import Camera  # OpenCV is slow to import

        return Camera(config.camera)
    except (ImportError, InputError) as error:
        if needed:
            raise
        log.error("%s; going on without the camera", error)
        return None
