"""One drive, written in each log format.

The vehicle goes round a circle of 20 m anticlockwise at 4 m/s and 3 m up, starting eastward from
`HOME`. Its own estimator has its zero at `LOCAL_ZERO`, in metres east and north.
"""

import math
import struct
from datetime import datetime, timezone
from functools import cache, reduce
from operator import xor

import cv2
import numpy as np
from pymavlink.dialects.v20 import common as mav
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from tests.firmware_bridge import autopilot

HOME = 47.0, 8.0, 400.0
DEGREE_M = 111_318.845
LOCAL_ZERO = 5 - 7j
UNIX_S = 1_700_000_000
ROLL, TARGET_ROLL = 0.1, 0.15
ACCELERATION, GYRO, OUTPUTS = (0.5, -0.25, -9.75), (0.125, 0.25, -0.5), (1100, 1200, 0, 1400)


def pose(t):
    """The position as east + i north, and the yaw."""
    return -20j * (np.exp(0.2j * t) - 1), math.remainder(0.2 * t, math.tau)


def geodetic(t):
    place = pose(t)[0]
    east = place.real / DEGREE_M / math.cos(math.radians(HOME[0]))
    return HOME[0] + place.imag / DEGREE_M, HOME[1] + east, HOME[2] + 3


def ned(t, zero=LOCAL_ZERO):
    """Position, velocity and heading, as an autopilot has them."""
    place, yaw = pose(t)
    place -= zero
    return (
        (place.imag, place.real, -3),
        (4 * math.sin(yaw), 4 * math.cos(yaw), 0),
        math.pi / 2 - yaw,
    )


def times(seconds, rate=10):
    return [n / rate for n in range(round(seconds * rate))]


def ulog(path, seconds, invalid=0, imu_hz=50, texts=(), commands=()):
    """Disarmed for its first second, and then on a mission.

    Here and below, `texts` are times and the monitor's texts, and `commands` are times, components,
    and the main mode and sub-mode that they ask for.
    """
    flags = "bool xy_valid;bool z_valid;bool v_xy_valid;bool v_z_valid;uint8_t xy_reset_counter"
    fields = {
        "vehicle_local_position": "".join(
            f"float {n};" for n in ["x", "y", "z", "vx", "vy", "vz", "heading"]
        )
        + f"{flags};double ref_lat;double ref_lon;float ref_alt;bool xy_global",
        "vehicle_global_position": "double lat;double lon;float alt",
        "vehicle_status": "uint8_t arming_state;uint8_t nav_state",
        "vehicle_attitude": "float[4] q",
        "vehicle_attitude_setpoint": "float[4] q_d",
        "vehicle_angular_velocity": "float[3] xyz",
        "sensor_combined": "float[3] accelerometer_m_s2;float[3] gyro_rad",
        "actuator_outputs": "float[16] output",
        "vehicle_command": "float param2;float param3;uint32_t command;uint16_t source_component",
    }
    layouts = ["7f5B2dfB", "2df", "2B", "4f", "4f", "3f", "6f", "16f", "2fIH"]
    parts = [b"ULog\x01\x12\x35\x01" + bytes(8)]

    def add(kind, data):
        parts.append(struct.pack("<Hc", len(data), kind) + data)

    def data(number, t, *values):
        add(b"D", struct.pack(f"<HQ{layouts[number]}", number, round((t + 60) * 1e6), *values))

    for name, text in fields.items():
        add(b"F", f"{name}:uint64_t timestamp;{text};".encode())
    add(b"P", b"\x10int32_t MAV_TYPE" + struct.pack("<i", mav.MAV_TYPE_QUADROTOR))
    for number, name in enumerate(fields):
        add(b"A", struct.pack("<BH", 0, number) + name.encode())
    for n, t in enumerate(times(seconds)):
        moved = t >= seconds / 2  # the estimator takes a new reference, 100 m to the north
        position, velocity, heading = ned(t, LOCAL_ZERO + 100j * moved)
        reference = HOME[0] + 100 * moved / DEGREE_M, *HOME[1:], 1
        data(0, t, *position, *velocity, heading, n >= invalid, 1, 1, 1, moved, *reference)
        data(1, t, *geodetic(t))
        data(2, t, 1 + (t >= 1), 3)
        for number, roll in ((3, ROLL), (4, TARGET_ROLL)):
            data(number, t, math.cos(roll / 2), math.sin(roll / 2), 0, 0)
        data(5, t, *GYRO)
        for step in times(0.1, imu_hz):
            data(6, t + step, *ACCELERATION, *GYRO)
        data(7, t, *OUTPUTS, *[0] * 12)
    for t, text in texts:
        stamp = struct.pack("<cQ", b"4", round((t + 60) * 1e6))
        add(b"L", stamp + f"[mavlink: component 191] {text}".encode())
    for t, component, *mode in commands:
        data(8, t, *mode, mav.MAV_CMD_DO_SET_MODE, component)
    path.write_bytes(b"".join(parts))
    return path


