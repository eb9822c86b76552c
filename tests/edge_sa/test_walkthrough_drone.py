"""The commands of docs/walkthrough-drone.md, against a simulated drone that speaks MAVLink."""

import io
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, redirect_stderr, redirect_stdout
from math import cos, pi, radians
from types import SimpleNamespace

import pytest
from pymavlink.dialects.v20 import common as mav

from edge_sa.bundle import Bundle
from edge_sa.cli import main
from edge_sa.simulator import Drive, Event
from edge_sa.values import Odometry
from tests.firmware_bridge.autopilot import attitude, fix, heartbeat, local, pack
from tests.firmware_bridge.support import PATIENCE_S, Terminal
from tests.support import commands_of, service_command

LATITUDE, LONGITUDE, ALTITUDE = 47.0, 8.0, 400.0
METRES_PER_DEGREE = 111_319.5

pytestmark = pytest.mark.realtime


def telemetry(seconds, seed, *events, armed=True, boot_s=60.0):
    """Each time and its packets. The autopilot's origin lies elsewhere for each seed."""
    drive = Drive("drone", seconds, seed, events, camera=False)
    for n, pose in enumerate(s for s in drive.stream() if isinstance(s, Odometry)):
        ms, velocity = round(1000 * (boot_s + pose.t)), (pose.vy, pose.vx, -pose.vz)
        latitude = LATITUDE + pose.y / METRES_PER_DEGREE
        longitude = LONGITUDE + pose.x / METRES_PER_DEGREE / cos(radians(LATITUDE))
        messages = [heartbeat(armed=armed)] * (n % 10 == 0) + [
            attitude(ms, yaw=(1.5 * pi - pose.yaw) % (2 * pi) - pi),
            local(ms, pose.y + 3 * seed, pose.x - 2 * seed, -pose.z, velocity),
            fix(ms, latitude, longitude, ALTITUDE + pose.z),
        ]
        yield pose.t, [pack(message) for message in messages]


def fly(terminal, flight, until):
    """Play a flight in real time, and return the texts that an autopilot would forward."""
    parser, texts, start = mav.MAVLink(None), [], time.monotonic()
    for t, packets in flight:
        time.sleep(max(0, start + t - time.monotonic()))
        terminal.write(b"".join(packets))
        heard = parser.parse_buffer(terminal.read()) or []
        texts += [message.text for message in heard if message.get_type() == "STATUSTEXT"]
        if until(texts):
            break
    return texts


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    """The page has been followed as far as `install`."""
    folder, said, texts = tmp_path_factory.mktemp("drone"), {}, []
    (folder / "image").mkdir()
    for seed in (1, 2, 3, 4):
        records = (bytes(8) + packet for _, packets in telemetry(60, seed) for packet in packets)
        (folder / f"flight{seed}.tlog").write_bytes(b"".join(records))
    with closing(Terminal()) as terminal, pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for command in commands_of("walkthrough-drone.md"):
            words = [word.replace("/dev/ttyTHS1", terminal.port) for word in command]
            words += ["--root", "image"] * (words[0] == "install")
            output = io.StringIO()
            with redirect_stdout(output), redirect_stderr(output), ThreadPoolExecutor(1) as pool:
                status = pool.submit(main, words)
                if words[0] == "doctor":
                    disarmed = telemetry(PATIENCE_S, 5, armed=False)
                    texts = fly(terminal, disarmed, lambda _, status=status: status.done())
            assert status.result() == 0, output.getvalue()
            said[words[0]] = output.getvalue()
        yield SimpleNamespace(folder=folder, said=said, texts=texts, terminal=terminal)


def test_three_flights_teach_the_route_and_the_fourth_raises_no_alarm(followed):
    assert "geo coordinates" in followed.said["inspect"]
    assert Bundle.open(followed.folder / "bundle").manifest.odometry.route
    assert "watches the route in AUTO" in followed.said["learn"]
    assert followed.said["replay"].startswith("0 alarms")
    assert (followed.folder / "flight4.html").is_file()
    assert followed.texts == ["edge-sa: TEST alert, nothing is wrong"]


def test_the_installed_service_tells_the_ground_station_of_a_reversed_mission(followed):
    with subprocess.Popen(service_command(followed.folder / "image")) as service:
        try:
            disarmed = telemetry(PATIENCE_S, 6, armed=False)
            assert fly(followed.terminal, disarmed, bool) == ["edge-sa: standby"]
            flight = telemetry(PATIENCE_S, 6, Event("uturn", 7, PATIENCE_S), boot_s=200)
            texts = fly(
                followed.terminal, flight, lambda texts: "edge-sa: alarm wrong_way" in texts
            )
        finally:
            service.terminate()
    assert texts.index("edge-sa: normal") < texts.index("edge-sa: alarm wrong_way")
    assert service.returncode == 0
