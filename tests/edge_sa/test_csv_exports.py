"""The CSV files that other programs export give the same drive."""

import math
from datetime import datetime, timezone

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_sa.cli import main
from edge_sa.recording import Recording, Sources
from edge_sa.recording.stamps import coarse_tick, spread
from edge_sa.values import Channels, Odometry
from tests.edge_sa.logfiles import UNIX_S, geodetic, pose, times

TIMES = times(6)
PLACES = np.array([pose(t)[0] for t in TIMES])


def export(path, header, row):
    lines = (",".join(map(str, row(t, *geodetic(t)[:2], pose(t)[0]))) for t in TIMES)
    path.write_text("\n".join([header, *lines]) + "\n", encoding="utf-8")
    return path


def date(t, form):
    return format(datetime.fromtimestamp(UNIX_S + t, timezone.utc), form)


def track(path, **sources):
    stream = Recording(path, Sources(**sources)).stream()
    return np.array([s[:8] for s in stream if isinstance(s, Odometry)])


def assert_is_the_drive(rows):
    assert rows[:, 0] - rows[0, 0] == pytest.approx(TIMES, abs=1e-4)
    assert rows[:, 1] + 1j * rows[:, 2] == pytest.approx(PLACES, abs=0.02)


EXPORTS = {
    "drone": (
        "time(millisecond),datetime(utc),latitude,longitude,altitude(feet),mode,speed(mph)",
        lambda t, lat, lon, _: (round(t * 1e3), date(t, "%F %T"), lat, lon, t / 0.3048, "GPS", 9),
    ),
    "flight record": (
        "sep=,\nOSD.flyTime [s],HOME.latitude,HOME.longitude,OSD.latitude,OSD.longitude",
        lambda t, lat, lon, _: (t, 1, 2, lat, lon),
    ),
    "phone": (
        "time,seconds_elapsed,horizontalAccuracy,speed,altitude,longitude,latitude",
        lambda t, lat, lon, _: (UNIX_S * 10**9 + round(t * 1e9), t, 3, 4, 400 + t, lon, lat),
    ),
    "racing, with a row of units and repeated columns": (
        "Track,North\n\nTime,speed,GPS Latitude,GPS Longitude,speed,Lateral acc,Time\n"
        "min,km/h,deg,deg,km/h,g,min\n,100: gps,100: gps,100: gps,200: obd,calc,",
        lambda t, lat, lon, _: (t / 60, 14, lat, lon, 15, 0.1, t / 60),
    ),
    "whole seconds": (
        "Date,Time,Lat,Lng",
        lambda t, lat, lon, _: (date(t + 6397, "%F"), date(t + 6397, "%T"), lat, lon),
    ),
    "watch": (
        "timestamp,position_lat (semicircles),position_long (semicircles)",
        lambda t, *place: (UNIX_S + t, *(round(deg * 2**31 / 180) for deg in place[:2])),
    ),
    "PX4's receiver": (
        "timestamp,lat,lon,alt,fix_type",
        lambda t, lat, lon, _: (5e7 + t * 1e6, round(lat * 1e7), round(lon * 1e7), t * 1e3, 3),
    ),
    "PX4's estimate": (
        "timestamp,x,y,z,heading,xy_valid",
        lambda t, _, __, p: (5e7 + t * 1e6, p.imag, p.real, -t, math.pi / 2 - 0.2 * t, 1),
    ),
    "rostopic": (
        "%time,field.header.seq,field.header.stamp,field.header.frame_id,"
        + ",".join(f"field.pose.pose.position.{axis}" for axis in "xy")
        + "".join(f",field.pose.pose.orientation.{axis}" for axis in "xyzw"),
        lambda t, _, __, p: (
            *(UNIX_S * 10**9 + round(t * 1e9), round(t * 10), 0, "odom", p.real, p.imag),
            *(0, 0, math.sin(0.1 * t), math.cos(0.1 * t)),
        ),
    ),
    "a time of day as a number": (
        "time,lat,lon",
        lambda t, lat, lon, _: (date(t + 37, "%H%M%S.%f"), lat, lon),
    ),
    "a dump of MAVLink": (
        "timestamp," + ",".join(f"GLOBAL_POSITION_INT.{n}" for n in ("time_boot_ms", "lat", "lon")),
        lambda t, lat, lon, _: (UNIX_S + t, 0, round(lat * 1e7), round(lon * 1e7)),
    ),
    "survey": (
        "elapsed_time,North (ft),East (ft),Down (ft)",
        lambda t, _, __, p: (t, p.imag / 0.3048, p.real / 0.3048, -t / 0.3048),
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_seconds_and_metres(tmp_path, name):
    rows = track(export(tmp_path / "a.csv", *EXPORTS[name]))
    assert_is_the_drive(rows)
    if name in ("drone", "phone", "PX4's receiver", "PX4's estimate", "survey"):
        assert rows[:, 3] == pytest.approx(TIMES, abs=1e-6)
    if name in ("PX4's estimate", "rostopic"):
        assert rows[:, 4] == pytest.approx(0.2 * np.array(TIMES))
        assert Recording(tmp_path / "a.csv").frame == "relative"


def test_a_column_of_dates_gives_the_time_of_day(tmp_path):
    assert Recording(export(tmp_path / "a.csv", *EXPORTS["drone"])).unix_time(2) == UNIX_S + 2


def test_an_apps_folder_has_its_positions_in_any_file_but_not_in_plain_x_and_y(tmp_path, refusal):
    export(tmp_path / "Accelerometer.csv", "timestamp,x,y", lambda t, *_: (t * 1e6, 1, 2))
    export(tmp_path / "Location.csv", "timestamp,lat,lon", lambda t, *own: (t * 1e6, *own[:2]))
    recording = Recording(tmp_path)
    assert (recording.frame, recording.channels) == ("geo", {"accelerometer": ("x", "y")})
    assert_is_the_drive(track(tmp_path))
    assert [s.t for s in recording.stream() if isinstance(s, Channels)] == pytest.approx(TIMES)
    export(tmp_path / "Rover.csv", "time,lat,lon", lambda t, *own: (t, *own[:2]))
    assert "location and rover rank alike; choose one with --odometry" in refusal(
        "inspect", tmp_path
    )
    assert Recording(tmp_path, Sources("Rover.csv")).sensors.other_sources == ("location",)


def test_a_file_without_positions_is_one_group_whatever_its_name(tmp_path):
    header = "loopIteration, time (us), gyroADC[0], motor[0]"
    path = export(tmp_path / "LOG7.csv", header, lambda t, *_: (t * 10, t * 1e4, 3, 1200))
    last = list(Recording(path).stream())[-1]
    assert last == (pytest.approx(0.059), "channels", ("gyroadc_0", "motor_0"), (3, 1200))


@pytest.mark.parametrize(
    ("header", "row", "cause", "options"),
    [
        (
            "time,gps1_lat,gps2_lat,gps1_lon",
            lambda t, lat, lon, _: (t, lat + 1, lat, lon),
            "latitude may be gps1_lat or gps2_lat; choose one with --column latitude=NAME",
            {"columns": ["latitude=GPS2 lat"]},
        ),
        (
            "Zeit,lat,lon",
            lambda t, lat, lon, _: (t * 1e3, lat, lon),
            "name it with --column t=NAME",
            {"columns": ["t=Zeit:ms"]},
        ),
        (
            "time,lat,lon",
            lambda t, lat, lon, _: (t, lat * 1e7, lon * 1e7),
            "are not degrees",
            {"columns": ["latitude=lat:degE7", "longitude=lon:degE7"]},
        ),
        (
            "t,lat,lon",
            lambda t, lat, lon, _: (t * 1e3, lat, lon),
            "name its unit with --time-unit",
            {"time_unit": "ms"},
        ),
    ],
)
def test_a_doubt_names_the_option_that_settles_it(tmp_path, refusal, header, row, cause, options):
    path = export(tmp_path / "a.csv", header, row)
    assert cause in refusal("inspect", path)
    assert_is_the_drive(track(path, **options))


def test_a_wrong_choice_of_column_is_refused(tmp_path, refusal):
    path = export(tmp_path / "a.csv", *EXPORTS["phone"])
    assert "no column baro for --column" in refusal("inspect", path, "--column", "altitude=Baro")
    assert "write ROLE=NAME" in refusal("inspect", path, "--column", "height=altitude")


def test_inspect_names_positions_that_it_passed_over(tmp_path, capsys):
    lines = (f"{t},{math.sin(t)},47.1 8.{n}\n" for n, t in enumerate(times(30)))
    (tmp_path / "radio.csv").write_text(
        "time,volts,GPS\n" + "".join(lines).replace("47.1 ", "N47 E")
    )
    (tmp_path / "notes.pdf").touch()
    assert main(["inspect", str(tmp_path)]) == 0
    assert capsys.readouterr().out.splitlines()[-3:] == [
        "passed over radio.csv: unused columns of text: gps",
        "passed over notes.pdf: of no known use",
        "not ready to learn from: it has no positions, and they may be in radio.csv",
    ]


@given(rate=st.integers(2, 25), skipped=st.integers(0, 24), count=st.integers(150, 200))
def test_times_in_whole_seconds_get_their_fractions_back(rate, skipped, count):
    true = [(skipped + n) / rate for n in range(count)]
    coarse = [float(math.floor(t)) for t in true]
    found = spread(zip(coarse), *coarse_tick(coarse, [True] * (count - 1)))
    assert [t for (t,) in found] == pytest.approx(true)


def test_a_reading_that_is_only_sent_twice_keeps_its_time():
    assert coarse_tick([0, 0, 1, 1, 2, 2, 3, 3], [False, True] * 3 + [False]) == (0, 1)


def test_rows_without_a_fix_have_no_position_and_letters_give_the_signs(tmp_path):
    def row(t, lat, lon, _):
        return t, lat + (t < 1), "S", lon, "W", 3 * (t >= 1)

    path = export(tmp_path / "a.csv", "time,lat,N/S,lon,E/W,fix_type", row)
    assert Recording(path).origin[:2] == pytest.approx(np.negative(geodetic(1)[:2]))
    assert np.isnan(track(path)[:, 1]).tolist() == [t < 1 for t in TIMES]


@pytest.mark.parametrize(
    ("header", "row", "cause"),
    [
        ("time,id,x,y", lambda t, *_: (t, round(10 * t) % 2, 1, 2), "several vehicles"),
        ("time,x,y,yaw", lambda t, *_: (t, 1, 2, 20 * t), "--column yaw=yaw:deg"),
        ("datetime,x,y", lambda t, *_: (45244 + t / 86400, 1, 2), "a spreadsheet's days"),
    ],
)
def test_what_would_be_misread_is_refused(tmp_path, refusal, header, row, cause):
    assert cause in refusal("inspect", export(tmp_path / "a.csv", header, row))


def test_each_file_has_its_own_unit_and_one_on_another_clock_is_passed_over(tmp_path):
    export(tmp_path / "gps.csv", "timestamp,lat,lon", lambda t, *p: ((UNIX_S + t) * 1e3, *p[:2]))
    export(tmp_path / "power.csv", "timestamp,volts", lambda t, *_: (UNIX_S + t, 12))
    export(tmp_path / "motor.csv", "time,rpm", lambda t, *_: (t, 900))
    recording = Recording(tmp_path)
    found = [s.t - UNIX_S for s in recording.stream() if isinstance(s, Channels)]
    assert found == pytest.approx(TIMES, abs=1e-4)
    assert [own.name for own in recording.sensors.passed_over] == ["motor.csv"]


def test_coordinates_that_are_read_as_channels_are_missed_positions(tmp_path):
    path = export(tmp_path / "a.csv", "time,x-ecef(m),y-ecef(m)", lambda t, *_: (t, 4e6, 6e5))
    assert Recording(path).missed_positions == ["a.csv"]
