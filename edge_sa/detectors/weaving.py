"""Motion across the expected direction: the second half of the G-MJPF (Slavic, 6.2)."""

from collections import deque
from itertools import pairwise
from math import exp, inf

from edge_sa.bundle import Bundle
from edge_sa.bundle.manifest import Manifest
from edge_sa.bundle.schema import Section
from edge_sa.detectors.protocol import NOTHING, Detector, Findings
from edge_sa.estimation.auxiliary import AuxiliaryFilter, Vocabulary
from edge_sa.estimation.estimator import Estimate
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.odometry import Motion
from edge_sa.estimation.signals import LIMIT, Measurement, Quantity, Signal, Source
from edge_sa.estimation.state import Stateful
from edge_sa.perception.backends import Backend

MEMORY_S = 2.0  # of the sideways error, so that a slow change of line fades from it
OWN_WAY_S = 1.5  # without a route, the expected direction is the vehicle's own over this long
SWINGS = 4  # from side to side, in a row
LONGEST_SWING_S = 4.0
UNEVEN = 3.0  # the most that they differ by, as a factor, in time and in size
OVERDUE = 1.5  # times as long as the last swing, after which the oscillation is over
# In metres at 1 m/s; a vehicle four times as fast keeps a line half as well.
REVERSAL, LEAST_SWAY = 0.05, 0.09

SIDEWAYS = Section("sideways", Vocabulary)
SWAY = Quantity("the sway to each side", "m", LIMIT)


class Sideways(Stateful):
    """The generalised sideways error (6.8): metres to the left, and their rate."""

    STATE = ("_way", "_error")

    def __init__(self) -> None:
        self._way, self._error = 0j, 0.0
        self.astray = False  # over 45 degrees from the expected direction

    def step(self, dt: float, motion: Motion, way: complex) -> tuple[float, float]:
        """Advance by a tick. `way` is the route's direction, or 0 without one."""
        if way:
            self._way = way
        else:
            self._way += (motion.direction - self._way) * (1 - exp(-dt / OWN_WAY_S))
        relative = motion.velocity * self._way.conjugate()
        across, self.astray = relative.imag, relative.real < abs(relative.imag)
        self._error = self._error * exp(-dt / MEMORY_S) + across * dt
        return self._error, across


class Swings(Stateful):
    """The size of a steady oscillation. One swerve, out and back, has too few swings to count."""

    STATE = ("_size", "_due_t", "_turns", "_peak")

    def __init__(self, reversal: float) -> None:
        self._reversal = reversal
        self.clear()

    def clear(self) -> None:
        """Forget the swings so far."""
        self._size, self._due_t = 0.0, -inf
        self._turns = deque([(-inf, 0.0)], SWINGS + 1)  # the time and the value of each
        self._peak = -inf, 0.0

    def add(self, t: float, value: float) -> float:
        """Return half the least of the latest swings, and never less than a reversal."""
        side = 1 if self._peak[1] >= self._turns[-1][1] else -1
        if side * (value - self._peak[1]) > 0:
            self._peak = t, value
        elif side * (self._peak[1] - value) > self._reversal:
            self._turns.append(self._peak)
            seconds = [b[0] - a[0] for a, b in pairwise(self._turns)]
            sizes = [abs(b[1] - a[1]) for a, b in pairwise(self._turns)]
            steady = all(max(each) < UNEVEN * min(each) for each in (seconds, sizes))
            self._size = min(sizes) / 2 if steady and max(seconds) < LONGEST_SWING_S else 0.0
            self._peak, self._due_t = (t, value), t + OVERDUE * seconds[-1]
        return max(self._size if t < self._due_t else 0.0, self._reversal)


class Weaving(Detector):
    """A second vocabulary follows the sideways error, and its swings raise `weaving`."""

    STATE = ("_sideways", "_swings", "_filter", "_leaps")

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None:
        info, tables = bundle.manifest.odometry, bundle.tables
        assert info
        self._sideways, self._on_route = Sideways(), info.route
        self._swings = Swings(REVERSAL * info.speed**0.5)
        self._filter = AuxiliaryFilter(SIDEWAYS.read(tables), bundle.manifest.tick_s, seed)
        self._sway, self._leaps, self._limits = 0.0, 0j, bundle.manifest.page_limits

    @staticmethod
    def signals(manifest: Manifest) -> list[Signal]:
        assert manifest.odometry
        source: Source = "place" if manifest.odometry.route else "motion"
        least = max(LEAST_SWAY * manifest.odometry.speed**0.5, manifest.odometry.step_m / 2)
        return [
            Signal("sway", "state", source, "weaving", least, SWAY),
            Signal("sideways", "state", source),
            Signal("sideways_db1", "state", source),
            Signal("sideways_likelihood", "cluster", source),
            Signal("sideways_klda", "cluster", source),
        ]

    def judge(self, inputs: TickInputs, estimate: Estimate) -> Findings:
        if not (motion := estimate.motion):
            return NOTHING
        way = estimate.fit.route.way if estimate.fit and self._on_route else 0j
        error, _ = state = self._sideways.step(inputs.dt, motion, way)
        # Turning round is no sway, and nor is the wander of a position that jumps.
        if self._sideways.astray or motion.leaps != self._leaps:
            self._swings.clear()
        self._leaps = motion.leaps
        self._filter.step(inputs.dt, state)
        self._sway = self._swings.add(inputs.t, error)
        signals = {"sway": self._sway, "sideways": abs(error)}
        signals["sideways_db1"] = self._filter.block.db1
        signals["sideways_klda"] = self._filter.kernel.klda
        signals["sideways_likelihood"] = -self._filter.words.best_score
        return Findings(signals)

    def measure(self, inputs: TickInputs, estimate: Estimate) -> dict[str, Measurement]:
        limit = self._limits[estimate.page].get("sway", (0, inf))[1]
        return {"sway": Measurement(self._sway, limit)} if estimate.motion else {}
