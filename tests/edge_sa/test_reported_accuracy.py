"""`Odometry.accuracy`, from each source and into each kind of recording."""

import struct
from math import inf, nan

import numpy as np
import pytest

from edge_sa.cli import main
from edge_sa.firmware_bridge import messages
from edge_sa.firmware_bridge.framing import Deframer
from edge_sa.firmware_bridge.mavlink.decoder import Decoder
from edge_sa.firmware_bridge.mavlink.packets import Scanner, mav
from edge_sa.recording import Recording, Sources, write_recording
from edge_sa.recording.appender import Appender
from edge_sa.recording.ledger import Ledger
from edge_sa.simulator import Drive
from edge_sa.values import Odometry
from tests.edge_sa import logfiles
from tests.firmware_bridge import autopilot
from tests.support import changed

VALUES = [nan, 0.25, inf, nan]
SAMPLES = [Odometry(t, t, 0, accuracy=value) for t, value in enumerate(VALUES)]


def about(values):
    return pytest.approx(values, nan_ok=True)


def read(path, source=None):
    stream = Recording(path, Sources(odometry=source)).stream(camera=False)
    return [sample.accuracy for sample in stream if isinstance(sample, Odometry)]


def test_a_table_gives_its_own_figure_or_that_of_its_fix(tmp_path, caplog):
    rows = {"0.3,3d,2": 0.3, "0.3,none,": inf, "0,RTK fixed,2": 0.04, ",2D,0": 5, ",,2": 5}
    rows |= {"-1,,": nan, "inf,,": inf, ",4,": nan}
    lines = [f"{t},0,0,{row}\n" for t, row in enumerate(rows)]
    (path := tmp_path / "odometry.csv").write_text("t,x,y,Accuracy (m),fix,hdop\n" + "".join(lines))
    assert read(path) == about(list(rows.values()))
    (message,) = caplog.messages
    assert "the fix '4' counts as unknown" in message


def test_both_writers_keep_it_even_if_it_comes_late(tmp_path):
    write_recording(tmp_path / "written", SAMPLES)
    (tmp_path / "appended").mkdir()
    files = Appender(Ledger(tmp_path / "appended", ""), "site", None)
    for sample in SAMPLES:
        files.add(sample)
        files.commit()
    for name in ("written", "appended"):
        assert read(tmp_path / name) == about(VALUES)


def test_align_keeps_it_and_inspect_names_it(tmp_path, capsys):
    stream = changed(
        Drive(seconds=30, seed=2).stream(), Odometry, lambda s: s._replace(accuracy=1 + s.t)
    )
    write_recording(old := tmp_path / "old", stream)
    assert not main(["align", str(old), "-o", str(tmp_path / "new")])
    assert read(tmp_path / "new") == read(old)
    assert not main(["inspect", str(old)])
    assert "accuracy" in capsys.readouterr().out


@pytest.mark.parametrize("source", ["GGA", "RMC"])
def test_nmea_prefers_the_gst_of_the_same_time(tmp_path, source):
    epochs = [(1, 2, None), (4, 1, "0.3,0.4"), (5, "", ","), (2, "x", None), (0, 99, "9,9")]
    place, bodies = "4700.0,N,00800.0,E", []
    for t, (quality, hdop, errors) in enumerate(epochs):
        bodies.append(f"GNRMC,12000{t},{'A' if quality else 'V'},{place},0,,010124,,,A")
        bodies.append(f"GNGGA,12000{t},{place},{quality},12,{hdop},400,M,48,M,,")
        bodies += [f"GNGST,12000{t},1,,,,{errors},1"] if errors else []
    (path := tmp_path / "gps.log").write_text("".join(map(logfiles.sentence, bodies)))
    assert read(path, source) == about([5, 0.5, 0.5, 1])


def test_gpx(tmp_path):
    path = logfiles.gpx(tmp_path / "track.gpx", 0.4)
    text = path.read_text()
    for extra in ("<fix>2d</fix><hdop>2</hdop>", "<fix>dgps</fix>", "<hdop>2</hdop>"):
        text = text.replace("</time></trkpt>", f"</time>{extra}</trkpt>", 1)
    path.write_text(text)
    assert read(path) == about([10, 1, 5, nan])


@pytest.mark.parametrize("suffix", [".bag", ".mcap"])
def test_bags_give_covariances_that_are_known(tmp_path, suffix):
    bag = logfiles.Bag(suffix)
    for t, (x, y, kind) in enumerate([(9, 16, 2), (0, 0, 2), (-1, 4, 2), (9, 16, 0)]):
        bag.odometry(t)
        pose = bag.rows[-1][1].pose
        pose.covariance[[0, 7, 14]] = x, y, 100
        bag.add("/amcl", "PoseWithCovarianceStamped", t, "map", pose)
        bag.fix(t)
        fix = bag.rows[-1][1]
        fix.position_covariance[[0, 4, 8]], fix.position_covariance_type = (x, y, 100), kind
        bag.transform(t)
    path = bag.write(tmp_path / f"drive{suffix}")
    for topic in ("/odom", "/amcl"):
        assert read(path, topic) == about([5, nan, nan, 5])
    assert read(path, "/fix") == about([5, nan, nan, nan])
    assert np.isnan(read(path, "/tf:odom:base_link")).all()


