"""What the pilot is told: a heartbeat, named values and rate-limited texts."""

from math import inf
from textwrap import wrap
from typing import NamedTuple, Protocol

from edge_sa.firmware_bridge.mavlink.packets import Message, mav
from edge_sa.firmware_bridge.messages import (
    CAUSE_FLAGS,
    HEALTH_FLAGS,
    LOST_FLAGS,
    all_causes,
    cause_code,
    float32,
)
from edge_sa.telemetry import GROUPS
from edge_sa.values import STATES, Verdict

HEARTBEAT_S = 1.0
SCORE_S = 0.2
TEXT_S = 2.0  # alarms have a limit of their own, so that no other text delays one
TEXT_BYTES = 50
MOST_PARTS = 2  # that are told, as the rest mostly follow from them
MAVLINK_VERSION = 3
SIGNATURE = "edge-sa: "
GROUPS_SHIFT = 16  # of the channel groups' bits in a named value, whose float holds 24
GROUP_BITS = {group: bit for bit, group in zip(range(8), GROUPS, strict=False)}
UNJUDGED = ("health_only", "unlocated")  # the words of health that the texts carry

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
    data = (SIGNATURE + words).encode("ascii", errors="replace")
    return mav.MAVLink_statustext_message(severity, data[:TEXT_BYTES])


def named_value(name: str, value: float, t: float) -> Message:
    return mav.MAVLink_named_value_float_message(
        int(t * 1000) % 2**32, name.encode(), float32(value)
    )


class _Status(NamedTuple):
    """What the texts say of a verdict."""

    state: str = ""
    causes: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()
    unjudged: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()

    @classmethod
    def of(cls, verdict: Verdict) -> "_Status":
        causes = all_causes(verdict.cause, verdict.causes)
        unjudged = [word for word in UNJUDGED if word in verdict.health and not causes]
        return cls(verdict.state, causes, verdict.lost, tuple(unjudged), verdict.parts)

    def adds_to(self, told: "_Status") -> bool:
        """The end of a lesser cause is no news, so one that comes and goes is told once."""
        if (self.state, self.causes[:1]) != (told.state, told.causes[:1]):
            return True
        more = set(self.causes) - set(told.causes) or set(self.lost) - set(told.lost)
        return bool(more) or self.unjudged != told.unjudged

    def lines(self) -> list[str]:
        """The state with its first cause, the other causes, the lost sensors, and the parts."""
        lines = [" ".join((self.state, *self.causes[:1], *self.unjudged))]
        for word, names in (("also", self.causes[1:]), ("lost", self.lost)):
            start = f"{self.state} {word} "
            width = TEXT_BYTES - len(SIGNATURE + start)
            lines += [start + line for line in wrap(" ".join(names), width)]
        return lines + [f"{self.state}: {part}" for part in self.parts[:MOST_PARTS]]


def _numbers(verdict: Verdict) -> dict[str, int]:
    """PX4 keeps nine letters of a name."""
    causes, cause_groups = CAUSE_FLAGS.pack(all_causes(verdict.cause, verdict.causes), GROUP_BITS)
    lost, lost_groups = LOST_FLAGS.pack(verdict.lost, GROUP_BITS)
    return {
        "SA_STATE": STATES.index(verdict.state),
        "SA_CAUSE": cause_code(verdict.cause),
        "SA_CAUSES": causes | cause_groups << GROUPS_SHIFT,
        "SA_LOST": lost | lost_groups << GROUPS_SHIFT,
        "SA_HEALTH": HEALTH_FLAGS.pack(verdict.health, GROUP_BITS)[0],
    }


class Reporter:
    """Is driven by verdicts alone, so that the heartbeat stops when the loop does."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._sent_at: dict[str, float] = {}
        self._shown: dict[str, int] = {}
        self._told = _Status()
        self._untold_alarm: _Status | None = None

    def report(self, verdict: Verdict, now: float) -> None:
        numbers = _numbers(verdict)
        changed, self._shown = numbers != self._shown, numbers
        urgent = changed and verdict.state == "alarm"
        self._tell(_Status.of(verdict), now)
        if changed or self._due("state", HEARTBEAT_S, now):
            for name, number in numbers.items():
                self._send(named_value(name, number, now), urgent)
        if changed or self._due("score", SCORE_S, now):
            self._send(named_value("SA_SCORE", verdict.score, now), urgent)
        self.beat(verdict.state, now)

    def beat(self, state: str, now: float) -> None:
        """Send the heartbeat if it is due."""
        if self._due("heartbeat", HEARTBEAT_S, now):
            identity = mav.MAV_TYPE_ONBOARD_CONTROLLER, mav.MAV_AUTOPILOT_INVALID
            status = SYSTEM_STATES.get(state, mav.MAV_STATE_ACTIVE)
            self._send(mav.MAVLink_heartbeat_message(*identity, 0, 0, status, MAVLINK_VERSION))

    def _tell(self, status: _Status, now: float) -> None:
        """Tell the latest state when the limit allows, but an alarm even if it has passed."""
        if status.state == "alarm" and status.adds_to(self._told):
            waiting = self._untold_alarm or status
            self._untold_alarm = status._replace(
                causes=tuple(dict.fromkeys(status.causes + waiting.causes)),
                lost=tuple(dict.fromkeys(status.lost + waiting.lost)),
            )
        if self._untold_alarm:
            if not self._due("alarm", TEXT_S, now):
                return
            status, self._untold_alarm = self._untold_alarm, None
            self._sent_at["text"] = now
        elif not (status.adds_to(self._told) and self._due("text", TEXT_S, now)):
            return
        self._told = status
        severity = SEVERITIES.get(status.state, mav.MAV_SEVERITY_INFO)
        for line in status.lines():
            self._send(text(severity, line), status.state == "alarm")

    def _due(self, what: str, period: float, now: float) -> bool:
        due = now - self._sent_at.get(what, -inf) >= period
        if due:
            self._sent_at[what] = now
        return due
