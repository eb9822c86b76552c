"""The optional detectors, by the name that a manifest has for each, in the order that they run."""

from functools import cache
from importlib import import_module

from edge_sa.bundle.manifest import Manifest
from edge_sa.detectors.extra import Extra

EXTRAS = (
    "weaving",
    "style",
    "lanes",
    "coupling",
    "flow",
    "light",
    "neighbour",
    "reckoning",
    "advice",
)


def extras_of(manifest: Manifest) -> list[type[Extra]]:
    """Only those in use are imported, which keeps the start-up short."""
    return [_load(name) for name in EXTRAS if name in manifest.features]


@cache
def _load(name: str) -> type[Extra]:
    kind: type[Extra] = getattr(import_module(f"edge_sa.detectors.{name}"), name.title())
    return kind
