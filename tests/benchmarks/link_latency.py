"""Time from the last byte of odometry in to the first byte of the verdict out.

    python -m tests.benchmarks.link_latency BUNDLE [--protocol frames|mavlink] [--seconds 30]

It drives the real `edge-sa run`, without a camera, over a pseudo-terminal. The time covers the
drain thread, the loop, the monitor and both trips through the terminal, but no wire. MAVLink
reports the score at up to 5 Hz, so only the ticks that send it are timed.
"""

import argparse
import math
import select
import subprocess
import sys
import time
from contextlib import closing

import numpy as np

from edge_sa.bundle import Bundle
from edge_sa.firmware_bridge import messages
from edge_sa.firmware_bridge.framing import Deframer
from edge_sa.firmware_bridge.mavlink.packets import Scanner
from edge_sa.firmware_bridge.messages import Kind
from edge_sa.values import Odometry
from tests.firmware_bridge import autopilot
from tests.firmware_bridge.support import PATIENCE_S, Terminal

WARM_UP_S = 3.0
RADIUS_M = 10.0


class Frames:
    def __init__(self, manifest):
        self._groups, self._deframer = list(enumerate(manifest.channels.items())), Deframer()

    def preamble(self, t):
        packets = [messages.encode(Kind.HELLO, messages.VERSION)]
        for number, (group, names) in self._groups:
            packets.append(messages.encode_group(number, group, names))
            packets.append(messages.encode_channels(t, number, (0.0,) * len(names)))
        return b"".join(packets)

    def odometry(self, sample):
        return messages.encode_odometry(sample)

    def has_verdict(self, data):
        return any(body[0] == Kind.VERDICT for body in self._deframer.feed(data))


class Mavlink:
    def __init__(self, manifest):
        self._origin, self._scanner = manifest.odometry.geo_origin, Scanner()

    def preamble(self, t):
        packets = [autopilot.heartbeat()]
        if self._origin:
            place = (
                round(v * scale) for v, scale in zip(self._origin, (1e7, 1e7, 1e3), strict=True)
            )
            packets.append(autopilot.mav.MAVLink_gps_global_origin_message(*place))
        return b"".join(map(autopilot.pack, packets))

    def odometry(self, sample):
        ms, velocity = round(sample.t * 1000), (sample.vy, sample.vx, 0)
        return autopilot.pack(autopilot.local(ms, sample.y, sample.x, 0, velocity))

    def has_verdict(self, data):
        return any(m.get_type() == "NAMED_VALUE_FLOAT" for m in self._scanner.feed(data))


def circle(t, info):
    angle = info.speed * t / RADIUS_M
    east, north = math.cos(angle), math.sin(angle)
    x, y = info.centre[0] + RADIUS_M * east, info.centre[1] + RADIUS_M * north
    return Odometry(t, x, y, 0, angle + math.pi / 2, -info.speed * north, info.speed * east, 0)


def measure(terminal, peer, manifest, seconds):
    """Return the delay of each answer, in seconds."""
    start, tick_s, delays, ready = time.monotonic(), manifest.tick_s, [], None
    while (t := time.monotonic() - start) < (PATIENCE_S if ready is None else ready + seconds):
        terminal.write(peer.preamble(t))
        time.sleep(tick_s - t % tick_s)
        if peer.has_verdict(terminal.read()) and ready is None:
            ready = t + WARM_UP_S
        packet = peer.odometry(circle(time.monotonic() - start, manifest.odometry))
        sent = time.perf_counter()
        terminal.write(packet)
        select.select([terminal.fd], [], [], tick_s / 2)
        delay = time.perf_counter() - sent
        if peer.has_verdict(terminal.read()):
            ready = t + WARM_UP_S if ready is None else ready
            delays += [delay] * (t > ready)
    return delays


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("bundle")
    parser.add_argument("--protocol", choices=("frames", "mavlink"), default="frames")
    parser.add_argument("--seconds", type=float, default=30.0)
    args = parser.parse_args()
    manifest = Bundle.open(args.bundle).manifest
    if not manifest.odometry:
        sys.exit(f"{args.bundle}: was learned without odometry")
    peer = (Frames if args.protocol == "frames" else Mavlink)(manifest)
    with closing(Terminal()) as terminal:
        options = "--link", terminal.port, "--protocol", args.protocol
        command = [sys.executable, "-m", "edge_sa", "run", args.bundle, *options]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as monitor:
            try:
                delays = measure(terminal, peer, manifest, args.seconds)
            finally:
                monitor.terminate()
                log = monitor.communicate()[1]
    if not delays:
        sys.exit(f"no verdict followed the odometry\n{log}")
    p50, p99, worst = np.percentile(delays, (50, 99, 100)) * 1e6
    print(
        f"{args.protocol}: odometry in to verdict out, {len(delays)} of "
        f"{round(args.seconds / manifest.tick_s)} ticks: "
        f"p50 {p50:.0f} us, p99 {p99:.0f} us, max {worst:.0f} us"
    )


if __name__ == "__main__":
    main()
