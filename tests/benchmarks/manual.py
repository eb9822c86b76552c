"""The figures that docs/accuracy.md states, and where a measurement falls short of them."""

import re
from collections import defaultdict
from math import floor, isfinite, log10
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "accuracy.md"
DIGITS = 3  # significant, as the tables are printed
TOLERANCE = 0.002  # of a stated figure, as processors round differently
SEEDS = 5  # unless a study's row names fewer


class Manual:
    """A set is held to its rows under Results. A study is held to its targets, except where the
    table of studies shows a miss, in bold; there it is held to that result."""

    def __init__(self, page):
        self.results, self.misses, self.seeds = defaultdict(dict), {}, {}
        for row in _table(page, "set", "figure"):
            self.results[row["set"]][row["figure"]] = _number(row["worst seed"])
        for row in _table(page, "study", "figure"):
            if row["study"]:
                study = row["study"].split("`")[1]
                if fewer := re.search(r"(\d+) seed", row["study"]):
                    self.seeds[study] = int(fewer[1])
            if row["result"].startswith("**"):
                self.misses[study, _number(row["target"])] = _number(row["result"])

    def check_set(self, name, runs):
        """Yield each complaint about the runs, which are the figures of one seed after another."""
        stated, figures = self.results.get(name, {}), self._figures(name, runs)
        for missing in sorted(stated.keys() - {figure.name for _, figure in figures}):
            yield f"{name}: '{missing}' is in the manual, but is no longer measured"
        for seed, figure in figures:
            if figure.name not in stated:
                yield _complaint(name, seed, figure, "the manual has no row for it")
            elif not _holds(figure, stated[figure.name]):
                yield _complaint(name, seed, figure, f"the manual states {stated[figure.name]:g}")

    def check_study(self, name, runs):
        for seed, figure in self._figures(name, runs):
            if not isfinite(figure.value):
                yield _complaint(name, seed, figure, "that is no measurement")
            elif (stated := self.misses.get((name, figure.target))) is not None:
                if not _holds(figure, stated):
                    yield _complaint(name, seed, figure, f"the manual states {stated:g}")
            elif not figure.meets_target(figure.value):
                yield _complaint(name, seed, figure, f"the target is {figure.goal}")

    def check_names(self, sets):
        for name in sorted(self.results.keys() - set(sets)):
            yield f"{name} is in the manual, but is no longer measured"

    def _figures(self, name, runs):
        """Of those seeds that the manual speaks for."""
        seeds = self.seeds.get(name, SEEDS)
        return [(seed, figure) for seed, run in enumerate(runs[:seeds]) for figure in run]


def _table(page, *first_columns):
    """The rows, by column, of the tables whose headers begin so."""
    found = []
    for text in re.findall(r"(?:^\|.*\n?)+", page, re.M):
        header, _, *rows = (
            [cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()
        )
        if tuple(header[: len(first_columns)]) == first_columns:
            found += [dict(zip(header, row, strict=True)) for row in rows]
    if not found:
        raise ValueError(f"the manual has no table that begins with {first_columns}")
    return found


def _number(cell):
    return float(re.search(r"\d[\d.]*(e[-+]\d+)?", cell)[0])


def _holds(figure, stated):
    rounding = 0.5 * 10 ** (floor(log10(stated)) + 1 - DIGITS) if stated else 0
    shortfall = stated - figure.value if figure.worst is min else figure.value - stated
    return isfinite(shortfall) and shortfall <= rounding + TOLERANCE * stated


def _complaint(name, seed, figure, reason):
    return f"{name}, seed {seed}: '{figure.name}' is {figure.value:.4g}; {reason}"
