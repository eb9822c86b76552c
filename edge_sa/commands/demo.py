"""`edge-sa demo`: the cart's clock runs as fast as the loop can answer."""

import argparse
import time
from collections.abc import Iterator
from contextlib import closing
from statistics import median

from edge_sa.bundle import Bundle
from edge_sa.cython_ext import INSTRUCTIONS
from edge_sa.demo import BUNDLE, EVENTFUL_DRIVE
from edge_sa.estimation.inputs import Sample
from edge_sa.firmware_bridge import LinkSettings, open_link
from edge_sa.firmware_bridge.controller import Controller
from edge_sa.firmware_bridge.link import WireLink
from edge_sa.firmware_bridge.messages import reasons
from edge_sa.monitor import Monitor
from edge_sa.runtime.loop import recorded_ticks, watch
from edge_sa.values import Frame

PATIENCE_S = 5.0  # for bytes to cross the pseudo-terminal
STORIES = {
    "stop": "the cart stops where it never did",
    "obstacle": "something unfamiliar comes into view",
    "swerve": "the cart swerves",
    "covered": "the lens is covered",
    "uturn": "the cart turns round and drives back",
    "jump": "the reported position jumps",
}


class Cart:
    """Sends its odometry and channels through the stand-in controller, and keeps its frames."""

    def __init__(self, controller: Controller) -> None:
        self.t = self.handed_over = 0.0
        self._controller = controller

    def ticks(self, link: WireLink, tick_s: float) -> Iterator[tuple[float, list[Sample]]]:
        for self.t, samples in recorded_ticks(EVENTFUL_DRIVE.stream(), tick_s):
            frames = [sample for sample in samples if isinstance(sample, Frame)]
            for sample in samples:
                if not isinstance(sample, Frame):
                    self._controller.send(sample)
            deadline = time.monotonic() + PATIENCE_S
            while link.bytes_received < self._controller.bytes_sent and time.monotonic() < deadline:
                time.sleep(1e-4)
            self.handed_over = time.perf_counter()
            yield self.t, [*link.receive(), *frames]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """There are none."""


def main(args: argparse.Namespace) -> None:
    bundle = Bundle.open(BUNDLE)
    manifest, events, times = bundle.manifest, list(EVENTFUL_DRIVE.events), []
    heard: set[str] = set()
    with closing(Controller(manifest.channels)) as controller:
        print(f"A simulated cart laps a courtyard. Its controller listens on {controller.port}.\n")
        cart, settings = Cart(controller), LinkSettings(controller.port, "frames")
        with closing(open_link(settings, channels=manifest.channels, clock=lambda: cart.t)) as link:
            for verdict in watch(Monitor(bundle), cart.ticks(link, manifest.tick_s)):
                link.send(verdict)
                times.append(1e6 * (time.perf_counter() - cart.handed_over))
                if events and verdict.t >= events[0].start:
                    print(f"{verdict.t:6.1f} s  {STORIES[events.pop(0).kind]}")
                for report in controller.poll(PATIENCE_S if link.peer else 0):
                    causes = sorted(reasons(report), key=lambda cause: cause != report.cause)
                    if report.state == "alarm" and not heard.issuperset(causes):
                        heard.update(causes)
                        print(
                            f"{verdict.t:6.1f} s      controller hears ALARM: {' '.join(causes)} "
                            f"(verdict {report.sequence}, frame took {times[-1]:.0f} us)"
                        )
                    elif report.state == "normal" and heard:
                        heard.clear()
                        print(f"{verdict.t:6.1f} s      controller hears normal")
    print(
        f"\n{len(times)} frames, from image to verdict on the wire: median {median(times):.0f} us, "
        f"slowest {max(times):.0f} us, on {INSTRUCTIONS} kernels"
    )
