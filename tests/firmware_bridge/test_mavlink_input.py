"""What comes in from an autopilot."""

import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymavlink.dialects.v20 import common as mav

from edge_sa.firmware_bridge.mavlink import packets
from edge_sa.firmware_bridge.mavlink.decoder import Decoder
from edge_sa.firmware_bridge.mavlink.packets import Scanner
from edge_sa.values import Channels, Engagement, Odometry
from tests.firmware_bridge.autopilot import attitude, estimator, fix, heartbeat, local, pack

SITE = (47.0, 8.0, 400.0)
NORTH_DEG = 1 / 111_318.845  # a metre
EAST_DEG = NORTH_DEG / math.cos(math.radians(SITE[0]))
FACING_EAST = (math.sqrt(0.5), 0, 0, math.sqrt(0.5))


def only(kind, link):
    return [reading for reading in link.receive() if isinstance(reading, kind)]


def site_fix(ms, east, north, up, **details):
    return fix(ms, SITE[0] + north * NORTH_DEG, SITE[1] + east * EAST_DEG, SITE[2] + up, **details)


def px4_odometry(ms, child_frame, resets=0):
    unknown = [math.nan] * 21
    pose, twist = (1, 2, -3, FACING_EAST), (4, 0, 1, 0, 0, 0)
    return mav.MAVLink_odometry_message(
        ms * 1000, 1, child_frame, *pose, *twist, unknown, unknown, resets
    )


def test_ned_becomes_enu_at_the_samples_own_time(fly, clock):
    autopilot, link = fly()
    autopilot.say(attitude(5000, yaw=math.radians(30)), local(5000))
    clock.now += 0.4
    autopilot.say(local(5100, 1, 2, -3, (4, 5, -6)))
    expected = (1000.1, 2, 1, 3, math.radians(60), 5, 4, 6, 0)
    assert only(Odometry, link)[-1][:9] == pytest.approx(expected)


def test_only_the_autopilot_is_believed(connect, terminal):
    link = connect(terminal.port, "mavlink", settings={"system_id": 7})
    station = mav.MAVLink_heartbeat_message(6, 8, 0, 0, 4, 3)
    packets = [pack(station, 255, 190), pack(station, 7, 154), pack(heartbeat(), 3)]
    packets += [pack(heartbeat(), 7)]
    sources = [(255, 190), (3, 1), (7, 197), (7, 1)]
    packets += [pack(local(1000, north=i), *source) for i, source in enumerate(sources)]
    terminal.deliver(link, b"".join(packets))
    assert [odometry.y for odometry in only(Odometry, link)] == [3]
    assert link.peer == "system 7, ardupilot quadrotor"
    assert "ignoring the autopilot of system 3" in link.problems[0]


@pytest.mark.parametrize(
    ("kind", "mode", "armed", "modes", "expected"),
    [
        ("copter", 3, True, ["AUTO"], (True, "AUTO")),
        ("copter", 3, False, ["AUTO"], (False, "AUTO")),
        ("copter", 5, True, ["AUTO"], (True, "LOITER")),
        ("copter", 5, True, [], (True, "LOITER")),
        ("rover", 3, True, ["AUTO"], (True, "STEERING")),
        ("px4", None, True, ["MISSION"], (True, "MISSION")),
    ],
)
def test_engaged_means_armed_in_any_mode(fly, kind, mode, armed, modes, expected):
    autopilot, link = fly(kind, modes=modes)
    autopilot.say(heartbeat(kind, mode, armed))
    assert only(Engagement, link)[-1][1:] == expected


def test_position_and_attitude_each_work_alone(fly, clock):
    autopilot, link = fly()
    autopilot.say(attitude(1000, roll=0.5))
    assert only(Channels, link)[0].values == (0.5, 0, 0.25, 0.5, 0.75)
    clock.now += 5
    autopilot.say(local(6000, north=1))
    (odometry,) = only(Odometry, link)
    assert odometry.y == 1 and math.isnan(odometry.yaw)


