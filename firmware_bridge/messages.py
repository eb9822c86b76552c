"""The messages of the `frames` protocol, as docs/frames.md specifies them."""

import math
import struct
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from edge_sa.firmware_bridge.framing import frame
from edge_sa.values import CAUSES, HEALTH, STATES, UNRECOGNISED, Odometry, Verdict

VERSION = 1
TICKS_PER_S = 1_000_000
MAX_GROUPS = 16
MAX_ACTIONS = 6  # what fits the C library's buffer
NO_GROUP = 0xFF
OTHER_CAUSE = 0xFF
SENSORS = ("odometry", "camera", "channel", "height", "heading", "controller")
MAX_BASE_M = 2**31 - 1
MAX_FLOAT32 = 3.4028234e38


class Kind(IntEnum):
    """A body's first byte. The top bit is set towards the controller, so an echo is ignored."""

    HELLO = 0x01
    STATUS = 0x02
    ODOMETRY = 0x03
    GROUP = 0x04
    CHANNELS = 0x05
    ACKNOWLEDGE = 0x06
    WELCOME = 0x81
    VERDICT = 0x82
    TEST = 0x83
    ADVICE = 0x84
    RECORDING = 0x85


_FIELDS = {
    Kind.HELLO: struct.Struct("<B"),  # version
    Kind.STATUS: struct.Struct("<I?"),  # time, engaged
    Kind.ODOMETRY: struct.Struct("<I2i7fB"),  # time, base, x y z yaw vx vy vz, resets
    Kind.GROUP: struct.Struct("<B"),  # group; its names follow
    Kind.CHANNELS: struct.Struct("<IB"),  # time, group; its values follow
    Kind.ACKNOWLEDGE: struct.Struct("<H"),  # sequence
    Kind.WELCOME: struct.Struct("<B"),  # version
    # sequence, state, cause, group, acknowledged, health, stale groups, score, base, x y z
    Kind.VERDICT: struct.Struct("<H3B?2Hf2i3f"),
    Kind.TEST: struct.Struct("<"),
    Kind.ADVICE: struct.Struct("<fB"),  # confidence, count; its actions follow
    Kind.RECORDING: struct.Struct("<"),
}
# Follows a verdict's fields, but not from the first release. Firmware takes 43 bytes of body.
_ALL_CAUSES = struct.Struct("<B3H")  # lost, lost groups, cause groups, causes
_ACCURACY = struct.Struct("<f")  # may follow the odometry's fields
_ACTION = struct.Struct("<BBf")  # group, channel, value

Action = tuple[int, int, float]


class Message(NamedTuple):
    """A decoded body: its fixed fields, and the bytes after them."""

    kind: Kind
    fields: tuple[Any, ...]
    tail: bytes


class Report(NamedTuple):
    """A verdict as the controller receives it."""

    sequence: int
    state: str
    score: float
    cause: str
    health: tuple[str, ...]
    position: tuple[float, float, float]
    acknowledged: bool
    causes: tuple[str, ...] = ()  # `cause` first
    lost: tuple[str, ...] = ()


class _Flags(NamedTuple):
    """A set of words as bits. One word carries the names of groups, which get bits of their own."""

    words: tuple[str, ...]  # by bit
    grouped: str
    other_bit: int

    def pack(self, words: Iterable[str], numbers: Mapping[str, int]) -> tuple[int, int]:
        bits = group_bits = 0
        for word in words:
            if word.startswith(f"{self.grouped}:"):
                word, group = self.grouped, word.removeprefix(f"{self.grouped}:")
                group_bits |= 1 << numbers[group] if group in numbers else 0
            bits |= 1 << (self.words.index(word) if word in self.words else self.other_bit)
        return bits, group_bits

    def unpack(self, bits: int, group_bits: int, groups: Mapping[int, str]) -> tuple[str, ...]:
        named = [f"{self.grouped}:{name}" for i, name in groups.items() if group_bits >> i & 1]
        words: list[str] = []
        for bit, word in (dict(enumerate(self.words)) | {self.other_bit: "other"}).items():
            if bits >> bit & 1:
                words += named if word == self.grouped and named else [word]
        return tuple(words)


HEALTH_FLAGS = _Flags(HEALTH, "stale:channel", other_bit=15)
LOST_FLAGS = _Flags(SENSORS, "channel", other_bit=7)
CAUSE_FLAGS = _Flags(("other", *CAUSES), "channel", other_bit=0)  # a cause's bit is its number


def encode(kind: Kind, *fields: float, tail: bytes = b"") -> bytes:
    """Return a message, framed for the wire."""
    return frame(bytes([kind]) + _FIELDS[kind].pack(*fields) + tail)


def decode(body: bytes) -> Message | None:
    """Return the message in a body, or None if its kind is unknown or it is too short."""
    try:
        kind = Kind(body[0])
        return Message(kind, _FIELDS[kind].unpack_from(body, 1), body[1 + _FIELDS[kind].size :])
    except (ValueError, struct.error):
        return None


def ticks(t: float) -> int:
    """Return the wire's time stamp for a time in seconds."""
    return round(t * TICKS_PER_S) % 2**32


def cause_code(cause: str) -> int:
    """Return the wire's number for a cause: 0 for none."""
    family = cause.partition(":")[0]
    return CAUSES.index(family) + 1 if family in CAUSES else OTHER_CAUSE if family else 0


def all_causes(cause: str, causes: Iterable[str]) -> tuple[str, ...]:
    """Return each cause once, with `cause` first."""
    return tuple(dict.fromkeys(filter(None, (cause, *causes))))