def dataflash(path, seconds, invalid=0, imu_hz=50, zeros=(LOCAL_ZERO,), texts=(), commands=()):
    """One boot for each of `zeros`. The second of two estimator cores leads; the first is lost."""
    formats = {
        "MSG": ("QZ", "Message"),
        "MODE": ("QMB", "Mode,ModeNum"),
        "ARM": ("QB", "ArmState"),
        "XKF1": ("QBffffffC", "C,PN,PE,PD,VN,VE,VD,Yaw"),
        "XKF4": ("QBIb", "C,SS,PI"),
        "POS": ("QLLf", "Lat,Lng,Alt"),
        "ATT": ("Qffff", "DesRoll,Roll,DesPitch,Pitch"),
        "IMU": ("QBffffff", "I,AccX,AccY,AccZ,GyrX,GyrY,GyrZ"),
        "RCOU": ("QHHHH", "C1,C2,C3,C4"),
        "MAVC": ("QBHff", "SC,Cmd,P2,P3"),
    }
    codes = str.maketrans({"Z": "64s", "M": "b", "C": "H", "L": "i"})
    packers, parts = {}, []
    for number, (name, (form, columns)) in enumerate(formats.items(), 1):
        packers[name] = number, struct.Struct("<2sB" + form.translate(codes))
        row = number, packers[name][1].size, *map(str.encode, (name, form, f"TimeUS,{columns}"))
        parts.append(struct.pack("<3sBB4s16s64s", b"\xa3\x95\x80", *row))

    def add(name, t, *values):
        number, packer = packers[name]
        parts.append(packer.pack(b"\xa3\x95", number, round((t + 60) * 1e6), *values))

    for zero in zeros:
        add("MSG", 0, b"ArduCopter V4.6.2")
        add("MODE", 0, 3, 3)
        add("ARM", 0, 0)
        for n, t in enumerate(times(seconds)):
            if n == 10:
                add("ARM", t, 1)
            for step in times(0.1, imu_hz):
                add("IMU", t + step, 0, *ACCELERATION, *GYRO)
                add("IMU", t + step, 1, *[7] * 6)
            (position, velocity, heading), (latitude, longitude, altitude) = (
                ned(t, zero),
                geodetic(t),
            )
            for core, place in enumerate([(999, 999, 999), position]):
                add("XKF1", t, core, *place, *velocity, round(math.degrees(heading) % 360 * 100))
                add("XKF4", t, core, 0b111111 if n >= invalid else 0b100111, 1)
            add("POS", t, round(latitude * 1e7), round(longitude * 1e7), altitude)
            add("ATT", t, math.degrees(TARGET_ROLL), math.degrees(ROLL), 0, 0)
            add("RCOU", t, *OUTPUTS)
            for (text,) in _at(t, texts):
                add("MSG", t, f"SRC=11/191:{text}".encode())
            for component, *mode in _at(t, commands):
                add("MAVC", t, component, mav.MAV_CMD_DO_SET_MODE, *mode)
    path.write_bytes(b"".join(parts))
    return path


def _at(t, rows):
    return [rest for time, *rest in rows if time == t]


def tlog(path, seconds, texts=(), commands=()):
    packets = []
    for n, t in enumerate(times(seconds)):
        ms, (position, velocity, heading) = round((t + 60) * 1000), ned(t)
        messages = [autopilot.heartbeat()] * (n % 10 == 0)
        messages += [
            mav.MAVLink_attitude_message(ms, ROLL, 0, heading, *GYRO),
            autopilot.local(ms, *position, velocity),
            autopilot.fix(ms, *geodetic(t), (0, 0, 0)),
        ]
        packets += map(autopilot.pack, messages)
        for (text,) in _at(t, texts):
            message = mav.MAVLink_statustext_message(4, text.encode())
            packets.append(autopilot.pack(message, component=191))
        for component, *mode in _at(t, commands):
            order = autopilot.SYSTEM, 1, mav.MAV_CMD_DO_SET_MODE, 0, 1, *mode, 0, 0, 0, 0
            message = mav.MAVLink_command_long_message(*order)
            packets.append(autopilot.pack(message, component=component))
    path.write_bytes(b"".join(bytes(8) + packet for packet in packets))
    return path


