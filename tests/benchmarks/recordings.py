"""Recordings for the benchmarks: public ones, simulated ones, and changed ones."""

import os
import tempfile
from copy import copy
from pathlib import Path

from edge_sa.recording import Recording, write_recording


def public(name):
    """The recordings to learn from, and those to test by name. SET/FOLDER learns from another."""
    name, _, source = name.partition("/")
    train, tests = (
        {
            p.name: Recording(p)
            for p in sorted(Path(os.environ["EDGE_SA_DATA"], name, part).iterdir())
        }
        for part in (source or "train", "test")
    )
    return list(train.values()), tests


def saved(samples, labels=()):
    """A recording that is deleted with the last reference to it."""
    folder = tempfile.TemporaryDirectory()
    write_recording(Path(folder.name, "drive"), samples, labels)
    recording = Recording(Path(folder.name, "drive"))
    recording.keeps = folder
    return recording


def simulated(drive):
    return saved(drive.stream(), drive.labels())


def altered(recording, change, **attributes):
    """The recording with `change` applied to its stream."""
    other = copy(recording)
    other.stream = lambda **options: change(recording.stream(**options))
    vars(other).update(attributes)
    return other


def during(recording, *spans):
    """The recording's samples between each start and end."""
    return altered(recording, lambda s: (x for x in s if any(a <= x.t <= b for a, b in spans)))
