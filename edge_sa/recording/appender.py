"""Writing a recording as it happens, so that it can be read wherever it is cut off."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import count
from typing import NamedTuple

from edge_sa.names import RESERVED_NAMES, normalised
from edge_sa.recording.base import Origin
from edge_sa.recording.folder import coordinates_text
from edge_sa.recording.ledger import Ledger
from edge_sa.recording.video import quiet_opencv
from edge_sa.topics import Topics
from edge_sa.values import Channels, Engagement, Frame, Odometry, Reading

QUALITY = 90  # of JPEG
MOST_GROUPS = 64
LONGEST_NAME = 48  # characters of a group's name, so that any fits in a file's


class Jpeg(NamedTuple):
    """A frame as a JPEG file."""

    t: float
    data: bytes

    @classmethod
    def of(cls, frame: Frame, widest: int | None = None) -> "Jpeg":
        """Encode a frame, scaled down if it is wider than `widest`."""
        cv2, image = quiet_opencv(), frame.image
        height, width = image.shape[:2]
        if widest and width > widest:
            size = widest, max(round(height * widest / width), 1)
            image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        _, data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])
        return cls(frame.t, data.tobytes())


class Appender:
    """Holds what is added until `commit`. `samples` counts all of it but engagement."""

    def __init__(self, ledger: Ledger, frame: str, origin: Origin | None) -> None:
        self.samples = self.frames = 0
        self._ledger = ledger
        self._groups: dict[tuple[str, tuple[str, ...]], str] = {}
        self._begun: set[str] = set()
        self._rows: defaultdict[str, list[Iterable[object]]] = defaultdict(list)
        self._pictures: dict[str, bytes] = {}
        self.place(frame, origin)

    def place(self, frame: str, origin: Origin | None, topics: Topics | None = None) -> None:
        """Say which coordinates all of the odometry is in, and which topics it all came from."""
        self.frame = frame
        self._ledger.put("recording.json", coordinates_text(frame, origin, topics).encode())

    def add(self, sample: Reading | Jpeg) -> None:
        """Each sensor's samples come in time order."""
        t = f"{sample.t:.6f}"
        match sample:
            case Engagement(_, engaged, mode):
                self._row("vehicle", Engagement._fields, (t, int(engaged), _as_text(mode)))
                return
            case Odometry():
                self._row("odometry", Odometry._fields, (t, *sample[1:]))
            case Channels(_, group, names, values):
                if not (table := self._groups.get((group, names)) or self._new_group(group, names)):
                    return
                self._row(table, (), (t, *values))
            case Jpeg(_, data):
                if not self.frames:  # a reader takes an image for part of a video only with these
                    self._ledger.make_folder("frames")
                    self._ledger.append("frames.csv", b"t,file\n")
                name = f"{self.frames:06}.jpg"
                self._pictures[f"frames/{name}"] = data
                self._row("frames", (), (t, name))
                self.frames += 1
        self.samples += 1

    def commit(self) -> None:
        """Put it on the disk: the pictures first, and only then the rows that name them."""
        if self._pictures:
            self._ledger.add(self._pictures)
            self._pictures = {}
        while self._rows:
            name, rows = self._rows.popitem()
            csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
            self._ledger.append(f"{name}.csv", text.getvalue().encode())
        self._ledger.sync()

    def _row(self, table: str, header: tuple[str, ...], row: Iterable[object]) -> None:
        if header and table not in self._begun:
            self._begun.add(table)
            self._rows[table].append(header)
        self._rows[table].append([str(value) if value == value else "" for value in row])

    def _new_group(self, group: str, names: tuple[str, ...]) -> str | None:
        """Names come from the controller. A group whose channels change goes on in a new file."""
        if len(self._groups) == MOST_GROUPS:
            return None
        taken = {*RESERVED_NAMES, *self._groups.values()}
        table = self._groups[group, names] = _unused(group[:LONGEST_NAME], "group", taken)
        header = ["t"]
        for name in names:
            header.append(_unused(name, "channel", header))
        self._rows[table].append(header)
        return table


def _unused(name: str, fallback: str, taken: Collection[str]) -> str:
    """Only letters, digits and underscores are left, so it is no path and no formula."""
    name = normalised(name) or fallback
    choices = (f"{name}_{number}" for number in count(2))
    return next(own for own in choices if own not in taken) if name in taken else name


def _as_text(word: str) -> str:
    """One line that a spreadsheet will not take for a formula."""
    return re.sub(r"^(?=[-+=@])", "'", re.sub(r"[^ -~]", "?", word).strip())
