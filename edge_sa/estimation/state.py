"""Saving and restoring what a part of the monitor remembers."""

from collections import deque
from collections.abc import Mapping
from copy import copy
from typing import Any, ClassVar, Protocol


class Stateful(Protocol):
    """`STATE` names each attribute that one tick leaves for the next.

    Each is a plain value, an array, another part, a kernel, or a list or deque of those.
    """

    STATE: ClassVar[tuple[str, ...]] = ()

    def save(self) -> dict[str, Any]:
        """A copy that later ticks leave alone."""
        return {name: _saved(getattr(self, name)) for name in self.STATE}

    def load(self, saved: Mapping[str, Any]) -> None:
        """Go on from what a part that was made from the same bundle has saved.

        What a migrated snapshot lacks stays as it is.
        """
        for name in filter(saved.__contains__, self.STATE):
            setattr(self, name, _loaded(getattr(self, name), saved[name]))


def _saved(value: Any) -> Any:
    if isinstance(value, list | deque):
        return [_saved(item) for item in value]
    return value.save() if hasattr(value, "save") else copy(value)


def _loaded(current: Any, saved: Any) -> Any:
    if hasattr(current, "load"):
        current.load(saved)
        return current
    if isinstance(current, list) and current and hasattr(current[0], "load"):
        return [_loaded(*pair) for pair in zip(current, saved, strict=True)]
    return deque(saved, current.maxlen) if isinstance(current, deque) else copy(saved)
