"""Judging one flight, in a worker's process."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from logging.handlers import BufferingHandler
from pathlib import Path

from edge_sa.bundle import Bundle
from edge_sa.errors import InputError
from edge_sa.fleet.finding import Job
from edge_sa.fleet.flight import Flight, summarised
from edge_sa.fleet.on_board import logged_verdicts
from edge_sa.geodesy import site_offset
from edge_sa.recording import Recording, Sources
from edge_sa.replay import begin_replay
from edge_sa.report.replay import ReplayReport
from edge_sa.runtime.blackbox.trace import TRACE
from edge_sa.terminal import printable

MOST_NOTES = 5


@dataclass(frozen=True)
class Judge:
    """All that a flight's result depends on, beside its files. `back` leads to the fleet's page."""

    bundle: Path
    sources: Sources
    causes: Mapping[str, str] | None
    back: str

    def __call__(self, job: Job, page: Path) -> Flight:
        """Write the flight's own report to `page`, if it has sensor data. Nothing is raised."""
        logger, heard = logging.getLogger("edge_sa"), BufferingHandler(10**6)
        logger.handlers, logger.propagate = [heard], False
        heard.setLevel(logging.WARNING)
        try:
            if job.on_board:
                flight = summarised(logged_verdicts(job.paths), None)
            else:
                flight = self._replayed(job.paths[0], page)
        except (InputError, OSError) as error:
            flight = Flight(_unnamed(str(error), job))
        except Exception as error:  # one flight must not end the work on all the others
            flight = Flight(f"could not be judged: {error!r}")
        notes = dict.fromkeys(_unnamed(record.getMessage(), job) for record in heard.buffer)
        flight.notes = list(notes)[:MOST_NOTES]
        return flight

    def _replayed(self, path: Path, page: Path) -> Flight:
        bundle = _opened(self.bundle)
        sources = self.sources._replace(learned=bundle.manifest.topics)
        if not (bundle.manifest.camera or (path / TRACE).exists()):
            sources = sources._replace(no_video=True)  # which may lack its times
        recording = Recording(path, sources)
        monitor, verdicts = begin_replay(bundle, recording, causes=self.causes)
        report, offset = ReplayReport(bundle, recording), None
        info = bundle.manifest.odometry
        if info and (info.places or "relative" not in (info.frame, recording.frame)):
            offset = complex(*site_offset(recording.origin, info.geo_origin)[:2])
        flight = summarised(report.watch(monitor, verdicts), offset)
        flight.unix = recording.unix_time(flight.start)
        report.write(page, shared=page.parent, back=self.back)
        return flight


_opened = cache(Bundle.open)


def _unnamed(message: str, job: Job) -> str:
    return printable(message.removeprefix(f"{job.paths[0]}: ").removeprefix(f"{job.paths[0]}/"))
