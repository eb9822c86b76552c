"""The messages of an ArduPilot .bin file, as arrays."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pymavlink.DFReader import FORMAT_TO_STRUCT, DFReader_binary

from edge_sa.recording.formats.series import Series
from edge_sa.values import Array

HEADER_BYTES = 3


class Index(DFReader_binary):  # type: ignore[misc]
    def init_clock(self) -> None:
        """Skip the search for GPS time, which parses the whole of a log that has none."""


class Messages:
    """The columns of any message as arrays, found by pymavlink's index of the file."""

    def __init__(self, path: Path, index: Any) -> None:
        self._index, self._bytes = index, np.memmap(path, np.uint8, "r")

    def columns(self, name: str) -> list[str]:
        kind = self._index.name_to_id.get(name)
        return [] if kind is None else list(self._index.formats[kind].columns)

    def series(self, name: str, *fields: str, instance: str = "") -> Series | None:
        """None without these fields. If there is a field `instance`, only its 0 is kept."""
        columns = self.columns(name)
        if not columns or not set(columns) >= set(fields):
            return None
        form = self._index.formats[self._index.name_to_id[name]]
        offsets = np.array(self._index.offsets[form.type], np.int64)
        offsets = offsets[offsets + form.len <= len(self._bytes)]
        if instance in columns and len(offsets):
            offsets = offsets[self._field(form, instance, offsets) == 0]
        if not len(offsets):
            return None
        # An old GPS message has the time of the week in TimeMS.
        clock = next((field for field in ("TimeUS", "T", "TimeMS") if field in columns), None)
        t = self._field(form, clock, offsets) if clock else np.full(len(offsets), np.nan)
        values = np.column_stack([self._field(form, field, offsets) for field in fields])
        return Series(t / (1e6 if clock == "TimeUS" else 1e3), offsets, values)

    def _field(self, form: Any, field: str, offsets: Array) -> Array:
        codes = [FORMAT_TO_STRUCT[code] for code in form.format[: form.colhash[field] + 1]]
        *before, own = (np.dtype(f"S{c[:-1]}" if "s" in c else f"<{c}") for c, _, _ in codes)
        start = HEADER_BYTES + sum(kind.itemsize for kind in before)
        cells = sliding_window_view(self._bytes, own.itemsize)[offsets + start]
        return np.asarray(cells.view(own)[:, 0].astype(float) * (codes[-1][1] or 1))
