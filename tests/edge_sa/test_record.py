import subprocess
import time
from contextlib import closing
from functools import partial

import cv2
import numpy as np
import pytest

from edge_sa.cli import main
from edge_sa.firmware_bridge.controller import Controller
from edge_sa.firmware_bridge.mavlink.decoder import Decoder
from edge_sa.firmware_bridge.mavlink.packets import Scanner
from edge_sa.recording import Recording
from edge_sa.recording.appender import Appender
from edge_sa.recording.ledger import Ledger
from edge_sa.values import Channels, Engagement, Odometry
from tests.firmware_bridge import autopilot
from tests.firmware_bridge.support import play, record_at_speed
from tests.support import EDGE_SA


@pytest.mark.realtime
def test_it_keeps_every_frame_of_a_camera_that_outruns_it(tmp_path, capsys):
    video = cv2.VideoWriter(str(tmp_path / "v.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 900, (64, 48))
    for shade in range(0, 250, 5):
        video.write(np.full((48, 64, 3), shade, np.uint8))
    video.release()
    assert main(["record", "-o", str(tmp_path / "r"), "--camera", str(tmp_path / "v.avi")]) == 0
    assert "50 frames and 0 readings" in capsys.readouterr().out
    shades = [frame.image.mean() for frame in Recording(tmp_path / "r").stream()]
    assert shades == pytest.approx(range(0, 250, 5), abs=2)
    assert {p.stat().st_mode & 0o77 for p in (tmp_path / "r").rglob("*")} == {0}


@pytest.mark.realtime
def test_what_the_link_sent_is_readable_after_a_kill(tmp_path):
    odometry, deadline = tmp_path / "r" / "odometry.csv", time.monotonic() + 60
    with closing(Controller({"drive": ("speed",)})) as controller:
        options = "-o", tmp_path / "r", "--link", controller.port, "--protocol", "frames"
        with subprocess.Popen([*EDGE_SA, "record", *options]) as process:
            step = 0
            while time.monotonic() < deadline and not (
                odometry.exists() and odometry.stat().st_size > 2000
            ):
                controller.send(Engagement(t := time.monotonic(), True))
                controller.send(Odometry(t, step := step + 1, 0.5))
                controller.send(Channels(t, "drive", ("speed",), (2.5,)))
                assert controller.poll(0.01) == []
            process.kill()
        controller.poll()
        assert controller.recording_notices
    samples = list(Recording(tmp_path / "r").stream())
    east = [sample.x for sample in samples if isinstance(sample, Odometry)]
    assert len(east) > 40 and set(np.diff(east[-30:])) == {1}
    assert {s[1:] for s in samples if not isinstance(s, Odometry)} == {
        (True, ""),
        ("drive", ("speed",), (2.5,)),
    }


@pytest.mark.parametrize(
    ("north", "options", "config", "frame"),
    [
        (0, [], "", "relative"),
        (0, ["--coordinates", "site"], "relative = true", "site"),
        (0, [], "relative = false", "site"),
        (4_649_776, [], "", "site"),
        (4_649_776, [], "relative = true", "relative"),
    ],
)
@pytest.mark.realtime
def test_a_carts_odometry_is_relative_unless_it_is_known_to_be_fixed(
    tmp_path, capsys, north, options, config, frame
):
    (tmp_path / "c.toml").write_text(config)
    readings = [Odometry(step / 10, step, north) for step in range(20)]
    with closing(Controller()) as controller:
        command = "record", "-o", tmp_path / "r", "--config", tmp_path / "c.toml", *options
        link = "--link", controller.port, "--protocol", "frames"
        record_at_speed([*command, *link], partial(play, controller, readings))
    assert Recording(tmp_path / "r").frame == frame
    assert f"its coordinates are {frame}" in capsys.readouterr().out


@pytest.mark.realtime
def test_it_overwrites_nothing_and_says_when_nothing_came(tmp_path, refusal):
    (tmp_path / "mine.txt").write_text("mine")
    assert "already exists" in refusal("record", "-o", tmp_path, "--link", tmp_path / "port")
    assert "nothing to record" in refusal("record", "-o", tmp_path / "r")
    with closing(Controller()) as controller:
        options = "--link", controller.port, "--protocol", "frames", "--seconds", 0.01
        assert "no sample came" in refusal("record", "-o", tmp_path / "r", *options)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["mine.txt", "r"]


def test_a_controllers_names_stay_text_in_the_folder_and_a_cut_row_is_dropped(tmp_path):
    files = Appender(Ledger(tmp_path, ""), "site", None)
    files.add(Engagement(0, True, "=cmd()\n"))
    for t in range(0, 50, 10):
        files.add(Channels(t, "../../up", ("=1+1", "time", "", "A", "a"), (1, 2, 3, 4, 5.125)))
        files.add(Channels(t, "odometry", ("x",), (1,)))
        files.add(Channels(t, "odometry", ("y",), (1,)))
    files.commit()
    (tmp_path / "up.csv").write_bytes((tmp_path / "up.csv").read_bytes()[:-2])
    recording = Recording(tmp_path)
    assert recording.channels == {
        "odometry_2": ("x",),
        "odometry_3": ("y",),
        "up": ("1_1", "a", "a_2", "channel", "time"),
    }
    first, *samples = recording.stream()
    assert first.mode == "'=cmd()?"
    assert [s.values for s in samples if s.group == "up"] == [(1, 4, 5.125, 3, 2)] * 4


@pytest.mark.parametrize("local", [True, False])
def test_an_autopilots_positions_are_tied_to_the_globe_without_a_jump(local):
    decoder, sent = Decoder(find_origin=True), [autopilot.heartbeat()]
    for ms in range(1000, 3000, 100):
        sent += [autopilot.local(ms, north=111.319, down=-5)] * local
        sent.append(autopilot.fix(ms, 47.001, 8, 405))
    messages = Scanner().feed(b"".join(map(autopilot.pack, sent)))
    found = [r[1:4] for i, m in enumerate(messages) for r in decoder.feed(m, i / 20)][1:]
    assert decoder.origin == pytest.approx((47, 8, 400) if local else (47.001, 8, 405), abs=1e-6)
    assert found == [pytest.approx((0, 111.319 * local, 5 * local), abs=0.01)] * 20
