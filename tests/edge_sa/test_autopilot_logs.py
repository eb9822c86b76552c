"""What differs among autopilots' logs: their text form, their arming, trims and ports."""

import struct

import numpy as np
import pytest
from pymavlink.DFReader import DFReader_binary

from edge_sa.recording import Recording
from edge_sa.values import Channels, Engagement
from tests.edge_sa import logfiles
from tests.edge_sa.logfiles import geodetic, times

FORMATS = {
    "MSG": ("QZ", "Message"),
    "PARM": ("QNf", "Name,Value"),
    "MODE": ("QMB", "Mode,ModeNum"),
    "ARM": ("QB", "ArmState"),
    "EV": ("QB", "Id"),
    "STAT": ("QB", "Armed"),
    "POS": ("QLLf", "Lat,Lng,Alt"),
    "ATT": ("Qffff", "DesRoll,Roll,DesPitch,Pitch"),
}
ARMING = {
    "records": lambda armed: ("ARM", int(armed)),
    "events": lambda armed: ("EV", 10 if armed else 11),
    "a plane's status": lambda armed: ("STAT", int(armed)),
    "texts": lambda armed: ("MSG", "Throttle armed" if armed else "Throttle disarmed"),
}


def text_log(path, rows):
    """Each row is a time, a message's name and its values."""
    lines = ["FMT, 128, 89, FMT, BBnNZ, Type,Length,Name,Format,Columns"]
    for number, (name, (form, columns)) in enumerate(FORMATS.items(), 1):
        lines.append(f"FMT, {number}, 0, {name}, {form}, TimeUS,{columns}")
    for t, name, *values in sorted(rows, key=lambda row: row[0]):
        lines.append(", ".join(map(str, (name, round(t * 1e6), *values))))
    path.write_text("\r\n".join(lines) + "\r\n")
    return Recording(path)


def armed_spans(recording):
    states = [s for s in recording.stream() if isinstance(s, Engagement)]
    return [(round(s.t, 1), s.engaged) for s in states]


def test_the_text_form_gives_what_the_binary_one_does(tmp_path):
    binary, lines = logfiles.dataflash(tmp_path / "a.bin", 3), []
    reader = DFReader_binary(str(binary))
    while message := reader.recv_msg():
        values = (getattr(message, name) for name in message.get_fieldnames())
        lines.append(", ".join(map(str, (message.get_type(), *values))) + "\n")
    (tmp_path / "a.log").write_text("".join(lines) + "POS, 63000000, 47.0, 8.0, 4")
    expected, found = (list(Recording(p).stream()) for p in (binary, tmp_path / "a.log"))
    assert [type(sample) for sample in found] == [type(sample) for sample in expected]
    for own, other in zip(found, expected, strict=True):
        numbers = own.values if isinstance(own, Channels) else own[:2]
        assert numbers == pytest.approx(other.values if isinstance(own, Channels) else other[:2])


@pytest.mark.parametrize("way", ARMING)
@pytest.mark.parametrize("logs_disarming", [True, False])
def test_a_log_that_pauses_between_flights_is_disarmed_there(tmp_path, way, logs_disarming):
    rows = []
    for start in (10, 300):
        rows += [(start, *ARMING[way](True))]
        rows += [(start + t, "POS", *geodetic(t)) for t in times(4)]
        rows += [(start + 3.95, *ARMING[way](False))] * logs_disarming
    assert armed_spans(text_log(tmp_path / "a.log", rows)) == [
        (10, True),
        (13.9, False),
        (300, True),
    ]


@pytest.mark.parametrize("way", ARMING)
def test_a_log_that_goes_on_while_disarmed(tmp_path, way):
    rows = [(t, *ARMING[way](armed)) for t, armed in ((2, True), (4, False))]
    rows += [(0, *ARMING[way](False))] * (way == "a plane's status")
    rows += [(t, "POS", *geodetic(t)) for t in times(6)]
    assert armed_spans(text_log(tmp_path / "a.log", rows)) == [(0, False), (2, True), (4, False)]


def test_a_hole_in_the_log_of_one_flight_is_no_disarming(tmp_path):
    rows = [(0, "ARM", 1), *((t, "POS", *geodetic(t)) for t in times(20) if not 5 < t < 15)]
    assert armed_spans(text_log(tmp_path / "a.log", rows)) == [(0, True)]


@pytest.mark.parametrize(
    ("vehicle", "mode", "parameters", "pitch_deg"),
    [
        ("ArduPlane", 10, {"PTCH_TRIM_DEG": 4}, 1),
        ("ArduPlane", 10, {"TRIM_PITCH_CD": 300}, 2),
        ("ArduPlane", 10, {"PTCH_TRIM_DEG": 4, "FLIGHT_OPTIONS": 256}, 5),
        ("ArduPlane", 19, {"PTCH_TRIM_DEG": 4}, 5),
        ("ArduCopter", 3, {"PTCH_TRIM_DEG": 4}, 5),
    ],
)
def test_a_planes_pitch_is_the_links(tmp_path, vehicle, mode, parameters, pitch_deg):
    rows = [(0, "MSG", f"{vehicle} V4.5.7"), (0, "MODE", mode, mode)]
    rows += [(0, "PARM", *parameter) for parameter in parameters.items()]
    rows += [(t, "ATT", 0, 0, 1, 5) for t in times(1)]
    last = list(text_log(tmp_path / "a.log", rows).stream())[-1]
    assert last.names == ("pitch_rad", "pitch_target_rad")
    assert last.values == pytest.approx(np.radians([pitch_deg, 1]))


def test_motors_on_px4s_second_port_are_the_outputs(tmp_path):
    path = logfiles.ulog(tmp_path / "a.ulg", 2)
    first, second = (struct.pack("<BH", port, 7) + b"actuator_outputs" for port in (0, 1))
    path.write_bytes(path.read_bytes().replace(first, second))
    channels = Recording(path).channels
    assert channels["outputs"] == ("output_1", "output_2", "output_4") and "aux" not in channels


def test_a_channel_that_is_zero_throughout_is_there_for_a_bundle_that_has_it(tmp_path):
    recording = Recording(logfiles.dataflash(tmp_path / "a.bin", 1))
    assert recording.channels["attitude_loop"] == ("roll_rad", "roll_target_rad")
    recording.sensors.keep({"attitude_loop": ("pitch_rad", "roll_rad")})
    sample = next(s for s in recording.stream() if getattr(s, "group", "") == "attitude_loop")
    assert sample.names == recording.channels["attitude_loop"]
    assert sample.values == pytest.approx((0, logfiles.ROLL, logfiles.TARGET_ROLL))
