"""One sentence on the cause of an alarm: what happened, against what is usual."""

from math import degrees, exp, hypot, isfinite

from edge_sa.bundle import Bundle
from edge_sa.estimation.odometry import Motion
from edge_sa.report.alarms import Moment
from edge_sa.report.history import History
from edge_sa.report.page import number
from edge_sa.report.usual import ANYWHERE, UsualMotion, bearing

# For a signal that has no sentence of its own, by its name or else by its cause.
LEADS = {
    "reconstruction": "The frame shows something that the model can't draw",
    "predicted_image": "The frame is not the one that was expected",
    "video_cluster_likelihood": "The view is like none that was learned",
    "flow_reconstruction": "The picture moves in an unfamiliar way",
    "flow_prediction": "The picture does not move as expected",
    "flow_db2": "The picture does not move as it usually does here",
    "cut": "The view changed at once",
    "video_klda": "The views come in an unusual order",
    "klda": "The places come in an unusual order",
    "db1": "The motion does not follow from the moment before",
    "db2": "The motion does not fit this part of the route",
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
}
LOOKS = {
    "blurred": "The picture looks blurred",
    "askew": "The camera looks askew",
    "obstacle": "Something seems to block the view",
}


class Sentences:
    """`centre` is the site's, in the verdicts' coordinates."""

    def __init__(self, bundle: Bundle, history: History, centre: complex) -> None:
        self._bundle, self._history, self._centre = bundle, history, centre
        self._usual = UsualMotion(bundle) if bundle.manifest.odometry else None

    def about(self, moment: Moment) -> str:
        """In the vehicle's own units where the signal has them, and else in the signal's."""
        name, cause = moment.signal.name, moment.signal.cause.partition(":")[0]
        value = moment.verdict.signals[name]
        typical, limit = self._history.limits[moment.verdict.page][name]
        info, motion = self._bundle.manifest.odometry, self._history.motion(moment.row)
        pace = min(abs(motion.velocity) / info.speed, 1.0) if info and motion else 1.0
        own = (
            _camera(name, value, typical, pace) or self._channel(moment) or self._neighbour(moment)
        )
        if motion:
            own = own or self._position(moment, motion, limit) or self._motion(moment, motion)
        return own or (
            f"{LEADS.get(name, LEADS[cause])}: {name} is {number(value)} where "
            f"{number(typical)} is usual, and its limit is {number(limit)}."
        )

    def _position(self, moment: Moment, motion: Motion, limit: float) -> str:
        info, signals = self._bundle.manifest.odometry, moment.verdict.signals
        assert info and self._usual
        match moment.signal.name:
            case "jump":
                _, metres, seconds = moment.step
                usual = (info.speed if self._usual.learned else abs(motion.velocity)) * seconds
                return (
                    f"The position jumped by {metres:.1f} m in {seconds:.2f} s, "
                    f"where {usual:.2f} m is usual."
                )
            case "camera_odometry":
                seen = complex(signals["camera_x"], signals["camera_y"])
                apart = abs(seen - self._centre - motion.position)
                return (
                    f"The camera places the vehicle {apart:.1f} m from where the odometry does, "
                    f"where up to {apart * limit / signals['camera_odometry']:.1f} m is normal."
                )
            case "sway":
                return (
                    f"Swaying by {signals['sway']:.2f} m to each side, "
                    f"where up to {limit:.2f} m is normal."
                )
            case "lane_off" | "lane_askew" | "lane_against" as name:
                lane = self._usual.lane(motion.position)
                edge = lane.width / 2
                offset = f"{lane.distance:.2f} m from its middle where its edge is at {edge:.2f} m"
                way = _apart(motion.direction, lane.direction)
                if name == "lane_against":
                    return f"Going against the lane: {way}"
                if name == "lane_off":
                    return f"Outside the nearest lane: {offset}."
                return f"Straying in the lane: {offset}, and {way}"
        return ""

    def _motion(self, moment: Moment, motion: Motion) -> str:
        info, name = self._bundle.manifest.odometry, moment.signal.name
        assert info and self._usual
        cluster = int(self._history.columns["cluster"][moment.row])
        usual = self._usual.like(motion, cluster, name)
        scope = "in the most similar learned motion" if name in ANYWHERE else "here"
        if name.startswith(("too_slow", "too_fast")):
            speeds = abs(motion.velocity), abs(usual.velocity)
            now, then = (f"{speed:.{1 + (info.speed < 1)}f} m/s" for speed in speeds)
            return f"Too {name[4:8]}: {now} where {then} is usual {scope}."
        if name in ("turn", "turn_here"):
            return f"Turning {_turn(motion.turn)} where {_turn(usual.turn)} is usual {scope}."
        if name == "climb":
            return f"Going {_climb(motion.climb)} where {_climb(usual.climb)} is usual {scope}."
        if name in ("wrong_way", "course"):
            lead = "Going the wrong way:" if name == "wrong_way" else "Travelling"
            return f"{lead} {_apart(motion.direction, usual.direction)}"
        if name == "facing":
            return f"Facing {_apart(motion.facing, usual.facing)}"
        if name == "off_route":
            (line, own), ground = self._usual.route(motion.position, cluster), info.centre[2]
            part = f" and {own.distance:.1f} m from the part that its motion fits"
            if abs(motion.height - usual.height) > own.distance:
                return (
                    f"At a height of {motion.height + ground:.1f} m "
                    f"where {usual.height + ground:.1f} m is usual here."
                )
            return (
                f"{line.distance:.1f} m from the route{part * (own.distance > 2 * line.distance)}, "
                f"where {line.width:.1f} m is usual."
            )
        return ""

    def _channel(self, moment: Moment) -> str:
        channels, name = self._history.channels, moment.signal.name
        if not (channels and name in channels.names):
            return ""
        actual, expected = self._history.channel(name)[:, moment.row].tolist()
        now, then = number(actual), number(expected)
        if now == then:
            now, then = f"{actual:.7g}", f"{expected:.7g}"
        now = f"changes by {now} a second" if channels.rates[name] else f"is {now}"
        parents = ", ".join(channels.parents[name])
        why = f"expected from {parents}" if parents else "usual"
        return f"{name.removeprefix('channel:')} {now} where {then} is {why}."

    def _neighbour(self, moment: Moment) -> str:
        if moment.signal.name != "interaction":
            return ""
        forward, left = (moment.verdict.signals[f"neighbour_{n}"] for n in ("forward", "left"))
        if not isfinite(forward + left):
            return ""
        places = self._bundle.tables["neighbour/block/mean"][:-1, :2].tolist()
        nearest = min(places, key=lambda place: hypot(place[0] - forward, place[1] - left))
        return (
            f"Another vehicle is {_offset(forward, left)}, "
            f"where the nearest usual place is {_offset(*nearest)}."
        )


