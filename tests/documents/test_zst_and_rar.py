"""Zstandard and RAR through the real worker."""

import struct
import sys
from zlib import crc32

import pytest

from tests.documents.test_archives import LONG, tar_of, texts
from tests.support.documents import zip_of

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


async def test_zst_in_any_number_of_frames(read):
    tar = tar_of({"a": b"one", "b": b"two"})
    skipped = b"\x50\x2a\x4d\x18\x04\0\0\0size"
    files = {
        "log.zst": zstd.compress(b"one ") + skipped + zstd.compress(b"two"),
        "tar": skipped + zstd.compress(tar[:700]) + zstd.compress(tar[700:]),
    }
    parts = await read(zip_of(files))
    assert texts(parts) == {"log.zst/log": "one two", "tar/a": "one", "tar/b": "two"}
    assert (parts["log.zst"].kind, parts["tar"].kind) == ("zst", "tar.zst")


async def test_zst_that_is_cut_or_huge_gives_its_beginning(extract):
    files = {"cut": zstd.compress(LONG.encode())[:-99], "huge": zstd.compress(b"a" * 9_000_000)}
    parts = await extract(zip_of(files), unpacked_mb=2)
    assert parts["cut/cut"].text and LONG.startswith(parts["cut/cut"].text) and "cut short" in parts["cut/cut"].notes[0]
    assert parts["huge/huge"].text and "--extract-unpacked-mb" in parts["huge/huge"].notes[0]


def rar4_of(name, data, *, split=False, continued=False, encrypted=False):
    def block(kind, flags, fields):
        header = struct.pack("<BHH", kind, flags, len(fields) + 7) + fields
        return struct.pack("<H", crc32(header) & 0xFFFF) + header

    stored = struct.pack("<IIBIIBBHI", len(data), len(data), 3, crc32(data), 0, 20, 0x30, len(name), 0o100644)
    entry = block(0x74, 0x8000 | continued | encrypted << 2, stored + name)
    return b"Rar!\x1a\x07\0" + block(0x73, split, bytes(6)) + entry + data + block(0x7B, 0, b"")


def rar5_of(name, data, *, split=False, continued=False, encrypted=False):
    def block(fields):
        header = bytes([len(fields)]) + fields
        return struct.pack("<I", crc32(header)) + header

    extra = b"\x02\x01\0" if encrypted else b""
    sizes = [len(extra), len(data)] if extra else [len(data)]
    fields = bytes([2, 2 | encrypted | continued << 3, *sizes, 4, len(data), 0x20]) + struct.pack("<I", crc32(data))
    entry = block(fields + bytes([0, 0, len(name)]) + name + extra)
    return b"Rar!\x1a\x07\x01\0" + block(bytes([1, 0, split])) + entry + data + block(b"\x05\0\0") + bytes(8)


@pytest.mark.parametrize("rar_of", [rar4_of, rar5_of])
async def test_a_rar_is_read_or_says_why_not(read, rar_of):
    try:
        import libarchive  # noqa: F401
    except (OSError, AttributeError, TypeError):
        pytest.skip("needs libarchive")
    files = {
        "whole": rar_of(b"a.txt", b"one"),
        "locked": rar_of(b"a.txt", b"one", encrypted=True),
        "first": rar_of(b"a.txt", b"one", split=True),
        "later": rar_of(b"a.txt", b"one", split=True, continued=True),
        "cut": rar_of(b"a.txt", b"one")[:30],
    }
    parts = await read(zip_of(files))
    assert texts(parts) == {"whole/a.txt": "one", "first/a.txt": "one"}
    assert (parts["whole"].kind, parts["whole"].notes) == ("rar", [])
    for name, cause in {"locked": "password", "first": "split", "later": "split", "cut": "cut short"}.items():
        assert cause in parts[name].notes[0] and parts[name].incomplete
    whole = files["whole"]
    cuts = await read(zip_of({str(end): whole[:end] for end in range(21, whole.index(b"one") + 3)}))
    assert all(part.incomplete for name, part in cuts.items() if name != "file")
