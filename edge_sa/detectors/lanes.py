"""Keeping to a map of lanes: the mutual-information detector (McKee, 2024)."""

from math import inf, isfinite, nan

from edge_sa.bundle import Bundle
from edge_sa.bundle.manifest import Manifest
from edge_sa.cython_ext import LaneInformation
from edge_sa.detectors.channels import STALE_S
from edge_sa.detectors.extra import Extra, Now
from edge_sa.estimation.signals import Signal
from edge_sa.perception.backends import Backend
from edge_sa.values import COMMAND, Channels

WINDOWS = ("mi_reactive", "mi_predictive", "mi_mixed1", "mi_mixed2", "mi_mixed3")
VOTING = 3  # the window that is half past and half future
THRESHOLD_BITS = 1.25  # the paper's
QUIET_BITS, LIMIT_BITS = 0.7, 0.15  # a signal that votes is what exceeds the first
CAUSES = {"lane_against": "wrong_way", "lane_off": "off_route", "lane_askew": "weaving"}
NO_COMMAND = complex(nan, nan)


class Lanes(Extra):
    """Its limits need no recordings."""

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None:
        self._kernel = LaneInformation(
            bundle.tables["lanes/segments"], *bundle.tables["lanes/model"]
        )
        self._names = bundle.manifest.command
        self._command, self._command_t = NO_COMMAND, -inf

    @staticmethod
    def signals(manifest: Manifest) -> list[Signal]:
        return [
            *(Signal(name, "state", "place", cause, LIMIT_BITS) for name, cause in CAUSES.items()),
            *(Signal(name, "state", "place") for name in (*WINDOWS, "tracking_error")),
        ]

    def judge(self, now: Now, signals: dict[str, float]) -> None:
        for sample in now.samples if self._names else ():
            if isinstance(sample, Channels) and sample.group == COMMAND:
                values = dict(zip(sample.names, sample.values, strict=False))
                self._command = complex(*(values.get(name, nan) for name in self._names))
                self._command_t = sample.t
        motion, kernel = now.motion, self._kernel
        if not (motion and now.located):
            return
        command = self._command * (motion.facing if len(self._names) == 1 else 1)
        if not (abs(now.t - self._command_t) < STALE_S and isfinite(command.real + command.imag)):
            command = NO_COMMAND
        kernel.step(now.dt, motion.position, motion.velocity, motion.direction, command)
        bits = kernel.bits.tolist()
        signals.update(zip(WINDOWS, bits, strict=True))
        signals.update(dict.fromkeys(CAUSES, 0.0), tracking_error=kernel.tracking_error)
        inside = "lane_against" if kernel.opposed else "lane_askew"
        name = inside if kernel.tracking_error <= kernel.half_width else "lane_off"
        signals[name] = max(bits[VOTING] - QUIET_BITS, 0.0)