def _camera(name: str, value: float, typical: float, pace: float) -> str:
    if name in LOOKS:
        return f"{LOOKS[name]}, with a chance of {value:.0%} where {typical:.0%} is usual."
    if name == "covered":
        return (
            f"The picture has a contrast of {exp(-value):.2f} where {exp(-typical):.2f} is usual."
        )
    if name == "frozen":
        return (
            f"The picture stands still: it changes by {pace * exp(-value / 2):.2%} from frame to "
            f"frame, where {pace * exp(-typical / 2):.0%} is usual."
        )
    return ""


def _turn(rate: float) -> str:
    size = abs(round(degrees(rate)))
    return f"{size}°/s" + (" left" if rate > 0 else " right") * bool(size)


def _climb(rate: float) -> str:
    return f"{abs(rate):.1f} m/s {'down' if round(rate, 1) < 0 else 'up'}"


def _apart(actual: complex, usual: complex) -> str:
    first, second = round(bearing(actual)), round(bearing(usual))
    apart = (first - second + 180) % 360 - 180
    return f"towards {first}° where {second}° is usual here, {abs(apart)}° apart."


def _offset(forward: float, left: float) -> str:
    return (
        f"{abs(forward):.1f} m {'behind' if forward < 0 else 'ahead'} and "
        f"{abs(left):.1f} m to the {'right' if left < 0 else 'left'}"
    )
