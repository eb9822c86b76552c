import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from pymavlink.dialects.v20 import common as mav

from edge_sa.cli import main
from edge_sa.cython_ext import INSTRUCTIONS
from edge_sa.demo import BUNDLE
from edge_sa.firmware_bridge.controller import Controller
from edge_sa.firmware_bridge.mavlink.packets import Scanner
from edge_sa.recording import write_recording
from edge_sa.runtime.service import checkup
from edge_sa.values import Channels, Engagement, Frame, Odometry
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


def test_an_old_library_fails_with_its_fix(doctor, monkeypatch):
    monkeypatch.setattr("onnxruntime.__version__", "1.9.0")
    status, output = doctor()
    assert status == 1
    assert "FAIL onnxruntime 1.9.0 is too old; pip install --upgrade onnxruntime" in output


def test_a_level_for_a_group_that_the_bundle_lacks_fails(doctor, tmp_path):
    (tmp_path / "edge-sa.toml").write_text('causes."channel:controls" = "off"')
    status, output = doctor(BUNDLE, "--config", tmp_path / "edge-sa.toml")
    assert status == 1 and "no such group; did you mean control?" in output


def test_a_missing_gpu_fails_only_where_it_is_asked_for(doctor, tmp_path):
    status, output = doctor()
    if "ok gpu" in output:
        pytest.skip("this machine has a GPU")
    assert status == 0
    assert re.search(r"note gpu networks run on the CPU: .*(install pycuda|driver)", output)
    (tmp_path / "c.toml").write_text('engine.backend = "tensorrt"')
    status, output = doctor("--config", tmp_path / "c.toml")
    assert (status, "FAIL gpu" in output) == (1, True)


@pytest.mark.parametrize(
    ("shape", "finding"),
    [
        ((48, 64, 3), r"ok camera 64x48 at [\d.]+ Hz"),
        ((36, 64, 3), "64x36 differ in shape from the learned 128x96; use the same camera mode"),
    ],
)
def test_a_camera_is_read_and_compared_with_the_bundle(doctor, tmp_path, shape, finding):
    write_recording(tmp_path, (Frame(n, np.zeros(shape, np.uint8)) for n in range(3)))
    assert re.search(finding, doctor(BUNDLE, "--camera", tmp_path / "video.mp4")[1])


def test_a_missing_camera_fails_with_its_fix(doctor):
    status, output = doctor("--camera", "/dev/v4l/by-id/absent")
    assert status == 1
    assert "there is no /dev/v4l/by-id/absent; check the cable" in output


def test_a_console_that_will_take_the_uart_at_boot_is_found(tmp_path, monkeypatch):
    wanted = tmp_path / "etc/systemd/system/multi-user.target.wants"
    wanted.mkdir(parents=True)
    (wanted / "nvgetty.service").symlink_to("/etc/systemd/system/nvgetty.service")
    (wanted / "serial-getty@ttyTCU0.service").touch()
    monkeypatch.setattr(checkup, "SYSTEM", tmp_path)
    ((mark, _, found),) = checkup.check_consoles("/dev/ttyTHS1")
    assert (mark, "`sudo systemctl disable --now nvgetty.service`" in found) == ("FAIL", True)
    assert [mark for mark, *_ in checkup.check_consoles("/dev/ttyACM0")] == ["note"]


def test_a_port_that_the_service_may_not_open_is_found(doctor, terminal, monkeypatch):
    options = "--link", terminal.port, "--seconds", 0
    Path(terminal.port).chmod(0o600)
    assert f"ok permissions {terminal.port}" in doctor(*options)[1]
    monkeypatch.setattr(checkup, "_has_service", lambda: True)
    assert f"FAIL permissions the user edge-sa can't open {terminal.port};" in doctor(*options)[1]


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
    [
        ("px4", "MAV_1_FORWARD", 0),
        ("copter", "SERIAL2_OPTIONS", 1025),
        ("rover", "MAV3_OPTIONS", 2),
    ],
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
    # PX4 announces a lost mission computer once its heartbeats end.
    assert any(m.get_type() == "HEARTBEAT" for m in heard) == (kind != "px4")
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
