"""PX4's ESC_STATUS, which is in MAVLink's common set but not in the copy that pymavlink has."""

import struct
from collections.abc import Sequence
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mav


class EscStatus(mav.MAVLink_message):  # type: ignore[misc]
    """Four ESCs in the order of their motors, from `index` on."""

    id, msgname, crc_extra = 291, "ESC_STATUS", 10
    fieldnames = ("index", "time_usec", "rpm", "voltage", "current")
    fieldtypes = ("uint8_t", "uint64_t", "int32_t", "float", "float")
    orders, lengths = (4, 0, 1, 2, 3), (1, 4, 4, 4, 1)  # of each on the wire, and those there
    unpacker = struct.Struct("<Q4i4f4fB")

    def __init__(
        self,
        index: int,
        time_usec: int,
        rpm: Sequence[int],
        voltage: Sequence[float],
        current: Sequence[float],
    ) -> None:
        super().__init__(self.id, self.msgname)
        self._fieldnames, self.index, self.time_usec = self.fieldnames, index, time_usec
        self.rpm, self.voltage, self.current = rpm, voltage, current

    def pack(self, codec: Any) -> bytes:
        """Return the packet."""
        values = self.time_usec, *self.rpm, *self.voltage, *self.current, self.index
        return bytes(self._pack(codec, self.crc_extra, self.unpacker.pack(*values)))
