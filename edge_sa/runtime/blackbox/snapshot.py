"""All that a monitor remembers, taken from outside, so that a detector needs no code for it.

The objects of a new monitor are numbered in the order that a walk meets them, which is the same
for every monitor of one bundle. A snapshot holds what has changed in them since, and the objects
that were made since. So constant tables cost no space, and shared objects stay shared.
"""

import zlib
from collections import deque
from collections.abc import Collection
from functools import partial
from inspect import isroutine
from itertools import chain
from operator import is_
from typing import Any

import numpy as np

from edge_sa.cython_ext import BlockFilter, Stateful
from edge_sa.monitor import Monitor
from edge_sa.perception.encoder import Encoder
from edge_sa.runtime.blackbox.codec import class_named, from_tree, name_of, to_tree

CONTAINERS = {kind.__name__: kind for kind in (list, set, dict, deque)}
DETECTORS = "edge_sa.detectors."  # their classes may be met for the first time in mid-drive
UNSET = object()


class Snapshots:
    """Make it before the monitor's first step. State of an unknown type raises TypeError.

    `runners` are the networks that `step` runs. `layout` differs if the monitor's code keeps other
    state. The encoder is left out, as percepts hold all that a monitor gets from it.
    """

    def __init__(self, monitor: Monitor) -> None:
        self._objects: list[Any] = []
        self._numbers: dict[int, int] = {}
        self._first: dict[int, Any] = {}  # the content that each changeable object began with
        self._kernels: list[Stateful] = []
        self.runners: list[Any] = []
        _refer(self._numbers, self._objects, 0, monitor)
        layout = []
        for number, thing in enumerate(self._objects):  # which grows meanwhile
            if isinstance(thing, Stateful):
                self._kernels.append(thing)
                layout.append(type(thing).__name__)
            elif all(hasattr(thing, name) for name in ("inputs", "outputs", "run")):
                self.runners.append(thing)
            elif not _is_constant(thing):
                self._first[number] = content = _content(thing)
                if not isinstance(thing, np.ndarray):
                    parts = content.values() if isinstance(content, dict) else content
                    to_tree(tuple(parts), partial(_refer, self._numbers, self._objects, 0))
                layout.append(f"{number} {type(thing).__name__} {_names(content)}")
        self.layout = zlib.crc32(" ".join(layout).encode())

    def take(self) -> list[Any]:
        """A tree that shares nothing changeable with the monitor."""
        made: list[Any] = []
        refer = partial(_refer, self._numbers.copy(), made, len(self._objects))
        changes = []
        for number, first in self._first.items():
            thing = self._objects[number]
            content = _content(thing)
            if isinstance(content, dict):
                content = {k: v for k, v in content.items() if v is not first.get(k, UNSET)}
                if not content:
                    continue
            elif content == first if isinstance(content, bytes) else _same(content, first):
                continue
            changes.append([number, _tree(thing, content, refer)])
        new = [
            [_kind(thing), getattr(thing, "maxlen", None), _tree(thing, _content(thing), refer)]
            for thing in made  # which grows meanwhile
        ]
        return [changes, new, [kernel.save() for kernel in self._kernels]]

    def restore(self, snapshot: list[Any]) -> None:
        """Into a monitor that has made no step. One of `MISFITS` leaves that monitor useless."""
        changes, new, kernels = snapshot
        made = [self._empty(*entry) for entry in new]
        objects = self._objects + made
        if not self._first.keys() >= {number for number, _ in changes}:
            raise ValueError("it changes a constant")
        for thing, tree in chain(
            ((objects[number], tree) for number, tree in changes),
            zip(made, (tree for _, _, tree in new), strict=True),
        ):
            _fill(thing, from_tree(tree, objects.__getitem__))
        for kernel, saved in zip(self._kernels, kernels, strict=True):
            kernel.load(saved)

    def _empty(self, kind: str, maxlen: int | None, tree: Any) -> Any:
        if kind == "ndarray":
            return np.empty(tree.shape, tree.dtype)
        if kind in CONTAINERS:
            return deque(maxlen=maxlen) if kind == "deque" else CONTAINERS[kind]()
        known = {type(self._objects[number]) for number in self._first}
        if (own := class_named(kind)) not in known and not kind.startswith(DETECTORS):
            raise ValueError(f"{kind} is no part of a monitor")
        return object.__new__(own)


def _refer(numbers: dict[int, int], found: list[Any], start: int, thing: Any) -> list[Any]:
    if (number := numbers.get(id(thing))) is None:
        number = numbers[id(thing)] = start + len(found)
        found.append(thing)
    return ["object", number]


def _is_constant(thing: Any) -> bool:
    if isinstance(thing, np.ndarray):
        return not thing.flags.writeable
    frozen = getattr(getattr(thing, "__dataclass_params__", None), "frozen", False)
    others = Encoder, BlockFilter, type, partial, slice, range, bytes
    return frozen or isroutine(thing) or isinstance(thing, others)


def _content(thing: Any) -> bytes | list[Any] | dict[str, Any]:
    """A shallow copy: an array's bytes, a container's items, or an object's attributes."""
    kind = type(thing)
    if kind is list or kind is deque or kind is set:
        return list(thing)
    if kind is np.ndarray:
        return bytes(thing.tobytes())
    if kind is dict:
        return [*thing, *thing.values()]
    if kind.__module__.startswith("edge_sa."):
        if hasattr(thing, "__dict__"):
            return dict(vars(thing))
        if hasattr(kind, "__slots__"):
            return {name: getattr(thing, name) for name in kind.__slots__}
    raise TypeError(f"a snapshot can't hold a {name_of(kind)}")


def _names(content: Collection[Any]) -> list[str]:
    return list(content) if isinstance(content, dict) else []


def _same(items: list[Any], others: list[Any]) -> bool:
    return len(items) == len(others) and all(map(is_, items, others))


def _kind(thing: Any) -> str:
    kind = type(thing)
    return name_of(kind) if kind.__module__.startswith("edge_sa.") else kind.__name__


def _tree(thing: Any, content: Collection[Any], refer: Any) -> Any:
    if isinstance(thing, np.ndarray):
        return thing.copy()
    return to_tree(
        (*content, *content.values()) if isinstance(content, dict) else (*content,), refer
    )


def _fill(thing: Any, content: Any) -> None:
    if isinstance(thing, np.ndarray):
        thing[...] = content.reshape(thing.shape)
    elif isinstance(thing, list | deque):
        thing.clear()
        thing.extend(content)
    elif isinstance(thing, set):
        thing.clear()
        thing.update(content)
    else:
        half = len(content) // 2
        pairs = zip(content[:half], content[half:], strict=True)
        if isinstance(thing, dict):
            thing.clear()
            thing.update(pairs)
            return
        for name, value in pairs:
            if name.startswith("__"):
                raise ValueError(f"{name} is no state")
            setattr(thing, name, value)
