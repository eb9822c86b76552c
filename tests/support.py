"""Driving a monitor with simulated samples."""

import re
import shlex
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from edge_sa.calibration.evaluation import score
from edge_sa.firmware_bridge.controller import Controller
from edge_sa.monitor import Monitor
from edge_sa.runtime.loop import recorded_ticks, watch
from edge_sa.runtime.service import units

FORMAT1 = Path(__file__).parent / "export/format1"  # from the simulator, and never made again
EDGE_SA = [sys.executable, "-m", "edge_sa"]


def verdicts(bundle, stream, **options):
    ticks = recorded_ticks(stream, bundle.manifest.tick_s)
    return list(watch(Monitor(bundle, **options), ticks))


def scored(bundle, drive, **options):
    return score(verdicts(bundle, drive.stream(), **options), drive.labels())


def between(found, start, end):
    chosen = [verdict for verdict in found if start <= verdict.t <= end]
    assert chosen
    return chosen


def states(found):
    return {verdict.state for verdict in found}


def changed(stream, kind, change):
    """Apply `change` to the samples of one kind; those for which it gives None are dropped."""
    return filter(None, (change(s) if isinstance(s, kind) else s for s in stream))


def after(start, change):
    return lambda sample: change(sample) if sample.t > start else sample


def with_values(**values):
    def change(s):
        return s._replace(values=tuple(map(values.get, s.names, s.values)))

    return change


def with_manifest(bundle, **fields):
    return replace(bundle, manifest=replace(bundle.manifest, **fields))


def causes(found):
    return {cause for verdict in found for cause in verdict.causes}


def summary(found):
    return {(verdict.state, verdict.causes, verdict.lost) for verdict in found}


def commands_of(page):
    """The arguments of each `edge-sa` command on a page of the manual."""
    text = (Path(__file__).parents[1] / "docs" / page).read_text()
    blocks = "".join(re.findall(r"^```sh\n(.*?)^```", text, re.M | re.S))
    return [shlex.split(line) for line in re.findall(r"^(?:sudo )?edge-sa (.*)", blocks, re.M)]


def service_command(root):
    """The command of the unit that `install --root` wrote, with its paths inside that root."""
    unit = (root / units.UNIT.relative_to("/")).read_text()
    python, *words = shlex.split(re.search(r"^ExecStart=(.*)", unit, re.M)[1])
    return [python, *(f"{root}{word}" if word.startswith("/") else word for word in words)]


def first_live_alarm(bundle, recording, cause, *options):
    """Play a recording in real time to `edge-sa run`, until its controller hears this alarm."""
    reports = []
    with closing(Controller(recording.channels)) as controller:
        command = [*EDGE_SA, "run", bundle, "--link", controller.port, "--protocol", "frames"]
        with subprocess.Popen([*command, *options]) as process:
            try:
                assert controller.poll(60)
                start = time.monotonic()
                for reading in recording.stream(camera=False):
                    time.sleep(max(0, start + reading.t - time.monotonic()))
                    controller.send(reading)
                    reports += controller.poll()
                    if reports and (reports[-1].state, reports[-1].cause) == ("alarm", cause):
                        break
            finally:
                process.terminate()
    assert (reports[-1].state, reports[-1].cause, process.returncode) == ("alarm", cause, 0)
    assert [r.sequence - reports[0].sequence for r in reports] == list(range(len(reports)))
    return reports[-1]
