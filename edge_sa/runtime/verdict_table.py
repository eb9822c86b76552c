"""Verdicts as the lines of a CSV file."""

import csv
import re
from typing import TextIO

from edge_sa.bundle.manifest import Manifest
from edge_sa.values import Verdict

VERDICT_TABLE = re.compile(rb"t,state,score,cause,health,x,y,z[,\n]")  # how such a file begins
# Where a spreadsheet would start a formula. Many split at semicolons, whatever the quotes say.
FORMULA = re.compile(r"""(^|[;,])(?=[\s"]*[-+=@])""")
CONTROL = re.compile(r"[\x00-\x1f]")


class VerdictTable:
    """The header is written with the first verdict. Only a bundle that has pages, styles or
    actions gets columns for them, after the signals, and an autopilot's gets `parts`. `causes` is
    last."""

    def __init__(self, file: TextIO, manifest: Manifest) -> None:
        self._writer, self._numbers = csv.writer(file, lineterminator="\n"), ""
        words = {"page": manifest.pages, "style": manifest.styles}
        self._words = [word for word, known in words.items() if known]
        actions = [f"advice:{name}" for name in manifest.actions]
        self._advice = ["advice", "advice_confidence", *actions] if actions else []
        self._last = ["parts", "causes"] if manifest.autopilot else ["causes"]

    def write(self, verdict: Verdict) -> None:
        """Add a line."""
        t, state, score, cause, health, x, y, z, signals = verdict[:9]
        advice = verdict.advice
        if not self._numbers:
            self._numbers = "%.4f,%.4f,%.4f" + ",%.5g" * len(signals)
            names = *Verdict._fields[:8], *signals, *self._words, *self._advice, *self._last
            self._writer.writerow(map(as_text, names))
        cells = [t, state, f"{score:.5g}", as_text(cause), as_text(" ".join(health))]
        cells += (self._numbers % (x, y, z, *signals.values())).replace("nan", "").split(",")
        cells += [as_text(getattr(verdict, name)) for name in self._words]
        if advice:
            cells.append("stop" if advice.stop else "go")
            cells += [f"{v:.5g}".replace("nan", "") for v in (advice.confidence, *advice.values)]
        else:
            cells += [""] * len(self._advice)
        if "parts" in self._last:
            cells.append(", ".join(verdict.parts))
        self._writer.writerow([*cells, as_text(" ".join(verdict.causes) or cause)])


def as_text(name: str) -> str:
    """A name from a user's file on one line, with an apostrophe before what would be a formula."""
    return name and FORMULA.sub(r"\1'", CONTROL.sub(" ", name))
