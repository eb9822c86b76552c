"""The flights in a fleet's folders, and whose they are."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from edge_sa.bundle.manifest import Manifest
from edge_sa.errors import InputError
from edge_sa.fleet.table import TABLE_START
from edge_sa.recording.folder import named_files
from edge_sa.recording.formats import BY_SUFFIX, format_of, is_tub
from edge_sa.recording.images import IMAGE_SUFFIXES, natural
from edge_sa.recording.positions import GEOGRAPHIC, axes_of, position_table
from edge_sa.recording.reader import IMAGE_FOLDERS, is_split_bag
from edge_sa.recording.video import VIDEO_SUFFIXES
from edge_sa.runtime.blackbox.store import ENTRY, VERDICTS
from edge_sa.runtime.verdict_table import VERDICT_TABLE

MARK = ".fleet"  # is in the folder of what was judged
OWN_FILES = {"odometry.csv", "recording.json", "frames.csv", "vehicle.csv", "metadata.yaml"}
PARTS = (*IMAGE_FOLDERS, "meta")  # folders that belong to the recording around them
EXPORTED_POSITIONS = re.compile(r"(?i)location|gps|gnss|position")
NO_LOGS = (".json", ".html", *VIDEO_SUFFIXES, *IMAGE_SUFFIXES)


class Job(NamedTuple):
    """A recording to judge or, if `on_board`, the logs of verdicts of one run in a black box.

    A clip has the name of the run that it is `part_of`, while that still has its log.
    """

    vehicle: str
    name: str
    paths: tuple[Path, ...]
    on_board: bool = False
    part_of: str = ""


def find_flights(folders: Sequence[Path], manifest: Manifest) -> Iterator[Job]:
    """Each of several folders is a vehicle's. In a single one, each subfolder is."""
    for folder in folders:
        if not folder.exists():
            raise InputError(f"{folder}: no such file or folder")
    roots = list({folder.resolve(): folder.absolute() for folder in folders}.values())
    walk, names = _Walk(manifest), [root.resolve().name for root in roots]
    for root, name in zip(roots, names, strict=True):
        if names.count(name) > 1:
            name = os.path.relpath(root, os.path.commonpath(roots))
        jobs = list(walk.flights(root))
        for job in jobs:
            place = Path(job.name)
            if place == root:
                vehicle = name if len(jobs) > 1 else root.resolve().parent.name
                yield job._replace(vehicle=vehicle, name=name)
                continue
            first, *rest = place.relative_to(root).parts
            vehicle, top = (first, root / first) if rest and len(roots) == 1 else (name, root)
            run = job.part_of and os.path.relpath(job.part_of, top)
            yield job._replace(vehicle=vehicle, name=os.path.relpath(place, top), part_of=run)


class _Walk:
    """Its jobs have whole paths for names, and no vehicle. A link is followed once."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest, self._seen = manifest, set[str]()

    def flights(self, path: Path) -> Iterator[Job]:
        if (real := os.path.realpath(path)) in self._seen:
            return
        self._seen.add(real)
        try:
            entries = sorted(path.iterdir(), key=natural)
        except OSError:  # a file, or a folder whose fault judging will name
            yield Job("", str(path), (path,))
            return
        if path / MARK in entries:
            return
        entries = [entry for entry in entries if not entry.name.startswith((".", "~"))]
        files = [entry for entry in entries if entry.is_file() or not entry.exists()]
        logs = {file: kind for file in files if (kind := self._kind(file))}
        if self._is_recording(files, logs):
            yield Job("", str(path), (path,))
            entries = [e for e in entries if e.is_dir() and e.name.lower() not in PARTS]
        runs, clips = _black_box(entries)
        for run, parts in runs.items():
            yield Job("", str(run), tuple(parts), on_board=True)
        beside = {log.with_suffix("") for log in logs}.union(*runs.values())
        for entry in entries:
            if entry in logs or (entry.is_dir() and entry not in beside):
                run_name = str(clips[entry]) if clips.get(entry) in runs else ""
                yield from (
                    job._replace(part_of=job.part_of or run_name) for job in self.flights(entry)
                )

    def _kind(self, file: Path) -> str | None:
        """Of a file that is meant as a log, whether or not it can be read."""
        suffix, name = file.suffix.lower(), file.name.lower()
        if suffix in NO_LOGS:
            sees_alone = self._manifest.camera and not self._manifest.odometry
            return "video" if suffix in VIDEO_SUFFIXES and sees_alone else None
        if name.endswith(("labels.csv", "frames.csv")) or name in ("tables.bin", "trace.bin"):
            return None
        try:
            with file.open("rb") as content:
                if (head := content.read(100)) and (
                    VERDICT_TABLE.match(head) or TABLE_START.match(head)
                ):
                    return None
            return BY_SUFFIX.get(suffix) or format_of(file) or ("csv" if suffix == ".csv" else None)
        except OSError:
            return BY_SUFFIX.get(suffix, "unreadable") if suffix else None

    def _is_recording(self, files: list[Path], logs: dict[Path, str]) -> bool:
        names = {file.name.lower() for file in files}
        if names & OWN_FILES or is_tub(files) or (len(logs) > 1 and is_split_bag(logs)):
            return True
        tables = [file for file, kind in logs.items() if kind == "csv"]
        if "labels.csv" in names and len(logs) - len(tables) == 1:
            return True
        with suppress(InputError):
            groups = {name.removesuffix(".csv") for name in named_files(tables)}
            if groups & self._manifest.groups.keys():
                return True
        # An app's export has a file for each sensor, of which one has the positions.
        is_export = len(tables) == len(logs) > 1
        if not (is_export and all(map(_is_timed, tables))):
            return False
        placed = list(filter(_has_degrees, tables))
        return len(placed) == 1 and bool(EXPORTED_POSITIONS.match(placed[0].name))


def _black_box(entries: list[Path]) -> tuple[dict[Path, list[Path]], dict[Path, Path]]:
    """Each run's logs of verdicts, and each clip's run."""
    runs, clips = defaultdict(list), {}
    for entry in entries:
        if (match := ENTRY.fullmatch(entry.name)) and entry.is_dir():
            run = entry.with_name(f"run {int(match[2])}")
            if match[4] == VERDICTS:
                runs[run].append(entry)
            else:
                clips[entry] = run
    return dict(runs), clips


def _has_degrees(file: Path) -> bool:
    with suppress(InputError):
        return axes_of(position_table(file, {}), {}) == GEOGRAPHIC
    return False


def _is_timed(file: Path) -> bool:
    with suppress(InputError):
        return bool(position_table(file, {}))
    return False
