"""Donkeycar's tubs: a line of JSON and an image for each moment."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from math import isfinite, nan
from pathlib import Path
from typing import Any

import numpy as np

from edge_sa.names import normalised
from edge_sa.recording.base import Sources
from edge_sa.recording.formats import TUB_RECORDS
from edge_sa.recording.formats.boots import SHUTDOWN_S
from edge_sa.recording.formats.series import Contents, PoseSource, Rows, Series, poses
from edge_sa.recording.images import ImageFolder, natural
from edge_sa.recording.table import text_lines

IMAGE = "cam/image_array"
PAUSE_S = 5.0


def read(folder: Path, *, sources: Sources) -> Contents:
    """Read the records that the driver did not erase. A key is GROUP/CHANNEL."""
    manifest = _objects(folder / "manifest.json") if (folder / "manifest.json").is_file() else ()
    erased = {str(index) for line in manifest for index in line.get("deleted_indexes") or ()}
    files = sorted((p for p in folder.iterdir() if TUB_RECORDS.fullmatch(p.name)), key=natural)
    images = folder / "images" if (folder / "images").is_dir() else folder
    columns: defaultdict[str, dict[str, str]] = defaultdict(dict)  # each group's keys, by name
    records = [r for file in files for r in _objects(file) if str(r.get("_index")) not in erased]
    for key in dict.fromkeys(k for r in records for k, v in r.items() if isfinite(_number(v))):
        group, _, name = map(normalised, key.partition("/"))
        if name:
            columns[group][name] = key
    rows, frames, names = defaultdict[str, Rows](Rows), Rows(), list[str]()
    for order, record in enumerate(records):
        t = _number(record.get("_timestamp_ms", record.get("milliseconds"))) / 1e3
        for group, keys in columns.items():
            rows[group].add(t, order, [_number(record.get(key)) for key in keys.values()])
        if isinstance(image := record.get(IMAGE), str):
            frames.add(t, order, (len(names),))
            names.append(Path(image).name)
    contents = Contents("holds no record with a time")
    for group, keys in columns.items():
        _add(contents, group, tuple(keys), rows[group].series())

    def open_camera(_: str, kept: Series) -> ImageFolder:
        files = (images / names[int(index)] for index in kept.values[:, 0])
        return ImageFolder(images, list(zip(kept.t.tolist(), files, strict=True)))

    if names:
        contents.engagement = _sessions(frames.series())
        contents.cameras[IMAGE], contents.open_camera = (0, frames.series()), open_camera
    return contents


def _sessions(frames: Series) -> Series | None:
    """Engagement, which ends wherever the recording paused."""
    timed = frames.take(np.isfinite(frames.t))
    if not len(ends := np.flatnonzero(np.diff(timed.t) > PAUSE_S)):
        return None
    rows = timed.take(np.r_[0, np.c_[ends, ends + 1].ravel()])
    engaged = np.arange(len(rows.t)) % 2 == 0
    return rows._replace(t=rows.t + SHUTDOWN_S * ~engaged).with_values(engaged, 0 * engaged)


def _add(contents: Contents, group: str, names: tuple[str, ...], series: Series) -> None:
    values = dict(zip(names, series.values.T, strict=True))
    if group == "pos" and values.keys() >= {"x", "y"}:
        track = poses(series.t, series.order, x=values["x"], y=values["y"])
        contents.tracks[group] = PoseSource(1, "relative", track)
    elif values.keys() >= {"latitude", "longitude"}:
        place = values["latitude"], values["longitude"], values.get("altitude", series.t * nan)
        contents.add_fixes(group, 0, series.with_values(*place))
    else:
        contents.groups[group] = names, series


def _number(value: Any) -> float:
    return float(value) if isinstance(value, int | float) and abs(value) < 1e300 else nan


def _objects(path: Path) -> Iterator[dict[str, Any]]:
    """A line that a power cut left unfinished is none."""
    for line in text_lines(path):
        with suppress(ValueError):
            if isinstance(found := json.loads(line), dict):
                yield found
