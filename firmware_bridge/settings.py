"""What a user can choose about the link."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from edge_sa.errors import InputError
from edge_sa.topics import channel_groups
from edge_sa.values import CAUSES, SENSOR_LOST

PROTOCOLS = ("mavlink", "frames", "ros2")
ACTIONS = ("report", "hold", "return", "land")  # from the mildest to the most severe
ACTING_STATES = ("warning", "alarm", "no_data")
ANY_CAUSE = "any"
POSITION_CAUSES = ("position_jump", "camera_disagrees", "channel:gps")  # which doubt the position
MAX_BAUD = 12_000_000
MAX_RATE_HZ = 200
MAX_VISION_SIGMA_M = 100
MAX_SYSTEM_ID = 254  # 255 is the ground station's


@dataclass(frozen=True)
class LinkSettings:
    """The `[link]` table of the configuration. The defaults only report."""

    port: str | None = None
    protocol: str = "mavlink"
    baud: int = 115200
    wait: bool = False
    system_id: int = 0
    rate_hz: float = 30.0
    vision: bool = False
    vision_sigma_m: float = 0.5
    actions: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    advice: bool = False

    def __post_init__(self) -> None:
        _require_choice("protocol", self.protocol, PROTOCOLS)
        _require_range("baud", self.baud, 1, MAX_BAUD)
        _require_range("system_id", self.system_id, 0, MAX_SYSTEM_ID)
        _require_range("rate_hz", self.rate_hz, 1, MAX_RATE_HZ)
        _require_range("vision_sigma_m", self.vision_sigma_m, 0, MAX_VISION_SIGMA_M)
        if self.protocol != "mavlink" and (self.actions or self.vision):
            key = "actions" if self.actions else "vision"
            raise InputError(f"link.{key} needs the mavlink protocol, not {self.protocol}")
        if self.advice and self.protocol != "frames":
            raise InputError(f"link.advice needs the frames protocol, not {self.protocol}")
        if self.port and self.protocol == "ros2":
            raise InputError(f"link.port: ros2 takes no port, so leave out {self.port}")
        for state, rules in self.actions.items():
            _require_choice("actions", state, ACTING_STATES)
            if not isinstance(rules, Mapping):
                raise InputError(f'link.actions.{state} needs a cause, as in {state}.any = "hold"')
            for cause, action in rules.items():
                _check_rule(state, cause, action)

    @property
    def named(self) -> bool:
        """Whether there is a link at all."""
        return bool(self.port) or self.protocol == "ros2"

    def action_for(self, state: str, *causes: str) -> str:
        """Return the most severe action that any of the causes calls for.

        A worse state is a warning too, so that no cause hides another's `warning` rule.
        """
        states = ("warning", state) if state in ACTING_STATES else ()
        actions = [self._rule(each, cause) for each in states for cause in causes or [ANY_CAUSE]]
        if state == "no_data":  # a lost sensor is never an alarm itself, and this is worse
            actions.append(self.actions.get("alarm", {}).get(SENSOR_LOST, "report"))
        return max(actions, key=severity, default="report")

    def check_groups(self, groups: Collection[str]) -> None:
        """Refuse a rule for a group of channels other than these, as it could never match."""
        for state, rules in self.actions.items():
            for cause in rules:
                if cause.startswith("channel:") and cause.removeprefix("channel:") not in groups:
                    raise InputError(
                        f'link.actions.{state}."{cause}": the bundle has no such group of '
                        f"channels in use; it has {', '.join(sorted(groups)) or 'none'}"
                    )

    def _rule(self, state: str, cause: str) -> str:
        """Return the action of the most specific rule: the cause, its family, then any cause."""
        rules = self.actions.get(state, {})
        # A GPS fault is seen before the jump that it makes, and calls for the same.
        sequel = "position_jump" if cause == "channel:gps" else cause
        keys = (cause, sequel, cause.partition(":")[0], ANY_CAUSE)
        return next((rules[key] for key in keys if key in rules), "report")


@dataclass(frozen=True)
class RosSettings:
    """The `[ros]` table. A topic that is left empty is the bundle's own, or else the usual one."""

    odometry: str = ""
    engaged: str = ""
    channels: list[str] = field(default_factory=list)
    args: list[str] = field(default_factory=list)
    setup: str = ""

    def __post_init__(self) -> None:
        channel_groups(self.channels)


def severity(action: str) -> int:
    return ACTIONS.index(action)


def _check_rule(state: str, cause: str, action: str) -> None:
    if not cause.startswith("channel:"):
        _require_choice(f"actions.{state}", cause, (*CAUSES, ANY_CAUSE))
    _require_choice(f"actions.{state}.{cause}", action, ACTIONS)
    if action == "return" and cause in POSITION_CAUSES:
        raise InputError(
            f"link.actions.{state}.{cause}: return navigates by the position that {cause} doubts"
        )


def _require_choice(key: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"link.{key}: {value!r} is not one of {', '.join(choices)}")


def _require_range(key: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise InputError(f"link.{key}: {value} is not between {low} and {high}")