def test_a_ulog_gives_each_topics_own_figure(tmp_path):
    def record(kind, data):
        return struct.pack("<Hc", len(data), kind) + data

    local = ["x", "y", "z", "vx", "vy", "vz", "heading", "xy_valid", "z_valid", "v_xy_valid"]
    gps = {"latitude_deg": 47, "longitude_deg": 8, "altitude_msl_m": 9, "fix_type": 6, "hdop": 2}
    topics = {
        "vehicle_local_position": dict.fromkeys([*local, "v_z_valid"], 1) | {"eph": 0.25},
        "vehicle_global_position": {"lat": 47, "lon": 8, "alt": 9, "eph": 0.5},
        "vehicle_gps_position": gps | {"eph": 4},
    }
    data = b"ULog\x01\x12\x35\x01" + bytes(8)
    for name, fields in topics.items():
        text = "".join(f"double {field};" for field in fields)
        data += record(b"F", f"{name}:uint64_t timestamp;{text}".encode())
    for number, (name, fields) in enumerate(topics.items()):
        data += record(b"A", struct.pack("<BH", 0, number) + name.encode())
        for t, row in enumerate([fields | {"eph": 0}, fields], 1):
            data += record(b"D", struct.pack(f"<HQ{len(row)}d", number, t * 10**6, *row.values()))
    (path := tmp_path / "flight.ulg").write_bytes(data)
    for name, expected in zip(topics, ([nan, 0.25], [nan, 0.5], [0.04, 4]), strict=True):
        assert read(path, name) == about(expected)


def test_dataflash_gives_the_first_receivers_figure(tmp_path):
    formats = [
        (1, 27, b"GPS", b"QBBcLLe", b"TimeUS,I,Status,HDop,Lat,Lng,Alt"),
        (2, 14, b"GPA", b"QBC", b"TimeUS,I,HAcc"),
    ]
    data = b"".join(struct.pack("<3sBB4s16s64s", b"\xa3\x95\x80", *row) for row in formats)
    for t, (status, error_cm) in enumerate([(3, 120), (5, 0), (1, 900), (6, 3)], 1):
        for receiver, error in enumerate([error_cm, 5000]):
            fix = t * 10**6, receiver, status, 200, 47 * 10**7, 8 * 10**7, 0
            data += struct.pack("<3sQBBhiii", b"\xa3\x95\x01", *fix)
            data += struct.pack("<3sQBH", b"\xa3\x95\x02", *fix[:2], error)
    (path := tmp_path / "flight.bin").write_bytes(data)
    assert read(path) == about([1.2, 1, 0.03])


def status(accuracy, flags=mav.ESTIMATOR_POS_HORIZ_REL):
    return mav.MAVLink_estimator_status_message(0, flags, *[0] * 6, accuracy, 9)


def odometry(variance):
    covariance = [variance, *[0] * 5, variance, *[0] * 14]
    pose = 0, 0, 0, (1, 0, 0, 0), *[0] * 6
    return mav.MAVLink_odometry_message(10**6, 1, 1, *pose, covariance, covariance)


@pytest.mark.parametrize(
    ("said", "age_s", "expected"),
    [
        ([status(0.25)], 0.1, 0.25),
        ([status(0.25)], 4, nan),
        ([status(0)], 0.1, nan),
        ([status(0.25), odometry(nan)], 0.1, 0.25),
        ([odometry(2)], 0.1, 2),
        ([status(0.25), mav.MAVLink_gps_raw_int_message(*[0] * 10)], 0.1, 0.25),
        ([status(0.25, flags=0)], 0.1, inf),
        ([autopilot.estimator("copter", 0)], 0.1, inf),
        ([autopilot.estimator("copter", flags) for flags in (0, 8)], 0.1, nan),
    ],
)
def test_mavlink_gives_the_estimators_own_figure(said, age_s, expected):
    decoder = Decoder()
    for now, sent in ((0, [autopilot.heartbeat(), *said]), (age_s, [autopilot.local(1100)])):
        for message in Scanner().feed(b"".join(map(autopilot.pack, sent))):
            readings = decoder.feed(message, now)
    assert [reading.accuracy for reading in readings] == about([expected])


def test_so_does_a_tlog(tmp_path):
    said = [autopilot.heartbeat(), autopilot.local(1000), status(0.25), autopilot.local(1100)]
    (path := tmp_path / "flight.tlog").write_bytes(
        b"".join(bytes(8) + autopilot.pack(m) for m in said)
    )
    assert read(path) == about([nan, 0.25])


def test_frames_carry_it():
    bodies = Deframer().feed(b"".join(map(messages.encode_odometry, SAMPLES)))
    found = [messages.decode_odometry(messages.decode(body), 0, 0).accuracy for body in bodies]
    assert found == about(VALUES)
