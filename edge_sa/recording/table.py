"""CSV files as loggers and spreadsheets save them."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timezone
from itertools import islice, pairwise, takewhile
from math import isnan, nan
from pathlib import Path
from typing import NamedTuple

from edge_sa.errors import InputError
from edge_sa.names import normalised
from edge_sa.recording.columns import Meaning, meaning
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
    r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d)([.,]\d+)? ?(?:Z|UTC|([+-]\d\d):?(\d\d))?(?:\[.*])?"
)
TIME_OF_DAY = re.compile(r"\d\d:\d\d:\d\d([.,:]\d+)?")
SUBHEADS = 3  # rows of units and the like that may follow the header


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

    `columns` has those and the `optional` ones by their role, and the rest by name. `scales` are
    the units that the header states, by role. `chosen` are users' choices among the columns.
    One that is `appended` was written live by us: in seconds, and with an end to every whole line.
    """

    def __init__(
        self,
        path: Path,
        required: Sequence[str],
        optional: Sequence[str] = (),
        chosen: Mapping[str, Meaning] | None = None,
    ) -> None:
        self.path, self.appended = path, path.with_name(LEDGER).exists()
        check_size(path, TABLE_BYTES)
        self._roles, self._chosen = (*required, *optional), chosen or {}
        self._header_line, self._delimiter, self.names = self._find_header(required)
        self._width = max(i for i, name in enumerate(self.names) if name) + 1
        self._date = self.names.index("date") if "date" in self.names else None
        self._data_line = self._header_line + 1
        self.per_second, self.tick, self.is_hhmmss = 1.0, (0.0, 1), False  # see `clock.set_clock`
        self._read_units()
        self.first_rows = [row for row in islice(self.rows(), PEEK_ROWS) if row.cells]
        self.columns: dict[str, int] = {}
        self.scales: dict[str, float] = {}
        self.other_times: list[int] = []
        self.rivals: dict[str, list[str]] = {}  # for a role, which nothing tells apart
        self._assign_columns()
        self.require(required)
        if self._delimiter != ",":
            self._check_decimal_marks()

    def require(self, roles: Sequence[str]) -> None:
        """Refuse a table without one clear column for each of these."""
        for role in roles:
            if role in self.rivals:
                names = " or ".join(self.rivals[role])
                cause = f"{role} may be {names}; choose one with --column {role}=NAME"
                raise self.error(self._header_line, cause)
            if role not in self.columns:
                hint = f"; name it with --column {role}=NAME" if self._roles[0] == "t" else ""
                cause = f"no {role} column among {', '.join(self.columns)}{hint}"
                raise self.error(self._header_line, cause)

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
                if line < self._data_line:
                    continue
                if "".join(cells[len(self.names) :]).strip():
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
        """Read a time: a number, a time of day or an ISO date (UTC by default), or else NaN."""
        cell = row.cells[column].strip()
        if (value := self._number(cell)) is not None:
            if self.is_hhmmss:
                return value // 10_000 * 3600 + value // 100 % 100 * 60 + value % 100
            return value / self.per_second
        if TIME_OF_DAY.fullmatch(cell):
            cell = cell[:8] + cell[8:].replace(":", ".")
            day = "" if self._date is None else row.cells[self._date].strip()
            cell = f"{day if ISO_TIME.fullmatch(f'{day} {cell}') else '1970-01-01'} {cell}"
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
            for above, row in pairwise(self.first_rows):
                before, cell = above.cells[column].strip(), row.cells[column].strip()
                if re.fullmatch(r"\d{3}", before) and re.fullmatch(r"1\.\d{3}", cell):
                    cause = f"{cell!r} after {before} has thousands separators"
                    raise self.error(row.line, f"{cause}; save it without them")

    def _meaning(self, name: str) -> Meaning | None:
        chosen = self._chosen.get(name)
        return chosen if chosen and chosen.role in self._roles else meaning(name, self._roles)

    def _find_header(self, required: Sequence[str]) -> tuple[int, str, list[str]]:
        found = []
        for number, line in enumerate(islice(text_lines(self.path), HEADER_LINES), 1):
            line = line[: csv.field_size_limit()]
            for delimiter in DELIMITERS:
                reader = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
                names = [normalised(cell) for cell in next(reader, [])]
                worded = (name for name in names if name[:1].isalpha())
                roles = {known.role for known in map(self._meaning, worded) if known}
                if required[0] in roles:
                    found.append(((len(roles), sum(map(bool, names))), (number, delimiter, names)))
        if not found:
            hint = "; name it with --column t=NAME" if required[0] == "t" else ""
            raise NoHeader(f"{self.path}: no header with a {required[0]} column{hint}")
        return max(found, key=lambda candidate: candidate[0])[1]

    def _read_units(self) -> None:
        """Racing loggers give the units in a row of their own."""

        def is_subhead(row: Row) -> bool:
            filled = [cell for cell in row.cells if cell.strip().casefold() not in BLANKS]
            return bool(filled) and not any(map(self._is_value, filled))

        subheads = list(takewhile(is_subhead, islice(self.rows(), SUBHEADS)))
        if subheads:
            self._data_line = subheads[-1].line + 1
            for i, (name, unit) in enumerate(zip(self.names, subheads[0].cells, strict=False)):
                if name not in self._chosen and self._meaning(
                    joined := normalised(f"{name} {unit}")
                ):
                    self.names[i] = joined

    def _is_value(self, cell: str) -> bool:
        forms = NUMBER_LIKE, ISO_TIME, TIME_OF_DAY
        return self._number(cell) is not None or any(f.fullmatch(cell.strip()) for f in forms)

    def _assign_columns(self) -> None:
        """A name that is repeated gets a number, unless its values are repeated too."""
        cells: dict[str, list[str]] = {}
        candidates: dict[str, list[tuple[Meaning, str]]] = {}
        given = self.names.copy()
        for i, name in enumerate(given):
            own = [row.cells[i].strip() for row in self.first_rows] if name else []
            if not name or cells.get(name) == own:
                continue
            unique = f"{name}_{given[: i + 1].count(name)}" if name in cells else name
            self.columns[unique], cells[unique], self.names[i] = i, own, unique
            if known := self._meaning(unique if unique in self._chosen else name):
                candidates.setdefault(known.role, []).append((known, unique))
        winners = {}
        for role, rivals in candidates.items():
            rivals.sort(key=lambda rival: (not any(cells[rival[1]]), rival[0].rank))
            if role == "t" and rivals[0][0].rank >= 0 and rivals[0][1] != "t":
                rivals.sort(key=lambda rival: -self._rises(self.columns[rival[1]]))
                self.other_times = [self.columns.pop(name) for _, name in rivals[1:]]
            best, name = rivals[0]
            alike = [n for own, n in rivals if own.rank == best.rank and any(cells[n])]
            units = {own.scale for own, n in rivals if n in alike and own.scale > 0}
            if role != "t" and len(units) < 2 and any(cells[n] != cells[name] for n in alike):
                self.rivals[role] = alike
            winners[role] = self.columns.pop(name)
            if not isnan(best.scale):
                self.scales[role] = best.scale
        self.columns = winners | {n: i for n, i in self.columns.items() if n not in winners}

    def _rises(self, column: int) -> int:
        try:
            times = [self.seconds(row, column) for row in self.first_rows]
        except InputError:
            return -1
        return sum(b > a for a, b in pairwise(times)) - all(map(isnan, times))
