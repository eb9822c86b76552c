"""The black box's folder: what its entries are named, and which of them make room for new ones."""

import errno
import fcntl
import os
import re
import shutil
from collections import defaultdict
from contextlib import suppress
from operator import itemgetter
from pathlib import Path

from edge_sa.atomic import sync
from edge_sa.recording.ledger import BLOCK, Ledger, on_disk, own_files

VERDICTS = "verdicts"  # the kind of a log's entry; a clip's is its cause
ENTRY = re.compile(r"\.?((\d{5,18})-(\d{4,18})-([a-z_]+))", re.ASCII)  # run, part and kind
RUN, KIND = 0, 2  # among the parts of a name
REPEAT = ".repeat"  # is in a clip that has only causes whose onsets its run has kept already
SHARE = 0.25  # of the room in use, that the logs or one run's repeats keep when it runs short
SPARE_BYTES = 50_000_000  # of the disk are left to others
KEPT = 0.1  # the share of the cap that is never given up to a disk that others fill


class ClipStore:
    """One process has it at a time. An entry is hidden while it is not yet, or no longer, whole."""

    def __init__(self, path: Path, cap: int) -> None:
        self._path, self._cap = path, cap
        self._open: dict[str, Ledger] = {}
        self._closed: dict[str, int] = {}  # sizes, oldest first
        self._logs = self._clips = 0  # the sums of those
        self._repeats: set[str] = set()  # among them
        path.mkdir(0o700, parents=True, exist_ok=True)
        self._lock = os.open(path, os.O_RDONLY)
        try:
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise OSError(errno.EBUSY, "another edge-sa run is using it") from None
            self._run, self._part = self._survey() + 1, 0
        except OSError:
            self.close()
            raise

    def begin(self, kind: str) -> Ledger:
        """A new entry, which is hidden until it is shown."""
        self._part += 1
        name = f"{self._run:05}-{self._part:04}-{kind}"
        self._reserve(2 * BLOCK)
        (self._path / f".{name}").mkdir(0o700)
        ledger = self._open[name] = Ledger(self._path / f".{name}", name, self._reserve)
        ledger.size += BLOCK
        return ledger

    def show(self, ledger: Ledger) -> bool:
        """Give an entry its name, and return whether it lacked that."""
        if hidden := ledger.path.name.startswith("."):
            ledger.sync()
            ledger.path = ledger.path.rename(self._path / ledger.path.name[1:])
            sync(self._path)
        return hidden

    def end(self, ledger: Ledger) -> None:
        """Let an entry be pruned."""
        del self._open[name := ledger.path.name.lstrip(".")]
        if ledger.path.name == name:
            self._count(name, ledger.size)
        else:
            self._remove(ledger.path.name)

    def end_all(self) -> None:
        """The same for every entry that is open."""
        for ledger in list(self._open.values()):
            self.end(ledger)

    def moved(self) -> bool:
        """Whether its path leads to another folder by now, or to none."""
        path = self._path
        return not (path.exists() and os.path.samestat(path.stat(), os.fstat(self._lock)))

    def close(self) -> None:
        """Let another process have it."""
        os.close(self._lock)

    def _survey(self) -> int:
        """Measure the entries that are ours, and return the highest number of a run."""
        matches = filter(None, (ENTRY.fullmatch(path.name) for path in self._path.iterdir()))
        found = sorted((int(match[2]), int(match[3]), match[0]) for match in matches)
        for _, _, name in found:
            if name.startswith("."):
                self._remove(name)
                continue
            with suppress(PermissionError):
                if files := own_files(folder := self._path / name, name):
                    self._count(name, sum(on_disk(p.stat().st_size) for p in (folder, *files)))
        return found[-1][0] if found else 0

    def _count(self, name: str, size: int) -> None:
        self._closed[name] = size
        if os.path.lexists(self._path / name / REPEAT):
            self._repeats.add(name)
        self._logs = sum(size for name, size in self._closed.items() if name.endswith(VERDICTS))
        self._clips = sum(self._closed.values()) - self._logs

    def _reserve(self, size: int) -> None:
        wanted = size + sum(ledger.size for ledger in self._open.values())
        while True:
            used = self._logs + self._clips + wanted
            full = shutil.disk_usage(self._path).free < size + SPARE_BYTES
            if used <= self._cap and not full:
                return
            if used <= KEPT * self._cap or not (name := self._least_needed(used)):
                cause = "the disk is full" if full else "blackbox.cap_mb is too small for a clip"
                raise OSError(errno.ENOSPC, cause)
            self._count(name, 0)
            del self._closed[name]
            self._repeats.discard(name)
            self._remove(name)

    def _least_needed(self, used: int) -> str | None:
        """A run whose alarms keep returning gives up its own repeats. Otherwise the oldest log
        goes if the logs have more than their share, and else the oldest clip."""
        repeats = [name for name in self._closed if name in self._repeats]
        run, size = self._largest(repeats, RUN)
        if size > SHARE * used:
            return self._largest(run, KIND)[0][0]
        logs = [name for name in self._closed if name.endswith(VERDICTS)]
        clips = [name for name in self._closed if not name.endswith(VERDICTS)]
        onsets = [name for name in clips if name not in self._repeats]
        if onsets and any(REPEAT in ledger for ledger in self._open.values()):
            clips.remove(onsets[-1])  # which the clip being written may be the sequel of
        return next(iter(logs + clips if self._logs > SHARE * used else clips + logs), None)

    def _largest(self, names: list[str], part: int) -> tuple[list[str], int]:
        """Group entries by a part of their names, and return the largest group and its bytes."""
        groups = defaultdict(list)
        for name in names:
            groups[name.split("-")[part]].append(name)
        sized = [(group, sum(self._closed[name] for name in group)) for group in groups.values()]
        return max(sized, key=itemgetter(1), default=([], 0))

    def _remove(self, name: str) -> None:
        """Leave an entry alone if anyone has renamed it, or has put anything into it."""
        folder, own = self._path / name, name.lstrip(".")
        with suppress(OSError):
            if name == own:
                if not own_files(folder, own):
                    return
                folder = folder.rename(self._path / f".{name}")
            for path in own_files(folder, own) or ():
                (path.rmdir if path.is_dir() else path.unlink)()
            folder.rmdir()
