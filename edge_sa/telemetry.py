"""The channel groups of an autopilot: the same from the live link and from every log format.

Axes are the autopilot's own: forward, right and down.
"""

from collections.abc import Collection

OUTPUTS, ESCS = 16, 12  # on each port, and of which MAVLink has the speed
LANDED_ON_GROUND, LANDED_IN_AIR = 1, 2  # as MAVLink numbers them
FIX_3D = 3
GRAVITY_M_S2 = 9.80665

Values = tuple[float, ...]  # of one group

# How it is steered, and how it responds. These are learned like any other channels.
CONTROL = {
    "attitude": ("roll_rad", "pitch_rad", "roll_rate", "pitch_rate", "yaw_rate"),
    "attitude_loop": ("roll_rad", "pitch_rad", "roll_target_rad", "pitch_target_rad"),
    "imu": ("accel_x", "accel_y", "accel_z", "gyro_x", "gyro_y", "gyro_z"),
    "outputs": tuple(f"output_{i + 1}" for i in range(OUTPUTS)),
}
# These have a meaning of their own, which the autopilot's detectors know.
STATUS = {
    "gps": ("fix_s", "fix_type", "lat", "lon", "alt_m", "v_north", "v_east", "error_m"),
    "barometer": ("pressure_hpa",),
    "compass": ("field_x", "field_y", "field_z"),
    "battery": ("volts", "amperes"),
    "estimator": ("velocity_ratio", "position_ratio", "height_ratio", "compass_ratio"),
    "vibration": ("level", "clips"),
    "failed": ("imu", "compass", "barometer", "gps", "motors", "battery"),
    "target": ("across_m", "above_m"),
    "landed": ("state",),
    "airspeed": ("speed",),
    "rpm": tuple(f"rpm_{i + 1}" for i in range(ESCS)),
    "aux": tuple(f"aux_{i + 1}" for i in range(OUTPUTS)),
}
GROUPS = CONTROL | STATUS
INTERMITTENT = ("landed", "rpm")  # which some sources lack, so are never lost
CLOCK, CLOCK_NAMES = "autopilot_clock", ("boot_s",)  # ties a clip to the flight log
# What the autopilot's detectors can blame, as `channel:NAME`.
PARTS = ("attitude_loop", "imu", "outputs", "gps", "barometer", "compass", "battery", "wind")


def idle_outputs(group: str, names: Collection[str]) -> list[str]:
    """The outputs that a log leaves out as they are always zero, and that the link has."""
    return [name for name in CONTROL["outputs"] if name not in names] if group == "outputs" else []


def is_status(group: str, names: Collection[str]) -> bool:
    """Whether it is one of the status groups, and not a user's own of the same name."""
    return group in STATUS and {*names} <= {*STATUS[group]}