def gpx(path, seconds):
    point = '<trkpt lat="{:.9f}" lon="{:.9f}"><ele>{}</ele><time>{}</time></trkpt>\n'
    points = "".join(point.format(*geodetic(t), _date(t).isoformat()) for t in times(seconds))
    path.write_text(f'<?xml version="1.0"?>\n<gpx><trk><trkseg>\n{points}</trkseg></trk></gpx>\n')
    return path


def sentence(body):
    return f"${body}*{reduce(xor, body.encode()):02X}\r\n"


def nmea(path, seconds, start=0):
    lines = []
    for t in times(seconds):
        date, (north, east, altitude) = _date(t + start), geodetic(t)
        clock = f"{date:%H%M%S.%f}"[:9]
        place = f"{int(north):02}{north % 1 * 60:09.6f},N,{int(east):03}{east % 1 * 60:09.6f},E"
        lines.append(sentence(f"GNGGA,{clock},{place},1,12,0.8,{altitude},M,48.0,M,,"))
        lines.append(sentence(f"GNRMC,{clock},A,{place},7.8,,{date:%d%m%y},,,A"))
    path.write_bytes("".join(lines).encode())
    return path


def _date(t):
    return datetime.fromtimestamp(UNIX_S + t, timezone.utc)


def _poses(seconds):
    for t in times(seconds):
        place, yaw = pose(t)
        yield t, place.real, place.imag, math.cos(yaw / 2), math.sin(yaw / 2)


def tum(path, seconds):
    row = "{:.4f} {:.4f} {:.4f} 3.0000 0.0000 0.0000 {:.6f} {:.6f}\n"
    rows = (row.format(UNIX_S + t, x, y, qz, qw) for t, x, y, qw, qz in _poses(seconds))
    path.write_text("# ground truth\n# timestamp tx ty tz qx qy qz qw\n" + "".join(rows))
    return path


def euroc(path, seconds):
    names = [f"p_RS_R_{a} [m]" for a in "xyz"] + [f"q_RS_{a} []" for a in "wxyz"]
    row = "{},{:.6f},{:.6f},3.000000,{:.6f},0.000000,0.000000,{:.6f}\n"
    rows = (row.format(UNIX_S * 10**9 + round(t * 1e9), *rest) for t, *rest in _poses(seconds))
    path.write_text(", ".join(["#timestamp", *names]) + "\n" + "".join(rows))
    return path


def kitti(path, seconds):
    rows = []
    for t in times(seconds):
        (place, yaw) = pose(t)
        c, s = math.cos(yaw), math.sin(yaw)
        matrix = c, 0, -s, -place.imag, 0, 1, 0, -3, s, 0, c, place.real
        rows.append(" ".join(f"{value:e}" for value in matrix) + "\n")
    path.write_text("".join(rows))
    path.with_name("times.txt").write_text("".join(f"{t:e}\n" for t in times(seconds)))
    return path


