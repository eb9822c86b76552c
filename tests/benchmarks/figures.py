"""Rows of a table of targets."""

from typing import NamedTuple


class Figure(NamedTuple):
    name: str
    target: float
    value: float
    worst: object  # min or max: which of several values counts
    detail: str = ""

    @property
    def goal(self):
        return f"{'>=' if self.worst is min else '<='} {self.target:g}"

    def shown(self, value):
        return f"{value:.3g}" + (
            "" if self.worst(self.target, value) == self.target else " (missed)"
        )


def at_least(name, target, value, detail=""):
    return Figure(name, target, value, min, detail)


def at_most(name, target, value, detail=""):
    return Figure(name, target, value, max, detail)


def print_row(*cells, header=False):
    print("|", " | ".join(cells), "|", flush=True)
    if header:
        print("|---" * len(cells) + "|")
