"""From signals and health to the state and the causes that the controller is told."""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from math import inf
from typing import NamedTuple

from edge_sa.bundle.manifest import Limits, Manifest
from edge_sa.estimation.evidence import Fusion, Judgement
from edge_sa.estimation.health import LostSensors
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.signals import Signal
from edge_sa.estimation.state import Stateful
from edge_sa.values import SENSOR_LOST, State

STARTING_S = 2.0  # after the first tick, after standby, and for the route after a change of mode


class Conclusion(NamedTuple):
    state: State
    causes: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()


class Judge(Stateful):
    """`judgement` is that of the signals alone, before lost sensors are taken into account."""

    STATE = ("judgement", "_fusion", "_lost", "_ready_t", "_route_t")

    def __init__(
        self,
        manifest: Manifest,
        signals: Sequence[Signal],
        limits: Sequence[Limits],
        left_out: Collection[str],
    ) -> None:
        self._fusion, self._lost = Fusion(signals, *limits), LostSensors(manifest, left_out)
        self._route = bool(manifest.odometry and manifest.odometry.route)
        self._route &= "odometry" not in left_out
        # Slow odometry takes up to three of its periods to give a velocity.
        self._first_s = max(STARTING_S, 3 * manifest.odometry.period_s if manifest.odometry else 0)
        self._channels_alone = not (manifest.odometry or manifest.camera)
        # Only the camera has signals for which no limit can be assumed.
        unjudged = any(signal.cause and signal.name not in limits[0] for signal in signals)
        self._unjudged = {"camera"}.difference(left_out) if unjudged and limits[0] else set()
        self.judgement, self._ready_t, self._route_t = Judgement("starting"), -inf, -inf

    def step(
        self, inputs: TickInputs, signals: Mapping[str, float], health: tuple[str, ...], page: int
    ) -> Conclusion:
        """`normal` only if everything that was learned is being judged, and fits."""
        t = inputs.t
        if inputs.restarted:
            self._ready_t = self._route_t = t + self._first_s
        if not inputs.engaged:
            self._ready_t = self._route_t = max(t + STARTING_S, self._ready_t)
        if not inputs.route_mode:
            self._route_t = t + STARTING_S
        judging = t >= self._ready_t
        lost = self._lost.step(inputs.dt, health, judging)
        if not judging:
            self._fusion.clear()
            self.judgement = Judgement("starting" if inputs.engaged else "standby")
            if "stale:controller" in health:
                return Conclusion("no_data", (SENSOR_LOST,), ("controller",))
            return Conclusion(self.judgement.state)
        self._fusion.watch(t >= self._route_t, _blind_sources(health))
        self.judgement = state, _, causes, _, _ = self._fusion.judge(signals, inputs.dt, page)
        if health and not self._has_data(inputs):
            lost = tuple(sorted({*lost, *self._lost.stale(health)}))
            return Conclusion("no_data", (SENSOR_LOST, *causes), lost)
        if lost or self._unjudged:
            lost = tuple(sorted({*lost, *self._unjudged}))
            return Conclusion(
                "alarm" if state == "alarm" else "warning", (*causes, SENSOR_LOST), lost
            )
        searching = self._route and inputs.route_mode and "unlocated" in health
        return Conclusion("starting" if searching and state == "normal" else state, causes)

    def _has_data(self, inputs: TickInputs) -> bool:
        """From the odometry or the camera or, if it has neither, from any channel."""
        if self._channels_alone and inputs.channels is not None:
            return bool((inputs.channels == inputs.channels).any())
        return inputs.odometry is not None or inputs.view is not None


@lru_cache(64)
def _blind_sources(health: tuple[str, ...]) -> frozenset[str]:
    """Those whose unknown signals keep their evidence. A channel's is unknown only while stale."""
    blind = {"channels"}
    if "stale:odometry" in health:
        blind |= {"motion", "place"}
    if "unlocated" in health:
        blind.add("place")
    if "stale:camera" in health:
        blind.add("camera")
    return frozenset(blind)
