"""The flights that were judged before, and the judging of the rest side by side."""

import hashlib
import os
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import replace
from glob import escape
from pathlib import Path
from typing import NamedTuple

import msgspec

from edge_sa import __version__
from edge_sa.atomic import staged
from edge_sa.bundle import STORE
from edge_sa.errors import InputError
from edge_sa.fleet.finding import MARK, Job
from edge_sa.fleet.flight import Flight
from edge_sa.fleet.judging import Judge


class Result(NamedTuple):
    """`page` is the name of its own report among the results, if it has one."""

    job: Job
    flight: Flight
    page: str
    is_new: bool


class _Kept(msgspec.Struct):
    fingerprint: str
    flight: Flight


class Results:
    """A folder with a summary and a report for each flight. One that failed is tried again."""

    def __init__(self, folder: Path, judge: Judge) -> None:
        if folder.exists() and not (folder / MARK).exists() and any(folder.iterdir()):
            raise InputError(f"{folder}: holds other files than a fleet's; name another report")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / MARK).touch()
        self._folder, self._judge = folder, judge
        bundle = (judge.bundle / STORE.index).read_bytes()  # which has the checksums of the rest
        named = replace(judge, bundle=judge.bundle.resolve())
        self._settings = ascii((__version__, named)).encode() + bundle

    def of(self, jobs: Iterable[Job], workers: int) -> Iterator[Result]:
        """Yield each one's, in any order."""
        waiting = deque[tuple[Job, str]]()
        for job in jobs:
            fingerprint = self._fingerprint(job)
            if flight := self._recall(job, fingerprint):
                yield self._result(job, flight, is_new=False)
            else:
                waiting.append((job, fingerprint))
        while waiting:
            suspects = yield from self._work(waiting, workers)
            for suspect in suspects:
                if (yield from self._work(deque([suspect]), 1)):
                    problem = "could not be judged: it crashed the reader, or memory ran out"
                    yield self._result(suspect[0], Flight(problem), is_new=True)

    def _work(
        self, waiting: deque[tuple[Job, str]], workers: int
    ) -> Generator[Result, None, list[tuple[Job, str]]]:
        """Go on until all are done or a worker dies, and return those that were under way."""
        running: dict[Future[Flight], tuple[Job, str]] = {}
        with ProcessPoolExecutor(min(workers, len(waiting))) as pool, suppress(BrokenProcessPool):
            while waiting or running:
                while waiting and len(running) <= workers:
                    job = waiting[0][0]
                    future = pool.submit(self._judge, job, self._file(job, ".html"))
                    running[future] = waiting.popleft()
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    flight, (job, fingerprint) = future.result(), running.pop(future)
                    self._keep(job, _Kept(fingerprint, flight))
                    yield self._result(job, flight, is_new=True)
        return list(running.values())

    def _result(self, job: Job, flight: Flight, *, is_new: bool) -> Result:
        page = "" if flight.problem or job.on_board else self._file(job, ".html").name
        return Result(job, flight, page, is_new)

    def _file(self, job: Job, suffix: str) -> Path:
        name = hashlib.sha256(os.fsencode(os.path.realpath(job.paths[0]))).hexdigest()[:20]
        return self._folder / f"{name}{suffix}"

    def _fingerprint(self, job: Job) -> str:
        """Of the settings, and of the size and the time of each file that may be the flight's."""
        digest = hashlib.sha256(self._settings)
        for path in job.paths:
            own = path.glob("*") if path.is_dir() else path.parent.glob(f"{escape(path.stem)}.*")
            for file in sorted({path, *own} if path.is_file() else own):
                with suppress(OSError):
                    status = file.stat()
                    digest.update(repr((file.name, status.st_size, status.st_mtime_ns)).encode())
        return digest.hexdigest()

    def _recall(self, job: Job, fingerprint: str) -> Flight | None:
        with suppress(OSError, msgspec.DecodeError):
            kept = msgspec.json.decode(self._file(job, ".json").read_bytes(), type=_Kept)
            has_page = job.on_board or self._file(job, ".html").exists()
            if kept.fingerprint == fingerprint and has_page:
                return kept.flight
        return None

    def _keep(self, job: Job, kept: _Kept) -> None:
        if not kept.flight.problem:
            with staged(self._file(job, ".json")) as new:
                new.write_bytes(msgspec.json.encode(kept))
