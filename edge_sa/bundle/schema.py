"""What each section of the tables holds. Learning writes them, and the monitor reads them.

Positions are relative to the manifest's centre. An optional detector has its sections in its file.
"""

import re
from typing import Any, Generic, NamedTuple, TypeVar, get_args, get_type_hints

import numpy as np

from edge_sa.bundle.route_graph import Graph
from edge_sa.bundle.tables import Tables, prefixed, section
from edge_sa.cython_ext import Block, Transitions
from edge_sa.values import Array

UNCHECKED = -1e300  # in place of an expected signal that is not known

Content = TypeVar("Content")
PER_CLUSTER: list["Section[Any]"] = []


class Section(Generic[Content]):
    """One array, or a named tuple of arrays and of such tuples, stored as NAME/FIELD.

    If it is `per_cluster`, each table has a row for each cluster, and a new page adds its own.
    """

    def __init__(self, name: str, kind: type[Content], per_cluster: bool = False) -> None:
        if per_cluster:
            PER_CLUSTER.append(self)
        self.name, self._kind = name, kind
        hints = get_type_hints(kind) if issubclass(kind, tuple) else {}
        self._fields = [Section(field, _tuple_in(hint)) for field, hint in hints.items()]

    def numbered(self, number: int) -> "Section[Content]":
        """That of one group, style or page."""
        return Section(f"{self.name}{number}", self._kind)

    def holds(self, table: str) -> bool:
        """Whether a table belongs to it, or to a numbered one."""
        return bool(re.match(rf"{self.name}\d*(/|$)", table))

    def find(self, tables: Tables) -> Content | None:
        """None if it is absent. One that is there in part raises TypeError."""
        content: Any = tables.get(self.name)
        if self._fields and (own := section(tables, self.name)):
            found = {field.name: field.find(own) for field in self._fields}
            return self._kind(**{name: part for name, part in found.items() if part is not None})
        return content  # type: ignore[no-any-return]

    def read(self, tables: Tables) -> Content:
        """Raise KeyError if it is absent."""
        if (content := self.find(tables)) is None:
            raise KeyError(self.name)
        return content

    def write(self, content: Content | None) -> dict[str, Array]:
        """Its tables."""
        if isinstance(content, np.ndarray):
            return {self.name: content}
        tables: dict[str, Array] = {}
        for field in self._fields:
            tables |= field.write(getattr(content, field.name, None))
        return prefixed(self.name, **tables)


def _tuple_in(hint: Any) -> type[Any]:
    return next((kind for kind in (hint, *get_args(hint)) if hasattr(kind, "_fields")), object)


def array_section(name: str, per_cluster: bool = False) -> Section[Array]:
    """One that is a single table."""
    return Section(name, np.ndarray, per_cluster)


class Gaussians(NamedTuple):
    mean: Array
    cov: Array


class DiagonalGaussians(NamedTuple):
    mean: Array
    variance: Array


class Regression(NamedTuple):
    """The arguments of `ChannelRegression`."""

    kind: Array
    centre: Array
    mean: Array
    spread: Array
    usual: Array
    W: Array
    V: Array
    least: Array
    needs: Array


class LocatorModel(NamedTuple):
    """The camera-only filter's position block, whose clusters are the odometry's."""

    A: Array
    b: Array
    Q: Array
    R: Array
    D: Array
    E: Array


class Views(NamedTuple):
    """The camera's route. `features`, `lengths` and `joins` are the arguments of `ViewFilter`."""

    means: Array  # of each recording
    chance: Array  # the evidence for each look, below which a place is not recognised
    features: Array
    lengths: Array
    joins: Array
    states: Array | None = None  # x, y, z, vx and vy, if the camera gives a position
    patches: Array | None = None  # of a large encoder


class SampleFrames(NamedTuple):
    frame_t: Array
    frames: Array


class Expected(NamedTuple):
    """What the sample must give: the median of each signal that has a limit, and each percept."""

    signals: Array
    latent: Array | None = None
    places: Array | None = None
    condition: Array | None = None


CHAIN = Section("chain", Transitions)
MOTION, VIDEO, GROUP = (Section(n, Block, per_cluster=True) for n in ("motion", "video", "group"))
PACE, PLACE = (Section(name, Gaussians, per_cluster=True) for name in ("pace", "place"))
ARCS = array_section("arcs", per_cluster=True)  # acceleration over speed, and rate of turn
GRAPH = Section("graph", Graph)
LATENT = Section("latent", DiagonalGaussians)
LOCATOR = Section("locator", LocatorModel, per_cluster=True)
VIEWS = Section("views", Views)
REGRESSION = Section("regression", Regression)
FALLBACK = Section("fallback", Regression)  # predicts each channel from others than the above
FROZEN = array_section("frozen")  # the `Stillness` from which a channel is frozen, or 0 for never
MEMORY = array_section("memory")  # each cluster's page, scene, and place in that scene's encoder
SAMPLE_FRAMES, EXPECTED = Section("sample", SampleFrames), Section("expected", Expected)
SAMPLE_ODOMETRY, SAMPLE_GROUP = array_section("sample/odometry"), array_section("sample/group")
