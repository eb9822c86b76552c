"""The names and units by which a table's columns are known. docs/recordings.md lists them.

Names are `normalised`, so "Altitude (ft)" is "altitude_ft" and "/odom/pose" is "odom_pose".
"""

import re
from collections.abc import Mapping, Sequence
from math import nan, pi
from typing import NamedTuple

from edge_sa.errors import InputError
from edge_sa.names import normalised

Units = Mapping[str, float]  # each spelling's size, in seconds, metres, radians or degrees


def _units(sizes: Mapping[str, float]) -> Units:
    return {word: size for words, size in sizes.items() for word in words.split()}


TIME = _units(
    {
        "s sec secs second seconds": 1.0,
        "ms msec millis millisecond milliseconds": 1e-3,
        "us μs usec micros microsecond microseconds": 1e-6,
        "ns nsec nanos nanosecond nanoseconds": 1e-9,
        "min minutes": 60.0,
        "h hours": 3600.0,
    }
)
LENGTH = _units(
    {
        "m meter meters metre metres": 1,
        "ft feet": 0.3048,
        "cm": 0.01,
        "mm": 1e-3,
        "km": 1e3,
        "in": 0.0254,
    }
)
SPEED = _units(
    {"m_s mps": 1, "km_h kmh kph": 1 / 3.6, "mph": 0.44704, "ft_s": 0.3048, "cm_s": 0.01}
)
ANGLE = _units({"rad radians": 1, "deg degree degrees": pi / 180})
GEODETIC = _units(
    {"deg degree degrees wgs84": 1, "dege7 e7": 1e-7, "semicircles": 180 / 2**31, "rad": 180 / pi}
)

_CLOCK = r"(_(boot|unix|utc|epoch|sample|elapsed|since_?[a-z0-9]+))?"
_RECEIVER = r"((gps|gnss|osd|location|pos|position|field|drone|vehicle|\w+_int)(_?\d)?_?)?"
OTHER_PLACES = "home|target|goal|setpoint|ref|origin|app_|pilot|remote|waypoint|^rc_|^hp_"
_OWN = rf"(?!.*({OTHER_PLACES}))\w+_"
_POSE = rf"(?!.*({OTHER_PLACES}))\w*(pose_position|transform_translation)_"
_FACING = rf"(?!.*({OTHER_PLACES}))\w*(pose_orientation|transform_rotation)_"

# Each role's units, and the names that stand for it, best first.
KNOWN: dict[str, tuple[Units, Sequence[str]]] = {
    "t": (
        TIME,
        (
            "t",
            r"\w*header_stamp",
            f"time_?stamp{_CLOCK}",
            f"time{_CLOCK}",
            "(unix|utc|epoch|gps|logging|location)_?time(stamp)?(_since1970|_txt)?",
            r"elapsed(_time)?|seconds_elapsed|osd_flytime|(clock_)?offsettime",
            "date_?time(_utc)?|date|utc",
        ),
    ),
    "latitude": (GEODETIC, (f"{_RECEIVER}lat(itude)?", "gps_coord_0", f"{_OWN}latitude")),
    "longitude": (
        GEODETIC,
        (f"{_RECEIVER}(longitude|long?|lng)", "gps_coord_1", f"{_OWN}longitude"),
    ),
    "altitude": (
        LENGTH,
        (
            f"{_RECEIVER}(alt(itude)?|h|height)_?(a?msl|above_sea_?level)",
            f"{_RECEIVER}alt(itude)?",
            "ele(vation)?|enhanced_altitude",
            f"{_RECEIVER}height(_above_takeoff)?|relative_alt|relalt|altituderelative",
            f"{_OWN}altitude",
        ),
    ),
    **{
        axis: (LENGTH, (axis, f"pos(ition)?_?{axis}|position_{index}", f"{_POSE}{axis}"))
        for index, axis in enumerate("xyz")
    },
    "east": (LENGTH, ("(utm_)?east(ing)?|pe|local_position_ned_y",)),
    "north": (LENGTH, ("(utm_)?north(ing)?|pn|local_position_ned_x",)),
    "down": (LENGTH, ("down|pd|local_position_ned_z",)),
    "yaw": (ANGLE, ("yaw",)),
    **{f"q{axis}": ({}, (f"q_?{axis}", f"{_FACING}{axis}")) for axis in "wxyz"},
    **{f"v{axis}": (SPEED, (f"v{axis}",)) for axis in "xyz"},
    "accuracy": (LENGTH, (f"{_RECEIVER}((horizontal_?)?accuracy|h_?acc)", "eph")),
    "hdop": ({}, (f"{_RECEIVER}hdop",)),
    "size": (LENGTH, ("size",)),
    "file": ({}, ("file", "file_?name", "name|image|path")),
}
COUNTERS = re.compile(r"loopiteration|\w*header_seq")  # which only ever rise, and are no channels
# Anything that may be a position, in a topic's type or name or a column's name.
POSITIONAL = re.compile(
    r"odom|pose|position|gps|gnss|navsat|navpvt|latitude|coord|point", re.IGNORECASE
)
COORDINATE = re.compile(r"(^|_)(lat|latitude|ecef|easting|(pos|position|odom)\w*_x)(_|$)|^x_\w?m$")
SENSOR_FILE = re.compile("accel|gyro|magnet|gravity")  # whose x, y and z are no position


class Meaning(NamedTuple):
    """The lowest `rank` is the best. `scale` is NaN if the name states no unit."""

    role: str
    rank: int
    scale: float


def meaning(name: str, roles: Sequence[str]) -> Meaning | None:
    """What a column stands for, among these roles."""
    for role in roles:
        units, patterns = KNOWN.get(role, ({}, (re.escape(role),)))
        for rank, pattern in enumerate(patterns):
            if match := re.fullmatch(f"(?:{pattern})(?:_?(?P<unit>{'|'.join(units)}))?", name):
                return Meaning(role, rank, units.get(match["unit"], nan))
    return None


def chosen_columns(choices: Sequence[str]) -> dict[str, Meaning]:
    """Users' choices of ROLE=NAME or ROLE=NAME:UNIT, by the column's name."""
    chosen = {}
    for choice in choices:
        role, _, name = (part.strip() for part in choice.partition("="))
        if role not in KNOWN or not normalised(name):
            raise InputError(
                f"--column {choice}: write ROLE=NAME; the roles are {', '.join(KNOWN)}"
            )
        units, (head, colon, unit) = KNOWN[role][0], name.rpartition(":")
        if colon and normalised(unit) in units:
            chosen[normalised(head)] = Meaning(role, -1, units[normalised(unit)])
        else:
            stated = [word for word in units if normalised(name).endswith(f"_{word}")]
            scale = units[max(stated, key=len)] if stated else nan
            chosen[normalised(name)] = Meaning(role, -1, scale)
    return chosen
