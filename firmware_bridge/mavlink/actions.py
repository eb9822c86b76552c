"""Mode changes in answer to verdicts: sending them, confirming them, and telling the pilot."""

import logging
from collections import Counter
from collections.abc import Iterable
from math import inf
from typing import NamedTuple

from edge_sa.firmware_bridge.mavlink.authority import CALM_S, Authority
from edge_sa.firmware_bridge.mavlink.packets import Message, mav
from edge_sa.firmware_bridge.mavlink.reports import Send, text
from edge_sa.firmware_bridge.mavlink.vehicles import Mode, Vehicle
from edge_sa.firmware_bridge.messages import all_causes
from edge_sa.firmware_bridge.settings import ACTING_STATES, LinkSettings, severity
from edge_sa.values import SENSOR_LOST, Verdict

ATTEMPTS = 3  # for each mode
RETRY_S = 0.7  # a heartbeat this long after a command shows whether it worked
POLL_S = 0.2
REFUSALS = (
    mav.MAV_RESULT_DENIED,
    mav.MAV_RESULT_UNSUPPORTED,
    mav.MAV_RESULT_FAILED,
    mav.MAV_RESULT_TEMPORARILY_REJECTED,  # PX4's answer to every mode that can't run
)

log = logging.getLogger(__name__)


class _Order(NamedTuple):
    action: str
    mode: Mode
    sent_at: float


class Actions:
    """Carries out the configuration's table of actions."""

    def __init__(self, settings: LinkSettings, learned_modes: Iterable[str], send: Send) -> None:
        self._settings = settings
        self._send = send
        self._authority = Authority(learned_modes)
        self._vehicle: Vehicle | None = None
        self._orders: list[_Order] = []  # neither seen in a heartbeat nor refused, oldest first
        self._attempts: Counter[Mode] = Counter()
        self._told: set[str] = set()
        self._wanted_at = self._polled_at = -inf

    def on_verdict(self, verdict: Verdict, vehicle: Vehicle, now: float) -> None:
        """Send the mode that this verdict calls for, or say why not. No other method sends one."""
        causes = all_causes(verdict.cause, verdict.causes)
        self._authority.follow(verdict, causes, vehicle, now)
        if not (self._settings.actions and vehicle.armed and verdict.state in ACTING_STATES):
            return
        self._poll(vehicle, now)
        action = self._action_for(verdict, causes)
        if action == "report":
            return
        if now - self._wanted_at >= CALM_S:
            self._start_afresh()
        self._wanted_at = now
        if self._awaiting(action, vehicle) and not vehicle.is_silent(now):
            return
        decision = self._authority.decide(action, vehicle, now)
        if decision.withheld:
            self._say_once(f"{action} withheld: {decision.withheld}")
        if decision.modes:
            self._attempt(action, decision.modes, vehicle, now)

    def on_message(self, message: Message, vehicle: Vehicle, now: float) -> None:
        """Take in any message from the autopilot."""
        self._authority.situation.feed(message, vehicle, now)
        before, self._vehicle = self._vehicle, vehicle
        if before and before.custom_mode != vehicle.custom_mode:
            self._on_mode_change(before, vehicle)

    def on_answer(self, result: int) -> None:
        """Go on to the fallback at the next verdict if the autopilot refused the mode."""
        if self._orders and result in REFUSALS:
            refused = self._orders[-1].mode
            self._attempts[refused] = ATTEMPTS
            self._orders = [order for order in self._orders if order.mode != refused]

    def _action_for(self, verdict: Verdict, causes: tuple[str, ...]) -> str:
        causes = tuple(cause for cause in causes if cause not in verdict.warnings)
        action = "report"
        if causes or not verdict.warnings:
            action = self._settings.action_for(verdict.state, *causes)
        if verdict.warnings:  # another cause's alarm does not make theirs one
            action = max(
                action, self._settings.action_for("warning", *verdict.warnings), key=severity
            )
        judged = [cause for cause in causes if cause != SENSOR_LOST]
        if verdict.state == "no_data" and judged and verdict.score >= 1:  # the others' alarm
            return max(action, self._settings.action_for("alarm", *judged), key=severity)
        return action

    def _on_mode_change(self, before: Vehicle, vehicle: Vehicle) -> None:
        ours = [order for order in self._orders if order.mode.custom_mode == vehicle.custom_mode]
        if ours:
            action, mode, sent_at = ours[-1]
            self._orders = [order for order in self._orders if order.sent_at > sent_at]
            self._authority.entered_for_us(action)
            self._say(f"{action}: now in {mode.name}")
        else:
            self._authority.changed_by_other(before, vehicle)
            self._start_afresh()

    def _start_afresh(self) -> None:
        self._orders.clear()
        self._attempts.clear()
        self._told.clear()

    def _awaiting(self, action: str, vehicle: Vehicle) -> bool:
        """Whether a command at least this severe may still show in a heartbeat."""
        return any(
            vehicle.heard_at < order.sent_at + RETRY_S
            and severity(order.action) >= severity(action)
            for order in self._orders
        )

    def _attempt(self, action: str, modes: Iterable[Mode], vehicle: Vehicle, now: float) -> None:
        for mode in modes:
            if mode.custom_mode == vehicle.custom_mode:
                self._say_once(f"{action}: staying in {mode.name}")
                return
            if (attempt := self._attempts[mode]) < ATTEMPTS:
                request = mav.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, mode.main, mode.sub
                order = vehicle.command(mav.MAV_CMD_DO_SET_MODE, *request, attempt=attempt)
                self._send(order, urgent=True)
                self._attempts[mode] += 1
                self._orders.append(_Order(action, mode, now))
                return
        self._say_once(f"{action}: failed")

    def _poll(self, vehicle: Vehicle, now: float) -> None:
        """ArduPilot beats at each change of mode. PX4 would show the pilot's a second late."""
        if vehicle.is_px4 and vehicle.is_autonomous and now - self._polled_at >= POLL_S:
            self._polled_at = now
            self._send(vehicle.command(mav.MAV_CMD_REQUEST_MESSAGE, mav.MAVLINK_MSG_ID_HEARTBEAT))

    def _say_once(self, words: str) -> None:
        if words not in self._told:
            self._told.add(words)
            self._say(words)

    def _say(self, words: str) -> None:
        log.warning("action %s", words)
        self._send(text(mav.MAV_SEVERITY_WARNING, words), urgent=True)
