"""The one interface that every detector has."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from edge_sa.bundle import Bundle
from edge_sa.bundle.manifest import Manifest
from edge_sa.estimation.estimator import BlockOwner, Estimate
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.signals import Measurement, Signal
from edge_sa.estimation.state import Stateful
from edge_sa.perception.backends import Backend
from edge_sa.values import Advice


class Findings(NamedTuple):
    """What a detector concludes at a tick. A signal that it leaves out is not known."""

    signals: Mapping[str, float] = {}
    health: tuple[str, ...] = ()
    position: complex | None = None  # while there is no odometry
    style: str = ""
    advice: Advice | None = None
    gains: tuple[float, ...] = ()  # of each colour of the next frames

    def joined(self, other: "Findings") -> "Findings":
        """What both conclude, besides their signals."""
        position = self.position if other.position is None else other.position
        style, advice = self.style or other.style, self.advice or other.advice
        return Findings(
            {}, self.health + other.health, position, style, advice, self.gains or other.gains
        )


NOTHING = Findings()


class Detector(Stateful, BlockOwner, Protocol):
    """It sees no other detector. `readouts` are reported beside the signals, and never judged."""

    readouts: tuple[str, ...] = ()

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None: ...

    @staticmethod
    def signals(manifest: Manifest) -> Sequence[Signal]:
        """Those that `judge` gives."""
        return ()

    def judge(self, inputs: TickInputs, estimate: Estimate) -> Findings:
        """Called once for each tick, after the filter's step."""

    def measure(self, inputs: TickInputs, estimate: Estimate) -> Mapping[str, Measurement]:
        """Each signal's quantity at the tick that was just judged. Only a report asks for it."""
        return {}

    def described(self, signal: Signal) -> Signal:
        """One of its signals, with a quantity that only the tables can tell."""
        return signal