class Bag:
    """Collects messages, and writes them with rosbags in the format that a suffix names."""

    def __init__(self, suffix):
        self.suffix, self.store, self.rows = suffix, _store(suffix == ".bag"), []

    def make(self, name, *values):
        package = next(p for p in self.store.types if p.endswith(f"/{name}") and "shape" not in p)
        return self.store.types[package](*values)

    def header(self, t, frame):
        stamp = self.make("Time", *divmod(UNIX_S * 10**9 + round(t * 1e9), 10**9))
        return self.make("Header", *[0] * (self.suffix == ".bag"), stamp, frame)

    def add(self, topic, kind, t, frame, *values):
        self.rows.append((topic, self.make(kind, self.header(t, frame), *values)))

    def pose(self, t, turn=0.0, point="Point", kind="Pose"):
        """As seen from axes that are turned by `turn`."""
        place, yaw = pose(t)
        place, yaw = place * np.exp(-1j * turn), yaw - turn
        facing = self.make("Quaternion", 0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2))
        return self.make(kind, self.make(point, place.real, place.imag, 3.0), facing)

    def odometry(self, t, topic="/odom", turn=0.0, frame="odom"):
        twist = self.make("Twist", self.make("Vector3", 4, 0, 0), self.make("Vector3", 0, 0, 0.2))
        place = self.make("PoseWithCovariance", self.pose(t, turn), np.zeros(36))
        velocity = self.make("TwistWithCovariance", twist, np.zeros(36))
        self.add(topic, "Odometry", t, frame, "base_link", place, velocity)

    def transform(self, t, parent="odom", child="base_link"):
        place = self.pose(t, 0.0, "Vector3", "Transform")
        edge = self.make("TransformStamped", self.header(t, parent), child, place)
        self.rows.append(("/tf", self.make("TFMessage", [edge])))

    def fix(self, t, status=0, pace=1):
        state = self.make("NavSatStatus", status, 1)
        self.add("/fix", "NavSatFix", t, "gps", state, *geodetic(pace * t), np.zeros(9), 0)

    def imu(self, t):
        gyro, acceleration = (self.make("Vector3", x, -y, -z) for x, y, z in (GYRO, ACCELERATION))
        unknown, level = np.zeros(9), self.make("Quaternion", 0, 0, 0, 1)
        self.add("/imu/data", "Imu", t, "imu", level, unknown, gyro, unknown, acceleration, unknown)

    def image(self, t, pixels, encoding, topic="/image"):
        if encoding in ("jpeg", "png"):
            data = cv2.imencode(f".{encoding}", pixels)[1].ravel()
            self.add(topic, "CompressedImage", t, "camera", encoding, data)
        else:
            rows = np.pad(pixels.reshape(len(pixels), -1).view(np.uint8), ((0, 0), (0, 4)))
            layout = *pixels.shape[:2], encoding, 0, rows.shape[1]
            self.add(topic, "Image", t, "camera", *layout, rows.ravel())

    def write(self, path, compression=None, recorded=None):
        """Return the file, which for ROS 2 lies in a bag's folder.

        `recorded` are the recorder's times for the rows, by default a millisecond apart.
        """
        ros1 = self.suffix == ".bag"
        if ros1:
            writer = rosbag1.Writer(path)
            if compression:
                writer.set_compression(writer.CompressionFormat[compression])
        else:
            plugin = rosbag2.StoragePlugin["MCAP" if self.suffix == ".mcap" else "SQLITE3"]
            writer = rosbag2.Writer(path.with_suffix(""), version=8, storage_plugin=plugin)
            if compression:
                mode = rosbag2.CompressionMode[compression]
                writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
        serialise = self.store.serialize_ros1 if ros1 else self.store.serialize_cdr
        with writer:
            topics = {}
            for n, (topic, message) in enumerate(self.rows):
                kind = message.__msgtype__
                if topic not in topics:
                    topics[topic] = writer.add_connection(topic, kind, typestore=self.store)
                ns = n * 10**6 if recorded is None else round(recorded[n] * 1e9)
                writer.write(topics[topic], UNIX_S * 10**9 + ns, serialise(message, kind))
        return path if ros1 else next(path.with_suffix("").glob(f"*{self.suffix}*"))


@cache
def _store(ros1):
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    text = "geometry_msgs/TransformStamped[] transforms"
    store.register(get_types_from_msg(text, "tf2_msgs/msg/TFMessage"))
    text = "uint8 WARNING = 4\nstd_msgs/Header header\nuint8 severity\nstring text"
    store.register(get_types_from_msg(text, "mavros_msgs/msg/StatusText"))
    return store


def bag(path, seconds, compression=None, texts=()):
    contents = Bag(path.suffix)
    for t in times(seconds):
        contents.odometry(t)
        contents.imu(t)
        for (text,) in _at(t, texts):
            contents.add("/mavros/statustext/recv", "StatusText", t, "", 4, text)
    return contents.write(path, compression)


WRITERS = {
    "flight.ulg": ulog,
    "flight.BIN": dataflash,
    "flight.tlog": tlog,
    "ros1.bag": bag,
    "ros2.db3": bag,
    "ros2.mcap": bag,
    "tum.txt": tum,
    "kitti.txt": kitti,
    "euroc.csv": euroc,
    "track.gpx": gpx,
    "receiver.log": nmea,
}
