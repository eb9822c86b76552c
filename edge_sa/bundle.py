"""The bundle: everything that the monitor needs on board."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from edge_sa.manifest import Manifest
from edge_sa.store import Store
from edge_sa.tables import Tables, map_tables

TABLES = "tables.bin"
ENCODER, DECODER = "encoder.onnx", "decoder.onnx"
NETWORKS = "*encoder*.onnx", "*decoder*.onnx"
STORE = Store("bundle", "manifest.json", 1, (TABLES, *NETWORKS))


@dataclass(frozen=True)
class Bundle:
    """`networks` holds ONNX models by file name, and is empty without a camera."""

    manifest: Manifest
    tables: Tables = field(repr=False)
    networks: Mapping[str, bytes] = field(repr=False)
    path: Path = Path()

    @classmethod
    def open(cls, folder: str | PathLike[str]) -> "Bundle":
        """Load a bundle, or raise InputError naming the file that is damaged or too new."""
        path = Path(folder)
        content, files = STORE.read(path)
        files.pop(TABLES, None)
        return cls(
            Manifest.parse(content, path / STORE.index), map_tables(path / TABLES), files, path
        )
