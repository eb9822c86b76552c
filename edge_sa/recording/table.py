"""CSV files as loggers and spreadsheets save them."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timezone
from itertools import islice
from math import nan
from pathlib import Path
from typing import NamedTuple

from edge_sa.errors import InputError
from edge_sa.names import normalised
from edge_sa.recording.ledger import LEDGER
from edge_sa.recording.limits import LINE_CHARACTERS, TABLE_BYTES, check_size

HEADER_LINES = 50  # how far down a file the header may be
PEEK_ROWS = 200  # rows that decide which columns hold text
DELIMITERS = ";\t,"  # a lone column takes the first, which leaves it its decimal commas
BLANKS = frozenset({"", "-", "na", "n/a", "#n/a", "null", "none"})
TRUTHS = {"true": 1.0, "yes": 1.0, "on": 1.0, "false": 0.0, "no": 0.0, "off": 0.0}
GROUPED = re.compile(r"[-+]?\d{1,3}([.,'\s]\d{3})+([.,]\d+)?")  # with thousands separators
NUMBER_LIKE = re.compile(r"[-+(]?\d[\d.,'\s]*[-)%]?")
ISO_TIME = re.compile(
    r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d)([.,]\d+)? ?(?:Z|UTC|([+-]\d\d):?(\d\d))?"
)
OTHER_TIME_UNIT = re.compile(
    r"(t|time|timestamp)_(\w+_)?(ms|us|μs|ns|[mun]sec|millis\w*|micros\w*)"
)
ALIASES = {
    f"{name}{unit}": "t"
    for name in ("t", "time", "timestamp", "time_stamp")
    for unit in ("", "_s", "_sec", "_seconds")
}


class NoHeader(InputError):
    """The file lacks the column by which its header is found."""


class Row(NamedTuple):
    """A line of data. `cells` is empty if some are missing; `final` if no line end follows."""

    line: int
    cells: list[str]
    final: bool


def text_lines(path: Path) -> Iterator[str]:
    """Yield each line of a text file, with its line end."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            while line := file.readline(LINE_CHARACTERS):
                line = line.replace("\0", "")  # a power cut leaves a tail of zeros
                if len(line) == LINE_CHARACTERS:
                    raise InputError(f"{path}: has a line of over {LINE_CHARACTERS:,} characters")
                if line:
                    yield line
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text; save it as CSV UTF-8") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


