"""CSV files as a recording's odometry, engagement and channels."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from pathlib import Path

from edge_sa.errors import InputError
from edge_sa.names import RESERVED_NAMES, normalised
from edge_sa.recording.base import PassedOver, Sensors, Sources, choose
from edge_sa.recording.clock import in_order, set_clock
from edge_sa.recording.columns import (
    COORDINATE,
    COUNTERS,
    OTHER_PLACES,
    POSITIONAL,
    SENSOR_FILE,
    chosen_columns,
)
from edge_sa.recording.positions import AXES, LOCAL, Positions, axes_of, position_table
from edge_sa.recording.stamps import PER_SECOND, is_unix
from edge_sa.recording.table import NoHeader, Table
from edge_sa.telemetry import STATUS, is_status
from edge_sa.values import NEIGHBOUR, Channels, Engagement, Reading

LONE_GROUP = "channels"  # of a file that is a recording by itself, whatever its name
VERDICT_COLUMNS = {"state", "score", "cause", "health"}

log = logging.getLogger(__name__)


class CsvSensors(Sensors):
    """CSV files by normalised name, which add to the `log` beside them. They are streamed."""

    def __init__(
        self, files: dict[str, Path], sources: Sources, log: Sensors | None = None
    ) -> None:
        super().__init__()
        self._log, self._chosen = log, chosen_columns(sources.columns)
        self._stated = 1 / PER_SECOND[sources.time_unit] if sources.time_unit else 0.0
        self._lead: Table | None = None  # that of the positions
        self._seen = set[str]()
        tables = {n.removesuffix(".csv"): p for n, p in files.items() if n.endswith(".csv")}
        others = {name: path for name, path in tables.items() if name not in RESERVED_NAMES}
        path = tables.get("odometry")
        if not (path or log) and (name := self._find_positions(others, sources.odometry)):
            path, self.source = others.pop(name), name
        self._positions = self._open_positions(path) if path else None
        self._vehicle = None
        if "vehicle" in tables:
            self._vehicle = Table(tables["vehicle"], ("t", "engaged"))
            self._set_clock(self._vehicle, steady=False)
        groups = ((group, self._open_group(path)) for group, path in others.items())
        self._groups = dict(sorted(((g, own) for g, own in groups if own), key=itemgetter(0)))
        self.channels = {group: names for group, (_, names) in self._groups.items()}
        if self._seen and not log and (absent := self._chosen.keys() - self._seen):
            raise InputError(f"{next(iter(files.values()))}: no column {min(absent)} for --column")
        if log:
            self._adopt(log)

    @classmethod
    def alone(cls, path: Path, sources: Sources) -> "CsvSensors":
        """One file, of positions if it has any and otherwise of channels."""
        chosen = chosen_columns(sources.columns)
        axes = axes_of(position_table(path, chosen), chosen)
        is_sensors = axes == LOCAL and not chosen and SENSOR_FILE.search(normalised(path.stem))
        name = "odometry" if axes and not is_sensors else LONE_GROUP
        return cls({f"{name}.csv": path}, sources)

    def streams(self, vehicle: bool) -> list[Iterator[Reading]]:
        streams = self._log.streams(vehicle) if self._log else []
        if self._log and (own := self._groups.keys() & self._log.channels.keys()):
            streams = [(r for r in s if getattr(r, "group", "") not in own) for s in streams]
        if self._vehicle:
            streams = [_engagement(self._vehicle), *streams[1:]]
        if vehicle and self._positions:
            streams.append(self._positions.stream())
        if vehicle:
            streams += [_channels(group, *source) for group, source in self._groups.items()]
        return streams

    def span(self) -> tuple[float, float] | None:
        if self._log:
            return self._log.span()
        tables = [self._positions.table] if self._positions else []
        tables = tables or [table for table, _ in self._groups.values()]
        times = [t for table in tables for t, _, _ in in_order(table, steady=True)]
        return (min(times), max(times)) if times else None

    def keep(self, groups: Mapping[str, Sequence[str]]) -> None:
        if self._log:
            self._log.keep(groups)
            self.channels |= {g: n for g, n in self._log.channels.items() if g not in self._groups}

    def _find_positions(self, tables: dict[str, Path], wanted: str | None) -> str | None:
        """In another program's folder. Plain x and y may be any sensor's, so need choosing."""
        ranks, wanted = {}, wanted and normalised(wanted.removesuffix(".csv"))
        for name, path in tables.items():
            try:
                table = position_table(path, self._chosen)
            except NoHeader:
                continue
            axes = axes_of(table, self._chosen)
            is_own = name == NEIGHBOUR or is_status(name, {*table.names} - {"t"})
            if is_own or not axes or not table.columns.keys() >= {*axes[:2]}:
                continue
            is_plain = axes == LOCAL and table.names[table.columns["x"]] not in self._chosen
            is_likely = not is_plain or POSITIONAL.search(name)
            if name == wanted or (is_likely and not re.search(OTHER_PLACES, name)):
                ranks[name] = -AXES.index(axes)
        if not ranks:
            return None
        best = choose(next(iter(tables.values())).parent, ranks, wanted, "--odometry")
        self.other_sources = tuple(sorted(ranks.keys() - {best}))
        for other in self.other_sources:
            self._pass_over(tables.pop(other), "positions too")
        return best

    def _open_positions(self, path: Path) -> Positions:
        table = position_table(path, self._chosen)
        positions = Positions(table, axes_of(table, self._chosen) or LOCAL)
        self._set_clock(table, steady=True)
        self._lead = table
        self.has_odometry, self.frame, self.origin = True, positions.frame, positions.origin
        if positions.unused:
            self._pass_over(path, f"unused columns: {', '.join(positions.unused)}")
        return positions

    def _open_group(self, path: Path) -> tuple[Table, tuple[str, ...]] | None:
        try:
            table = Table(path, ("t",), chosen=self._chosen)
        except NoHeader:
            why = "no header with a t column, which --column t=NAME can name; skipped"
            self._pass_over(path, why, path.stem)
            return None
        if table.columns.keys() >= VERDICT_COLUMNS:
            self._pass_over(path, "holds verdicts, and no channels; skipped")
            return None
        columns = {name for name in table.columns if name != "t" and not COUNTERS.fullmatch(name)}
        text = sorted(filter(table.holds_text, columns))
        if not (names := tuple(sorted(columns - {*text}))):
            self._pass_over(path, "no column of numbers; skipped", *text)
            return None
        if text:
            self._pass_over(path, f"unused columns of text: {', '.join(text)}", *text)
        self._set_clock(table, steady=True)
        if self._lead and {_is_dated(table), _is_dated(self._lead)} == {True, False}:
            self._pass_over(path, "its time is not on the clock of the positions; skipped")
            return None
        placed = [] if self._lead or self._log else list(filter(COORDINATE.search, names))
        if placed and not is_status(normalised(path.stem), names):
            why = f"{', '.join(placed)} read as channels; --column can name positions"
            self._pass_over(path, why, "position")
        return table, names

    def _set_clock(self, table: Table, *, steady: bool) -> None:
        """The tables of one export share the unit of its positions, under the same name."""
        lead = self._lead
        is_alike = lead and lead.names[lead.columns["t"]] == table.names[table.columns["t"]]
        usual = lead.per_second if lead and is_alike and lead.per_second > 1 else 0.0
        set_clock(table, steady=steady, unit=self._stated, usual=usual)
        self._seen |= {*table.names}
        for row in table.first_rows[:1] if self.epoch is None else ():
            dated = (i for i in table.other_times if ":" in row.cells[i])
            if dates := [t for i in dated if is_unix(t := table.seconds(row, i))]:
                self.epoch = dates[0] - table.seconds(row, table.columns["t"])

    def _pass_over(self, path: Path, why: str, *names: str) -> None:
        log.warning("%s: %s", path, why)
        self.passed_over.append(PassedOver(path.name, why, any(map(POSITIONAL.search, names))))

    def _adopt(self, log: Sensors) -> None:
        """A file takes the place of a status group of its name, such as `battery`."""
        for group in sorted(self._groups.keys() & log.channels.keys() - STATUS.keys()):
            raise InputError(f"{self._groups[group][0].path}: the log has {group} too; rename it")
        self.channels = dict(sorted((log.channels | self.channels).items()))
        self.frame, self.origin, self.has_odometry = log.frame, log.origin, log.has_odometry
        self.source, self.other_sources = log.source, log.other_sources
        self.invalid, self.reboots, self.footage = log.invalid, log.reboots, log.footage
        self.events, self.airframe, self.topics = log.events, log.airframe, log.topics
        self.epoch = log.epoch
        self.passed_over += log.passed_over


def _is_dated(table: Table) -> bool | None:
    """Whether it has Unix time, if it has rows."""
    times = [table.seconds(row, table.columns["t"]) for row in table.first_rows]
    return 2 * sum(map(is_unix, times)) > len(times) if times else None


def _engagement(table: Table) -> Iterator[Engagement]:
    column, mode = table.columns["engaged"], table.columns.get("mode")
    for t, _, row in in_order(table, steady=False):
        (engaged,) = table.numbers(row, [column])
        if engaged not in (0, 1):
            raise table.error(row.line, f"engaged is {row.cells[column]!r}; write 0 or 1")
        yield Engagement(t, bool(engaged), "" if mode is None else row.cells[mode].strip())


def _channels(group: str, table: Table, names: tuple[str, ...]) -> Iterator[Channels]:
    columns = [table.columns[name] for name in names]
    for t, _, row in in_order(table, steady=True):
        yield Channels(t, group, names, tuple(table.numbers(row, columns)))
