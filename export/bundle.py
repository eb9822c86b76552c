"""Writing a bundle."""

import logging
from dataclasses import replace
from os import PathLike
from pathlib import Path

from edge_sa.bundle import Bundle, reduced_name, schema
from edge_sa.calibration.model import SUMMARY, Model, Summary
from edge_sa.perception.backends import default_backend
from edge_sa.runtime.selfcheck import check_bundle, check_network, expected_outputs, trace
from edge_sa.values import Array

log = logging.getLogger(__name__)


def export(model: Model, folder: str | PathLike[str], *, reduced: bool = False) -> None:
    """Create or replace a bundle's folder, whole or not at all.

    `reduced` adds the networks in FP16 and INT8, for engines, where they pass the self-check.
    """
    bundle = model.bundle()
    bundle = replace(bundle, tables={**bundle.tables, **expected_outputs(bundle)})
    if reduced and bundle.networks:
        frames = (SUMMARY.find(model.tables) or Summary()).frames
        bundle = replace(bundle, reduced=_reduce(bundle, frames))
    bundle.save(Path(folder))


def _reduce(bundle: Bundle, frames: Array | None) -> dict[str, bytes]:
    from edge_sa.export.precision import to_fp16, to_int8  # onnx is slow to import

    sample, files = trace(bundle), {}
    shape = schema.SAMPLE_FRAMES.read(bundle.tables).frames.shape[1:]
    fitting = frames is not None and frames.shape[1:] == shape
    wider = trace(bundle, frames) if fitting else {}
    for name, model in bundle.networks.items():
        calls = sample[name] + wider.get(name, [])
        for precision in ("fp16", "int8") if calls else ():
            file = reduced_name(name, precision)
            try:
                narrow = to_fp16(model) if precision == "fp16" else to_int8(model, calls)
                if narrow is None:
                    continue  # no layer keeps its outputs in INT8, and its engine takes FP16
                check_network(default_backend(narrow), sample[name], "it")
                check_bundle(replace(bundle, networks={**bundle.networks, name: narrow}))
                files[file] = narrow
            except Exception as error:  # a user's network may hold anything, and these are optional
                log.info("%s is left out: %s", file, " ".join(str(error).split()))
    return files
