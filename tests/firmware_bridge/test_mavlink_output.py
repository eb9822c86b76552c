"""What the autopilot and the pilot hear."""

import math
import time

import pytest
from pymavlink.dialects.v20 import common as mav

from tests.firmware_bridge.autopilot import SYSTEM, attitude, estimator, fix, local
from tests.firmware_bridge.support import verdict

BASIC = {"LOCAL_POSITION_NED": 30, "GLOBAL_POSITION_INT": 5, "ATTITUDE": 30}
ARDUPILOT = BASIC | {"EKF_STATUS_REPORT": 5}
SEEN = {"camera_x": 10.0, "camera_y": 20.0, "camera_z": 3.0, "camera_sigma": 0.25}


def test_nothing_is_sent_before_the_vehicle_is_known(connect, terminal):
    link = connect(terminal.port, "mavlink")
    link.send(verdict("alarm", "speed"))
    link.send_test_alert()
    assert terminal.read() == b""


def test_we_beat_as_the_vehicles_own_computer_and_only_while_the_loop_runs(fly, clock):
    autopilot, _ = fly()
    autopilot.run(5, "normal")
    beats = autopilot.take("HEARTBEAT")
    identities = [(m.get_srcSystem(), m.get_srcComponent(), m.type, m.autopilot) for m in beats]
    assert identities == [(SYSTEM, 191, 18, 8)] * 5
    assert beats[0].get_msgbuf()[0] == 0xFD
    for _ in range(5):
        clock.now += 1
        autopilot.beat()
    assert autopilot.take("HEARTBEAT") == []


@pytest.mark.parametrize(
    ("kind", "more"),
    [
        ("copter", {"RAW_IMU": 10, "NAV_CONTROLLER_OUTPUT": 10, "EKF_STATUS_REPORT": 5}),
        ("px4", {"HIGHRES_IMU": 10, "ATTITUDE_TARGET": 10, "ODOMETRY": 10, "ESTIMATOR_STATUS": 5}),
    ],
)
def test_the_streams_that_the_bundle_needs_are_requested(fly, kind, more):
    autopilot, _ = fly(kind, channels={"imu": ("gyro_x",), "attitude_loop": ("roll_rad",)})
    assert autopilot.grant() == BASIC | more


def test_a_refused_rate_is_lowered(fly):
    autopilot, link = fly("rover", channels={}, settings={"rate_hz": 50})
    assert autopilot.grant(fastest_hz=25, refused=["ATTITUDE"]) == {
        "LOCAL_POSITION_NED": 20,
        "GLOBAL_POSITION_INT": 5,
        "EKF_STATUS_REPORT": 5,
    }
    assert link.problems == ["the autopilot refuses to send ATTITUDE at any rate"]


def test_another_programs_acknowledgement_is_not_ours(fly):
    autopilot, _ = fly(channels={})
    autopilot.answer(511, 2, target=190)
    assert autopilot.grant() == ARDUPILOT


def test_only_silent_or_slow_streams_are_requested_again(fly):
    autopilot, link = fly(channels={})
    autopilot.grant()
    autopilot.say(*(attitude(1000 + ms) for ms in range(120)), local(1200))
    autopilot.run(4, "normal", saying=[estimator("copter", 8)])
    assert autopilot.grant() == {"LOCAL_POSITION_NED": 30, "GLOBAL_POSITION_INT": 5}
    assert "positions come at under 15 Hz" in link.problems[0]


def test_rates_that_a_ground_station_resets_are_requested_before_they_go_stale(fly, clock):
    autopilot, _ = fly(channels={})
    autopilot.grant()
    for step in range(8):
        autopilot.run(0.125, "normal", saying=[local(1000 + 125 * step)])
    assert autopilot.grant() == {}
    autopilot.run(0.25, "normal")
    assert autopilot.grant() == ARDUPILOT


def test_the_pilot_is_told_the_part(fly):
    autopilot, link = fly()
    link.send(verdict("alarm", "channel:outputs")._replace(parts=("motor 3 weak",)))
    assert autopilot.texts() == ["alarm channel:outputs", "alarm: motor 3 weak"]


