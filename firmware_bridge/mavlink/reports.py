"""What the pilot is told: a heartbeat, named values and rate-limited texts."""

from math import inf
from typing import Protocol

from edge_sa.firmware_bridge.mavlink.packets import Message, mav
from edge_sa.firmware_bridge.messages import cause_code, float32
from edge_sa.values import STATES, Verdict

HEARTBEAT_S = 1.0
SCORE_S = 0.2
TEXT_S = 2.0  # alarms have a limit of their own, so that no other text delays one
TEXT_BYTES = 50
MAVLINK_VERSION = 3

SEVERITIES = {
    "alarm": mav.MAV_SEVERITY_CRITICAL,
    "warning": mav.MAV_SEVERITY_WARNING,
    "no_data": mav.MAV_SEVERITY_WARNING,
}
SYSTEM_STATES = {
    "starting": mav.MAV_STATE_BOOT,
    "standby": mav.MAV_STATE_STANDBY,
    "alarm": mav.MAV_STATE_CRITICAL,
}


class Send(Protocol):
    """Puts a message on the wire. An urgent one goes ahead of routine traffic."""

    def __call__(self, message: Message, urgent: bool = False) -> None: ...


def text(severity: int, words: str) -> Message:
    """Return a STATUSTEXT that fits one packet."""
    data = f"edge-sa: {words}".encode("ascii", errors="replace")
    return mav.MAVLink_statustext_message(severity, data[:TEXT_BYTES])


def named_value(name: str, value: float, t: float) -> Message:
    return mav.MAVLink_named_value_float_message(
        int(t * 1000) % 2**32, name.encode(), float32(value)
    )


class Reporter:
    """Is driven by verdicts alone, so that the heartbeat stops when the loop does."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._sent_at: dict[str, float] = {}
        self._shown = self._told = ("", "")  # the state and cause in the values, and in the text
        self._untold_alarm: tuple[str, str] | None = None

    def report(self, verdict: Verdict, now: float) -> None:
        status = verdict.state, verdict.cause
        changed, self._shown = status != self._shown, status
        urgent = changed and verdict.state == "alarm"
        self._tell(status, now)
        if changed or self._due("state", HEARTBEAT_S, now):
            self._send(named_value("SA_STATE", STATES.index(verdict.state), now), urgent)
            self._send(named_value("SA_CAUSE", cause_code(verdict.cause), now), urgent)
        if changed or self._due("score", SCORE_S, now):
            self._send(named_value("SA_SCORE", verdict.score, now), urgent)
        self.beat(verdict.state, now)

    def beat(self, state: str, now: float) -> None:
        """Send the heartbeat if it is due."""
        if self._due("heartbeat", HEARTBEAT_S, now):
            identity = mav.MAV_TYPE_ONBOARD_CONTROLLER, mav.MAV_AUTOPILOT_INVALID
            status = SYSTEM_STATES.get(state, mav.MAV_STATE_ACTIVE)
            self._send(mav.MAVLink_heartbeat_message(*identity, 0, 0, status, MAVLINK_VERSION))

    def _tell(self, status: tuple[str, str], now: float) -> None:
        """Tell the latest state when the limit allows, but an alarm even if it has passed."""
        if status[0] == "alarm" and status != self._told:
            self._untold_alarm = status
        if self._untold_alarm:
            if not self._due("alarm", TEXT_S, now):
                return
            status, self._untold_alarm = self._untold_alarm, None
            self._sent_at["text"] = now
        elif status == self._told or not self._due("text", TEXT_S, now):
            return
        self._told = status
        severity = SEVERITIES.get(status[0], mav.MAV_SEVERITY_INFO)
        self._send(text(severity, " ".join(status).strip()), status[0] == "alarm")

    def _due(self, what: str, period: float, now: float) -> bool:
        due = now - self._sent_at.get(what, -inf) >= period
        if due:
            self._sent_at[what] = now
        return due
