"""A bag's images as a video."""

from collections.abc import Iterator, Sequence
from itertools import chain
from os import SEEK_END
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from edge_sa.errors import InputError
from edge_sa.recording.footage import Footage
from edge_sa.recording.formats.bagfiles import Topic, messages
from edge_sa.recording.formats.rospictures import picture
from edge_sa.recording.formats.rostypes import deserialised
from edge_sa.recording.formats.series import Series
from edge_sa.recording.images import PNG_START
from edge_sa.recording.tones import Tones
from edge_sa.recording.video import quiet_opencv
from edge_sa.values import Array, Frame


class BagImages(Footage):
    """The images of a topic. The values of `kept` number those among its messages that are used."""

    def __init__(self, files: Sequence[Path], topic: str, kept: Series) -> None:
        super().__init__(files[0])
        self._files, self._topic, self._kept = files, topic, kept

    def save(self, folder: Path) -> None:
        self._save_images(folder, (self._encoded(message) for _, message in self._messages()))

    def _times(self) -> list[float]:
        return list(self._kept.t.tolist())

    def _frames(self) -> Iterator[Frame]:
        tones = Tones()
        return (Frame(t, tones.in_bytes(self._picture(m))) for t, m in self._messages())

    def _messages(self) -> Iterator[tuple[float, Any]]:
        """In time order. One that is stored before its turn waits on the disk."""
        numbers = self._kept.values[:, 0].astype(int).tolist()
        parts = (messages(file, lambda topic: topic.name == self._topic) for file in self._files)
        stored, wanted = enumerate(chain.from_iterable(parts)), set(numbers)
        waiting: dict[int, tuple[Topic, int, int]] = {}  # with each one's offset and size
        with TemporaryFile() as spool:
            for t, number in zip(self._times(), numbers, strict=True):
                if number in waiting:
                    topic, offset, size = waiting.pop(number)
                    spool.seek(offset)
                    yield t, deserialised(topic, spool.read(size))
                    continue
                for index, (topic, _, data) in stored:
                    if index == number:
                        yield t, deserialised(topic, data)
                        break
                    if index in wanted:
                        waiting[index] = topic, spool.seek(0, SEEK_END), spool.write(data)

    def _encoded(self, message: Any) -> tuple[str, bytes]:
        if hasattr(message, "format"):
            data = message.data.tobytes()
            return ".png" if data.startswith(PNG_START) else ".jpg", data
        return ".png", quiet_opencv().imencode(".png", self._picture(message))[1].tobytes()

    def _picture(self, message: Any) -> Array:
        try:
            return picture(message, Path(f"{self.path}: {self._topic}"))
        except InputError as error:
            raise InputError(f"{error}; choose another with --images, or use --no-video") from None
