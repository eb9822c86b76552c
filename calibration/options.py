"""What a user can ask of `learn`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from edge_sa.calibration.vocabulary.clustering import MOST_CLUSTERS
from edge_sa.errors import InputError
from edge_sa.recording import Recording


@dataclass(frozen=True)
class Options:
    """See `edge-sa learn --help`. `added` and `dropped` are its --with and --without, and
    `ignored` its --ignore."""

    false_alarms: float = 1.0
    route: Literal["auto", "yes", "no"] = "auto"
    clustering: Literal["odometry", "joint"] = "odometry"
    clusters: int = MOST_CLUSTERS
    steps: int | None = None
    seed: int = 0
    added: Sequence[str] = ()
    dropped: Sequence[str] = ()
    map: Path | None = None
    step_response: Recording | None = None
    encoder: str | Path | None = None
    styles: Mapping[str, Sequence[Recording]] = field(default_factory=dict)
    actions: Sequence[str] = ()
    ignored: Sequence[str] = ()


DEFAULTS = Options()


def checked_name(kind: str, name: str) -> str:
    """The name of a style or a page, which goes into logs and spreadsheets as it is."""
    if not re.fullmatch(r"\w[\w.-]{0,39}", name):
        raise InputError(f"{name!r} can't name a {kind}; use up to 40 letters, digits, _ . and -")
    return name
