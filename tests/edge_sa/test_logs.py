"""Every log format gives the same drive."""

import json
import pickle
import re
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_sa.calibration.data.runs import Collection
from edge_sa.cli import main
from edge_sa.errors import InputError
from edge_sa.geodesy import site_offset
from edge_sa.recording import Recording, Sources
from edge_sa.telemetry import GROUPS
from edge_sa.values import Channels, Engagement, Odometry
from tests.edge_sa import logfiles
from tests.edge_sa.logfiles import ACCELERATION, GYRO, ROLL, TARGET_ROLL, WRITERS


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """Six seconds in each format."""
    return {
        name: write(tmp_path_factory.mktemp("log") / name, 6) for name, write in WRITERS.items()
    }


def track(recording):
    return np.reshape([s[:9] for s in recording.stream() if isinstance(s, Odometry)], (-1, 9))


def errors(rows, start):
    return abs(rows[:, 1] + 1j * rows[:, 2] - [logfiles.pose(t - start)[0] for t in rows[:, 0]])


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_is_east_north_up_in_seconds(logs, name):
    recording = pickle.loads(pickle.dumps(Recording(logs[name])))
    rows = track(recording)
    start = rows[-1, 0] - 5.9
    assert len(rows) + recording.sensors.invalid == 60 and recording.sensors.invalid <= 1
    assert errors(rows, start).max() < 0.02
    assert rows[:, 3] == pytest.approx(0 if recording.origin else 3, abs=0.01)
    if recording.origin:
        assert recording.origin == pytest.approx((47, 8, 403), abs=1e-6)
    if name not in ("track.gpx", "receiver.log"):
        assert rows[:, 4] == pytest.approx(0.2 * (rows[:, 0] - start), abs=1e-3)
    if name.startswith(("flight", "ros")):
        assert rows[:, 5] + 1j * rows[:, 6] == pytest.approx(4 * np.exp(1j * rows[:, 4]), abs=0.01)
    frames = {"ros": "relative", "kit": "relative", "tum": "site", "eur": "site"}
    assert recording.frame == frames.get(name[:3], "geo")


@pytest.mark.parametrize(("name", "mode"), [("flight.ulg", "MISSION"), ("flight.BIN", "AUTO")])
def test_a_flight_log_has_the_live_links_channels_at_its_rate(logs, name, mode):
    samples = list(Recording(logs[name]).stream())
    states = [s for s in samples if isinstance(s, Engagement)]
    assert (states[0], next(s for s in states if s.engaged)) == (
        (60, False, mode),
        (61, True, mode),
    )
    expected = {
        "attitude": (ROLL, 0, *GYRO),
        "attitude_loop": (ROLL, 0, TARGET_ROLL, 0),
        "imu": (*ACCELERATION, *GYRO),
        "outputs": logfiles.OUTPUTS,
    }
    for group, values in expected.items():
        found = [s for s in samples if isinstance(s, Channels) and s.group == group]
        used = {name: value for name, value in zip(GROUPS[group], values, strict=False) if value}
        assert len(found) == 60
        assert dict(zip(found[9].names, found[9].values, strict=True)) == pytest.approx(used)


@pytest.mark.parametrize("name", ["flight.ulg", "flight.BIN"])
def test_invalid_positions_are_counted_and_never_replaced_unasked(tmp_path, caplog, name):
    recording = Recording(WRITERS[name](tmp_path / name, 3, invalid=7))
    assert (len(track(recording)), recording.sensors.invalid) == (23, 7)
    recording = Recording(WRITERS[name](tmp_path / name, 3, invalid=30))
    (other,) = recording.sensors.other_sources
    assert not recording.has_odometry
    assert "no valid position" in caplog.text and f"--odometry can choose {other}" in caplog.text
    assert errors(track(Recording(tmp_path / name, Sources(other))), 60).max() < 0.02


def test_a_reboot_splits_a_log_and_both_boots_share_one_origin(tmp_path):
    recording = Recording(logfiles.dataflash(tmp_path / "a.bin", 6, zeros=(3 + 4j, -50j)))
    first, second = np.split(track(recording), 2)
    assert recording.sensors.reboots == 1
    assert max(errors(first, 60).max(), errors(second, second[0, 0]).max()) < 0.02
    assert first[-1, 8] != second[0, 8]
    data = Collection()
    data.add(recording)
    assert [run.seconds for run in data.runs] == pytest.approx([4.9, 4.9])


