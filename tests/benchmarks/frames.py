"""Whole frames, memory and start-up, through the commands that users call."""

import json
import statistics
import subprocess
import sys
import time
from contextlib import closing
from itertools import islice

import cv2

from edge_sa.bundle import Bundle
from edge_sa.firmware_bridge.controller import Controller
from edge_sa.monitor import Monitor
from edge_sa.perception.backends import default_backend
from edge_sa.profiling.inputs import endless
from edge_sa.recording import Recording
from edge_sa.runtime.loop import recorded_ticks, watch
from edge_sa.runtime.machine import memory_mb
from edge_sa.values import Frame
from tests.benchmarks.figures import at_least, at_most, median_us
from tests.support import EDGE_SA

SIZE, ROUNDS = (640, 480), 7


def timed(*command):
    """The seconds and the peak megabytes of a command."""
    script = "import runpy, sys, atexit; from edge_sa.runtime.machine import memory_mb;"
    script += "atexit.register(lambda: print(memory_mb()['peak'])); runpy.run_module('edge_sa')"
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", script, *map(str, command)], capture_output=True, check=True
    )
    return time.perf_counter() - start, float(done.stdout.split()[-1])


def thesis_network():
    """Slavic's iCab VAE (Table I): 64x64 grey, three 3x3 layers each way, and a latent of 32."""
    from torch import nn

    from edge_sa.calibration.vision.onnx_export import to_onnx

    widths = [(1, 32), (32, 64), (64, 128)]
    down = [layer for a, b in widths for layer in (nn.Conv2d(a, b, 3, 2, 1), nn.ReLU())]
    up = [
        layer
        for a, b in widths[::-1]
        for layer in (nn.ReLU(), nn.ConvTranspose2d(b, a, 3, 2, 1, 1))
    ]
    middle = nn.Flatten(), nn.Linear(8192, 32), nn.Linear(32, 8192), nn.Unflatten(1, (128, 8, 8))
    return to_onnx(nn.Sequential(*down, *middle, *up, nn.Sigmoid()), {"x": (1, 1, 64, 64)}, ["y"])


def whole_frame(bundle, recording):
    runner = default_backend(thesis_network())
    cv2.setNumThreads(1)

    def plain(image):
        cv2.resize(image, (64, 64), interpolation=cv2.INTER_AREA)
        runner.run()

    # Frames are decoded between the timings, as in `profile`, so both sides find the same caches.
    stream = endless(Bundle.open(bundle), Recording(recording), SIZE)
    frames = ((sample.image,) for sample in stream if isinstance(sample, Frame))
    command = *EDGE_SA, "profile", bundle, recording, "--frame-size", "{}x{}".format(*SIZE)
    plains, results = [], []
    for _ in range(ROUNDS):  # in turns, and the best round of each side counts
        plains.append(median_us(plain, islice(frames, 2000), repeats=1))
        results.append(json.loads(subprocess.check_output([*command, "--json"])))
    theirs, result = min(plains), min(results, key=lambda result: result["frame"]["p50_us"])
    p50, p99 = result["frame"]["p50_us"], result["frame"]["p99_us"]
    stages = ", ".join(f"{name} {times['p50_us']:.0f}" for name, times in result["stages"].items())
    yield at_least(
        "whole frame: speed-up", 3, theirs / p50, f"{p50:.0f} against {theirs:.0f} µs; {stages}"
    )
    yield at_most("whole frame: p99 over median", 2, p99 / p50, f"p99 {p99:.0f} µs")


def endurance(bundle, ticks):
    """In a process of its own, which holds nothing but the runtime."""
    command = [sys.executable, "-m", __spec__.name, str(bundle), str(ticks)]
    early, late = map(float, subprocess.check_output(command).split())
    yield at_most(f"{ticks:,} ticks: MB resident", 150, late)
    yield at_most(f"{ticks:,} ticks: MB gained after the first tenth", 1, late - early)


def start_up(bundle, video):
    def first_verdict():
        with closing(Controller()) as controller:
            options = "--link", controller.port, "--protocol", "frames", "--camera", video
            start = time.perf_counter()
            with subprocess.Popen(
                [*EDGE_SA, "run", bundle, *options], stderr=subprocess.DEVNULL
            ) as run:
                while not controller.poll(0.002):
                    assert run.poll() is None
                    controller.greet(0)
                seconds = time.perf_counter() - start
                run.terminate()
        return seconds

    def imports():
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", "import numpy, cv2, onnxruntime"], check=True)
        return time.perf_counter() - start

    ours, theirs = map(
        statistics.median, zip(*((first_verdict(), imports()) for _ in range(9)), strict=True)
    )
    yield at_most(
        "start to first verdict, over the imports",
        2,
        ours / theirs,
        f"{ours:.3f} against {theirs:.3f} s",
    )


if __name__ == "__main__":
    bundle, count = Bundle.open(sys.argv[1]), int(sys.argv[2])
    ticks = recorded_ticks(endless(bundle, None, SIZE), bundle.manifest.tick_s)
    verdicts = watch(Monitor(bundle), ticks)
    for part in (count // 10, count - count // 10):
        for _ in islice(verdicts, part):
            pass
        print(memory_mb()["resident"])
