import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from edge_sa.bundle.tables import TYPES, encode_tables, map_tables
from edge_sa.errors import InputError

GOOD = encode_tables({"a/b": np.arange(6, dtype="<f4").reshape(2, 3), "c": np.ones(5, "u1")})


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "tables.bin"

    def load(content):
        path.unlink(missing_ok=True)
        path.write_bytes(content)
        return map_tables(path)

    return load


def resealed(content):
    return content[:12] + struct.pack("<I", zlib.crc32(content[16:])) + content[16:]


SHAPES = array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4)
TABLES = arrays(st.sampled_from(TYPES), SHAPES, elements=st.integers(0, 255))


@given(st.dictionaries(st.text("abc/", min_size=1, max_size=38), TABLES, max_size=5))
def test_tables_come_back_aligned_and_read_only(load, tables):
    found = load(encode_tables(tables))
    assert list(found) == list(tables)
    for name, table in found.items():
        np.testing.assert_array_equal(table, tables[name], strict=True)
        assert not table.flags.writeable
        assert table.ctypes.data % 64 == 0 or not table.size


def test_the_layout_is_as_documented():
    assert GOOD[:12] == b"EDGESATB\1\0\0\0"
    assert struct.unpack_from("<QI", GOOD, 16) == (320, 2)
    assert struct.unpack_from("<BB4IQ", GOOD, 64 + 38) == (0, 2, 2, 3, 0, 0, 192)
    assert struct.unpack_from("<6f", GOOD, 192) == (0, 1, 2, 3, 4, 5)


@settings(max_examples=300)
@given(st.integers(0, len(GOOD) - 1), st.integers(1, 255))
def test_any_changed_byte_is_refused(load, at, flip):
    with pytest.raises(InputError, match=r"tables\.bin: "):
        load(GOOD[:at] + bytes([GOOD[at] ^ flip]) + GOOD[at + 1 :])


@given(st.integers(0, len(GOOD) - 1))
def test_any_cut_is_refused(load, length):
    with pytest.raises(InputError, match="cut short"):
        load(GOOD[:length])


@settings(max_examples=500)
@given(st.dictionaries(st.integers(16, 215), st.integers(0, 255), min_size=1, max_size=6))
def test_a_wrong_index_with_a_right_checksum_never_reads_outside_the_file(load, changes):
    content = bytes(changes.get(at, byte) for at, byte in enumerate(GOOD))
    try:
        tables = load(resealed(content))
    except InputError as error:
        assert "tables.bin: " in str(error)
    else:
        assert sum(table.nbytes for table in tables.values()) <= len(GOOD) - 64
        assert all(np.isfinite(table).all() for table in tables.values())


def test_a_newer_format_says_so(load):
    with pytest.raises(InputError, match=r"has format 2.*upgrade"):
        load(GOOD[:8] + b"\2" + GOOD[9:])