def test_logs_are_learned_from_replayed_and_evaluated(tmp_path, capsys):
    """The second flight's estimator starts elsewhere, and reboots halfway round the circle."""
    learned = logfiles.ulog(tmp_path / "a.ulg", 100, imu_hz=10)
    flown = logfiles.dataflash(tmp_path / "b.bin", 15, imu_hz=10, zeros=(40, -50j))
    (tmp_path / "b.labels.csv").write_text("start,end,kind\n62,63,stop\n")
    model, bundle, table = (str(tmp_path / name) for name in ("model", "bundle", "out.csv"))
    laps = logfiles.dataflash(tmp_path / "a.bin", 100, imu_hz=10)
    assert main(["learn", str(learned), str(laps), "-o", model]) == 0
    assert main(["export", model, "-o", bundle]) == 0
    assert main(["replay", bundle, str(flown), "--csv", table]) == 0
    rows = np.genfromtxt(table, delimiter=",", names=True, dtype=None, encoding="utf-8")
    states = rows["state"][np.r_[True, rows["state"][1:] != rows["state"][:-1]]]
    flight, rebooting = ["standby", "starting", "normal"], ["standby", "no_data"]
    assert states.tolist() == [*flight, *rebooting, *flight]
    capsys.readouterr()
    assert main(["evaluate", bundle, str(flown), "--json", "--odometry", "POS"]) == 0
    total = json.loads(capsys.readouterr().out)["total"]
    assert (total["events"], total["false_alarms"]) == (1, 0)
    assert main(["replay", bundle, str(flown), "--csv", str(tmp_path / "b.labels.csv")]) == 2


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=25)
@given(share=st.floats(0, 1), padding=st.sampled_from([0, 0, 700]))
def test_a_log_cut_at_any_byte_gives_its_start(logs, name, share, padding):
    data, cut = logs[name].read_bytes(), logs[name].with_stem("cut")
    size = int(share * 7919 % 1 * len(data))
    padding *= not name.endswith(".db3")  # whose pages are mostly zeros anyway
    cut.write_bytes(data[:size] + bytes(padding))
    whole = track(Recording(logs[name]))
    try:
        rows = track(Recording(cut))
    except InputError as error:
        assert str(error).startswith(str(cut))
        rows = whole[:0]
    moved, expected = (np.diff(table[: len(rows), 1:3], axis=0) for table in (rows, whole))
    np.testing.assert_allclose(moved, expected, atol=0.001)
    overhead = 0.5 if name.endswith(".db3") else 0.25  # definitions come first
    assert len(rows) >= (size / len(data) - overhead) * len(whole)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=30)
@given(seed=st.integers(0, 10**6))
def test_any_damage_gives_ordered_samples_or_an_input_error(logs, name, seed):
    random, data = np.random.default_rng(seed), bytearray(logs[name].read_bytes())
    for at in random.integers(0, len(data), 6):
        data[at : at + 3] = (
            random.bytes(3) if seed % 2 else bytes(random.choice(list(b"09.,-e \n"), 3).tolist())
        )
    damaged = logs[name].with_stem("damaged")
    damaged.write_bytes(data)
    with suppress(InputError):
        times = [sample.t for sample in Recording(damaged).stream()]
        assert times == sorted(times) and np.isfinite(times).all()


@pytest.mark.parametrize("name", [*WRITERS, "notes.txt"])
@pytest.mark.parametrize("content", [b"", b"nothing of use\n" * 9, bytes(range(256))], ids=len)
def test_what_is_no_log_gets_one_line(tmp_path, refusal, name, content):
    (tmp_path / name).write_bytes(content)
    assert name in refusal("inspect", tmp_path / name)


@pytest.mark.parametrize(("name", "most"), [("a.ulg", 8), ("a.gpx", 1), ("a.csv", 16)])
def test_a_huge_file_is_refused_unread(tmp_path, refusal, name, most):
    with (tmp_path / name).open("wb") as file:
        file.truncate(20 * 10**9)
    assert f"has 20.0 GB, and the most is {most} GB" in refusal("inspect", tmp_path / name)


def test_flight_logs_and_trajectories_need_only_the_base_install(logs):
    script = (
        "import sys, edge_sa.recording as r; [r.Recording(p) for p in sys.argv[1:]];"
        "sys.exit(bool({'pyulog', 'rosbags', 'gpxpy', 'pynmea2', 'scipy', 'cv2'} & {*sys.modules}))"
    )
    paths = [logs[name] for name in ("flight.BIN", "flight.tlog", "tum.txt")]
    subprocess.run([sys.executable, "-c", script, *paths], check=True)


