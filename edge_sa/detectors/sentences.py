"""One sentence on the cause of an alarm: what happened, against what is usual."""

from math import floor, inf, log10

from edge_sa.estimation.signals import Quantity, Signal

# Among the signals of one cause, those that say most. A covered lens may also look askew.
PLAINEST = {"covered", "frozen", "obstacle", "new_object", "course"}
PLAINEST |= {"too_slow_here", "too_fast_here", "turn_here"}
# By a signal's name, or else by its cause.
LEADS = {
    **dict.fromkeys(("too_slow", "too_slow_here"), "Too slow"),
    **dict.fromkeys(("too_fast", "too_fast_here"), "Too fast"),
    "wait": "The vehicle has stood for too long",
    "unlocated": "The route has not been found",
    "frozen": "The picture stands still",
    "covered": "The picture looks covered",
    "blurred": "The picture looks blurred",
    "askew": "The camera looks askew",
    "obstacle": "Something seems to block the view",
    "new_object": "Something is here that the recordings of this place did not show",
    "views_unknown": "No place has been recognised for a while",
    "reconstruction": "The frame shows something that the model can't draw",
    "predicted_image": "The frame is not the one that was expected",
    "video_cluster_likelihood": "The view is like none that was learned",
    "flow_reconstruction": "The picture moves in an unfamiliar way",
    "flow_prediction": "The picture does not move as expected",
    "flow_db2": "The picture does not move as it usually does here",
    "cut": "The view changed at once",
    "video_klda": "The views come in an unusual order",
    "order": "The places come in an unusual order",
    "db1": "The motion does not follow from the moment before",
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


def quantity_of(signal: Signal) -> Quantity:
    """A signal without a quantity is itself compared with its limit."""
    return signal.quantity or Quantity(f"the anomaly {signal.name}", "", "the limit")


def lead_of(cause: str) -> str:
    """The start of a sentence, from a cause alone."""
    return LEADS.get(cause.partition(":")[0], cause)


def sentence(signal: Signal, actual: float, expected: float) -> str:
    """The numbers are of `quantity_of` the signal."""
    name, unit, basis = quantity_of(signal)
    # Three digits of the larger, or of the difference where that would hide it.
    size = max(abs(actual), abs(expected))
    size = min(size, 100 * abs(actual - expected)) or size
    decimals = min(max(2 - floor(log10(size)), 0), 7) if 0 < size < inf else 0
    now, then = (f"{round(value, decimals) + 0.0:,.{decimals}f}" for value in (actual, expected))
    unit = unit if unit[:1] in "°%" else f" {unit}"
    lead = LEADS.get(signal.name) or lead_of(signal.cause)
    if signal.part:
        lead = signal.part.format(actual)
        lead = lead[0].upper() + lead[1:]
    return f"{lead}: {name} is {now}{unit} where {then}{unit} is {basis}."
