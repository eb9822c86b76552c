import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from pymavlink.dialects.v20 import common as mav

from edge_sa.cli import main
from edge_sa.cython_ext import INSTRUCTIONS
from edge_sa.firmware_bridge.controller import Controller
from edge_sa.firmware_bridge.mavlink.packets import Scanner
from edge_sa.recording import write_recording
from edge_sa.values import Channels, Engagement, Odometry
from tests.firmware_bridge.autopilot import heartbeat, local, pack
from tests.firmware_bridge.support import Terminal, learn_bundle


@pytest.fixture
def doctor(capsys):
    def doctor(*argv, meanwhile=lambda: None):
        """Return the exit status and the output, with single spaces."""
        with ThreadPoolExecutor() as pool:
            running = pool.submit(main, ["doctor", "--seconds", "1", *map(str, argv)])
            while not running.done():
                meanwhile()
                time.sleep(0.02)
        meanwhile()
        return running.result(), re.sub(" +", " ", "".join(capsys.readouterr()))

    return doctor


@pytest.fixture
def terminal():
    with closing(Terminal()) as terminal:
        yield terminal


def test_versions_are_printed(doctor):
    status, output = doctor()
    assert status == 0
    assert f"ok numpy {np.__version__}\n" in output
    assert f"ok kernels {INSTRUCTIONS}\n" in output


def test_a_controller_is_described_and_gets_a_test_alert_but_no_verdict(doctor):
    reports = []
    with closing(Controller({"drive": ("speed",)})) as controller:

        def drive():
            t = time.monotonic()
            for reading in (Engagement(t, True), Channels(t, "drive", ("speed",), (1,))):
                controller.send(reading)
            controller.send(Odometry(t, 3, 4))
            reports.extend(controller.poll())

        options = "--link", controller.port, "--protocol", "frames", "--test-alert"
        status, output = doctor(*options, meanwhile=drive)
    assert (status, controller.test_alerts, reports) == (0, 1, [])
    assert re.search(r"ok odometry [\d.]+ Hz, \d+ ms old: at 3.00, 4.00", output)
    assert re.search(r"ok channels drive .*: speed", output)
    assert "ok engagement engaged" in output


@pytest.mark.parametrize(
    ("kind", "parameter", "value"),
    [("px4", "MAV_1_FORWARD", 0), ("copter", "SERIAL2_OPTIONS", 1025)],
)
def test_an_autopilot_is_checked_and_never_commanded(
    doctor, terminal, tmp_path, kind, parameter, value
):
    (tmp_path / "c.toml").write_text('link.actions.no_data.any = "land"')
    scanner, heard = Scanner(), []

    def fly():
        terminal.write(pack(heartbeat(kind)) + pack(local(int(time.monotonic() * 1000) % 2**32)))
        for message in scanner.feed(terminal.read()):
            heard.append(message)
            if message.get_type() == "PARAM_REQUEST_READ":
                name = message.param_id
                setting = value if name == parameter else 1
                terminal.write(
                    pack(mav.MAVLink_param_value_message(name.encode(), setting, 6, 1, 0))
                )

    options = "--link", terminal.port, "--config", tmp_path / "c.toml", "--test-alert"
    status, output = doctor(*options, meanwhile=fly)
    assert status == 0
    assert re.findall(r"note link (\w+) stops forwarding", output) == [parameter]
    assert {m.command for m in heard if m.get_type() == "COMMAND_LONG"} == {511}
    assert [m.text for m in heard if m.get_type() == "STATUSTEXT"] == [
        "edge-sa: TEST alert, nothing is wrong"
    ]


@pytest.mark.parametrize(
    ("sent", "finding"),
    [
        (b"", "FAIL link nothing arrived"),
        (b"login: ", "bytes, but no mavlink peer; check --baud and --protocol"),
        (pack(heartbeat()), "FAIL odometry none arrived"),
    ],
    ids=["silence", "noise", "no position"],
)
def test_a_link_that_gives_nothing_says_why(doctor, terminal, sent, finding):
    status, output = doctor("--link", terminal.port, meanwhile=lambda: terminal.write(sent))
    assert status == 1
    assert finding in output


def test_a_missing_port_fails_and_a_test_alert_needs_one(doctor, tmp_path):
    status, output = doctor("--link", tmp_path / "ttyACM0")
    assert status == 1
    assert f"FAIL link {tmp_path}/ttyACM0: no such port" in output
    assert doctor("--test-alert") == (
        2,
        "edge-sa: --test-alert needs --link PORT, or link.port in the configuration\n",
    )


def test_a_bundle_is_checked_against_itself_and_against_the_link(doctor, tmp_path):
    samples = []
    for t in np.arange(0, 90, 0.1):
        samples.append(Odometry(t, 10 * np.cos(t / 3), 10 * np.sin(t / 3)))
        samples.append(Channels(t, "drive", ("speed",), (3 + np.sin(t),)))
    write_recording(tmp_path / "laps", samples)
    bundle = learn_bundle(tmp_path / "laps", tmp_path)
    with closing(Controller()) as controller:
        options = "--link", controller.port, "--protocol", "frames"
        status, output = doctor(
            bundle, *options, meanwhile=lambda: controller.send(Odometry(time.monotonic(), 0, 0))
        )
    assert status == 1
    assert f"ok bundle {bundle} reproduces its samples" in output
    assert re.findall(r"FAIL (.*) none arrived", output) == ["channels drive"]

    (bundle / "tables.bin").write_bytes(b"")
    status, output = doctor(bundle)
    assert status == 1
    assert f"FAIL bundle {bundle}/tables.bin" in output
