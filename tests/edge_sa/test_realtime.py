"""The deadline, the real-time policy and `profile`. No test here depends on how fast it runs."""

import json
import os
import subprocess
import sys
from itertools import groupby

import pytest

from edge_sa.demo import BUNDLE
from edge_sa.runtime.budget import Budget
from edge_sa.values import Shed
from tests.support import EDGE_SA


def shed_levels(latencies, delay_s=0.0):
    """The level after each tick, at 10 ticks a second and a deadline of 0.1 s."""
    now = 0.0
    budget, levels = Budget(0.1, lambda: now), []
    budget.delay_s = delay_s
    for latency in latencies:
        now += 0.1
        budget.finish(now - latency)
        levels.append(budget.shed)
    return budget, levels


def test_work_is_shed_in_order_and_comes_back_in_order():
    budget, levels = shed_levels([0.01] * 5 + [0.09] * 6 + [0.2] * 4 + [0.01] * 70)
    assert [level for level, _ in groupby(levels)] == [0, 1, 2, 3, 2, 1, 0]
    assert (budget.ticks, budget.missed) == (85, 4)


def test_a_lone_late_tick_sheds_nothing():
    assert set(shed_levels(([0.3] + [0.01] * 30) * 3)[1]) == {Shed.NOTHING}


def test_a_cameras_delay_misses_the_deadline_but_only_slow_work_is_shed():
    budget, levels = shed_levels([0.16] * 30 + [0.24] * 2 + [0.16] * 30, delay_s=0.15)
    assert [level for level, _ in groupby(levels)] == [0, 1, 0]
    assert budget.missed == 62


def test_work_that_is_steadily_slow_but_in_time_gets_back_what_a_burst_shed():
    levels = shed_levels([0.2] * 6 + [0.06] * 310)[1]
    assert [level for level, _ in groupby(levels)] == [0, 1, 2, 3, 2, 1, 0]


def test_every_other_frame_goes_last():
    for late, wanted in ((4, 10), (6, 5)):
        budget, _ = shed_levels([1.0] * late)
        assert sum(budget.wants_frame() for _ in range(10)) == wanted


def python(script):
    """The policy changes a whole process, so each check has its own."""
    prelude = "import gc, os, resource; from edge_sa.runtime.realtime import *\n"
    return subprocess.run([sys.executable, "-c", prelude + script], capture_output=True, text=True)


def test_the_policy_warms_up_freezes_and_pins():
    core = min(os.sched_getaffinity(0))
    done = python(
        f"enter(RealtimeSettings(core={core}), lambda: print('warm'))\n"
        "print(gc.get_freeze_count() > 0, os.sched_getaffinity(0))"
    )
    assert done.stdout.split() == ["warm", "True", f"{{{core}}}"]


def test_what_the_system_refuses_is_said_and_survived():
    done = python(
        "for limit in resource.RLIMIT_MEMLOCK, resource.RLIMIT_RTPRIO:\n"
        "    resource.setrlimit(limit, (0, 0))\n"
        "os.getuid() or os.setuid(65534)\n"
        "enter(RealtimeSettings(core=4000, priority=10), int); step_back(); print('running')"
    )
    assert done.stdout == "running\n"
    wishes = [line.partition(" (")[0] for line in done.stderr.splitlines()]
    assert wishes == [
        f"could not {w}" for w in ("pin to core 4000", "raise the priority", "lock memory")
    ]


def profile(*arguments):
    command = [*EDGE_SA, "profile", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.realtime
def test_profile_reports_each_stage_and_plots(tmp_path):
    plot = tmp_path / "times.png"
    done = profile(
        BUNDLE, "--json", "--ticks", 150, "--frame-size", "640x480", "--plot", plot, "--load", 1
    )
    result = json.loads(done.stdout)
    assert list(result["stages"]) == ["resize", "encoder", "filters", "decoder", "link"]
    assert result["networks"]["encoder.onnx"]["chosen"] in ("onnxruntime", "tensorrt")
    assert 0 < result["blackbox"]["p50_us"] < result["blackbox"]["max_us"]
    frame = result["frame"]
    assert 0 < frame["p50_us"] <= frame["p99_us"] <= frame["p99.9_us"] <= frame["max_us"]
    assert (result["ticks"], result["shed"], result["memory_mb"]["resident"] > 0) == (150, 0, True)
    assert plot.read_bytes().startswith(b"\x89PNG")


@pytest.mark.realtime
def test_a_missed_budget_sheds_when_paced_and_fails(bundle_path, laps):
    done = profile(bundle_path, laps, "--paced", "--ticks", 8, "--budget", 1e-6)
    assert done.returncode == 1
    assert "8 ticks missed the deadline of 1e-06 ms; 6 shed work" in done.stdout
    assert profile(bundle_path, "--ticks", 8, "--budget", 1e6).returncode == 0


@pytest.mark.parametrize("key", ["deadline_ms = 0", "priority = 100", "core = -1"])
def test_a_bad_setting_is_named(key, tmp_path, refusal):
    (tmp_path / "c.toml").write_text(f"[realtime]\n{key}\n")
    assert f"realtime.{key.split()[0]}" in refusal(
        "profile", BUNDLE, "--config", tmp_path / "c.toml"
    )
