"""The same health and target reach the monitor from the link and from each kind of log."""

import math
import struct

import pytest

from edge_sa.firmware_bridge.mavlink.esc_status import EscStatus
from edge_sa.firmware_bridge.mavlink.packets import mav
from edge_sa.recording import Recording
from edge_sa.values import Channels
from tests.edge_sa import logfiles
from tests.firmware_bridge import autopilot

EXPECTED = {
    "gps": {"fix_type": 3, "lat": 47, "lon": 8, "alt_m": 400, "v_north": 0, "v_east": 2},
    "barometer": {"pressure_hpa": 960},
    "compass": {"field_x": 0.25, "field_y": 0, "field_z": 0.5},
    "battery": {"volts": 12.5, "amperes": 8},
    "estimator": {"velocity_ratio": 0.25, "height_ratio": 0, "compass_ratio": 0.75},
    "vibration": {"level": 9, "clips": 4},
    "target": {"across_m": 3, "above_m": 1},
}
SENSORS = mav.MAV_SYS_STATUS_SENSOR_3D_MAG | mav.MAV_SYS_STATUS_SENSOR_3D_GYRO


def tlog(path, kind):
    """Its compass is unhealthy."""
    healthy, packets = mav.MAV_SYS_STATUS_SENSOR_3D_GYRO, []
    for ms in range(1000, 3000, 100):
        place = 470_000_000, 80_000_000, 400_000
        messages = [
            autopilot.heartbeat(kind),
            autopilot.attitude(ms),
            autopilot.local(ms, 5, 3, -11),
            mav.MAVLink_gps_raw_int_message(ms * 1000, 3, *place, 0, 0, 200, 9000, 12),
            mav.MAVLink_scaled_pressure_message(ms, 960, 0, 0),
            mav.MAVLink_sys_status_message(SENSORS, SENSORS, healthy, 0, 12_500, 800, *[0] * 7),
            mav.MAVLink_vibration_message(
                ms * 1000, *((99, 99, 9) if kind == "px4" else (9, 1, 2)), 4, 0, 0
            ),
            mav.MAVLink_raw_imu_message(ms * 1000, *[1] * 6, 250, 0, 500),
            mav.MAVLink_highres_imu_message(ms * 1000, *[1] * 6, 0.25, 0, 0.5, *[0] * 5),
            mav.MAVLink_ekf_status_report_message(8, 0.25, 0.5, 0, 0.75, 0),
            mav.MAVLink_estimator_status_message(ms * 1000, 8, 0.25, 0.5, 0, 0.75, *[0] * 4),
            mav.MAVLink_nav_controller_output_message(0, 0, 0, 0, 0, -1, 0, -3),
            mav.MAVLink_position_target_local_ned_message(ms, 1, 0, 9, 0, -10, 4, *[0] * 7),
            EscStatus(4, ms * 1000, [5, 6, 7, 8], [0] * 4, [0] * 4)
            if kind == "px4"
            else mav.MAVLink_esc_telemetry_5_to_8_message(*[[0] * 4] * 4, [5, 6, 7, 8], [0] * 4),
        ]
        packets += [bytes(8) + autopilot.pack(message) for message in messages]
    (path / "f.tlog").write_bytes(b"".join(packets))
    return path / "f.tlog"


def dataflash(path):
    rows = {
        "GPS": {
            "GWk": 1,
            "GMS": 0,
            "Status": 3,
            "Lat": 47,
            "Lng": 8,
            "Alt": 400,
            "Spd": 2,
            "GCrs": 90,
        },
        "BARO": {"Press": 96_000, "Health": 1},
        "MAG": {"MagX": 250, "MagY": 0, "MagZ": 500, "Health": 0},
        "BAT": {"Volt": 12.5, "Curr": 8},
        "NKF4": {"SV": 0.25, "SP": 0.5, "SH": 0, "SM": 0.75},
        "VIBE": {"VibeX": 9, "VibeY": 1, "VibeZ": 2, "Clip": 4},
        "PSCN": {"PN": 5, "TPN": 9, "DVN": 4},
        "PSCE": {"PE": 3, "TPE": 0, "DVE": 0},
        "PSCD": {"PD": -11, "TPD": -10, "DVD": 0},
        "ESC": {"Instance": 5, "RPM": 6},
    }
    data = logfiles.dataflash(path / "f.bin", 2).read_bytes()
    for number, (name, row) in enumerate(rows.items(), 50):
        form, columns = "Q" + "f" * len(row), ",".join(["TimeUS", *row])
        head = number, 3 + struct.calcsize(f"<{form}"), *map(str.encode, (name, form, columns))
        data += struct.pack("<3sBB4s16s64s", b"\xa3\x95\x80", *head)
        data += 2 * struct.pack(f"<2sB{form}", b"\xa3\x95", number, 61_950_000, *row.values())
    (path / "f.bin").write_bytes(data)
    return path / "f.bin"