def test_nmea_runs_over_midnight_and_counts_bad_sentences(tmp_path):
    path = logfiles.nmea(tmp_path / "a.nmea", 2, start=6399)
    lines = path.read_bytes().splitlines(keepends=True)
    lines[4] = lines[4].replace(b"4700", b"4800")
    lines.insert(6, logfiles.sentence("GNGGA,235959.25,,,,,0,00,99.9,,,,,,").encode())
    for kept, midnight in ((lines, 1_700_006_400), ([s for s in lines if b"GGA" in s], 86400)):
        path.write_bytes(b"".join(b"\xb5b[log] " + line for line in kept))
        recording = Recording(path)
        assert track(recording)[[0, -1], 0] - midnight == pytest.approx([-1, 0.9], abs=1e-6)
        assert recording.sensors.invalid == 2


def test_gpx_without_times_says_so(tmp_path, refusal):
    text = '<gpx><trk><trkseg><trkpt lat="1" lon="2"/></trkseg></trk></gpx>'
    (tmp_path / "a.gpx").write_text(text)
    assert "no valid position with a time among 1 in trkpt" in refusal(
        "inspect", tmp_path / "a.gpx"
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeffLap 1\r\n\r\n" + text.replace("\n", " \r\n"),
        lambda text: text.replace(" ", ";").replace(".", ","),
        lambda text: text.replace(".", ","),
        lambda text: text.replace("# timestamp", "# each line has timestamp"),
        lambda text: text.replace("\n", " note\n"),
        lambda text: text.replace("# timestamp", "Time").replace(" ", ", ").upper(),
        lambda text: "\n".join("\t".join(s.split()[::-1]) for s in text.split("# ")[2].split("\n")),
        lambda text: text + "1700000006.0000 1.0000 2.0000 3.0000 0.0000 0.0000 0.5646 0.8",
    ],
)
def test_a_trajectory_as_people_save_it(logs, tmp_path, change):
    (tmp_path / "a.txt").write_bytes(change(logs["tum.txt"].read_text()).encode())
    np.testing.assert_equal(*(track(Recording(p)) for p in (tmp_path / "a.txt", logs["tum.txt"])))


def test_what_a_trajectory_leaves_open_is_asked_for(logs, tmp_path, refusal):
    path = tmp_path / "a.txt"
    path.write_text(logs["kitti.txt"].read_text())
    assert "--times" in refusal("inspect", path)
    assert (
        len(track(Recording(path, Sources(times=logs["kitti.txt"].with_name("times.txt"))))) == 60
    )
    path.write_text("".join(f"{1000 * n} 1 2 3 0 0 0 1\n" for n in range(9)))
    assert "may be ms or us; name the unit with --time-unit" in refusal("inspect", path)
    assert track(Recording(path, Sources(time_unit="ms")))[-1, 0] == 8
    path.write_text("".join(f"{n} 0 0 {n} 0 0 0 1\n" for n in range(9)))
    assert "camera-axes and z-up rank alike; choose one with --odometry" in refusal("inspect", path)
    assert track(Recording(path, Sources("camera-axes")))[-1, 1:5].tolist() == [
        8,
        0,
        pytest.approx(np.nan, nan_ok=True),
        0,
    ]


def test_a_wild_time_is_no_reboot(logs, tmp_path):
    lines = logs["tum.txt"].read_text().splitlines(keepends=True)
    lines[20], lines[40] = "0" + lines[20][1:], "3" + lines[40][1:]
    (tmp_path / "a.txt").write_text("".join(lines))
    sensors = Recording(tmp_path / "a.txt").sensors
    assert (sensors.invalid, sensors.reboots) == (2, 0)


def test_two_vehicles_in_a_telemetry_log_need_a_choice(logs, tmp_path, refusal):
    beat = logfiles.autopilot.heartbeat().pack(logfiles.mav.MAVLink(None, 77, 1))
    (tmp_path / "a.tlog").write_bytes(beat + logs["flight.tlog"].read_bytes())
    line = refusal("inspect", tmp_path / "a.tlog")
    assert "77 rank alike; choose one with --system" in line
    system = int(line.split(": ")[-1].split()[0])
    assert len(track(Recording(tmp_path / "a.tlog", Sources(system=system)))) == 59


