"""From signals and health to the state and the causes that the controller is told."""

from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache
from math import inf
from typing import NamedTuple

from edge_sa.bundle.manifest import Limits, Manifest
from edge_sa.errors import InputError
from edge_sa.estimation.evidence import Fusion, Judgement
from edge_sa.estimation.health import LostSensors
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.parts import Parts
from edge_sa.estimation.signals import Signal
from edge_sa.estimation.state import Stateful
from edge_sa.values import CAUSES, SENSOR_LOST, State

STARTING_S = 2.0  # after the first tick, after standby, and for the route after a change of mode
LEVELS = ("alarm", "warning", "off")  # the most that a cause may give


class Conclusion(NamedTuple):
    state: State
    causes: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()


class Judge(Stateful):
    """`judgement` is that of the signals alone, before lost sensors are taken into account.

    `parts` are those that it blames.
    """

    STATE = ("judgement", "_fusion", "_lost", "_ready_t", "_route_t", "_parts")

    def __init__(
        self,
        manifest: Manifest,
        signals: Sequence[Signal],
        limits: Sequence[Limits],
        left_out: Collection[str],
        levels: Mapping[str, str],
    ) -> None:
        lowered = [cause for cause, level in levels.items() if level == "warning"]
        self._fusion = Fusion(signals, *limits, lowered=lowered)
        self._parts = Parts(signals, limits[0]) if manifest.autopilot else None
        self.parts: tuple[str, ...] = ()
        self._lost = LostSensors(manifest, left_out)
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
            self._name_parts(inputs.dt, signals)
            if "stale:controller" in health:
                return Conclusion("no_data", (SENSOR_LOST,), ("controller",))
            return Conclusion(self.judgement.state)
        self._fusion.watch(t >= self._route_t, blind_sources(health))
        self.judgement = state, _, causes, _, _ = self._fusion.judge(signals, inputs.dt, page)
        self._name_parts(inputs.dt, signals)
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

    def _name_parts(self, dt: float, signals: Mapping[str, float]) -> None:
        if self._parts:
            self.parts = self._parts.step(dt, signals, self.judgement)

    def _has_data(self, inputs: TickInputs) -> bool:
        """From the odometry or the camera or, if it has neither, from any channel."""
        if self._channels_alone and inputs.channels is not None:
            return bool((inputs.channels == inputs.channels).any())
        return inputs.odometry is not None or inputs.view is not None


def check_causes(causes: Mapping[str, str], groups: Collection[str] | None = None) -> None:
    """Refuse a bad entry of `[causes]` by name. Without `groups`, any group's name will do."""
    names = [cause for cause in CAUSES if cause != SENSOR_LOST]
    for cause, level in causes.items():
        if cause == SENSOR_LOST:
            raise InputError(
                f"causes.{cause}: can't be muted or lowered; name a sensor that is left out on "
                "purpose in `without`"
            )
        if cause.startswith("channel:"):
            if groups is not None and (group := cause.removeprefix("channel:")) not in groups:
                hint = advice(group, groups, "groups") if groups else "it has no channels"
                raise InputError(f'causes."{cause}": the bundle has no such group; {hint}')
        elif cause not in names:
            raise InputError(f"unknown cause {cause}; {advice(cause, names, 'causes')}")
        if level not in LEVELS:
            hint = advice(str(level), LEVELS, "levels")
            raise InputError(f"causes.{cause}: unknown level {level!r}; {hint}")


def advice(word: str, choices: Collection[str], plural: str) -> str:
    """What to write in place of a word that is not among the choices."""
    close = get_close_matches(word, choices, n=1)
    return f"did you mean {close[0]}?" if close else f"the {plural} are {', '.join(choices)}"


def cause_levels(
    manifest: Manifest,
    signals: Sequence[Signal],
    causes: Mapping[str, str],
    left_out: Collection[str],
) -> dict[str, str]:
    """The level of each of these signals' causes. A group's own entry goes before `channel`."""
    check_causes(causes, manifest.cause_groups)
    levels = {
        s.cause: causes.get(s.cause, causes.get(s.cause.partition(":")[0], "alarm"))
        for s in signals
        if s.cause
    }
    levels |= dict.fromkeys(levels.keys() & {*left_out}, "off")  # what an autopilot says of it too
    blind = blind_sources(tuple(f"stale:{sensor}" for sensor in left_out)) - {"channels"}
    judged = {s.cause for s in signals if s.cause and s.source not in blind}.difference(left_out)
    if {levels[cause] for cause in judged} == {"off"}:
        raise InputError(f"can't mute {', '.join(sorted(judged))}: nothing could be judged")
    return levels


@lru_cache(64)
def blind_sources(health: tuple[str, ...]) -> frozenset[str]:
    """Those whose unknown signals keep their evidence. A channel's is unknown only while stale."""
    blind = {"channels"}
    if "stale:odometry" in health:
        blind |= {"motion", "place"}
    if "unlocated" in health:
        blind.add("place")
    if "stale:camera" in health:
        blind.add("camera")
    return frozenset(blind)
