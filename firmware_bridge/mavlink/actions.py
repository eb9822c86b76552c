"""Mode changes in answer to verdicts: at most one for each episode, and never over the pilot."""

import logging
from dataclasses import dataclass
from math import inf

from edge_sa.firmware_bridge.mavlink.packets import mav
from edge_sa.firmware_bridge.mavlink.reports import Send, text
from edge_sa.firmware_bridge.mavlink.vehicles import HEARTBEAT_STALE_S, Mode, Vehicle
from edge_sa.firmware_bridge.settings import ACTING_STATES, POSITION_CAUSES, LinkSettings
from edge_sa.values import Verdict

ATTEMPTS = 3  # for each mode
RETRY_S = 0.7  # a heartbeat this long after a command shows whether it worked
CALM_S = 5.0  # of `normal` ends an episode, as does disarming
REFUSALS = (mav.MAV_RESULT_DENIED, mav.MAV_RESULT_UNSUPPORTED, mav.MAV_RESULT_FAILED)

log = logging.getLogger(__name__)


@dataclass
class _Episode:
    custom_mode: int  # the vehicle's, when the episode began
    spent: bool = False
    doubts_position: bool = False
    refused: bool = False
    calm_from: float = inf


@dataclass
class _Command:
    action: str
    modes: list[Mode]
    index: int = 0
    attempts: int = 0
    sent_at: float = -inf


class Actions:
    """Carries out the configuration's table of actions."""

    def __init__(self, settings: LinkSettings, send: Send) -> None:
        self._settings = settings
        self._send = send
        self._episode: _Episode | None = None
        self._command: _Command | None = None
        self._engaged_in: int | None = None

    def on_verdict(self, verdict: Verdict, vehicle: Vehicle, engaged: bool, now: float) -> None:
        """Start, repeat or drop a command. Nothing is sent from anywhere else."""
        acting = engaged and verdict.state in ACTING_STATES
        episode = self._follow(verdict, vehicle, acting, now)
        if not episode or not acting or now - vehicle.heard_at > HEARTBEAT_STALE_S:
            return
        action = self._settings.action_for(verdict.state, verdict.cause)
        if action == "report":
            return
        if not episode.spent:
            self._begin(action, episode, vehicle)
        if self._command and vehicle.heard_at >= self._command.sent_at + RETRY_S:
            self._attempt(self._command, episode, vehicle, now)

    def on_heartbeat(self, vehicle: Vehicle, engaged: bool) -> None:
        """Confirm a command, or stand back if somebody else has changed the mode."""
        before, self._engaged_in = self._engaged_in, vehicle.custom_mode if engaged else None
        if engaged and before is not None and before != vehicle.custom_mode:
            # What follows the pilot's change may look abnormal, and must not be undone.
            self._episode = self._episode or _Episode(before)
        if not vehicle.armed:
            self._episode = self._command = None
        elif self._episode and vehicle.custom_mode != self._episode.custom_mode:
            self._episode.spent = True
            if command := self._command:
                ours = [mode for mode in command.modes if mode.custom_mode == vehicle.custom_mode]
                self._finish(f"now in {ours[0].name}" if ours else "left to the pilot")

    def on_answer(self, result: int) -> None:
        """Go on to the fallback at the next verdict if the autopilot refused the mode."""
        if self._command and self._command.attempts and result in REFUSALS:
            self._command.attempts, self._command.sent_at = ATTEMPTS, -inf

    def _follow(
        self, verdict: Verdict, vehicle: Vehicle, acting: bool, now: float
    ) -> _Episode | None:
        """`standby` doesn't end an episode: a pilot who resumes the mission has decided."""
        if acting and not self._episode:
            self._episode = _Episode(vehicle.custom_mode)
        if episode := self._episode:
            stale = "stale:odometry" in verdict.health
            episode.doubts_position |= stale or verdict.cause in POSITION_CAUSES
            episode.calm_from = min(episode.calm_from, now) if verdict.state == "normal" else inf
            if now - episode.calm_from >= CALM_S:
                self._episode = self._command = None
        return self._episode

    def _begin(self, action: str, episode: _Episode, vehicle: Vehicle) -> None:
        modes = vehicle.plans.get(action, ())
        if not modes or (episode.doubts_position and modes[0].navigates):
            if not episode.refused:
                reason = "position in doubt" if modes else "unknown vehicle"
                self._say(f"{action} refused: {reason}")
            episode.refused = True
            return
        episode.spent = True
        if modes[0].custom_mode != vehicle.custom_mode:
            self._command = _Command(action, list(modes))

    def _attempt(self, command: _Command, episode: _Episode, vehicle: Vehicle, now: float) -> None:
        if command.attempts >= ATTEMPTS:
            command.index, command.attempts = command.index + 1, 0
        for index, mode in enumerate(command.modes[command.index :], command.index):
            if mode.custom_mode == vehicle.custom_mode:
                self._finish(f"staying in {mode.name}")
                return
            if not (mode.navigates and episode.doubts_position):
                command.attempts *= index == command.index
                request = mav.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, mode.main, mode.sub
                order = vehicle.command(mav.MAV_CMD_DO_SET_MODE, *request, attempt=command.attempts)
                self._send(order, urgent=True)
                command.index, command.attempts, command.sent_at = index, command.attempts + 1, now
                return
        self._finish("failed")

    def _finish(self, outcome: str) -> None:
        if self._command:
            self._say(f"{self._command.action}: {outcome}")
        self._command = None

    def _say(self, words: str) -> None:
        log.warning("action %s", words)
        self._send(text(mav.MAV_SEVERITY_WARNING, words), urgent=True)
