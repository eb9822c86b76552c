"""What the black box keeps: every verdict, and the ticks around each onset. This does the I/O."""

import io
import logging
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from math import inf
from typing import NamedTuple

from edge_sa.recording.appender import Appender, Jpeg
from edge_sa.recording.ledger import Ledger
from edge_sa.runtime.blackbox.codec import pack
from edge_sa.runtime.blackbox.settings import BlackBoxSettings
from edge_sa.runtime.blackbox.store import REPEAT, VERDICTS, ClipStore
from edge_sa.runtime.blackbox.trace import TRACE, Tick, Tracer
from edge_sa.runtime.blackbox.trigger import Trigger
from edge_sa.runtime.verdict_table import VerdictTable
from edge_sa.values import Engagement, Reading, Verdict

RING_BYTES = 20_000_000  # of the ticks before an alarm
VERDICT_BYTES, READING_BYTES = 6000, 400  # in memory, roughly
WIDEST = 640  # pixels of a clip's frame
CLIP_SHARE, LOG_SHARE = 0.25, 0.02  # of the cap, after which the next entry begins
BATCH = 32  # ticks that are written together, at most
LOG_SYNC_S = 2.0  # verdicts are written at once, but flash is spared a sync for each
RETRY_S = 10.0

log = logging.getLogger(__name__)


class PackedTick(NamedTuple):
    """A tick that is ready for the disk. A clip can start at one that has a `snapshot`."""

    number: int
    verdict: Verdict
    readings: list[Reading]
    record: bytes
    snapshot: bytes
    picture: Jpeg | None

    @classmethod
    def of(cls, tick: Tick) -> "PackedTick":
        """Do the work that needs no disk."""
        readings = [sample for sample in tick.samples if isinstance(sample, Reading)]
        snapshot = b"" if tick.before is None else pack(tick.before)
        picture = Jpeg.of(tick.frame, WIDEST) if tick.frame else None
        return cls(tick.number, tick.verdict, readings, tick.packed(), snapshot, picture)

    @property
    def size(self) -> int:
        """Its bytes in memory, roughly."""
        picture = self.picture.data if self.picture else b""
        files = len(self.record) + len(self.snapshot) + len(picture)
        return files + VERDICT_BYTES + READING_BYTES * len(self.readings)


class Segment(NamedTuple):
    """The ticks from one snapshot to the next, and the engagement that was in force before them."""

    engagement: Engagement | None
    ticks: list[PackedTick]


class Ring:
    """The latest ticks without a gap, from a snapshot that is `seconds` old if they fit."""

    def __init__(self, seconds: float) -> None:
        self.segments: deque[Segment] = deque()
        self._seconds, self._bytes = seconds, 0
        self._engagement: Engagement | None = None

    def clear(self) -> None:
        """Forget the ticks."""
        self.segments.clear()
        self._bytes = 0

    def add(self, tick: PackedTick) -> None:
        """After a gap, ticks are left out until one has a snapshot."""
        segments = self.segments
        if segments and segments[-1].ticks[-1].number + 1 != tick.number:
            self.clear()
        if tick.snapshot:
            segments.append(Segment(self._engagement, []))
        for reading in tick.readings:
            self._engagement = reading if isinstance(reading, Engagement) else self._engagement
        if not segments:
            return
        segments[-1].ticks.append(tick)
        self._bytes += tick.size
        while len(segments) > 1 and (
            self._bytes > RING_BYTES
            or segments[1].ticks[0].verdict.t <= tick.verdict.t - self._seconds
        ):
            self._bytes -= sum(old.size for old in segments.popleft().ticks)
        if self._bytes > RING_BYTES:
            segments[-1].ticks[-1] = bare = tick._replace(picture=None)
            self._bytes -= tick.size - bare.size

    def after(self, number: int) -> list[PackedTick] | None:
        """The ticks that follow this one, unless some of them are gone."""
        if not self.segments or self.segments[0].ticks[0].number > number + 1:
            return None
        following = []
        for _, ticks in self.segments:
            following += ticks[max(number + 1 - ticks[0].number, 0) :]
        return following


class Clip:
    """A recording with a trace. `number` is that of its latest tick."""

    def __init__(self, ledger: Ledger, tracer: Tracer, opening: bytes, first: Segment) -> None:
        info, tick = tracer.bundle.manifest.odometry, first.ticks[0]
        frame = "relative" if tracer.relative else info.frame if info else "site"
        origin = info.geo_origin if info and frame == "geo" else None
        self.ledger, self.number = ledger, tick.number - 1
        self.is_repeat = REPEAT in ledger
        self._files, self._records = Appender(ledger, frame, origin), [opening, tick.snapshot]
        if first.engagement:
            t = min([tick.verdict.t, *(reading.t for reading in tick.readings)])
            self._files.add(first.engagement._replace(t=t))

    def add(self, tick: PackedTick) -> bool:
        """Return whether it is time to commit."""
        self.number = tick.number
        self._records.append(tick.record)
        for sample in filter(None, (*tick.readings, tick.picture)):
            self._files.add(sample)
        return len(self._records) >= BATCH

    def commit(self) -> bool:
        """Put it on the disk, and return whether it is a recording yet."""
        if self._records:
            self.ledger.append(TRACE, b"".join(self._records))
            self._records = []
            self._files.commit()
        return self._files.samples > 0


