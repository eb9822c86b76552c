"""Verdicts as the lines of a CSV file."""

import csv
from typing import TextIO

from edge_sa.manifest import Manifest
from edge_sa.values import Verdict


class VerdictTable:
    """The header is written with the first verdict. Only a bundle that has pages, styles or
    actions gets columns for them, after the signals."""

    def __init__(self, file: TextIO, manifest: Manifest) -> None:
        self._file, self._writer, self._numbers = file, csv.writer(file, lineterminator=""), ""
        self._words = ["page"] * bool(manifest.pages) + ["style"] * bool(manifest.styles)
        self._advice = [f"advice:{name}" for name in manifest.actions]

    def write(self, verdict: Verdict) -> None:
        """Add a line."""
        t, state, score, cause, health, x, y, z, signals, _, _, advice = verdict
        if not self._numbers:
            self._numbers = ",%.4f" * 3 + ",%.5g" * len(signals)
            proposal = ["advice", "advice_confidence", *self._advice] if self._advice else []
            self._writer.writerow([*Verdict._fields[:8], *signals, *self._words, *proposal])
            self._file.write("\n")
        self._writer.writerow((t, state, f"{score:.5g}", cause, " ".join(health)))
        cells = [(self._numbers % (x, y, z, *signals.values())).replace("nan", "")]
        cells += [getattr(verdict, name) for name in self._words]
        if advice:
            cells.append("stop" if advice.stop else "go")
            cells += [f"{v:.5g}".replace("nan", "") for v in (advice.confidence, *advice.values)]
        self._file.write(",".join(cells) + "\n")