def reasons(verdict: Verdict | Report) -> tuple[str, ...]:
    """Return all causes, and then each lost sensor as in "lost:camera"."""
    return *all_causes(verdict.cause, verdict.causes), *(f"lost:{name}" for name in verdict.lost)


def camera_position(verdict: Verdict) -> tuple[float, float, float, float] | None:
    """The camera's own x, y, z and sigma, while it works and knows the place."""
    x, y, z, sigma = (
        verdict.signals.get(f"camera_{k}", math.nan) for k in ("x", "y", "z", "sigma")
    )
    working = not (
        "camera_fault" in all_causes(verdict.cause, verdict.causes)
        or "camera" in verdict.lost
        or "stale:camera" in verdict.health
        or UNRECOGNISED in verdict.health
    )
    return (x, y, z, sigma) if working and sigma >= 0 and math.isfinite(x + y + sigma) else None


def encode_odometry(odometry: Odometry) -> bytes:
    t, x, y, *rest, resets, accuracy = odometry
    fields = ticks(t), *_split(x, y), *map(float32, rest), int(resets) % 256
    tail = _ACCURACY.pack(float32(accuracy)) if accuracy > 0 else b""
    return encode(Kind.ODOMETRY, *fields, tail=tail)


def decode_odometry(message: Message, t: float, reboots: int) -> Odometry:
    """A reboot restarts the controller's estimate too, so it changes `resets`."""
    _, base_x, base_y, x, y, z, yaw, vx, vy, vz, resets = message.fields
    odometry = Odometry(t, base_x + x, base_y + y, z, yaw, vx, vy, vz, resets + 256 * reboots)
    accuracy = _ACCURACY.unpack_from(message.tail)[0] if len(message.tail) >= _ACCURACY.size else 0
    return odometry._replace(accuracy=accuracy) if accuracy > 0 else odometry


def encode_group(number: int, group: str, names: tuple[str, ...]) -> bytes:
    return encode(Kind.GROUP, number, tail=f"{group}:{','.join(names)}".encode())


def decode_group(message: Message) -> tuple[str, tuple[str, ...]]:
    group, _, names = message.tail.decode(errors="replace").partition(":")
    return group, tuple(names.split(","))


def encode_channels(t: float, number: int, values: tuple[float, ...]) -> bytes:
    tail = struct.pack(f"<{len(values)}f", *map(float32, values))
    return encode(Kind.CHANNELS, ticks(t), number, tail=tail)


def decode_channels(message: Message) -> tuple[float, ...]:
    return struct.unpack_from(f"<{len(message.tail) // 4}f", message.tail)


def encode_verdict(
    verdict: Verdict, sequence: int, acknowledged: bool, numbers: Mapping[str, int]
) -> bytes:
    """`numbers` maps each channel group to the number that the controller gave it."""
    cause, group = cause_code(verdict.cause), verdict.cause.partition(":")[2]
    causes, cause_groups = CAUSE_FLAGS.pack(all_causes(verdict.cause, verdict.causes), numbers)
    return encode(
        Kind.VERDICT,
        *(sequence, STATES.index(verdict.state), cause, numbers.get(group, NO_GROUP)),
        *(acknowledged, *HEALTH_FLAGS.pack(verdict.health, numbers), float32(verdict.score)),
        *(*_split(verdict.x, verdict.y), float32(verdict.z)),
        tail=_ALL_CAUSES.pack(*LOST_FLAGS.pack(verdict.lost, numbers), cause_groups, causes),
    )


def decode_verdict(message: Message, groups: Mapping[int, str]) -> Report:
    sequence, state, code, group, acknowledged, bits, stale, score, *position = message.fields
    cause = CAUSES[code - 1] if 0 < code <= len(CAUSES) else "other" if code else ""
    if group in groups:
        cause += f":{groups[group]}"
    tail = message.tail.ljust(_ALL_CAUSES.size, b"\0")
    lost, lost_groups, cause_groups, causes = _ALL_CAUSES.unpack_from(tail)
    base_x, base_y, x, y, z = position
    return Report(
        sequence,
        STATES[state],
        score,
        cause,
        HEALTH_FLAGS.unpack(bits, stale, groups),
        (base_x + x, base_y + y, z),
        acknowledged,
        all_causes(cause, CAUSE_FLAGS.unpack(causes, cause_groups, groups)),
        LOST_FLAGS.unpack(lost, lost_groups, groups),
    )


def encode_advice(confidence: float, actions: Sequence[Action]) -> bytes:
    """Without actions it is a stop, and so it is if any value is not finite."""
    if not (actions and all(math.isfinite(float32(value)) for _, _, value in actions)):
        return encode(Kind.ADVICE, 0.0, 0)
    tail = b"".join(_ACTION.pack(*action) for action in actions)
    return encode(Kind.ADVICE, float32(confidence), len(actions), tail=tail)


def decode_advice(message: Message) -> tuple[float, list[Action]]:
    """One that lacks some of its actions is a stop."""
    confidence, count = message.fields
    if len(message.tail) < count * _ACTION.size:
        return 0.0, []
    return confidence, list(_ACTION.iter_unpack(message.tail[: count * _ACTION.size]))


def _split(x: float, y: float) -> tuple[int, int, float, float]:
    """Split a position into whole metres and a rest, as a float32 alone is too coarse for UTM."""
    base_x, base_y = (int(value) if abs(value) <= MAX_BASE_M else 0 for value in (x, y))
    return base_x, base_y, float32(x - base_x), float32(y - base_y)


def float32(value: float) -> float:
    """Overflow to infinity, where packing the value would raise an error."""
    return math.copysign(math.inf, value) if abs(value) > MAX_FLOAT32 else value
