"""The verdicts that a black box has kept of a run."""

import csv
from collections.abc import Iterator, Sequence
from math import nan
from pathlib import Path

from edge_sa.errors import InputError
from edge_sa.fleet.flight import VIBRATION
from edge_sa.recording.table import text_lines
from edge_sa.tally import UPKEEP
from edge_sa.values import SENSOR_LOST, STATES, Verdict

SIGNALS = (VIBRATION, "phase_ground")  # that a fleet reads, beside those for upkeep


def logged_verdicts(entries: Sequence[Path]) -> Iterator[Verdict]:
    """Of a run's entries, in order. A line that a power cut left unfinished is none."""
    for entry in entries:
        path = entry / "verdicts.csv"
        rows = csv.DictReader(line for line in text_lines(path) if line.endswith("\n"))
        names = [n for n in rows.fieldnames or () if n in SIGNALS or UPKEEP.fullmatch(n)]
        try:
            yield from (_verdict(row, names) for row in rows)
        except (AttributeError, KeyError, TypeError, ValueError, csv.Error):
            raise InputError(f"{path}: line {rows.line_num}: is no verdict") from None


def _verdict(row: dict[str, str], names: list[str]) -> Verdict:
    """The file does not name the sensors that are lost, but its health has those that are stale."""
    if row["state"] not in STATES:
        raise ValueError(row["state"])
    causes, health = tuple(row.get("causes", row["cause"]).split()), tuple(row["health"].split())
    stale = tuple(flag.removeprefix("stale:") for flag in health if flag.startswith("stale:"))
    if "controller" in stale:
        stale = ("controller",)
    x, y, z = (float(row[axis] or nan) for axis in "xyz")
    return Verdict(
        t=float(row["t"]),
        state=row["state"],
        score=float(row["score"]),
        cause=row["cause"],
        health=health,
        x=x,
        y=y,
        z=z,
        signals={name: float(row[name] or nan) for name in names},
        causes=causes,
        lost=stale if SENSOR_LOST in causes else (),
        parts=tuple(filter(None, row.get("parts", "").split(", "))),
    )
