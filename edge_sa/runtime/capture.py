"""Live sensors into a recording, for `edge-sa record`."""

import logging
import threading
import time
from collections.abc import Callable
from math import hypot, inf
from typing import TYPE_CHECKING

from edge_sa.firmware_bridge.link import LiveLink
from edge_sa.recording.appender import Appender, Jpeg
from edge_sa.recording.backlog import Backlog
from edge_sa.values import Frame, Odometry, Reading

if TYPE_CHECKING:
    from edge_sa.runtime.camera import Camera

BACKLOG_BYTES = 64_000_000  # of frames that wait to be encoded, and again of those for the disk
COMMIT_S = 0.25
BATCH = 32  # frames that are written together, at most
STOP_WAIT_S = 0.3  # for a camera that may be hung
GRID_M = 100_000  # no UTM position is nearer to zero, and wheel odometry starts there

log = logging.getLogger(__name__)


class Capture:
    """The camera, the encoding and the disk each have a thread, so that none holds up another.

    With `find_grid`, positions that can only be a map grid's make the coordinates `site`.
    With `ask_link`, the coordinates are those that the link names, if it does.
    """

    def __init__(
        self,
        camera: "Camera | None",
        link: LiveLink | None,
        find_grid: bool = False,
        ask_link: bool = False,
    ) -> None:
        self.lost = 0  # frames that the machine could not keep up with
        self._camera, self._link, self._find_grid = camera, link, find_grid
        self._frames = Backlog[Frame](BACKLOG_BYTES)
        self._pictures = Backlog[Jpeg](BACKLOG_BYTES)
        self._failure: Exception | None = None
        self._stopped, self._ask_link = False, ask_link
        self._placed: tuple[object, ...] = None, None, ""

    def stop(self) -> None:
        """End the capture. Safe to call from a signal handler."""
        self._stopped = True

    def run(self, files: Appender, seconds: float) -> None:
        """Capture until stopped, for so many seconds, or until a video file ends."""
        reader, encoder = self._start(self._read), self._start(self._encode)
        end = time.monotonic() + seconds
        try:
            while not self._stopped and (left := end - time.monotonic()) > 0:
                time.sleep(min(COMMIT_S, left))
                self._write(files)
        finally:
            self.stop()
            reader.join(STOP_WAIT_S)
            self._frames.close()
            encoder.join()
        self._write(files)
        if self._failure:
            raise self._failure

    def _write(self, files: Appender) -> None:
        self._drain_link(files)
        for count, picture in enumerate(self._pictures.take(wait=False), 1):
            files.add(picture)
            if count % BATCH == 0:
                self._drain_link(files)
                files.commit()
        files.commit()

    def _drain_link(self, files: Appender) -> None:
        if not (link := self._link):
            return
        link.check()
        link.announce_recording()
        readings, origin = link.receive(), link.origin
        if (said := (origin, link.topics, link.coordinates)) != self._placed:
            self._placed, frame = said, (self._ask_link and link.coordinates) or files.frame
            files.place("geo" if origin else frame, origin, link.topics)
        for reading in readings:
            files.add(reading)
            if self._find_grid and _on_grid(reading):
                self._find_grid = False
                files.place("site", None)

    def _start(self, job: Callable[[], None]) -> threading.Thread:
        def work() -> None:
            try:
                job()
            except Exception as error:
                self._failure = error
                self.stop()

        thread = threading.Thread(target=work, name="capture", daemon=True)
        thread.start()
        return thread

    def _read(self) -> None:
        if not (camera := self._camera):
            return
        try:
            while not (self._stopped or camera.ended):
                if (frame := camera.read()) and not self._frames.put(frame, frame.image.nbytes):
                    self._lose()
        finally:
            camera.close()
            self.stop()

    def _encode(self) -> None:
        for picture in map(Jpeg.of, self._frames.take(wait=True)):
            if not self._pictures.put(picture, len(picture.data)):
                self._lose()

    def _lose(self) -> None:
        if not self.lost:
            log.warning("losing frames; use a faster disk, or a smaller or slower camera mode")
        self.lost += 1


def _on_grid(reading: Reading) -> bool:
    return isinstance(reading, Odometry) and GRID_M <= hypot(reading.x, reading.y) < inf
