"""Keeping to a map of lanes: the mutual-information detector (McKee, 2024)."""

from math import inf, isfinite, log2, nan
from typing import NamedTuple

from edge_sa.bundle import Bundle
from edge_sa.bundle.manifest import Manifest
from edge_sa.bundle.schema import Section
from edge_sa.cython_ext import LaneInformation
from edge_sa.detectors.protocol import NOTHING, Detector, Findings
from edge_sa.detectors.route import COURSE, angles
from edge_sa.estimation.channels import STALE_S
from edge_sa.estimation.estimator import Estimate
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.odometry import Motion
from edge_sa.estimation.signals import Measurement, Quantity, Signal
from edge_sa.perception.backends import Backend
from edge_sa.values import COMMAND, Array, Channels

WINDOWS = ("mi_reactive", "mi_predictive", "mi_mixed1", "mi_mixed2", "mi_mixed3")
VOTING = 3  # the window that is half past and half future
THRESHOLD_BITS = 1.25  # the paper's
QUIET_BITS, LIMIT_BITS = 0.7, 0.15  # a signal that votes is what exceeds the first
MOST_BITS = log2(9) - QUIET_BITS
NO_COMMAND = complex(nan, nan)
OFFSET = Quantity("the distance from the lane's middle", "m", "its edge")
VOTERS = {"lane_against": ("wrong_way", COURSE._replace(basis="the lane's direction"))}
VOTERS |= {"lane_off": ("off_route", OFFSET), "lane_askew": ("weaving", OFFSET)}


class LaneTables(NamedTuple):
    segments: Array  # x and y of each start and end, and the width
    model: Array  # the vehicle's gain and delay


LANES = Section("lanes", LaneTables)


class Lanes(Detector):
    """Its limits need no recordings."""

    STATE = ("_kernel", "_command", "_command_t")

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None:
        self._segments, model = LANES.read(bundle.tables)
        self._kernel = LaneInformation(self._segments, *model)
        self._names = bundle.manifest.command
        self._command, self._command_t = NO_COMMAND, -inf

    @staticmethod
    def signals(manifest: Manifest) -> list[Signal]:
        return [
            *(
                Signal(name, "state", "place", cause, LIMIT_BITS, quantity, most=MOST_BITS)
                for name, (cause, quantity) in VOTERS.items()
            ),
            *(Signal(name, "state", "place") for name in (*WINDOWS, "tracking_error")),
        ]

    def judge(self, inputs: TickInputs, estimate: Estimate) -> Findings:
        for sample in inputs.samples if self._names else ():
            if isinstance(sample, Channels) and sample.group == COMMAND:
                values = dict(zip(sample.names, sample.values, strict=False))
                self._command = complex(*(values.get(name, nan) for name in self._names))
                self._command_t = sample.t
        motion, kernel = _undrifted(estimate), self._kernel
        if not motion:
            return NOTHING
        command = self._command * (motion.facing if len(self._names) == 1 else 1)
        if not (
            abs(inputs.t - self._command_t) < STALE_S and isfinite(command.real + command.imag)
        ):
            command = NO_COMMAND
        kernel.step(inputs.dt, motion.position, motion.velocity, motion.direction, command)
        bits = kernel.bits.tolist()
        signals = dict(zip(WINDOWS, bits, strict=True))
        signals.update(dict.fromkeys(VOTERS, 0.0), tracking_error=kernel.tracking_error)
        inside = "lane_against" if kernel.opposed else "lane_askew"
        name = inside if kernel.tracking_error <= kernel.half_width else "lane_off"
        signals[name] = max(bits[VOTING] - QUIET_BITS, 0.0)
        return Findings(signals)

    def measure(self, inputs: TickInputs, estimate: Estimate) -> dict[str, Measurement]:
        if not (motion := _undrifted(estimate)):
            return {}
        start = self._segments[:, :2] @ [1, 1j] - motion.position
        along = (self._segments[:, 2:4] - self._segments[:, :2]) @ [1, 1j]
        share = (-start / along).real.clip(0, 1)
        way = angles(motion.direction, along[abs(start + share * along).argmin()])
        offset = Measurement(self._kernel.tracking_error, self._kernel.half_width)
        return {"lane_against": way, "lane_off": offset, "lane_askew": offset}


def _undrifted(estimate: Estimate) -> Motion | None:
    """A lane is narrower than a day's drift."""
    motion = estimate.motion
    return motion.placed(1, estimate.fit.route.offset) if motion and estimate.fit else None
