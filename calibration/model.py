"""The model: what `learn` writes and `export` reads. It holds no pickle."""

import io
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from edge_sa.bundle import NETWORKS, Bundle
from edge_sa.bundle.manifest import Manifest, Page
from edge_sa.bundle.migration import migrated
from edge_sa.bundle.networks import of_scene
from edge_sa.bundle.schema import SAMPLE_FRAMES, VIEWS, Section
from edge_sa.bundle.store import Store
from edge_sa.bundle.tables import Tables, prefixed
from edge_sa.calibration.continual.merging import merged
from edge_sa.errors import InputError
from edge_sa.values import Array

VOCABULARY, WEIGHTS = "vocabulary.npz", "weights.npz"
STORE = Store("model", "model.json", (VOCABULARY, WEIGHTS, *NETWORKS))
BYTES = f"{VIEWS.name}/features", f"{VIEWS.name}/patches"

Item = TypeVar("Item")


class Summary(NamedTuple):
    """What a model keeps of its recordings, for reports and for INT8. No bundle has it."""

    seconds: Array | None = None  # in each cluster
    held_out_s: Array | None = None
    track: Array | None = None  # rows of x, y, speed, turn, run and cluster
    frames: Array | None = None
    unseen: Array | None = None  # whether each of those was held out
    losses: Array | None = None
    alarms: Array | None = None  # how many the held-out replay raised, and in how many seconds
    smallest: Array | None = None  # a row of the events that raise one, for each place tried


SUMMARY = Section("learned", Summary)


@dataclass(frozen=True)
class Model:
    """`weights` are the Kalman VAE's, and `networks` the ONNX files that set the limits."""

    manifest: Manifest
    tables: Tables
    networks: Mapping[str, bytes] = field(default_factory=dict)
    weights: Tables = field(default_factory=dict)

    def bundle(self) -> Bundle:
        """The model as it runs: in float32, but for bytes and the sample's frames."""
        tables = {
            name: table if _is_exact(name) else np.asarray(table, "<f4")
            for name, table in merged(self.manifest, self.tables).items()
            if not SUMMARY.holds(name)
        }
        return Bundle(self.manifest, tables, self.networks)

    def with_tables(self, tables: Tables) -> "Model":
        """With these added, or in place of its own."""
        return replace(self, tables={**self.tables, **tables})

    def save(self, folder: str | PathLike[str]) -> None:
        """Create or replace a model's folder, whole or not at all."""
        files = {VOCABULARY: _pack(self.tables), **self.networks}
        if self.weights:
            files[WEIGHTS] = _pack(self.weights)
        STORE.write(Path(folder), asdict(self.manifest), files)

    @classmethod
    def open(cls, folder: str | PathLike[str]) -> "Model":
        """Load a model, or raise InputError naming the file that is damaged or too new."""
        content, files = STORE.read(Path(folder))
        tables, weights = (
            dict(np.load(io.BytesIO(files.pop(name)))) if name in files else {}
            for name in (VOCABULARY, WEIGHTS)
        )
        content, tables, files = migrated(content, tables, files)
        return cls(Manifest.parse(content, Path(folder) / STORE.index), tables, files, weights)


def with_page(model: Model, page: Page, own: Model) -> Model:
    """The model with one more page, which has the tables and networks of `own`."""
    number = len(model.manifest.pages) + 1
    return Model(
        replace(model.manifest, pages=(*model.manifest.pages, page)),
        {**model.tables, **prefixed(f"page{number}", **own.tables)},
        {**model.networks, **{of_scene(name, number): net for name, net in own.networks.items()}},
        {**model.weights, **prefixed(f"page{number}", **own.weights)},
    )


def without_page(model: Model, name: str) -> Model:
    """The model without one page. The others keep what they learned."""
    pages = model.manifest.pages
    if name not in (names := [page.name for page in pages]):
        raise InputError(
            f"there is no page {name} to remove; added are: {', '.join(names) or 'none'}"
        )
    if users := [page.name for page in pages if page.scene == name != page.name]:
        raise InputError(f"page {users[0]} uses the encoder of {name}; remove it first")
    gone = names.index(name) + 1

    def renumbered(items: Mapping[str, Item]) -> dict[str, Item]:
        kept = {}
        for key, item in items.items():
            if not (found := re.match(r"page(\d+)", key)):
                kept[key] = item
            elif (number := int(found[1])) != gone:
                kept[f"page{number - (number > gone)}{key[found.end() :]}"] = item
        return kept

    manifest = replace(model.manifest, pages=pages[: gone - 1] + pages[gone:])
    return Model(
        manifest, renumbered(model.tables), renumbered(model.networks), renumbered(model.weights)
    )


def _is_exact(table: str) -> bool:
    return SAMPLE_FRAMES.holds(table) or table in BYTES


def _pack(arrays: Tables) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)  # type: ignore[arg-type]
    return buffer.getvalue()
