"""MAVLink packets in a byte stream that may be damaged."""

import re
from collections.abc import Callable
from functools import cache
from operator import itemgetter
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mav  # common, and EKF_STATUS_REPORT

from edge_sa.firmware_bridge.mavlink.esc_status import EscStatus

__all__ = ["Message", "Scanner", "mav"]

Message = Any  # pymavlink's message classes are generated, and untyped

_MARKER = re.compile(b"[\xfd\xfe]")
_CHECKSUM_BYTES = 2

mav.mavlink_map[EscStatus.id], mav.MAVLINK_MSG_ID_ESC_STATUS = EscStatus, EscStatus.id


class Scanner:
    """Finds the intact packets of MAVLink 1 and 2.

    pymavlink's own stream parser trusts a damaged length byte, and loses the packets behind it.
    This one steps a single byte past anything that fails its checksum.
    """

    def __init__(self) -> None:
        self._codec = mav.MAVLink(None)
        self._partial = b""

    def feed(self, data: bytes) -> list[Message]:
        """Return the messages that `data` completes."""
        stream, at, found = self._partial + data, 0, []
        self._partial = b""
        while marker := _MARKER.search(stream, at):
            at = marker.start()
            size = _packet_size(stream[at : at + mav.HEADER_LEN_V2])
            if at + size > len(stream):
                self._partial = stream[at:]
                break
            message = self._decode(stream[at : at + size]) if size else None
            if message is None:
                at += 1
            else:
                found.append(message)
                at += size
        return found

    def _decode(self, packet: bytes) -> Message | None:
        is_unsigned_v2 = packet[0] == mav.PROTOCOL_MARKER_V2 and not packet[2]
        if is_unsigned_v2 and (form := _plain_form(packet[7:10])):
            return _decode_plain(packet, *form)
        try:
            return self._codec.decode(bytearray(packet))
        except mav.MAVError:
            return None


@cache
def _plain_form(number: bytes) -> tuple[Any, Callable[[Any], Any], bytes] | None:
    """Return a message's class, the order of its fields and its checksum's seed.

    It is plain if it has only single numbers, as nearly all that an autopilot streams do.
    """
    kind = mav.mavlink_map[int.from_bytes(number, "little")]
    if len(kind.orders) < 2 or max(kind.lengths) > 1 or "char" in kind.fieldtypes:
        return None
    return kind, itemgetter(*kind.orders), bytes([kind.crc_extra])


def _decode_plain(
    packet: bytes, kind: Any, ordered: Callable[[Any], Any], seed: bytes
) -> Message | None:
    """Return None if its checksum fails. pymavlink's general `decode` is much slower."""
    end = len(packet) - _CHECKSUM_BYTES
    if mav.x25crc(packet[1:end] + seed).crc != packet[end] | packet[end + 1] << 8:
        return None
    payload = packet[mav.HEADER_LEN_V2 : end].ljust(kind.unpacker.size, b"\0")
    message = kind(*ordered(kind.unpacker.unpack_from(payload)))
    header = message.get_header()
    header.seq, header.srcSystem, header.srcComponent = packet[4:7]
    return message


def _packet_size(header: bytes) -> int:
    """Return how many bytes to examine, or 0 if no known packet starts like this."""
    if len(header) < mav.HEADER_LEN_V2:
        return int(mav.HEADER_LEN_V2)
    if header[0] == mav.PROTOCOL_MARKER_V1:
        kind = mav.mavlink_map.get(header[5])
        plausible = kind is not None and header[1] <= kind.unpacker.size
        overhead = mav.HEADER_LEN_V1
    else:
        known = int.from_bytes(header[7:10], "little") in mav.mavlink_map
        plausible = known and header[2] in (0, mav.MAVLINK_IFLAG_SIGNED)
        overhead = mav.HEADER_LEN_V2 + (mav.MAVLINK_SIGNATURE_BLOCK_LEN if header[2] else 0)
    return int(overhead + header[1] + _CHECKSUM_BYTES) if plausible else 0
