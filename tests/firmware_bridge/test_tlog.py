"""Telemetry logs as recordings."""

import pytest
from pymavlink.dialects.v20 import common as mav

from edge_sa.errors import InputError
from edge_sa.recording import Recording
from edge_sa.telemetry import GROUPS
from edge_sa.values import Channels, Engagement, Odometry
from tests.firmware_bridge.autopilot import SYSTEM, attitude, fix, heartbeat, local, pack


def flight(start_ms):
    yield heartbeat()
    for ms in range(start_ms, start_ms + 2000, 100):
        north = (ms - start_ms) / 1000
        yield attitude(ms, roll=0.5)
        yield local(ms, north, 2, -3, (1, 0, 0))
        yield fix(ms, 47 + north / 111_318.845, 8, 400, (100, 0, 0))
        yield mav.MAVLink_servo_output_raw_message(ms * 1000, 0, 1100, 0, 1300, *[0] * 5)


def write_log(path, messages):
    """The wall clock in this log runs backward."""
    stamps = range(2 * 10**15, 0, -(10**9))
    records = (us.to_bytes(8, "big") + pack(m) for us, m in zip(stamps, messages, strict=False))
    path.write_bytes(b"".join(records))
    return path


def test_a_log_gives_what_the_live_link_gives(tmp_path, connect, terminal, clock):
    recording = Recording(write_log(tmp_path / "a.tlog", flight(60_000)))
    assert (recording.frame, recording.origin) == ("geo", (47, 8, 400))
    assert recording.channels["outputs"] == ("output_1", "output_3")
    link = connect(terminal.port, "mavlink", channels=recording.channels, origin=recording.origin)
    clock.now = 60.0
    for message in flight(60_000):
        clock.now = max(clock.now, getattr(message, "time_boot_ms", 0) / 1000)
        terminal.deliver(link, pack(message))
    logged = list(recording.stream())
    assert sorted(map(repr, logged)) == sorted(map(repr, link.receive()))
    assert logged[0] == Engagement(60, True, "AUTO")
    assert logged[-3][:4] == pytest.approx((61.9, 0, 1.9, 0), abs=0.02)
    assert logged[-1] == Channels(61.9, "outputs", ("output_1", "output_3"), (1100, 1300))
    assert list(recording.stream(vehicle=False)) == logged[:1]


def test_time_runs_on_across_a_reboot_and_a_cut_off_end_costs_one_packet(tmp_path):
    path = write_log(tmp_path / "a.tlog", [*flight(60_000), *flight(5000)])
    path.write_bytes(path.read_bytes()[:-5])
    readings = list(Recording(path).stream())
    odometry = [reading for reading in readings if isinstance(reading, Odometry)]
    assert (odometry[0].t, odometry[-1].t) == pytest.approx((60.1, 68.8))
    assert [(r.t, r.engaged) for r in readings if isinstance(r, Engagement)][-2:] == [
        (pytest.approx(61.901), False),
        (pytest.approx(66.9), True),
    ]
    assert odometry[0].resets != odometry[-1].resets
    assert sum(getattr(reading, "group", "") == "outputs" for reading in readings) == 39


def test_a_log_without_a_fix_is_relative(tmp_path):
    recording = Recording(write_log(tmp_path / "a.tlog", [heartbeat(), local(1000, 1, 2)]))
    assert (recording.frame, recording.origin, recording.channels) == ("relative", None, {})


def test_what_is_no_log_is_refused_by_name(tmp_path):
    with pytest.raises(InputError, match=r"none\.tlog: no such file"):
        Recording(tmp_path / "none.tlog")
    (tmp_path / "text.tlog").write_text("t,x,y")
    with pytest.raises(InputError, match=r"text\.tlog: holds no autopilot"):
        Recording(tmp_path / "text.tlog")


def test_a_real_log_with_empty_fixes_and_a_reboot(public_data):
    recording = Recording(public_data / "formats" / "copter_mission1.tlog")
    odometry = [reading for reading in recording.stream() if isinstance(reading, Odometry)]
    assert GROUPS.keys() - recording.channels.keys() == {
        "airspeed",
        "aux",
        "battery",
        "landed",
        "rpm",
    }
    assert (len(odometry), recording.sensors.invalid, recording.sensors.reboots) == (524, 2, 1)
    assert max(abs(value) for sample in odometry for value in sample[1:4]) < 100
    assert odometry[-1].t - odometry[0].t == pytest.approx(608, abs=10)


def both_ways(path, packets, connect, terminal, clock):
    """What a log of these packets gives, and what the link does, as positions and outputs."""
    path.write_bytes(b"".join(bytes(8) + packet for packet in packets))
    recording = Recording(path)
    channels = {"outputs": recording.channels["outputs"]}
    link = connect(terminal.port, "mavlink", channels=channels, origin=recording.origin)
    for packet in packets:
        clock.now += 0.025
        terminal.deliver(link, packet)
    return [
        (
            [(round(r.y, 2), r.resets) for r in readings if isinstance(r, Odometry)],
            [r.values for r in readings if isinstance(r, Channels) and r.group == "outputs"],
        )
        for readings in (list(recording.stream()), link.receive())
    ]


STEADY = [(n / 10, 0) for n in range(1, 20)], [(1100, 1300)] * 20


@pytest.mark.parametrize(
    ("kind", "system", "component"),
    [(mav.MAV_TYPE_CAMERA, SYSTEM, 100), (mav.MAV_TYPE_GENERIC, SYSTEM, 156), (0, 51, 1)],
)
def test_what_beats_first_as_a_generic_autopilot_is_not_followed(
    tmp_path, connect, terminal, clock, kind, system, component
):
    beat = mav.MAVLink_heartbeat_message(kind, mav.MAV_AUTOPILOT_GENERIC, 0, 0, 4, 3)
    other = beat.pack(mav.MAVLink(None, system, component))
    first, *rest = map(pack, flight(60_000))
    packets = [other, first, other, *rest, other]
    assert both_ways(tmp_path / "a.tlog", packets, connect, terminal, clock) == [STEADY] * 2


@pytest.mark.parametrize("late_ms", [1500, 20_000, 100_000])
@pytest.mark.parametrize("burst", [4, 40])
def test_late_packets_are_dropped_and_are_no_reboot(
    tmp_path, connect, terminal, clock, late_ms, burst
):
    fresh, old = (list(map(pack, flight(start))) for start in (300_000, 299_000 - late_ms))
    packets = [*fresh[:41], *old[1 : 1 + burst], *fresh[41:]]
    assert both_ways(tmp_path / "a.tlog", packets, connect, terminal, clock) == [STEADY] * 2


def test_a_log_that_resumes_long_after_a_reboot(tmp_path):
    later = [message for start in (300_000, 302_000) for message in flight(start)]
    assert (
        Recording(write_log(tmp_path / "a.tlog", [*flight(500_000), *later])).sensors.reboots == 1
    )


def test_motors_on_the_second_port_are_the_outputs(tmp_path, connect, terminal, clock):
    packets = []
    for message in flight(60_000):
        if is_servos := message.get_type() == "SERVO_OUTPUT_RAW":
            message.port = 1
        packets.append(pack(message))
        if is_servos:
            packets.append(pack(mav.MAVLink_servo_output_raw_message(message.time_usec, *[0] * 9)))
    assert both_ways(tmp_path / "a.tlog", packets, connect, terminal, clock) == [STEADY] * 2
