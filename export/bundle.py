"""Writing a bundle."""

from dataclasses import asdict
from os import PathLike
from pathlib import Path

from edge_sa.bundle import STORE, TABLES
from edge_sa.calibration.model import Model
from edge_sa.selfcheck import expected_outputs
from edge_sa.tables import encode_tables


def export(model: Model, folder: str | PathLike[str]) -> None:
    """Create or replace a bundle's folder, whole or not at all."""
    bundle = model.bundle()
    tables = encode_tables({**bundle.tables, **expected_outputs(bundle)})
    STORE.write(Path(folder), asdict(bundle.manifest), {TABLES: tables, **bundle.networks})