class Table:
    """A CSV file whose header is the line that names the `required` columns.

    One that is `appended` was written live by us: in seconds, and with an end to every whole line.
    """

    def __init__(
        self, path: Path, required: Sequence[str], aliases: Mapping[str, str] = ALIASES
    ) -> None:
        self.path, self.appended = path, path.with_name(LEDGER).exists()
        check_size(path, TABLE_BYTES)
        self._header_line, self._delimiter, names = self._find_header(required, aliases)
        self._width = max(i for i, name in enumerate(names) if name) + 1
        self._padded_width = len(names)
        self.columns = {name: i for i, name in enumerate(names) if name}
        if twice := [name for name in self.columns if names.count(name) > 1]:
            raise self.error(self._header_line, f"two columns stand for {twice[0]}; rename one")
        if missing := [name for name in required if name not in self.columns]:
            found = ", ".join(self.columns)
            raise self.error(self._header_line, f"no {missing[0]} column among {found}")
        self.first_rows = [row for row in islice(self.rows(), PEEK_ROWS) if row.cells]
        if self._delimiter != ",":
            self._check_decimal_marks()

    def rows(self) -> Iterator[Row]:
        """Yield each row of data, without empty rows, comments and repeats of the header."""
        ended = True

        def lines() -> Iterator[str]:
            nonlocal ended
            for line in islice(text_lines(self.path), self._header_line - 1, None):
                ended = line.endswith("\n")
                yield line

        reader = csv.reader(lines(), delimiter=self._delimiter, skipinitialspace=True, strict=True)
        line = self._header_line
        try:
            header = next(reader)
            for cells in reader:
                line = reader.line_num + self._header_line - 1
                text = "".join(cells).strip()
                if not text or cells == header or cells[0].startswith("# "):
                    continue
                if "".join(cells[self._padded_width :]).strip():
                    raise self.error(
                        line, "more cells than the header has; decimal commas need ; between cells"
                    )
                whole = len(cells) >= self._width and (ended or not self.appended)
                yield Row(line, cells if whole else [], not ended)
        except csv.Error as error:
            if ended or reader.line_num + self._header_line - 1 > line + 1:
                raise self.error(line + 1, f"broken quotation marks ({error})") from None
            yield Row(line + 1, [], True)

    def numbers(self, row: Row, columns: Sequence[int]) -> list[float]:
        """Read these cells of a row. An empty one is NaN."""
        try:
            return [float(row.cells[i]) for i in columns]
        except ValueError:
            values = []
        for i in columns:
            if (value := self._number(row.cells[i])) is None:
                raise self.error(row.line, f"{row.cells[i]!r} is not a plain number like 1234.5")
            values.append(value)
        return values

    def seconds(self, row: Row, column: int) -> float:
        """Read a time: seconds, or an ISO date (UTC unless it says otherwise), or else NaN."""
        cell = row.cells[column].strip()
        if (value := self._number(cell)) is not None:
            return value
        if GROUPED.fullmatch(cell):
            raise self.error(row.line, f"{cell!r} has thousands separators; save it without them")
        if not (match := ISO_TIME.fullmatch(cell)):
            return nan
        whole, fraction, hours, minutes = match.groups()
        try:
            date = datetime.fromisoformat(f"{whole}{hours}:{minutes}" if hours else whole)
        except ValueError:
            return nan
        date = date.replace(tzinfo=date.tzinfo or timezone.utc)
        return date.timestamp() + (float(f"0.{fraction[1:]}") if fraction else 0.0)

    def holds_text(self, name: str) -> bool:
        """Whether a column is mostly words, dates or the like."""
        cells = (row.cells[self.columns[name]].strip() for row in self.first_rows)
        filled = [cell for cell in cells if cell.casefold() not in BLANKS]
        words = [c for c in filled if self._number(c) is None and not NUMBER_LIKE.fullmatch(c)]
        return 2 * len(words) > len(filled)

    def error(self, line: int, cause: str) -> InputError:
        """Make the error for one line of this file."""
        return InputError(f"{self.path}: line {line}: {cause}")

    def _number(self, cell: str) -> float | None:
        try:
            return float(cell)
        except ValueError:
            text = cell.strip().casefold().replace("−", "-")
        if self._delimiter != ",":
            text = text.replace(",", ".")
        try:
            return float(text)
        except ValueError:
            return nan if text in BLANKS else TRUTHS.get(text)

    def _check_decimal_marks(self) -> None:
        """Refuse a column with both 1,5 and 1.500, as one of those marks may be for thousands."""
        for column in self.columns.values():
            marked: dict[str, str] = {}
            for row in self.first_rows:
                if match := re.fullmatch(r"-?\d+([.,])\d+", row.cells[column].strip()):
                    marked[match[1]] = match[0]
                if len(marked) > 1:
                    both = " and ".join(marked.values())
                    raise self.error(row.line, f"{both} in one column; use one decimal mark")

    def _find_header(
        self, required: Sequence[str], aliases: Mapping[str, str]
    ) -> tuple[int, str, list[str]]:
        found = []
        other_unit = ""
        for number, line in enumerate(islice(text_lines(self.path), HEADER_LINES), 1):
            line = line[: csv.field_size_limit()]
            for delimiter in DELIMITERS:
                reader = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
                names = [aliases.get(name, name) for name in map(normalised, next(reader, []))]
                other_unit = next(filter(OTHER_TIME_UNIT.fullmatch, names), other_unit)
                if required[0] in names:
                    fit = len(set(required) & set(names)), sum(map(bool, names))
                    found.append((fit, (number, delimiter, names)))
        if found:
            return max(found, key=lambda candidate: candidate[0])[1]
        if other_unit:
            raise InputError(f"{self.path}: {other_unit} is not in seconds; convert it, name it t")
        raise NoHeader(f"{self.path}: no header with a {required[0]} column")
