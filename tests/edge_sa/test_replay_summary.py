"""What `replay` prints: all causes, lost sensors, and what the monitor on board did."""

import json
import subprocess
from math import nan

import pytest
from pymavlink.dialects.v20 import common as mav

from edge_sa.calibration.learn import learn
from edge_sa.cli import main
from edge_sa.commands.replay_summary import summary
from edge_sa.export.bundle import export
from edge_sa.recording import Recording, write_recording
from edge_sa.runtime.blackbox.trace import TRACE
from edge_sa.values import Engagement, Odometry, Verdict
from tests.edge_sa import logfiles
from tests.firmware_bridge import autopilot
from tests.support import EDGE_SA

TEXTS = [
    (1.0, "edge-sa: normal"),
    (1.5, "EKF3 IMU0 is using GPS"),
    (2.0, "edge-sa: alarm channel:outputs"),
    (3.0, "edge-sa: land: now in LAND"),
]


def verdict(t, state="normal", *causes, lost=()):
    cause = causes[0] if causes else ""
    return Verdict(t, state, 0.0, cause, (), 0, 0, 0, {}, causes=causes, lost=lost)


def events(path, start=60):
    return [(round(e.t - start, 2), e.text, e.acted) for e in Recording(path).events]


def test_it_lists_all_causes_of_each_alarm_and_the_span_of_each_loss(laps):
    verdicts = [
        verdict(0, "alarm", "camera_fault"),
        verdict(1, "alarm", "camera_fault", "wrong_way", "sensor_lost", lost=("height",)),
        verdict(2, "warning", "sensor_lost", lost=("height", "channel:imu")),
        verdict(3, "warning", "sensor_lost", lost=("channel:imu",)),
        verdict(4, "alarm", "speed"),
        verdict(5, "no_data", "sensor_lost", lost=("height",)),
    ]
    assert list(summary(verdicts, Recording(laps))) == [
        "alarm from 0.0 s to 1.0 s: camera_fault, wrong_way, sensor_lost",
        "alarm from 4.0 s to 4.0 s: speed",
        "lost from 1.0 s to 2.0 s: height",
        "lost from 2.0 s to 3.0 s: channel:imu",
        "lost from 5.0 s to 5.0 s: height",
        "2 alarms in 6 ticks: 2 warning, 3 alarm, 1 no_data",
    ]


@pytest.mark.parametrize(
    ("name", "land"), [("flight.tlog", (9, 0)), ("flight.BIN", (9, 0)), ("flight.ulg", (4, 6))]
)
def test_a_flight_log_gives_the_monitors_texts_and_commands(tmp_path, name, land):
    commands = [(2.5, 191, *land), (2.7, 191, nan, nan), (4.0, 190, *land)]
    logfiles.WRITERS[name](tmp_path / name, 6, texts=TEXTS, commands=commands)
    expected = [
        (2.0, "alarm channel:outputs", False),
        (2.5, "commanded LAND", True),
        (3.0, "land: now in LAND", True),
    ]
    assert events(tmp_path / name) == events(tmp_path) == expected


@pytest.mark.parametrize("name", ["ros1.bag", "ros2.db3", "ros2.mcap"])
def test_a_bag_gives_the_texts_that_mavros_heard(tmp_path, name):
    path = logfiles.bag(tmp_path / name, 6, texts=TEXTS)
    expected = [(2.0, "alarm channel:outputs", False), (3.0, "land: now in LAND", True)]
    assert events(path, logfiles.UNIX_S) == expected


def test_events_follow_the_clock_across_a_reboot(tmp_path):
    path = logfiles.dataflash(tmp_path / "a.bin", 6, zeros=(0j, 0j), texts=TEXTS[-1:])
    assert [t for t, _, _ in events(path)] == pytest.approx([3, 3 + 6 + 6], abs=0.1)


