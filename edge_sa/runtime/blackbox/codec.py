"""Python values as checksummed records, exactly and without pickle.

A value first becomes a tree. There, a list is a tag and its arguments, and a leaf is one of JSON's
atoms, a complex number or an array. A record holds the tree as JSON, and then the arrays' bytes.
"""

import json
import struct
import sys
import zlib
from collections.abc import Iterator
from enum import Enum
from math import prod
from typing import Any, BinaryIO

import numpy as np

ATOMS = frozenset({type(None), bool, int, float, complex, str})
SEQUENCES = {"tuple": tuple, "frozenset": frozenset, "list": list, "dict": dict}
HEADER = struct.Struct("<4I")  # bytes of JSON, of arrays and of both; the CRC-32 of both
LONGEST_RECORD = 2**27
# What working with values of the wrong shape, type or size can raise.
MISFITS = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


def to_tree(value: Any) -> Any:
    """Anything but a plain value, an array or a container of those raises TypeError."""
    kind = type(value)
    if kind in ATOMS or kind is np.ndarray:
        return value
    if isinstance(value, tuple | frozenset | list | dict):
        items = value.items() if isinstance(value, dict) else value
        tag = kind.__name__ if kind in SEQUENCES.values() else name_of(kind)
        return [tag, *[item if type(item) in ATOMS else to_tree(item) for item in items]]
    if isinstance(value, Enum):
        return [name_of(kind), value.value]
    if isinstance(value, np.generic):
        return ["scalar", np.array(value)]
    raise TypeError(f"can't store a {name_of(kind)}")


def from_tree(tree: Any) -> Any:
    """The inverse of `to_tree`."""
    if not isinstance(tree, list):
        return tree
    tag, *items = map(from_tree, tree)
    if tag in SEQUENCES:
        return SEQUENCES[tag](items)
    if tag == "scalar":
        return items[0][()]
    if not issubclass(kind := class_named(tag), tuple | Enum):
        raise ValueError(f"{tag} is no plain value")
    return kind(*items)


def name_of(kind: type) -> str:
    """What `class_named` finds a class by."""
    return f"{kind.__module__}:{kind.__name__}"


def class_named(name: str) -> type[Any]:
    """Only one of our own that is loaded already, so that a record can't import anything."""
    module, _, own = name.partition(":")
    kind = getattr(sys.modules.get(module), own, None)
    if not (module.startswith("edge_sa.") and isinstance(kind, type) and name_of(kind) == name):
        raise ValueError(f"{name!r} is not known")
    return kind


def pack(value: Any) -> bytes:
    """One record."""
    arrays = bytearray()

    def leaf(value: Any) -> dict[str, Any]:
        if isinstance(value, complex):
            return {"complex": (value.real, value.imag)}
        if not isinstance(value, np.ndarray) or value.dtype.kind not in "biufc":
            raise TypeError(f"can't store a {type(value).__name__}")
        place = {"array": (value.dtype.str, value.shape, len(arrays))}
        arrays.extend(value.tobytes())
        return place

    text = json.dumps(to_tree(value), default=leaf, separators=(",", ":")).encode()
    content = text + arrays
    return HEADER.pack(len(text), len(arrays), len(content), zlib.crc32(content)) + content


def records(file: BinaryIO) -> Iterator[Any]:
    """Yield the tree of each whole record. A damaged one raises one of `MISFITS`."""
    while len(header := file.read(HEADER.size)) == HEADER.size and any(header):
        text_size, arrays_size, size, checksum = HEADER.unpack(header)
        sound = text_size + arrays_size == size <= LONGEST_RECORD
        content = file.read(size) if sound else b""
        if not sound or zlib.crc32(content) != checksum:
            if any(file.read(HEADER.size)):
                raise ValueError("a record's checksum is wrong")
            return  # it was cut off, and a power cut may have left zeros after it
        yield _unpack(content[:text_size], content[text_size:])


def _unpack(text: bytes, arrays: bytes) -> Any:
    def leaf(content: dict[str, Any]) -> Any:
        if "complex" in content:
            return complex(*content["complex"])
        if "array" not in content:
            return content
        dtype, shape, offset = content["array"]
        if np.dtype(dtype).kind not in "biufc":
            raise ValueError("an array holds no numbers")
        return np.frombuffer(arrays, dtype, prod(map(int, shape)), offset).reshape(shape).copy()

    return json.loads(text, object_hook=leaf)