class ClipWriter:
    """After any trouble with the disk it logs that once, and begins again `RETRY_S` later."""

    def __init__(self, settings: BlackBoxSettings, tracer: Tracer) -> None:
        self._settings, self._tracer, self._cap = settings, tracer, int(settings.cap_mb * 1e6)
        self._ring, self._trigger = Ring(settings.before_s), Trigger(settings)
        self._causes: set[str] = set()  # that have had an onset in this run
        # The numbers of the latest tick with a cause's first onset, and of the latest on the disk
        # in a clip that is no repeat.
        self._first_onset = self._kept = -1
        self._store: ClipStore | None = None
        self._clip: Clip | None = None
        self._log: tuple[Ledger, VerdictTable] | None = None
        self._lines = io.StringIO()
        self._t = self._retry_t = self._synced_t = -inf
        self._cause, self._trouble, self._next = "", "", 0

    def add(self, tick: PackedTick) -> None:
        """Take in the next tick. Some of it may be written only by `commit`."""
        verdict, clip = tick.verdict, self._clip
        if tick.number != self._next:
            log.warning("black box: fell behind, and lost %d ticks", tick.number - self._next)
        self._t, self._next = verdict.t, tick.number + 1
        self._note_onsets(tick)
        if split := bool(clip and tick.snapshot and clip.ledger.size > CLIP_SHARE * self._cap):
            self._trigger.cut_short()
            if self._first_onset < tick.number:
                self._ring.clear()
        self._ring.add(tick)
        split |= bool(clip and clip.is_repeat and self._first_onset > self._kept)
        if verdict.t < self._retry_t:
            return
        with self._guarded():
            store = self._opened()
            self._write_verdict(store, verdict)
            if clip and (split or self._ring.after(clip.number) is None):
                self._commit_clip(store, clip)
                store.end(clip.ledger)
                self._clip = None
            if verdict.t <= self._trigger.until and self._ring.segments:
                self._write_clip(store)
        if tick.number % BATCH == BATCH - 1:
            self.commit()

    def commit(self, last: bool = False) -> None:
        """Write all that is waiting."""
        if not (store := self._store):
            return
        with self._guarded():
            if self._clip:
                self._commit_clip(store, self._clip)
            if self._log and (text := self._lines.getvalue()):
                self._commit_log(store, self._log[0], text)
            if self._log and (last or self._t - self._synced_t >= LOG_SYNC_S):
                self._log[0].sync()
                self._synced_t = self._t
        if last:
            store.close()

    @cached_property
    def _opening(self) -> bytes:
        return self._tracer.opening()

    def _note_onsets(self, tick: PackedTick) -> None:
        """Choose the name of the next clip to begin."""
        waiting = not self._clip and tick.verdict.t <= self._trigger.until
        onsets = self._trigger.add(tick.verdict, heard=bool(tick.readings))
        if firsts := [cause for cause in onsets if cause not in self._causes]:
            self._causes.update(firsts)
            self._first_onset = tick.number
        if onsets and not waiting:
            self._cause = onsets[0].partition(":")[0]

    def _opened(self) -> ClipStore:
        """Its folder may have been removed since, or have had a disk mounted over it."""
        if self._store and self._trouble and not self._log and self._store.moved():
            self._store.close()
            self._store = None
        self._store = self._store or ClipStore(self._settings.path(), self._cap)
        return self._store

    def _write_verdict(self, store: ClipStore, verdict: Verdict) -> None:
        if not self._log:
            self._lines = io.StringIO()
            table = VerdictTable(self._lines, self._tracer.bundle.manifest)
            self._log = store.begin(VERDICTS), table
        self._log[1].write(verdict)

    def _commit_log(self, store: ClipStore, ledger: Ledger, text: str) -> None:
        ledger.append(f"{VERDICTS}.csv", text.encode())
        self._lines.seek(0)
        self._lines.truncate()
        store.show(ledger)
        if self._trouble:
            self._trouble = ""
            log.info("black box: is writing again")
        if ledger.size > LOG_SHARE * self._cap:
            ledger.sync()
            store.end(ledger)
            self._log = None

    def _write_clip(self, store: ClipStore) -> None:
        if not self._clip:
            ledger = store.begin(self._cause)
            if self._first_onset <= self._kept:
                ledger.put(REPEAT, b"")
            self._clip = Clip(ledger, self._tracer, self._opening, self._ring.segments[0])
        for tick in self._ring.after(self._clip.number) or ():
            if self._clip.add(tick):
                self._commit_clip(store, self._clip)

    def _commit_clip(self, store: ClipStore, clip: Clip) -> None:
        if not clip.commit():
            return
        if not clip.is_repeat:
            self._kept = clip.number
        if store.show(clip.ledger):
            log.info("black box: keeping %s", clip.ledger.path)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._clip = self._log = None
            self._retry_t = self._t + RETRY_S
            if self._store:
                self._store.end_all()
            if (trouble := error.strerror or str(error)) != self._trouble:
                self._trouble = trouble
                text = "black box: can't write to %s: %s; going on, and trying again every %g s"
                log.warning(text, self._settings.path(), trouble, RETRY_S)