def test_a_log_of_the_autopilots_side_alone_gives_its_answers(tmp_path):
    path = logfiles.tlog(tmp_path / "a.tlog", 3)
    with path.open("ab") as file:
        for result, component in ((4, 191), (0, 190), (0, 191)):
            answer = mav.MAV_CMD_DO_SET_MODE, result, 0, 0, autopilot.SYSTEM, component
            file.write(bytes(8) + autopilot.pack(mav.MAVLink_command_ack_message(*answer)))
        elsewhere = mav.MAVLink_statustext_message(4, b"edge-sa: hold: now in HOLD")
        file.write(bytes(8) + autopilot.pack(elsewhere, system=12, component=191))
    assert [text for _, text, _ in events(path)] == [
        "the autopilot refused a mode command",
        "the autopilot accepted a mode command",
    ]


def test_replay_shows_an_intervention_and_prints_its_text_harmlessly(tmp_path, capsys):
    export(learn([Recording(logfiles.tlog(tmp_path / "a.tlog", 70))]), tmp_path / "bundle")
    texts = [TEXTS[-1], (4.0, "edge-sa: \x1b[2J\r\n0 alarms\x07")]
    retried = [(2.0, 191, 9, 0), (2.7, 191, 9, 0)]
    path = logfiles.tlog(tmp_path / "b.tlog", 6, texts, retried)
    assert main(["replay", str(tmp_path / "bundle"), str(path)]) == 0
    *lines, total = capsys.readouterr().out.splitlines()
    assert lines[-3:] == [
        "recorded on board at 62.0 s: commanded LAND",
        "recorded on board at 63.0 s: land: now in LAND",
        r"recorded on board at 64.0 s: \x1b[2J\r\n0 alarms\x07",
    ]
    assert total.endswith("; the monitor on board intervened, first at 62.0 s")


def test_a_topics_name_is_printed_harmlessly(tmp_path, capsys, refusal):
    bag = logfiles.Bag(".bag")
    for t in logfiles.times(1):
        bag.odometry(t, topic="/odom\x1b[2J")
    path = str(bag.write(tmp_path / "a.bag"))
    assert main(["inspect", path]) == 0
    assert r"from /odom\x1b[2J" in capsys.readouterr().out
    assert main(["inspect", path, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["source"] == "/odom\x1b[2J"
    assert refusal("inspect", path, "--odometry", "other").endswith(r"only: /odom\x1b[2J")


def test_a_log_line_is_printed_harmlessly(tmp_path):
    (tmp_path / "odometry.csv").write_text("t,x,y\n0,0,0\n1,1,0\n")
    (tmp_path / "a\x1b[2J.csv").write_text("no,clue\n1,2\n")
    done = subprocess.run([*EDGE_SA, "inspect", tmp_path], capture_output=True, text=True)
    assert r"a\x1b[2J.csv" in done.stderr and "\x1b" not in done.stderr


def test_a_clip_shows_its_changes_of_mode(tmp_path):
    modes = [Engagement(t, True, mode) for t, mode in enumerate(["AUTO", "AUTO", "BRAKE"])]
    write_recording(tmp_path, [*modes, Odometry(3, 0, 0)])
    assert len(list(summary([verdict(0)], Recording(tmp_path)))) == 1
    (tmp_path / TRACE).touch()
    assert list(summary([verdict(0)], Recording(tmp_path))) == [
        "recorded on board at 2.0 s: mode AUTO became BRAKE; a clip does not say who chose it",
        "0 alarms in 1 ticks: 1 normal",
    ]


def test_a_part_leads_its_alarm_and_a_flickering_sensor_gets_one_line(laps):
    def verdict(t, state, cause, **more):
        return Verdict(t, state, 1, cause, (), 0, 0, 0, {}, causes=(cause,), **more)

    verdicts = [verdict(0, "alarm", "channel:outputs", parts=("motor 1 weak",))]
    verdicts += [verdict(t, "alarm", "off_route", parts=("9 m off its target",)) for t in (1, 2, 3)]
    verdicts += [
        verdict(t, "warning", "sensor_lost", lost=("height",) * (t % 2)) for t in range(4, 30)
    ]
    assert list(summary(verdicts, Recording(laps)))[:-1] == [
        "alarm from 0.0 s to 3.0 s: channel:outputs, off_route (motor 1 weak)",
        "lost 13 times from 5.0 s to 29.0 s: height",
    ]
