"""The monitor as systemd runs it: the unit's own command, and a real notification socket."""

import logging
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from edge_sa.cli import main
from edge_sa.demo import BUNDLE
from edge_sa.firmware_bridge import LinkSettings
from edge_sa.firmware_bridge.controller import Controller
from edge_sa.runtime.config import Config
from edge_sa.runtime.service import journal, supervision, units
from edge_sa.runtime.service.slots import BundleSlots
from edge_sa.runtime.service.supervision import Supervision
from edge_sa.values import Engagement, Odometry, Verdict
from tests.firmware_bridge.support import ROOT
from tests.support import service_command

PATIENCE_S = 30
STOP_S = 3  # one second is required, and a busy machine gets room


@pytest.fixture
def manager(request, monkeypatch, tmp_path_factory):
    """systemd's end of the socket."""
    abstract = getattr(request, "param", False)
    name = f"@edge-sa-test-{os.getpid()}" if abstract else str(tmp_path_factory.mktemp("n") / "s")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(name.replace("@", "\0", abstract))
        listener.setblocking(False)
        monkeypatch.setenv("NOTIFY_SOCKET", name)
        monkeypatch.setenv("WATCHDOG_USEC", "800000")
        yield listener


def heard(manager):
    lines = []
    with suppress(BlockingIOError):
        while True:
            lines += manager.recv(4096).decode().splitlines()
    return lines


@pytest.fixture
def service(tmp_path):
    def start(*options, edit=str):
        assert main(["install", str(BUNDLE), "--root", str(tmp_path), *map(str, options)]) == 0
        config = tmp_path / units.BUNDLES.relative_to("/") / "current/edge-sa.toml"
        config.write_text(edit(config.read_text()))
        process = subprocess.Popen(service_command(tmp_path), stderr=subprocess.PIPE, text=True)
        stack.enter_context(process)
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        yield start


def until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_without_its_sensors_it_is_ready_pings_opens_no_socket_and_stops_at_once(
    service, manager, tmp_path
):
    process, lines = service("--link", tmp_path / "late", "--camera", "/dev/v4l/absent"), []
    until(lambda: lines.extend(heard(manager)) or lines.count("WATCHDOG=1") >= 3)
    assert (lines[0], lines.count("READY=1")) == ("READY=1", 1)
    assert "STATUS=starting stale:odometry stale:camera" in lines[2]
    sockets = "".join(Path(f"/proc/net/{kind}").read_text() for kind in ("tcp", "udp")).split()
    for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            assert str(descriptor.readlink()).removeprefix("socket:[")[:-1] not in sockets
    process.terminate()
    assert (process.wait(STOP_S), heard(manager)[-1]) == (0, "STOPPING=1")
    assert re.search(r"no such port.*waiting for it", log := process.stderr.read())
    assert log.count("there is no /dev/v4l/absent") == 1


def test_an_update_waits_for_standby_and_a_broken_camera_stops_nothing(service, tmp_path):
    with closing(Controller()) as controller:
        options = "--link", controller.port, "--protocol", "frames"
        process, reports = service(*options, "--camera", "misspelt ! appsink"), []

        def drive(engaged):
            controller.send(Engagement(time.monotonic(), engaged))
            controller.send(Odometry(time.monotonic(), 0, 0))
            reports.extend(controller.poll())

        until(lambda: drive(True) or reports)
        assert main(["install", "--root", str(tmp_path), "--baud", "9600"]) == 0
        until(lambda: drive(True) or len(reports) > 15)
        assert process.poll() is None
        until(lambda: drive(False) or process.poll() is not None)
    assert (process.returncode, reports[-1].state) == (0, "standby")
    expected = "without the camera", "update is waiting", "standby", "restarting for the update"
    assert re.search(".*".join(expected), process.stderr.read(), re.S)


def test_a_bad_configuration_ends_it_for_good(service, manager):
    process = service("--link", "/dev/ttyTHS1", edit=lambda text: text.replace("#baud", "buad"))
    assert (process.wait(PATIENCE_S), heard(manager)) == (78, [])
    assert process.stderr.read().endswith("unknown key link.buad; did you mean baud?\n")


def verdict(state):
    return Verdict(0, state, 0, "", (), 0, 0, 0, {})


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(supervision, "monotonic", lambda: clock.now)
    return clock


@pytest.mark.parametrize("manager", [True], indirect=True)
def test_pings_come_from_verdicts_alone_at_a_quarter_of_the_period(manager, clock):
    watcher = Supervision()
    assert heard(manager) == []
    for tick in range(16):
        clock.now = tick / 16
        watcher.attend(verdict("normal"), None)
    assert heard(manager) == ["READY=1", *["WATCHDOG=1", "STATUS=normal"] * 4]
    for clock.now in range(2, 2000):  # a manager that has stopped reading does not block the loop
        watcher.attend(verdict("normal"), None)


