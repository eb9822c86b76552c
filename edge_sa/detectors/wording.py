"""The operator's words for each cause and each signal."""

import re
from collections.abc import Sequence

from edge_sa.estimation.signals import LIMIT, Quantity, Signal

# By a signal's name, in which N stands for a motor's number, or else by its cause.
LEADS = {
    **dict.fromkeys(("too_slow", "too_slow_here"), "Too slow"),
    **dict.fromkeys(("too_fast", "too_fast_here", "flow_fast"), "Too fast"),
    **dict.fromkeys(("flow_backward", "views_backward"), "The vehicle seems to be backing"),
    "course": "The vehicle has veered",
    "facing": "The vehicle faces an unusual way",
    "climb": "The vehicle changes height in an unusual way",
    "wait": "The vehicle has stood for too long",
    "unlocated": "The route has not been found",
    "lane_off": "The vehicle is out of its lane",
    "lane_askew": "The vehicle does not keep to its lane",
    "frozen": "The picture stands still",
    "covered": "The lens looks covered",
    "blurred": "The picture looks blurred",
    "askew": "The camera looks askew",
    "obstacle": "Something seems to block the view",
    "new_object": "Something is here that the recordings of this place did not show",
    "views_unknown": "No place has been recognised for a while",
    "views_mirrored": "The vehicle seems to have turned round",
    "reconstruction": "The camera sees something unfamiliar",
    "predicted_image": "The camera does not see what was expected",
    "video_cluster_likelihood": "The view is like none that was learned",
    "flow_reconstruction": "The picture moves in an unfamiliar way",
    "flow_prediction": "The picture does not move as expected",
    "flow_db2": "The picture does not move as it usually does here",
    "cut": "The view changed at once",
    "video_klda": "The views come in an unusual order",
    "order": "The places come in an unusual order",
    "db1": "The vehicle moved abruptly",
    # An autopilot's.
    "motor_N": "Motor {} is weak",
    "rpm_N": "Motor {} turns at the wrong speed",
    "imbalance": "Two or more motors are weak",
    "thrust_lost": "All motors are weak",
    "load_lost": "The load seems to be lost",
    "gust": "The wind is strong",
    "off_target": "The vehicle is off its target",
    "tilt_error": "The vehicle does not hold its attitude",
    "gps_drift": "The GPS position drifts",
    "baro_drift": "The barometer drifts",
    "compass_error": "The compass is disturbed",
    "position_ratio": "The autopilot doubts the GPS",
    "height_ratio": "The autopilot doubts the height",
    "compass_ratio": "The autopilot doubts the compass",
    "vibration": "The airframe shakes",
    "clipping": "The accelerometer is overloaded",
    "battery_sag": "The battery sags",
    "no_fix": "The GPS has lost its fix",
    "failed_imu": "The autopilot reports a failed IMU",
    "failed_compass": "The autopilot reports a failed compass",
    "failed_barometer": "The autopilot reports a failed barometer",
    "failed_gps": "The autopilot reports a failed GPS",
    "failed_motors": "The autopilot reports a failed motor",
    "failed_battery": "The autopilot reports a low or failed battery",
    # Causes.
    "position_jump": "The position jumped",
    "camera_fault": "The camera is not working as it did",
    "camera_disagrees": "The camera and the odometry disagree",
    "wrong_way": "The vehicle is going the wrong way",
    "speed": "The speed is unusual",
    "weaving": "The vehicle is weaving",
    "turning": "The vehicle is turning in an unusual way",
    "off_route": "The vehicle is off its route",
    "neighbour": "Another vehicle is in an unusual place",
    "scene": "The scene does not unfold as expected",
    "channel": "The channels do not go with what the vehicle does and sees",
    "sequence": "Things come in an unusual order",
    "sensor_lost": "A sensor is lost",
}
# The name and the unit of a signal that is shown as it is, against its limit.
VALUES = {
    "motor_N": ("the extra output that it needs", "%"),
    "rpm_N": ("its error in speed", "%"),
    **dict.fromkeys(("imbalance", "thrust_lost"), ("the extra output that they need", "%")),
    "load_lost": ("the drop in the motors' output", "%"),
    "gust": ("the wind above the usual", "m/s"),
    "off_target": ("the distance from the target", "m"),
    "tilt_error": ("the error in tilt", "°"),
    "gps_drift": ("the travel that its own velocity does not explain", "m"),
    "baro_drift": ("its drift from the GPS height", "m"),
    "compass_error": ("the change in the magnetic field", "%"),
    **dict.fromkeys(
        ("position_ratio", "height_ratio", "compass_ratio"), ("the estimator's test ratio", "")
    ),
    "vibration": ("the vibration", "m/s²"),
    "clipping": ("the rate of clipping", "a second"),
    "battery_sag": ("the drop in voltage", "%"),
    "views_unknown": ("the number of new views since", ""),
    "views_backward": ("the share of views in reverse order", ""),
    "views_mirrored": ("the likeness to mirrored views", ""),
    "new_object": ("the novelty of that part of the view", ""),
    "cut": ("the size of the change", ""),
    **dict.fromkeys(
        ("reconstruction", "predicted_image", "latent_a", "latent_z"),
        ("the difference from the expected picture", ""),
    ),
}
UNNAMED = "the anomaly score", ""
# A rover's or a plane's part, by the end of the signal's name.
RESPONSES = {
    "weak": ("The {} did not follow the command", "the shortfall in the response"),
    "excess": ("The {} went beyond the command", "the excess in the response"),
}
FLAG = Quantity("the autopilot's report of this fault", form="flag")
COMMAND_WORDS = {"cmd", "command", "commanded", "desired", "demand", "setpoint", "target"}
UNIT_WORDS = {"deg", "rad", "m", "s", "mps", "rpm", "pct", "percent"}


def lead_of_cause(cause: str) -> str:
    """The start of a sentence, from a cause alone."""
    return LEADS.get(cause.partition(":")[0], cause)


def wording_of(signal: Signal) -> Quantity:
    """A signal's quantity with its lead. Without one of its own, it is set against its limit."""
    key, *numbers = re.sub(r"_\d+$", "_N", signal.name), *re.findall(r"_(\d+)$", signal.name)
    lead = LEADS[key].format(*numbers) if key in LEADS else lead_of_cause(signal.cause)
    if own := signal.quantity:
        return own._replace(lead=own.lead or lead)
    if key == "no_fix" or key.startswith("failed_"):
        return FLAG._replace(lead=lead)
    part, _, end = key.rpartition("_")
    if signal.part and end in RESPONSES:
        lead, name = RESPONSES[end]
        return Quantity(name, "%", LIMIT, lead=lead.format(part))
    return Quantity(*VALUES.get(key, UNNAMED), LIMIT, lead=lead)


def channel_lead(channel: str, parents: Sequence[str]) -> str:
    """For GROUP:NAME. If it is predicted from its command, or is one, the part did not follow."""
    words, is_command = _channel_words(channel)
    if words and (words, not is_command) in map(_channel_words, parents):
        return f"The {words} did not follow its command"
    name = f"{words} command".strip() if is_command else words or "channel"
    return f"The {name} reading {'does not fit the others' if parents else 'is unusual'}"


def _channel_words(channel: str) -> tuple[str, bool]:
    """Its name without a unit or a word for a command, and whether it had such a word."""
    words = channel.partition(":")[2].split("_")
    kept = [word for word in words if word.lower() not in COMMAND_WORDS | UNIT_WORDS]
    return " ".join(kept), any(word.lower() in COMMAND_WORDS for word in words)