def test_public_logs_give_their_true_counts(public_data):
    facts = json.loads((public_data / "formats" / "facts.json").read_text())
    checked = 0
    for name, fact in facts.items():
        for stream, figures in fact["streams"].items():
            source = stream.replace(" ", ":").replace("->", ":").removeprefix("timed_")
            sensors = Recording(public_data / "formats" / name, Sources(source)).sensors
            samples = sum(isinstance(s, Odometry) for part in sensors.streams(True) for s in part)
            unheard = source == "GLOBAL_POSITION_INT"  # one comes before any heartbeat
            assert samples + sensors.invalid + unheard == figures.get(
                "sentences_total", figures["n"]
            ), name
            valid = figures["n"] - figures.get("zero_latlon", 0)
            valid = figures.get("xy_valid", figures.get("status_3d_or_better", valid))
            assert samples == {"EKF1": 1779, "LOCAL_POSITION_NED": 524}.get(source, valid), name
            checked += 1
    assert checked == 19


@pytest.mark.parametrize("columns", [8, 11])
@pytest.mark.parametrize("form", ["{},", "{} "])
def test_a_quaternion_with_w_first_is_known_by_the_way_the_vehicle_faces(tmp_path, columns, form):
    lines = []
    for t in logfiles.times(10):
        place, half = logfiles.pose(t)[0], 0.1 * t
        row = round((logfiles.UNIX_S + t) * 1e9), place.real + 1, place.imag, 0.1
        row += np.cos(half), 0, 0, np.sin(half), 4, 0, 0
        lines.append("".join(map(form.format, row[:columns])) + "\n")
    (tmp_path / "a.csv").write_text("".join(lines))
    assert track(Recording(tmp_path / "a.csv"))[:, 4] == pytest.approx(0.02 * np.arange(100))


@pytest.mark.parametrize("start", [0, 1e-7, 0.05, 30])
def test_a_cameras_axes_are_known_wherever_it_starts(tmp_path, start):
    lines = []
    for t in logfiles.times(10):
        place, half = logfiles.pose(t)[0] + start, 0.1 * t
        row = round(47e9 + t * 1e9), -place.imag, 0.01 * np.sin(t), place.real
        lines.append(" ".join(map(str, (*row, 0, -np.sin(half), 0, np.cos(half)))) + "\n")
    (tmp_path / "a.txt").write_text("".join(lines))
    rows = track(Recording(tmp_path / "a.txt"))
    assert errors(rows - [0, start, *[0] * 7], 47).max() < 1e-6
    assert rows[:, 4] == pytest.approx(0.02 * np.arange(100))


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace('"1.0"', '"1.0" encoding="UTF-16"').encode("utf-16"),
        lambda text: text.replace("+00:00", "+00:00[Europe/London]").encode(),
        lambda text: re.sub(r"\.\d+\+00:00", "Z", text).encode(),
    ],
    ids=["UTF-16", "a zone's name", "whole seconds"],
)
def test_gpx_as_programs_write_it(logs, tmp_path, change):
    (tmp_path / "a.gpx").write_bytes(change(logs["track.gpx"].read_text()))
    found, expected = (track(Recording(p)) for p in (tmp_path / "a.gpx", logs["track.gpx"]))
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6)


@given(seed=st.integers(0, 10**6), loss=st.floats(0.002, 0.02))
@settings(max_examples=30)
def test_nmea_that_loses_characters_gives_no_false_position(logs, seed, loss):
    data = np.frombuffer(logs["receiver.log"].read_bytes(), np.uint8)
    path = logs["receiver.log"].with_name("lossy.nmea")
    path.write_bytes(data[np.random.default_rng(seed).random(len(data)) > loss].tobytes())
    recording = Recording(path)
    rows = track(recording)
    east, north, _ = site_offset(recording.origin, logfiles.HOME)
    assert errors(rows + np.r_[0, east, north, [0] * 6], logfiles.UNIX_S).max() < 0.02


def test_rows_that_come_late_are_no_reboot(logs, tmp_path):
    lines = logs["tum.txt"].read_text().splitlines(keepends=True)
    (tmp_path / "a.txt").write_text("".join(lines[:40] + lines[10:16] + lines[40:]))
    recording = Recording(tmp_path / "a.txt")
    assert recording.sensors.reboots == 0
    np.testing.assert_equal(track(recording), track(Recording(logs["tum.txt"])))