@pytest.mark.parametrize(
    ("states", "talking", "restarts"),
    [
        (["normal", "alarm", "no_data", "starting"] * 3, True, False),
        (["standby", "standby", "normal"] * 4, True, False),
        (["standby"] * 12, False, False),
        (["normal"] + ["standby"] * 3, True, True),
    ],
    ids=["engaged", "short stops", "a silent controller", "parked"],
)
def test_only_a_vehicle_that_says_it_stands_by_is_updated(
    tmp_path, clock, states, talking, restarts
):
    watcher, link, answers = (
        Supervision(BundleSlots(tmp_path)),
        SimpleNamespace(bytes_received=0, is_open=True, peer="a cart"),
        [],
    )
    (tmp_path / "current").symlink_to("bundle-2")
    for clock.now, state in enumerate(states):
        link.bytes_received += talking
        answers.append(watcher.attend(verdict(state), link))
    assert answers == [False] * (len(states) - 1) + [restarts]


@pytest.mark.parametrize(
    ("is_open", "peer", "baud", "restarts"),
    [(False, "a cart", 9600, True), (True, "", 19200, True), (True, "", 9600, False)],
    ids=["the adapter is gone", "the update mends the link", "it may only listen"],
)
def test_an_update_does_not_wait_for_a_controller_that_it_cannot_hear(
    tmp_path, clock, is_open, peer, baud, restarts
):
    watcher = Supervision(BundleSlots(tmp_path))
    watcher.config = Config(link=LinkSettings("/dev/ttyUSB0", baud=9600))
    (tmp_path / "current").symlink_to(".")
    (tmp_path / "edge-sa.toml").write_text(f'link = {{ port = "/dev/ttyUSB0", baud = {baud} }}')
    link = SimpleNamespace(bytes_received=0, is_open=is_open, peer=peer)
    answers = [watcher.attend(verdict("no_data"), link) for clock.now in range(3)]
    assert answers == [False, False, restarts]


def test_the_log_and_the_status_show_every_cause_and_lost_sensor(manager, clock, caplog):
    caplog.set_level(logging.INFO)
    watcher, blurred = Supervision(), verdict("alarm")._replace(cause="camera_fault")
    worse = blurred._replace(causes=("camera_fault", "wrong_way", "sensor_lost"), lost=("heading",))
    for clock.now, latest in enumerate([blurred, worse]):
        watcher.attend(latest, None)
    line = "alarm camera_fault wrong_way sensor_lost lost:heading"
    assert caplog.messages == ["alarm camera_fault", line]
    assert heard(manager)[-1] == f"STATUS={line}"


def test_a_page_or_a_style_that_flickers_is_named_once_in_five_seconds(clock, caplog):
    caplog.set_level(logging.INFO)
    watcher = Supervision()
    for tick in range(100):
        clock.now, page = tick / 10, ("base", "yard")[tick % 2]
        state = "alarm" if tick == 99 else "normal"
        watcher.attend(verdict(state)._replace(page=page, style="drowsy" * (tick > 20)), None)
    assert caplog.messages == [
        "normal page:base",
        "normal page:yard",
        "normal page:yard style:drowsy",
        "alarm page:yard style:drowsy",
    ]


def test_so_is_a_glitch(clock, caplog):
    caplog.set_level(logging.INFO)
    watcher = Supervision()
    for tick in range(40):
        clock.now = tick / 10
        watcher.attend(verdict("normal")._replace(health=("glitch",) * (tick % 2)), None)
    assert caplog.messages == ["normal", "normal glitch"]


def test_the_log_has_priorities_and_a_bounded_rate(capfd, monkeypatch):
    status, now = os.fstat(sys.stderr.fileno()), 0
    monkeypatch.setenv("JOURNAL_STREAM", f"{status.st_dev}:{status.st_ino}")
    log = logging.Logger("test")
    log.addHandler(journal.Journal(lambda: now))
    for now in [0] * 100 + [2]:
        log.warning("at %d\ns", now)
    log.error("another")
    assert capfd.readouterr().err.splitlines() == [
        *["<4>at 0 s"] * 20,
        "<4>at 2 s (80 such lines were left out)",
        "<3>another",
    ]


def test_nothing_on_board_reads_the_date():
    wall_clock = re.compile(r"\btime\.time(_ns)?\(|\.(utc)?now\(|\bCLOCK_REALTIME|\bstrftime\(")
    paths = [*(ROOT / "edge_sa").rglob("*.py"), *(ROOT / "firmware_bridge").rglob("*.py")]
    found = [path for path in paths if wall_clock.search(path.read_text())]
    assert found == [ROOT / "firmware_bridge/ros/link.py"]  # for the stamps of what it publishes
