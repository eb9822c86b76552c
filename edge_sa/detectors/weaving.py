"""Motion across the expected direction: the second half of the G-MJPF (Slavic, 6.2)."""

from cmath import exp as turned
from collections import deque
from itertools import pairwise
from math import exp, inf

from edge_sa.bundle import Bundle, schema
from edge_sa.bundle.manifest import Manifest
from edge_sa.bundle.schema import Section
from edge_sa.bundle.tables import Tables
from edge_sa.detectors.protocol import NOTHING, Detector, Findings
from edge_sa.estimation.auxiliary import AuxiliaryFilter, Vocabulary
from edge_sa.estimation.estimator import Estimate
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.odometry import MOVING, Motion
from edge_sa.estimation.signals import Measurement, Quantity, Signal, Source
from edge_sa.estimation.state import Stateful
from edge_sa.perception.backends import Backend

MEMORY_S = 2.0  # of the sideways error, so that a slow change of line fades from it
OWN_WAY_S = 1.5  # without a route, the expected direction is the vehicle's own over this long
REACH_S = 1.5  # along a cluster's arc, either way from its middle
SWINGS = 4  # from side to side, in a row
LONGEST_SWING_S = 4.0
UNEVEN = 3.0  # the most that they differ by, as a factor, in time and in size
OVERDUE = 1.5  # times as long as the last swing, after which the oscillation is over
# In metres at 1 m/s; a vehicle four times as fast keeps a line half as well.
REVERSAL, LEAST_SWAY = 0.05, 0.09

SIDEWAYS = Section("sideways", Vocabulary)
SWAY = Quantity("the sway to each side", "m", "the limit")


class Sideways(Stateful):
    """The generalised sideways error (6.8): metres to the left, and their rate."""

    STATE = ("_way", "_error")

    def __init__(self, speed: float, tables: Tables | None) -> None:
        """With a route's `tables`, the expected direction is that of a cluster's arc."""
        self._slowest, self._way, self._error = MOVING * speed, 0j, 0.0
        self.astray = False  # over 45 degrees from the expected direction
        self._arcs: list[tuple[complex, complex, float]] = []
        if tables:
            mean = schema.MOTION.read(tables).mean
            place, velocity = (mean[:, i : i + 2] @ [1, 1j] for i in (0, mean.shape[1] // 2))
            rates = schema.ARCS.read(tables).reshape(len(mean), 2)[:, 1].tolist()
            self._arcs = list(zip(place.tolist(), velocity.tolist(), rates, strict=True))

    def step(self, dt: float, motion: Motion, cluster: int) -> tuple[float, float]:
        """Advance by a tick."""
        if self._arcs:
            middle, velocity, rate = self._arcs[cluster]
            speed = max(abs(velocity), self._slowest)
            ahead_s = ((motion.position - middle) * velocity.conjugate()).real / speed**2
            self._way = velocity / speed * turned(1j * rate * min(max(ahead_s, -REACH_S), REACH_S))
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

    STATE = ("_sideways", "_swings", "_filter")

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None:
        info, tables = bundle.manifest.odometry, bundle.tables
        assert info
        self._sideways = Sideways(info.speed, tables if info.route else None)
        self._swings = Swings(REVERSAL * info.speed**0.5)
        self._filter = AuxiliaryFilter(SIDEWAYS.read(tables), bundle.manifest.tick_s, seed)
        self._sway, self._limits = 0.0, bundle.manifest.page_limits

    @staticmethod
    def signals(manifest: Manifest) -> list[Signal]:
        assert manifest.odometry
        source: Source = "place" if manifest.odometry.route else "motion"
        least = LEAST_SWAY * manifest.odometry.speed**0.5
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
        error, _ = state = self._sideways.step(inputs.dt, motion, estimate.cluster)
        if self._sideways.astray:  # turning round does not count as sway
            self._swings.clear()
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
