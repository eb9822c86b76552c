"""The files that a command writes beside its main result."""

from collections.abc import Iterable
from pathlib import Path

from edge_sa.errors import InputError


def check_output(file: Path, inputs: Iterable[Path], what: str) -> None:
    """Refuse a folder, one of the `inputs`, and a file in one. `what` names those for the user."""
    target = file.resolve()
    if {target, target.parent} & {path.resolve() for path in inputs} or target.is_dir():
        raise InputError(f"{file}: name a file outside {what}")


def check_report(file: Path, inputs: Iterable[Path], what: str) -> None:
    """The suffix keeps a slip of the arguments from replacing a log with a report."""
    if file.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{file}: a report's name must end in .html")
    check_output(file, inputs, what)
