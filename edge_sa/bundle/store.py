"""Folders of files with a versioned JSON index that checksums them all: models and bundles."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from edge_sa.atomic import check_replaceable, staged
from edge_sa.bundle.migration import FORMAT
from edge_sa.errors import InputError

INDEX_START = re.compile(rb'\{\n "format": \d+,\n')  # as `write` leaves it


@dataclass(frozen=True)
class Store:
    """One kind of folder. `files` are patterns of the names that it may hold beside its `index`.

    `derived` are patterns of files that are made from those later, and that the index omits.
    """

    kind: str
    index: str
    files: tuple[str, ...]
    derived: tuple[str, ...] = ()

    def holds(self, name: str) -> bool:
        """Whether a file of this name belongs in the folder."""
        return "/" not in name and _matches(name, (self.index, *self.files, *self.derived))

    def check_target(self, folder: Path) -> None:
        """Refuse a folder that `write` could only replace by losing something else."""
        index = folder / self.index
        text = index.read_bytes() if index.is_file() else b""
        if text and not INDEX_START.match(text):  # other programs use these names too
            raise InputError(
                f"{index}: is not a {self.kind}'s, and would be lost; name a new folder"
            )
        try:
            listed = {self.index, *json.loads(text)["files"]}
        except (ValueError, KeyError, TypeError):
            check_replaceable(folder, self.index, self.holds)
        else:
            check_replaceable(
                folder, self.index, lambda name: name in listed or _matches(name, self.derived)
            )

    def write(self, folder: Path, content: Mapping[str, Any], files: Mapping[str, bytes]) -> None:
        """Create or replace `folder`, whole or not at all."""
        self.check_target(folder)
        index = {"format": FORMAT, **content}
        index["files"] = {name: _digest(data) for name, data in files.items()}
        text = json.dumps({**index, "checksum": _checksum(index)}, indent=1) + "\n"
        with staged(folder) as new:
            new.mkdir()
            for name, data in {**files, self.index: text.encode()}.items():
                (new / name).write_bytes(data)

    def read(self, folder: Path) -> tuple[dict[str, Any], dict[str, bytes]]:
        """Return what `write` was given and its format, or refuse by naming the damaged file."""
        path = folder / self.index
        if not path.is_file():
            cause = f"has no {self.index}" if folder.is_dir() else "is no folder"
            raise InputError(f"{folder}: is not a {self.kind}: it {cause}")
        try:
            index = json.loads(path.read_bytes())
            if index["format"] > FORMAT:
                raise InputError(
                    f"{path}: has format {index['format']}, and this edge-sa reads "
                    f"{FORMAT}; upgrade edge-sa"
                )
            intact = index.pop("checksum") == _checksum(index)
            intact = intact and all(map(self.holds, index["files"]))
        except (ValueError, KeyError, TypeError):
            intact = False
        if not intact:
            raise InputError(f"{path}: is damaged, cut short or edited")
        files = {name: (folder / name).read_bytes() for name in index["files"]}
        for name, digest in index.pop("files").items():
            if _digest(files[name]) != digest:
                raise InputError(f"{folder / name}: is damaged or cut short: its checksum is wrong")
        return index, files


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _checksum(index: Mapping[str, Any]) -> str:
    return _digest(json.dumps(index, sort_keys=True).encode())
