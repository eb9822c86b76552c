"""The files that a command writes beside its main result. Each replaces only its own kind."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from edge_sa.errors import InputError
from edge_sa.recording.ledger import is_listed
from edge_sa.runtime.verdict_table import VERDICT_TABLE

HEAD_BYTES = 4_000_000  # all of a usual plot
# How each kind of file begins.
REPORT = rb"(?s)<!doctype html>\n.{0,4000}?edge-sa</title>.*?</h1><p>"
REPLAY_REPORT = re.compile(REPORT + b"Replayed with ")
FLEET_REPORT = re.compile(REPORT + b"A fleet, judged with ")
LEARNING_REPORT = re.compile(REPORT + b"What the model learned")


def check_csv(file: Path, inputs: Iterable[Path], what: str) -> None:
    """Refuse a place that `replay --csv` must not write to. `what` names the `inputs`."""
    check_outside(file, inputs, what)
    check_own(file, "CSV file of replay", VERDICT_TABLE.match)


def check_report(
    file: Path, inputs: Iterable[Path], what: str, kind: re.Pattern[bytes] = REPLAY_REPORT
) -> None:
    """The same for a report."""
    if file.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{file}: a report's name must end in .html")
    check_outside(file, inputs, what)
    check_own(file, "report of this command", kind.match)


def check_own(file: Path, kind: str, is_own: Callable[[bytes], object]) -> None:
    """Refuse a file unless it is absent, is empty, or begins with bytes that satisfy `is_own`."""
    if file.is_dir():
        raise InputError(f"{file}: is a folder; name a file")
    if not file.is_file():
        return
    with file.open("rb") as content:
        head = content.read(HEAD_BYTES)
    # The black box's log of verdicts looks like replay's, but can't be made again.
    if (head and not is_own(head)) or is_listed(file.resolve()):
        raise InputError(f"{file}: is not an earlier {kind}, and would be lost; name a new file")


def check_outside(file: Path, inputs: Iterable[Path], what: str) -> None:
    """Refuse a file that is one of the `inputs`, or lies in one."""
    target = file.resolve()
    if {target, target.parent} & {path.resolve() for path in inputs}:
        raise InputError(f"{file}: name a file outside {what}")
