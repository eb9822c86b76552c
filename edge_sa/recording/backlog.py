"""A queue between two threads that is bounded in bytes, and never makes the giver wait."""

from collections.abc import Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Backlog(Generic[Item]):
    """One thread puts, and one takes."""

    def __init__(self, most_bytes: int) -> None:
        self._queue: SimpleQueue[tuple[Item, int] | None] = SimpleQueue()
        self._most, self._put, self._taken = most_bytes, 0, 0

    def put(self, item: Item, size: int, share: float = 1.0) -> bool:
        """Refuse an item that would fill over this share of the room. An empty queue takes any."""
        if self._put != self._taken and self._put - self._taken + size > share * self._most:
            return False
        self._put += size
        self._queue.put((item, size))
        return True

    def close(self) -> None:
        """Say that no more will come."""
        self._queue.put(None)

    def take(self, wait: bool) -> Iterator[Item]:
        """Yield items until it is closed or, without `wait`, until it is empty."""
        with suppress(Empty):
            while entry := self._queue.get(wait):
                self._taken += entry[1]
                yield entry[0]