def ulog(path):
    north, east, down = logfiles.ned(1.9, logfiles.LOCAL_ZERO + 100j)[0]
    place = {"latitude_deg": 47, "longitude_deg": 8, "altitude_msl_m": 400, "fix_type": 3}
    motion = {"time_utc_usec": 0, "vel_n_m_s": 0, "vel_e_m_s": 2, "eph": 1}
    ratios = zip(("vel", "pos", "hgt", "hdg"), (0.25, 0.5, 0, 0.75), strict=True)
    topics = {
        "vehicle_gps_position": place | motion,
        "vehicle_air_data": {"baro_pressure_pa": 96_000},
        "vehicle_magnetometer": {"magnetometer_ga": (0.25, 0, 0.5)},
        "battery_status": {"voltage_v": 12.5, "current_a": 8},
        "estimator_status": {f"{name}_test_ratio": value for name, value in ratios},
        "vehicle_imu_status": {"accel_vibration_metric": 9, "accel_clipping": (1, 1, 2)},
        "esc_status": {"esc[0].esc_rpm": 6, "esc[0].actuator_function": 106},
        "vehicle_local_position_setpoint": {
            "x": north + 4,
            "y": east - 3,
            "z": down + 1,
            "vx": 4,
            "vy": 0,
        },
    }

    def record(kind, data):
        return struct.pack("<Hc", len(data), kind) + data

    whole, formats, data = logfiles.ulog(path / "f.ulg", 2).read_bytes(), b"", b""
    for number, (name, row) in enumerate(topics.items(), 50):
        fields = (f"float{'[3]' * isinstance(v, tuple)} {k};" for k, v in row.items())
        values = [x for v in row.values() for x in (v if isinstance(v, tuple) else [v])]
        formats += record(b"F", f"{name}:uint64_t timestamp;{''.join(fields)}".encode())
        data += record(b"A", struct.pack("<BH", 0, number) + name.encode())
        data += record(b"D", struct.pack(f"<HQ{len(values)}f", number, 61_950_000, *values))
    (path / "f.ulg").write_bytes(whole[:16] + formats + whole[16:] + data)
    return path / "f.ulg"


def latest(path):
    readings = (s for s in Recording(path).stream() if isinstance(s, Channels))
    return {s.group: dict(zip(s.names, s.values, strict=True)) for s in readings}


@pytest.mark.parametrize("source", ["copter", "px4", "bin", "ulg"])
def test_each_source_gives_the_same_status(source, tmp_path):
    write = {"bin": dataflash, "ulg": ulog}.get(source, lambda path: tlog(path, source))
    found = latest(write(tmp_path))
    for group, expected in EXPECTED.items():
        assert {n: found[group][n] for n in expected} == pytest.approx(expected, abs=1e-4), group
    if source != "ulg":
        assert [name for name, failed in found["failed"].items() if failed] == ["compass"]
    assert found["rpm"]["rpm_6"] == 6 and math.isnan(found["rpm"]["rpm_9"])


def test_a_log_says_which_kind_of_vehicle_it_is_of(tmp_path):
    assert Recording(tlog(tmp_path, "copter")).sensors.airframe == "multirotor"
    assert Recording(tlog(tmp_path, "rover")).sensors.airframe == "rover"


def test_a_users_file_takes_the_place_of_a_status_group(tmp_path):
    tlog(tmp_path, "copter")
    (tmp_path / "battery.csv").write_text("t,cell\n1.0,4.1\n1.5,4.0\n")
    assert latest(tmp_path)["battery"] == {"cell": 4.0}
