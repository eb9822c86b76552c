"""The model: what `learn` writes and `export` reads. It holds no pickle."""

import io
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path

import numpy as np

from edge_sa.bundle import NETWORKS, Bundle
from edge_sa.manifest import Manifest
from edge_sa.store import Store
from edge_sa.tables import Tables

VOCABULARY, WEIGHTS = "vocabulary.npz", "weights.npz"
STORE = Store("model", "model.json", 1, (VOCABULARY, WEIGHTS, *NETWORKS))


@dataclass(frozen=True)
class Model:
    """`weights` are the Kalman VAE's, and `networks` the ONNX files that set the limits."""

    manifest: Manifest
    tables: Tables
    networks: Mapping[str, bytes] = field(default_factory=dict)
    weights: Tables = field(default_factory=dict)

    def bundle(self) -> Bundle:
        """The model as it runs: in float32, but for the sample's times and coordinates."""
        tables = {
            name: table if name.startswith("sample/") else np.asarray(table, "<f4")
            for name, table in self.tables.items()
        }
        return Bundle(self.manifest, tables, self.networks)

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
        return cls(Manifest.parse(content, Path(folder) / STORE.index), tables, files, weights)


def _pack(arrays: Tables) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)  # type: ignore[arg-type]
    return buffer.getvalue()
