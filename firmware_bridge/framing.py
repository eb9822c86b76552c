"""Frames on a byte stream: a zero, then COBS of the body and its CRC-32, then a zero."""

import zlib

MAX_BODY_BYTES = 248  # with its CRC, a body always fits one COBS block
CRC_BYTES = 4
MAX_STUFFED_BYTES = MAX_BODY_BYTES + CRC_BYTES + 1


def frame(body: bytes) -> bytes:
    """Wrap a message's body for the wire."""
    if not 0 < len(body) <= MAX_BODY_BYTES:
        raise ValueError(f"a frame holds 1 to {MAX_BODY_BYTES} bytes, not {len(body)}")
    runs = (body + _crc(body)).split(b"\0")
    return b"\0" + b"".join(bytes([len(run) + 1]) + run for run in runs) + b"\0"


class Deframer:
    """Finds the intact frames in a stream. Damage never reaches past the next zero."""

    def __init__(self) -> None:
        self.rejected = 0
        self._partial = b""

    def feed(self, data: bytes) -> list[bytes]:
        """Return the bodies of the frames that `data` completes."""
        *pieces, partial = (self._partial + data).split(b"\0")
        self._partial = partial[: MAX_STUFFED_BYTES + 1]
        bodies = [_unstuff(piece) for piece in pieces if piece]
        self.rejected += bodies.count(b"")
        return [body for body in bodies if body]


def _crc(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(CRC_BYTES, "little")


def _unstuff(piece: bytes) -> bytes:
    """Return the body, or nothing if the frame is damaged."""
    if len(piece) > MAX_STUFFED_BYTES:
        return b""
    plain = bytearray(piece)
    at = 0
    while at < len(piece):
        plain[at] = 0
        at += piece[at]
    body = bytes(plain[1:-CRC_BYTES])
    return body if at == len(piece) and plain[-CRC_BYTES:] == _crc(body) else b""
