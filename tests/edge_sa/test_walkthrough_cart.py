"""The commands of docs/walkthrough-cart.md, against a simulated cart with wheel odometry."""

import io
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, redirect_stderr, redirect_stdout
from functools import partial
from types import SimpleNamespace

import pytest

from edge_sa.bundle import Bundle
from edge_sa.cli import main
from edge_sa.firmware_bridge.controller import Controller
from edge_sa.recording import Recording, write_recording
from edge_sa.simulator import Drive, Event
from edge_sa.values import Channels, Engagement, Odometry
from tests.firmware_bridge.support import PATIENCE_S, play, record_at_speed
from tests.support import commands_of, first_live_alarm, service_command

TURN_S = 56  # after two laps

pytestmark = pytest.mark.realtime


def power_up(seconds, seed, *events):
    """What the example sketch sends: odometry that starts anywhere, and no channels."""
    drive = Drive("cart", seconds, seed, events, camera=False, start=seed / 3, frame="relative")
    return [reading for reading in drive.stream() if not isinstance(reading, Channels)]


DRIVES = {
    **{f"day{day}": partial(power_up, 85, day) for day in (1, 2, 3)},
    "trial": partial(power_up, TURN_S + 15, 4, Event("uturn", TURN_S, 15)),
}


def stand(controller, until):
    """Send a parked cart's readings in real time, and return the verdicts that come."""
    reports, deadline = [], time.monotonic() + PATIENCE_S
    while not until(reports):
        assert time.monotonic() < deadline
        controller.send(Engagement(time.monotonic(), False))
        controller.send(Odometry(time.monotonic(), 0, 0))
        time.sleep(0.1)
        reports += controller.poll()
    return reports


def run(words, controller):
    if words[0] == "record":
        readings = DRIVES[words[words.index("-o") + 1]]()
        record_at_speed(words, partial(play, controller, readings))
    elif words[0] == "doctor":
        with ThreadPoolExecutor(1) as pool:
            status = pool.submit(main, words)
            stand(controller, lambda _: status.done())
        assert status.result() == 0
    else:
        assert main([*words, "--root", "image"] if words[0] == "install" else words) == 0


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    """The page has been followed as far as `install`."""
    folder, said = tmp_path_factory.mktemp("cart"), {}
    (folder / "image").mkdir()
    with closing(Controller()) as controller, pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for words in commands_of("walkthrough-cart.md"):
            with redirect_stdout(output := io.StringIO()), redirect_stderr(output):
                run([word.replace("/dev/ttyACM0", controller.port) for word in words], controller)
            said[words[0]] = output.getvalue()
        yield SimpleNamespace(folder=folder, said=said, controller=controller)


def test_three_power_ups_teach_the_route_and_the_trial_shows_the_wrong_way(followed):
    assert followed.controller.test_alerts == 1
    assert "relative coordinates" in followed.said["inspect"]
    assert Bundle.open(followed.folder / "bundle").manifest.odometry.route
    alarms = re.findall(r"alarm from ([\d.]+) s(.*)", followed.said["replay"])
    assert min(float(start) for start, _ in alarms) > TURN_S
    assert any("wrong_way" in rest for _, rest in alarms)


def test_the_installed_service_stands_by_and_then_calls_for_the_brake_on_a_stop(followed):
    controller, reports = followed.controller, []
    command = service_command(followed.folder / "image")
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as service:
        try:
            stand(controller, lambda heard: heard and heard[-1].state == "standby")
            start = time.monotonic()
            for reading in power_up(PATIENCE_S, 5, Event("stop", 3, PATIENCE_S)):
                time.sleep(max(0, start + reading.t - time.monotonic()))
                controller.send(reading._replace(t=start + reading.t))
                reports += controller.poll()
                if reports and reports[-1].state == "alarm" and "speed" in reports[-1].causes:
                    break
        finally:
            service.terminate()
        log = service.stderr.read()
    assert re.search(r"standby.*alarm [^\n]*speed", log, re.S)
    assert (reports[-1].state, reading.t > 3, service.returncode) == ("alarm", True, 0)


def test_run_finds_the_route_after_a_fourth_power_up_and_signals_the_wrong_way(followed):
    write_recording(path := followed.folder / "fourth", power_up(50, 6, Event("uturn", 30, 20)))
    report = first_live_alarm(followed.folder / "bundle", Recording(path), "wrong_way")
    assert "unlocated" not in report.health
