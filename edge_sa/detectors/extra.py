"""What an optional detector is given, and what it must provide."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan

from edge_sa.bundle import Bundle
from edge_sa.bundle.manifest import Manifest
from edge_sa.cython_ext import Block, BlockFilter, SwitchingFilter
from edge_sa.estimation.odometry import Motion
from edge_sa.estimation.signals import Signal
from edge_sa.perception.backends import Backend
from edge_sa.perception.encoder import Percept
from edge_sa.values import Advice, Array, Shed, State


@dataclass(slots=True)
class Now:
    """What the monitor knows at a tick. Positions are relative to the site's centre."""

    filter: SwitchingFilter
    t: float = nan
    dt: float = 0.0
    samples: Sequence[object] = ()
    shed: Shed = Shed.NOTHING
    state: State = "starting"  # of the verdict before
    motion: Motion | None = None  # in the odometry's own coordinates while it is not `located`
    reported: Motion | None = None  # always in the odometry's own coordinates
    relative: bool = False  # whether those restart anywhere
    located: bool = False
    cluster: int = -1  # that fits the odometry best, or else the camera
    percept: Percept | None = None
    view: Array | None = None  # the latest frame's latent, while that is fresh
    sight: tuple[complex, complex, float] | None = None  # the camera's position, velocity, sigma
    channels: Array | None = None  # each one's standardised value and rate
    filtered: Array | None = None  # their low-pass filters, as `ChannelRegression` has them
    doubts: frozenset[str] = frozenset()  # the signals and causes that held at the last tick
    # The rest is what the optional detectors conclude.
    neighbour: complex | None = None  # forward and to the left, if this tick's frame shows one
    position: complex = complex(nan, nan)  # the best estimate, while there is no odometry
    style: str = ""
    advice: Advice | None = None
    gains: tuple[float, ...] = ()  # of each colour of the next frames, if they need any


class Extra:
    """A `block` joins the monitor's filter. `readouts` are reported, but are no signals."""

    block: Block | None = None
    readouts: tuple[str, ...] = ()

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None: ...

    @staticmethod
    def signals(manifest: Manifest) -> Sequence[Signal]:
        """Those that `judge` writes."""
        return ()

    def feed(self, now: Now, block: BlockFilter) -> None:
        """Give its block an observation, before the filter's step."""

    def judge(self, now: Now, signals: dict[str, float]) -> None:
        """Add its signals and readouts, after the filter's step."""
