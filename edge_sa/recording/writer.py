"""Writing a recording's folder."""

import csv
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from edge_sa.atomic import staged
from edge_sa.errors import InputError
from edge_sa.names import RESERVED_NAMES, normalised
from edge_sa.recording.base import Label, Origin
from edge_sa.recording.folder import COORDINATE_FRAMES, coordinates_text
from edge_sa.recording.footage import Footage
from edge_sa.recording.video import VideoWriter
from edge_sa.topics import Topics
from edge_sa.values import Channels, Engagement, Frame, Odometry, Reading


def check_new(path: Path) -> None:
    """Refuse a path at which a new recording would replace something."""
    if path.exists() and (path.is_file() or any(path.iterdir())):
        raise InputError(f"{path}: already exists; name a new folder")


def write_recording(
    path: Path,
    samples: Iterable[Reading | Frame],
    labels: Iterable[Label] = (),
    frame: str = "site",
    origin: Origin | None = None,
    footage: Footage | None = None,
    topics: Topics | None = None,
) -> None:
    """Write samples, which come in time order, to a new folder. A "geo" frame needs `origin`.

    `footage` is another recording's, and is copied in place of frames among the samples.
    """
    if frame not in COORDINATE_FRAMES or (frame == "geo") != (origin is not None):
        raise ValueError('frame must be "site", "relative", or "geo" with an origin')
    check_new(path)
    with staged(path) as folder, ExitStack() as files:
        folder.mkdir()
        (folder / "recording.json").write_text(
            coordinates_text(frame, origin, topics), encoding="utf-8"
        )
        parts = _Parts(folder, files)
        for sample in samples:
            parts.add(sample)
        for label in labels:
            parts.add_row("labels", Label._fields, label)
        if footage:
            footage.save(folder)


class _Parts:
    """The files of a recording, each opened by its first sample."""

    def __init__(self, folder: Path, files: ExitStack) -> None:
        self._folder, self._files = folder, files
        self._tables: dict[str, tuple[tuple[str, ...], Any]] = {}
        self._video: VideoWriter | None = None

    def add(self, sample: Reading | Frame) -> None:
        match sample:
            case Odometry():
                self.add_row("odometry", Odometry._fields, sample)
            case Engagement(t, engaged, mode):
                self.add_row("vehicle", Engagement._fields, (t, int(engaged), mode))
            case Channels(t, group, names, values):
                if (name := normalised(group)) in ("", *RESERVED_NAMES):
                    raise InputError(f"a group of channels can't be named {group!r}")
                self.add_row(name, ("t", *names), (t, *values))
            case Frame(t, image):
                if not self._video:
                    video = VideoWriter(self._folder / "video.mp4", image)
                    self._video = self._files.enter_context(closing(video))
                self._video.write(sample)
                self.add_row("frames", ("t",), (t,))

    def add_row(self, name: str, header: tuple[str, ...], row: Sequence[object]) -> None:
        if name not in self._tables:
            file = (self._folder / f"{name}.csv").open("w", encoding="utf-8", newline="")
            writer = csv.writer(self._files.enter_context(file), lineterminator="\n")
            writer.writerow(header)
            self._tables[name] = header, writer
        known, writer = self._tables[name]
        if header != known:
            raise InputError(f"the channels of {name} change at t = {row[0]}")
        writer.writerow([str(value) if value == value else "" for value in row])
