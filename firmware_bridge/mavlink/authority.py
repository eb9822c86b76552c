"""Whether it is ours to act, and which modes are then safe."""

from collections.abc import Iterable
from math import inf
from typing import NamedTuple

from edge_sa.firmware_bridge.mavlink.situation import Situation
from edge_sa.firmware_bridge.mavlink.vehicles import Mode, Vehicle
from edge_sa.firmware_bridge.settings import ACTING_STATES, POSITION_CAUSES, severity
from edge_sa.modes import RECOVERY_MODES, ROUTE_MODES, route_modes
from edge_sa.values import Verdict

CALM_S = 5.0  # of `normal` ends an episode, as do landing and disarming
HOLDING_OR_RETURNING = RECOVERY_MODES | {"LOITER"}
FAILSAFE, STANDING = "autopilot failsafe", "vehicle is standing"


class Decision(NamedTuple):
    """The modes to try in turn, and why the action's own is not among them, if it isn't."""

    modes: tuple[Mode, ...] = ()
    withheld: str = ""


class Authority:
    """Follows who has the vehicle: its mission, a person, a failsafe or one of our actions."""

    def __init__(self, learned_modes: Iterable[str]) -> None:
        self.situation = Situation()
        self._missions = ROUTE_MODES[0] | route_modes(learned_modes)
        self._in_force = ""  # our action, while the vehicle is in the mode that it set
        self._end_episode()

    def entered_for_us(self, action: str) -> None:
        """Note a change into a mode that we asked for."""
        self._in_force, self._troubled = action, True

    def changed_by_other(self, before: Vehicle, vehicle: Vehicle) -> None:
        """Note any other change of mode. Only a failsafe and a mission's start are no takeover."""
        self._in_force, self._calm_from = "", inf
        if self._on_mission(vehicle) and not self._troubled:
            self._taken_over = False
            self.situation.forget_sticks()
        # ArduPilot goes on showing a failsafe after the pilot has left its mode. PX4 doesn't.
        elif not (vehicle.in_failsafe and (vehicle.is_px4 or not before.in_failsafe)):
            self._taken_over = True

    def follow(self, verdict: Verdict, causes: Iterable[str], vehicle: Vehicle, now: float) -> None:
        """Take in each verdict, whether or not a rule matches it."""
        if self.situation.on_ground(vehicle):
            self._end_episode()
            return
        trouble = verdict.state in ACTING_STATES
        if trouble:
            self._troubled |= self._on_mission(vehicle)
            self._position_doubted |= (
                any(cause in POSITION_CAUSES for cause in causes)
                or "odometry" in verdict.lost
                or "stale:odometry" in verdict.health
            )
        on_sticks = self.situation.on_sticks(now)
        self._taken_over |= on_sticks and (trouble or self._troubled)
        calm = verdict.state == "normal" and not (on_sticks or self._in_force)
        self._calm_from = min(self._calm_from, now) if calm else inf
        if now - self._calm_from >= CALM_S:
            # Off its route modes, `normal` doesn't say that the mission's trouble has passed.
            if "health_only" not in verdict.health:
                self._end_episode()
            elif not self._troubled:
                self._taken_over = False

    def decide(self, action: str, vehicle: Vehicle, now: float) -> Decision:
        """Return what may be done about a rule that calls for this action."""
        if not vehicle.plans:
            return Decision(withheld="unknown vehicle")
        decision = self._safe_modes(action, vehicle)
        last_resort = vehicle.plans["land"][0]
        stopped = vehicle.custom_mode == last_resort.custom_mode
        stops = decision.modes[:1] == (last_resort,)
        if self._in_force and (stopped if stops else severity(action) <= severity(self._in_force)):
            return Decision()
        if stopped:
            return Decision(withheld=f"already in {last_resort.name}")
        if objection := self._objection(vehicle, now):
            return Decision(withheld=objection)
        if vehicle.mode in HOLDING_OR_RETURNING:
            if stops:  # its fallbacks would be no improvement
                return decision._replace(modes=(last_resort,))
            if not self._in_force:
                reason = FAILSAFE if vehicle.in_failsafe else f"vehicle is in {vehicle.mode}"
                return Decision(withheld=reason)
        return decision

    def _safe_modes(self, action: str, vehicle: Vehicle) -> Decision:
        plan = vehicle.plans[action]
        if self._position_doubted:
            safe = tuple(mode for mode in plan if mode.safe_when_lost)
            if plan[0].safe_when_lost:
                return Decision(safe)
            # Without a rule to land, a copter comes down only out of a mode that we put it in.
            return Decision(safe if vehicle.is_rover or self._in_force else (), "position in doubt")
        starting = action == "return" and self._in_force != "return"
        if starting and vehicle.is_rover and self.situation.slow:  # it may be stuck
            return Decision(vehicle.plans["hold"], STANDING)
        return Decision(plan)

    def _objection(self, vehicle: Vehicle, now: float) -> str:
        """Return why no action at all is ours to take, if that is so."""
        if vehicle.is_silent(now):
            return "autopilot is silent"
        if self.situation.on_ground(vehicle):
            return "on the ground"
        if self.situation.landing:
            return "already landing"
        if not (vehicle.is_autonomous or self._in_force):
            return FAILSAFE if vehicle.in_failsafe else f"manual mode {vehicle.mode}"
        if self._taken_over:
            return "pilot took over"
        if vehicle.is_rover and self.situation.standing(self._position_doubted, now):
            return STANDING
        return ""

    def _on_mission(self, vehicle: Vehicle) -> bool:
        return vehicle.is_autonomous and vehicle.mode in self._missions

    def _end_episode(self) -> None:
        self._troubled = False  # the mission had a warning or worse, or we changed the mode
        self._taken_over = self._position_doubted = False
        self._calm_from = inf