def test_an_unanswered_request_holds_up_no_other(fly):
    autopilot, _ = fly(channels={})
    autopilot.run(2, "normal")
    assert [m.param1 for m in autopilot.take("COMMAND_LONG", 511)] == [32, 33, 30, 193]


def test_streams_are_requested_at_once_after_a_reboot_or_silence(fly, clock):
    autopilot, _ = fly(channels={})
    autopilot.say(attitude(90_000))
    autopilot.grant()
    autopilot.say(attitude(1500))
    assert autopilot.grant() == ARDUPILOT
    clock.now += 10
    autopilot.beat()
    assert autopilot.grant() == ARDUPILOT


def test_timesync_is_answered_at_once_and_never_with_wall_time(fly, monkeypatch):
    autopilot, _ = fly()
    monkeypatch.setattr(time, "time", lambda: 0.0)
    autopilot.say(mav.MAVLink_timesync_message(0, 123), mav.MAVLink_timesync_message(5, 456))
    assert [(m.tc1, m.ts1) for m in autopilot.take("TIMESYNC")] == [(1000 * 10**9, 123)]


def test_each_change_of_state_is_told_with_its_cause_and_severity(fly):
    autopilot, _ = fly()
    for status in (["normal"], ["warning", "speed"], ["alarm", "channel:" + "x" * 60], ["no_data"]):
        autopilot.run(5, *status)
    assert [(m.severity, m.text) for m in autopilot.take("STATUSTEXT")] == [
        (6, "edge-sa: normal"),
        (4, "edge-sa: warning speed"),
        (2, "edge-sa: alarm channel:" + "x" * 27),
        (4, "edge-sa: no_data"),
    ]


def test_an_alarm_is_sent_as_numbers_too(fly):
    autopilot, _ = fly()
    autopilot.run(0.125, "alarm", "wrong_way", score=2.5)
    values = {m.name: m.value for m in autopilot.take("NAMED_VALUE_FLOAT")}
    bits = {"SA_CAUSES": 1 << 4, "SA_LOST": 0, "SA_HEALTH": 0}
    assert values == {"SA_STATE": 3, "SA_CAUSE": 4, "SA_SCORE": 2.5} | bits
    assert autopilot.take("HEARTBEAT")[0].system_status == mav.MAV_STATE_CRITICAL


def test_every_cause_lost_sensor_and_word_of_health_is_sent(fly):
    autopilot, _ = fly()
    also = ["wrong_way", "channel:attitude_loop", "channel:outputs", "sensor_lost"]
    health = ("stale:odometry", "stale:channel:imu", "health_only")
    lost = ("odometry", "channel:imu")
    autopilot.run(0.125, "alarm", "camera_fault", also=also, lost=lost, health=health)
    values = {m.name: int(m.value) for m in autopilot.take("NAMED_VALUE_FLOAT")}
    bits = {name: [i for i in range(24) if value >> i & 1] for name, value in values.items()}
    assert (values["SA_CAUSE"], bits["SA_CAUSES"]) == (2, [2, 4, 11, 13, 17, 19])
    assert (bits["SA_LOST"], bits["SA_HEALTH"]) == ([0, 2, 18], [0, 2, 10])
    assert max(map(len, values)) == 9  # what PX4 keeps
    assert autopilot.texts() == [
        "alarm camera_fault",
        "alarm also wrong_way",
        "alarm also channel:attitude_loop",
        "alarm also channel:outputs sensor_lost",
        "alarm lost odometry channel:imu",
    ]


def test_a_cause_that_joins_an_alarm_is_told_once_however_briefly_it_holds(fly):
    autopilot, _ = fly()
    autopilot.run(0.5, "alarm", "speed")
    autopilot.run(0.25, "alarm", "speed", also=["scene"])
    for _ in range(10):
        autopilot.run(0.25, "alarm", "speed", also=["turning"])
        autopilot.run(0.25, "alarm", "speed")
    assert autopilot.texts() == ["alarm speed", "alarm speed", "alarm also turning scene"]


