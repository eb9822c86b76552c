"""The bounded queue in front of a port that may be slow or blocked."""

from collections import deque

from edge_sa.firmware_bridge.port import Port

MAX_PACKETS = 16  # of each kind
MAX_BACKLOG_BYTES = 256  # what the driver holds can't be overtaken, so give it little


class Outbox:
    """Packets leave whole and in order. An urgent one displaces all routine ones that wait."""

    def __init__(self) -> None:
        self._begun = b""
        self._urgent: deque[bytes] = deque(maxlen=MAX_PACKETS)
        self._routine: deque[bytes] = deque(maxlen=MAX_PACKETS)

    def __bool__(self) -> bool:
        return bool(self._begun or self._urgent or self._routine)

    def put(self, packet: bytes, urgent: bool) -> None:
        """Queue a packet. When its kind's queue is full, the oldest of that kind is dropped."""
        if urgent:
            self._routine.clear()
        (self._urgent if urgent else self._routine).append(packet)

    def flush(self, port: Port) -> None:
        """Write as much as the port takes without waiting."""
        while self:
            if not self._begun:
                if port.backlog() > MAX_BACKLOG_BYTES:
                    return
                self._begun = (self._urgent or self._routine).popleft()
            self._begun = self._begun[port.write(self._begun) :]
            if self._begun:
                return
