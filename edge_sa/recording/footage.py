"""A recording's frames, wherever they are kept. They are decoded one at a time."""

import csv
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from edge_sa.values import Frame


class Footage(ABC):
    """`shift` is added to every time. `timed` is whether the times claim the sensors' clock."""

    def __init__(self, path: Path, *, timed: bool = True) -> None:
        self.path, self.timed, self.shift = path, timed, 0.0

    def times(self) -> list[float]:
        """The time of each frame."""
        return [t + self.shift for t in self._times()]

    def frames(self) -> Iterator[Frame]:
        """Decode the frames in time order."""
        return (Frame(t + self.shift, image) for t, image in self._frames())

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Copy the frames into a recording's folder, with frames.csv, and without encoding anew."""

    @abstractmethod
    def _times(self) -> Iterable[float]: ...

    @abstractmethod
    def _frames(self) -> Iterator[Frame]: ...

    def _save_images(self, folder: Path, images: Iterable[tuple[str, bytes]]) -> None:
        """Write a suffix and a file's content for each frame."""
        (folder / "frames").mkdir()
        names = []
        for index, (suffix, data) in enumerate(images):
            names.append(f"{index:06}{suffix}")
            (folder / "frames" / names[-1]).write_bytes(data)
        self._save_table(folder, [("t", "file"), *zip(self.times(), names, strict=True)])

    @staticmethod
    def _save_table(folder: Path, rows: Iterable[Sequence[object]]) -> None:
        with (folder / "frames.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(rows)
