"""The messages of an ArduPilot log, as arrays."""

from abc import ABC, abstractmethod
from math import nan
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pymavlink.DFReader import FORMAT_TO_STRUCT, DFReader_binary, DFReader_text

from edge_sa.recording.formats.series import Series
from edge_sa.values import Array

HEADER_BYTES = 3


class _Unclocked:
    def init_clock(self) -> None:
        """Skip the search for GPS time, which parses the whole of a log that has none."""


class _BinaryIndex(_Unclocked, DFReader_binary):  # type: ignore[misc]
    pass


class _TextIndex(_Unclocked, DFReader_text):  # type: ignore[misc]
    pass


class Messages(ABC):
    """The columns of any message as arrays, found by pymavlink's `index` of the file."""

    index: Any

    def columns(self, name: str) -> list[str]:
        return list(form.columns) if (form := self._format(name)) else []

    def series(self, name: str, *fields: str, instance: str = "") -> Series | None:
        """None without these fields. If there is a field `instance`, only its 0 is kept."""
        columns = self.columns(name)
        if not columns or not set(columns) >= set(fields):
            return None
        form = self._format(name)
        offsets = self._offsets(form)
        if instance in columns and len(offsets):
            offsets = offsets[self._field(form, instance, offsets) == 0]
        if not len(offsets):
            return None
        # An old GPS message has the time of the week in TimeMS.
        clock = next((field for field in ("TimeUS", "T", "TimeMS") if field in columns), None)
        t = self._field(form, clock, offsets) if clock else np.full(len(offsets), np.nan)
        values = np.column_stack([self._field(form, field, offsets) for field in fields])
        return Series(t / (1e6 if clock == "TimeUS" else 1e3), offsets, values)

    @abstractmethod
    def _format(self, name: str) -> Any: ...

    @abstractmethod
    def _offsets(self, form: Any) -> Array:
        """Of the messages that are whole."""

    @abstractmethod
    def _field(self, form: Any, field: str, offsets: Array) -> Array: ...


class BinaryMessages(Messages):
    """Of a .bin file."""

    def __init__(self, path: Path) -> None:
        self.index, self._bytes = _BinaryIndex(str(path)), np.memmap(path, np.uint8, "r")

    def _format(self, name: str) -> Any:
        return self.index.formats.get(self.index.name_to_id.get(name))

    def _offsets(self, form: Any) -> Array:
        offsets = np.array(self.index.offsets[form.type], np.int64)
        return np.extract(offsets + form.len <= len(self._bytes), offsets)

    def _field(self, form: Any, field: str, offsets: Array) -> Array:
        codes = [FORMAT_TO_STRUCT[code] for code in form.format[: form.colhash[field] + 1]]
        *before, own = (np.dtype(f"S{c[:-1]}" if "s" in c else f"<{c}") for c, _, _ in codes)
        start = HEADER_BYTES + sum(kind.itemsize for kind in before)
        cells = sliding_window_view(self._bytes, own.itemsize)[offsets + start]
        return np.asarray(cells.view(own)[:, 0].astype(float) * (codes[-1][1] or 1))


class TextMessages(Messages):
    """Of the .log file into which Mission Planner converts one. Its values are scaled already."""

    def __init__(self, path: Path) -> None:
        self.index = _TextIndex(str(path))

    def _format(self, name: str) -> Any:
        return self.index.formats.get(name)

    def _offsets(self, form: Any) -> Array:
        offsets = self.index.offsets.get(form.name, ())
        return np.array([at for at in offsets if len(self._cells(at)) >= len(form.columns)], int)

    def _field(self, form: Any, field: str, offsets: Array) -> Array:
        column = form.colhash[field]
        return np.array([_number(self._cells(at)[column]) for at in offsets.tolist()])

    def _cells(self, offset: int) -> list[bytes]:
        """None of a last line that has no end."""
        text = self.index.data_map
        return list(text[offset : max(text.find(b"\n", offset), 0)].split(b",")[1:])


def _number(cell: bytes) -> float:
    try:
        return float(cell)
    except ValueError:
        return nan
