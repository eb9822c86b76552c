"""The bundle: everything that the monitor needs on board."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path

from edge_sa.bundle.manifest import Manifest
from edge_sa.bundle.migration import migrated
from edge_sa.bundle.schema import CHAIN
from edge_sa.bundle.store import Store
from edge_sa.bundle.tables import Tables, encode_tables, map_tables

TABLES = "tables.bin"
PRECISIONS = ("fp32", "fp16", "int8")  # from the widest to the narrowest
ENCODER, DECODER = "encoder.onnx", "decoder.onnx"
NETWORKS = "*encoder*.onnx", "*decoder*.onnx"
PLANS = "{0}.*.{0}.plan".format("[0-9a-f]" * 16)  # each has its checksum in its name
STORE = Store("bundle", "manifest.json", (TABLES, *NETWORKS), (PLANS,))


def reduced_name(name: str, precision: str) -> str:
    """The file that holds a network in this precision."""
    return name if precision == "fp32" else f"{name.removesuffix('.onnx')}.{precision}.onnx"


@dataclass(frozen=True)
class Bundle:
    """`networks` holds ONNX models by file name, and is empty without a camera.

    `reduced` holds the same networks in FP16 and INT8, from which engines are built.
    """

    manifest: Manifest
    tables: Tables = field(repr=False)
    networks: Mapping[str, bytes] = field(repr=False)
    path: Path = Path()
    reduced: Mapping[str, bytes] = field(default_factory=dict, repr=False)

    @property
    def clusters(self) -> int:
        """Their number, on all pages."""
        return len(CHAIN.read(self.tables).prior)

    @classmethod
    def open(cls, folder: str | PathLike[str]) -> "Bundle":
        """Load a bundle, or raise InputError naming the file that is damaged or too new."""
        path = Path(folder)
        content, files = STORE.read(path)
        files.pop(TABLES, None)
        content, tables, files = migrated(content, map_tables(path / TABLES), files)
        names = [reduced_name(name, precision) for name in files for precision in PRECISIONS[1:]]
        reduced = {name: files.pop(name) for name in names if name in files}
        manifest = Manifest.parse(content, path / STORE.index)
        return cls(manifest, tables, files, path, reduced)

    def save(self, folder: Path) -> None:
        """Create or replace a bundle's folder, whole or not at all."""
        files = {TABLES: encode_tables(self.tables), **self.networks, **self.reduced}
        STORE.write(folder, asdict(self.manifest), files)

    def narrowest(self, name: str, precision: str) -> tuple[str, bytes]:
        """A network's file and model in this precision, or else in the nearest wider one."""
        for candidate in PRECISIONS[PRECISIONS.index(precision) : 0 : -1]:
            if (file := reduced_name(name, candidate)) in self.reduced:
                return file, self.reduced[file]
        return name, self.networks[name]