def test_the_pilot_hears_which_sensor_is_lost_and_when_the_route_is_not_judged(fly):
    autopilot, _ = fly()
    autopilot.run(3, "normal", health=("health_only",))
    autopilot.run(3, "normal")
    autopilot.run(3, "warning", "sensor_lost", lost=("height",))
    autopilot.run(3, "warning", "sensor_lost", lost=("height", "camera"))
    assert autopilot.texts() == [
        "normal health_only",
        "normal",
        *("warning sensor_lost", "warning lost height"),
        *("warning sensor_lost", "warning lost height camera"),
    ]


def test_texts_are_limited_but_no_alarm_waits_behind_another_text(fly):
    autopilot, _ = fly()
    for _ in range(16):
        autopilot.run(0.125, "warning", "speed")
        autopilot.run(0.125, "normal")
    assert autopilot.texts() == ["warning speed", "normal"]
    autopilot.run(0.125, "alarm", "speed")
    assert autopilot.texts() == ["alarm speed"]
    autopilot.run(0.125, "alarm", "off_route")
    autopilot.run(1, "normal")
    assert autopilot.texts() == []
    autopilot.run(5, "normal")
    assert autopilot.texts() == ["alarm off_route", "normal"]


def test_vision_is_off_unless_asked_for(fly):
    autopilot, _ = fly()
    autopilot.run(1, "normal", **SEEN)
    assert autopilot.take("VISION_POSITION_ESTIMATE") == []


def test_vision_is_sent_in_the_autopilots_frame_and_counts_its_jumps(fly):
    autopilot, _ = fly(settings={"vision": True}, origin=(47.0, 8.0, 400.0))
    autopilot.run(1, "normal", **SEEN)
    assert autopilot.take("VISION_POSITION_ESTIMATE") == []
    autopilot.say(local(1000, 1, 2, 0), fix(1000, 47.0, 8.0, 401.0))
    for east in (10.0, 10.5, 15.0):
        autopilot.run(0.125, "normal", **SEEN | {"camera_x": east})
    sent = autopilot.take("VISION_POSITION_ESTIMATE")
    assert [(m.x, m.y, m.z, m.reset_counter) for m in sent] == [
        (21, 12, -2, 0),
        (21, 12.5, -2, 0),
        (21, 17, -2, 1),
    ]
    assert (sent[0].covariance[0], sent[0].usec) == (0.0625, 1_001_125_000)


def test_vision_needs_no_position_from_an_autopilot_that_knows_its_origin(fly):
    autopilot, _ = fly(settings={"vision": True}, origin=(47.0, 8.0, 400.0))
    assert "GPS_GLOBAL_ORIGIN" in autopilot.grant()
    autopilot.say(mav.MAVLink_gps_global_origin_message(470_000_000, 80_000_000, 401_000))
    autopilot.run(0.125, "normal", **SEEN)
    assert [(m.x, m.y, m.z) for m in autopilot.take("VISION_POSITION_ESTIMATE")] == [(20, 10, -2)]


@pytest.mark.parametrize(
    "doubt",
    [
        {"camera_sigma": 0.6},
        {"camera_sigma": math.nan},
        {"camera_x": math.nan},
        {"health": ("stale:camera",)},
        {"health": ("unrecognised",)},
        {"cause": "camera_fault"},
        {"cause": "position_jump", "also": ["camera_fault"]},
        {"cause": "sensor_lost", "lost": ("camera",)},
    ],
)
def test_vision_stops_when_the_camera_is_in_doubt(fly, doubt):
    autopilot, _ = fly(settings={"vision": True})
    autopilot.run(1, "warning", **SEEN)
    assert len(autopilot.take("VISION_POSITION_ESTIMATE")) == 8
    autopilot.run(1, "warning", **SEEN | doubt)
    assert autopilot.take("VISION_POSITION_ESTIMATE") == []
