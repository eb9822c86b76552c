"""A fleet's flights as the lines of a CSV file."""

import csv
import re
from collections.abc import Sequence
from dataclasses import astuple, fields
from datetime import datetime, timezone
from pathlib import Path

from edge_sa.atomic import staged
from edge_sa.fleet.flight import Flight
from edge_sa.runtime.verdict_table import as_text
from edge_sa.tally import Times

TABLE_START = re.compile(rb"vehicle,flight,start,")


def write_table(path: Path, flights: Sequence[tuple[str, str, Flight]]) -> None:
    """Each flight follows its vehicle and its name. The readings have the last columns."""
    readings = sorted({name for _, _, flight in flights for name in flight.readings})
    times = [field.name for field in fields(Times)]
    with staged(path) as new, new.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.writer(file, lineterminator="\n")
        named = "alarms", "causes", "lost", "problem", *map(as_text, readings)
        writer.writerow(["vehicle", "flight", "start", *times, *named])
        for vehicle, name, flight in flights:
            start = flight.unix and datetime.fromtimestamp(flight.unix, timezone.utc)
            figures = [*(f"{s:.1f}" for s in astuple(flight.times)), sum(flight.causes.values())]
            words = " ".join(flight.causes), " ".join(flight.lost_s), flight.problem
            writer.writerow(
                [
                    *map(as_text, (vehicle, name, f"{start:%FT%TZ}" if start else "")),
                    *([""] * len(figures) if flight.problem else figures),
                    *map(as_text, words),
                    *(
                        f"{flight.readings[n]:.4g}" if n in flight.readings else ""
                        for n in readings
                    ),
                ]
            )
