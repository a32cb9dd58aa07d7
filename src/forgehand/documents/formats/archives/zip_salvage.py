"""Finds the entries of a ZIP whose directory, which comes last, is lost. Each entry has a header of its own."""

import mmap
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from zipfile import ZIP_DEFLATED, ZIP_STORED

from forgehand.documents.formats.interface import BLOCK_BYTES

SIGNATURE = b"PK\x03\x04"
_HEADER = struct.Struct("<6xHH4xIIIHH")
_DESCRIPTOR = b"PK\x07\x08"
_SIZES_FOLLOW = 0x8
_SIZE_IS_ELSEWHERE = 0xFFFFFFFF


@dataclass
class Found:
    data: mmap.mmap
    name: bytes
    flags: int
    method: int
    checksum: int | None
    start: int
    end: int  # where the header has no size, known only once the entry has been read

    def blocks(self) -> Iterator[bytes]:
        if self.method not in (ZIP_STORED, ZIP_DEFLATED):
            raise ValueError("without the directory, its packing cannot be read")
        checksum = 0
        blocks = self._stored() if self.method == ZIP_STORED else self._inflated()
        for block in blocks:
            checksum = zlib.crc32(block, checksum)
            yield block
        if self.checksum not in (None, checksum):
            raise ValueError("its checksum is wrong")

    def _stored(self) -> Iterator[bytes]:
        if self.checksum is None:
            self.end = self.data.find(_DESCRIPTOR, self.start)
            if self.end < 0:
                self.end = len(self.data) + 1
        for start in range(self.start, min(self.end, len(self.data)), BLOCK_BYTES):
            yield self.data[start : min(start + BLOCK_BYTES, self.end)]
        if self.end > len(self.data):
            raise EOFError("its end is missing")

    def _inflated(self) -> Iterator[bytes]:
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        position = self.start
        while not inflater.eof:
            packed = self.data[position : position + 4096]  # which unpack to 4 MB at most
            if not packed:
                raise EOFError("its end is missing")
            position += len(packed)
            yield inflater.decompress(packed)
        self.end = position - len(inflater.unused_data)


def entries_in(data: mmap.mmap) -> Iterator[Found]:
    position = data.find(SIGNATURE, 0)
    while 0 <= position <= len(data) - _HEADER.size:
        flags, method, checksum, packed, _, name_bytes, extra_bytes = _HEADER.unpack_from(data, position)
        name_start = position + _HEADER.size
        start = name_start + name_bytes + extra_bytes
        if start > len(data):
            return
        if flags & _SIZES_FOLLOW or packed == _SIZE_IS_ELSEWHERE:
            checksum = None
            packed = 0
        name = data[name_start : name_start + name_bytes]
        found = Found(data, name, flags, method, checksum, start, start + packed)
        yield found
        position = data.find(SIGNATURE, found.end)