@pytest.mark.parametrize("kind", ["copter", "px4"])
@pytest.mark.parametrize(("seconds", "lost"), [(0.5, []), (2, [12, 13, 14, 15])])
def test_a_position_that_the_estimator_has_given_up_is_no_odometry(fly, clock, kind, seconds, lost):
    autopilot, link = fly(kind)
    for step in range(24):
        clock.now += 0.25
        valid = not 2 <= step / 4 < 2 + seconds
        flags = mav.ESTIMATOR_POS_HORIZ_REL if valid else mav.ESTIMATOR_CONST_POS_MODE
        autopilot.say(estimator(kind, flags), local(5000 + 250 * step, north=step))
    assert [o.y for o in only(Odometry, link)] == [i for i in range(24) if i not in lost]


def test_global_positions_serve_until_a_local_one_has_come(fly):
    autopilot, link = fly(origin=SITE)
    autopilot.say(fix(900, 0, 0, 0), site_fix(1000, 30, 40, 5, velocity=(100, 0, 0), heading=9000))
    assert [o[1:8] for o in only(Odometry, link)] == [
        pytest.approx((30, 40, 5, 0, 0, 1, 0), abs=0.02)
    ]
    autopilot.say(local(1100), site_fix(1200, 30, 40, 5), site_fix(9000, 30, 40, 5))
    assert only(Odometry, link) == []


def test_the_local_origin_is_anchored_anew_at_each_boot(fly, clock):
    autopilot, link = fly(origin=SITE)
    resets = set()
    for start_ms, (east, north) in ((90_000, (10, 20)), (2000, (-50, 7))):
        for ms in range(start_ms, start_ms + 3000, 200):
            clock.now += 0.2
            autopilot.say(local(ms, 25 - north, 15 - east, -5), site_fix(ms, 15, 25, 8))
        samples = only(Odometry, link)
        assert [o[1:4] for o in samples] == [pytest.approx((15, 25, 8), abs=0.02)] * 14
        resets |= {o.resets for o in samples}
    assert len(resets) == 2


@pytest.mark.parametrize(("armed", "north"), [(True, 33), (False, 0)])
def test_the_anchor_absorbs_no_jump_while_armed(fly, armed, north):
    autopilot, link = fly(origin=SITE)
    autopilot.say(heartbeat(armed=armed))
    for ms in range(1000, 9000, 200):
        autopilot.say(local(ms, north=33 * (ms > 4000)), site_fix(ms, 0, 0, 0))
    assert only(Odometry, link)[-1].y == pytest.approx(north, abs=0.02)


def test_unanchored_positions_are_withheld_with_a_reason(fly):
    autopilot, link = fly(origin=SITE)
    autopilot.say(local(1000))
    autopilot.run(11, "no_data")
    assert only(Odometry, link) == []
    assert any("sends no global position" in problem for problem in link.problems)


@pytest.mark.parametrize(
    ("child_frame", "velocity"), [(1, (0, 4, -1)), (12, (4, 0, -1)), (20, (math.nan,) * 3)]
)
def test_odometry_velocity_is_read_in_the_frame_that_it_names(fly, child_frame, velocity):
    autopilot, link = fly("px4")
    autopilot.say(px4_odometry(1000, child_frame))
    expected = pytest.approx((2, 1, 3, 0, *velocity), abs=1e-6, nan_ok=True)
    assert only(Odometry, link)[0][1:8] == expected


def test_the_estimators_reset_counter_reaches_the_local_positions(fly):
    autopilot, link = fly("px4")
    autopilot.say(local(1000), px4_odometry(1000, 1, 7), local(1050))
    autopilot.say(px4_odometry(1100, 1, 8), local(1100))
    assert [odometry.resets for odometry in only(Odometry, link)] == [0, 0, 1]


