"""What the route's particles say: the place, and the direction, speed and order of travel there."""

from cmath import phase
from math import degrees, inf, nan

from edge_sa.bundle import Bundle, schema
from edge_sa.bundle.manifest import Manifest
from edge_sa.cython_ext import RouteNodes
from edge_sa.detectors.motion import SETTING_OFF_S, SIGMAS, SPEED, TURN, paced
from edge_sa.detectors.protocol import NOTHING, Detector, Findings
from edge_sa.estimation.estimator import Estimate
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.odometry import MOVING
from edge_sa.estimation.signals import LIMIT, Measurement, Quantity, Signal
from edge_sa.perception.backends import Backend

FAR_LONGER = 2.0  # times the longest usual wait
FASTER = 2.5  # the limit after one lap, whose spreads allow for its having been held up
HERE = "usual here"
SLOWEST, FASTEST = (SPEED._replace(basis=f"the {end} that is {HERE}") for end in ("least", "most"))
TURN_HERE = TURN._replace(basis=HERE)
COURSE = Quantity("its course", "°", "the usual direction", form="direction")
HEADING = COURSE._replace(name="its heading", basis="the usual heading")
OFFSET = Quantity("the distance from the route", "m")
WAIT = Quantity("the wait", "s", "the longest that is usual here")
SEARCH = Quantity("the distance without finding it", "m", LIMIT)


class RouteDetector(Detector):
    """Each signal is a mean over the particles."""

    STATE = ("_searched_m", "_stopped_t")

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None:
        assert bundle.manifest.odometry
        self._info, self._nodes = bundle.manifest.odometry, schema.GRAPH.read(bundle.tables).nodes
        self._searched_m, self._stopped_t = 0.0, -inf

    @staticmethod
    def signals(manifest: Manifest) -> list[Signal]:
        assert manifest.odometry
        signals = [
            Signal("wrong_way", "state", "place", "wrong_way", 0.25, COURSE, most=1.0),
            Signal("too_slow_here", "state", "place", "speed", SIGMAS, SLOWEST),
            Signal("too_fast_here", "state", "place", "speed", SIGMAS, FASTEST, assumed=FASTER),
            Signal("wait", "state", "place", "speed", FAR_LONGER, WAIT, assumed=FAR_LONGER),
            Signal("turn_here", "state", "place", "turning", SIGMAS, TURN_HERE),
            Signal("course", "state", "place", "turning", SIGMAS, COURSE),
            Signal("off_route", "state", "place", "off_route", SIGMAS, OFFSET),
            Signal("unlocated", "state", "motion", "off_route", 0.25, SEARCH, fixed=True),
            Signal("order", "cluster", "place", "sequence", SIGMAS),
        ]
        if manifest.odometry.yaw:
            signals.append(Signal("facing", "state", "place", "turning", SIGMAS, HEADING))
        return paced(signals, manifest)

    def judge(self, inputs: TickInputs, estimate: Estimate) -> Findings:
        if not (fit := estimate.fit):
            return NOTHING
        route, speed = fit.route, abs(fit.motion.velocity)
        if estimate.located:
            self._searched_m = 0.0
        elif inputs.engaged and inputs.route_mode:
            self._searched_m += speed * inputs.dt
        signals = {"unlocated": float(self._searched_m > self._info.search_m)}
        if route.node < 0:
            return Findings(signals)
        signals["wrong_way"] = route.against * abs(fit.motion.direction)
        signals["too_slow_here"], signals["too_fast_here"] = route.too_slow, route.too_fast
        signals["wait"], signals["order"] = route.wait, route.order
        signals["off_route"] = route.off_route
        if speed < MOVING * self._info.speed:  # at rest the direction of travel is noise
            self._stopped_t = inputs.t
        steady = not 0 <= inputs.t - self._stopped_t < SETTING_OFF_S
        signals["turn_here"], signals["course"] = (
            (route.turn, route.course) if steady else (nan, nan)
        )
        if self._info.yaw:
            signals["facing"] = route.facing
        return Findings(signals)

    def measure(self, inputs: TickInputs, estimate: Estimate) -> dict[str, Measurement]:
        """At the likeliest particle's node."""
        if not (fit := estimate.fit):
            return {}
        found = {"unlocated": Measurement(self._searched_m, self._info.search_m)}
        motion, route, speed = fit.motion, fit.route, abs(fit.motion.velocity)
        if route.node < 0:
            return found
        node = RouteNodes._make(self._nodes[route.node].tolist())._asdict()
        course = angles(motion.direction, complex(node["way_x"], node["way_y"]))
        return found | {
            "too_slow_here": Measurement(speed, node["slowest"]),
            "too_fast_here": Measurement(speed, node["fastest"]),
            "wait": Measurement(route.wait * node["wait_s"], node["wait_s"]),
            "turn_here": Measurement(degrees(motion.turn), degrees(node["turn"] * speed)),
            "course": course,
            "wrong_way": course,
            "facing": angles(motion.facing, complex(node["facing_x"], node["facing_y"])),
            "off_route": Measurement(route.distance_m, node["line"]),
        }


def angles(actual: complex, expected: complex) -> Measurement:
    """Two directions in degrees anticlockwise from x, within half a turn of each other."""
    usual = degrees(phase(expected))
    return Measurement(usual + degrees(phase(actual * expected.conjugate())), usual)