@pytest.mark.parametrize("kind", ["copter", "px4"])
def test_both_autopilots_give_the_same_channels(fly, clock, kind):
    wanted = {
        "attitude_loop": ("roll_rad", "roll_target_rad"),
        "imu": ("accel_z", "gyro_x"),
        "outputs": ("output_1", "output_3"),
    }
    autopilot, link = fly(kind, channels=wanted)
    ms = 4_300_000  # beyond the wrap of SERVO_OUTPUT_RAW's microseconds
    us = (ms + 20) * 1000
    autopilot.say(attitude(ms, roll=0.25))
    clock.now += 0.1
    autopilot.say(
        mav.MAVLink_nav_controller_output_message(math.degrees(0.5), 0, 0, 0, 0, 0, 0, 0),
        mav.MAVLink_attitude_target_message(
            ms, 0, (math.cos(0.25), math.sin(0.25), 0, 0), *[0] * 4
        ),
        mav.MAVLink_raw_imu_message(us, 0, 0, -1000, 125, 0, 0, 0, 0, 0),
        mav.MAVLink_highres_imu_message(us, 0, 0, -9.80665, 0.125, *[0] * 10),
        mav.MAVLink_servo_output_raw_message(us % 2**32, 0, 1100, 1200, 1300, *[0] * 5),
    )
    loop, imu, outputs = only(Channels, link)
    assert loop.values == pytest.approx((0.25, 0.5))
    assert imu.values == pytest.approx((-9.80665, 0.125))
    assert outputs.values == (1100, 1300)
    assert (imu.t, outputs.t) == pytest.approx((1000.02, 1000.02), abs=1e-6)


def test_a_group_that_mavlink_lacks_is_named(fly):
    _, link = fly("rover", channels={"drive": ("speed",)})
    assert "group drive, but the controller offers attitude, aux, barometer" in link.problems[0]


def test_a_rover_gives_no_channels_to_a_multirotors_bundle(fly):
    pilot, link = fly("rover", airframe="multirotor")
    pilot.say(attitude(1000), local(1000))
    assert link.problems == ["this is a rover, and the bundle was learned on a multirotor"]
    assert {type(reading) for reading in link.receive()} == {Engagement, Odometry}


def test_a_damaged_packet_costs_no_other():
    rng, scanner, found = random.Random(0), Scanner(), []
    for i in range(2000):
        damaged = bytearray(pack(local(i, north=-1)))
        damaged[rng.randrange(len(damaged))] ^= rng.randrange(1, 256)
        found += scanner.feed(bytes(damaged[: rng.randrange(5, 40)]) + pack(local(i, north=1)))
    found += scanner.feed(bytes(300))
    assert [(m.time_boot_ms, m.x) for m in found] == [(i, 1) for i in range(2000)]


def test_mavlink_1_and_signed_packets_are_read():
    codec = mav.MAVLink(None, 1, 1)
    old = local(1).pack(codec, force_mavlink1=True)
    codec.signing.secret_key, codec.signing.sign_outgoing = bytes(32), True
    scanner, stream = Scanner(), bytes(old) + bytes(local(2).pack(codec))
    assert [m.time_boot_ms for byte in stream for m in scanner.feed(bytes([byte]))] == [1, 2]


@given(
    st.sampled_from(["copter", "px4"]),
    st.lists(
        st.tuples(st.sampled_from([0, 27, 30, 32, 33, 36, 49, 62, 83, 105, 331]), st.binary())
    ),
)
def test_no_payload_upsets_the_decoder(kind, payloads):
    decoder, scanner = Decoder(origin=SITE), Scanner()
    stream = pack(heartbeat(kind)) + pack(attitude(0))
    for number, payload in payloads:
        message, size = mav.mavlink_map[number], mav.mavlink_map[number].unpacker.size
        blank = mav.MAVLink_message(number, message.msgname)
        stream += blank._pack(
            mav.MAVLink(None, 11, 1), message.crc_extra, (payload * size + b"\1")[:size]
        )
    readings = [r for message in scanner.feed(stream) for r in decoder.feed(message, 50.0)]
    assert all(math.isfinite(reading.t) and reading.t <= 50.0 for reading in readings)


def test_every_message_is_decoded_as_pymavlink_decodes_it():
    rng, codec = random.Random(0), packets.mav.MAVLink(None)
    for number, kind in packets.mav.mavlink_map.items():
        size = rng.randint(1, kind.unpacker.size)  # senders leave out the zeros at its end
        payload = bytes(rng.randrange(0x70) for _ in range(size))
        body = bytes([size, 0, 0, 9, 11, 1]) + number.to_bytes(3, "little") + payload
        checksum = packets.mav.x25crc(body + bytes([kind.crc_extra])).crc
        packet = b"\xfd" + body + checksum.to_bytes(2, "little")
        (found,), expected = Scanner().feed(packet), codec.decode(bytearray(packet))
        assert (found.to_dict(), found.get_srcSystem()) == (expected.to_dict(), 11)
        assert Scanner().feed(packet[:-1] + bytes([packet[-1] ^ 1])) == []
