"""RAR 4 and 5 archives, where the system has libarchive.

The headers are checked here first, since libarchive takes what is encrypted or split for damage or for content,
and a RAR 5 that is cut short for a whole one.
"""

import os
import struct
from collections.abc import Iterator
from enum import Enum, auto
from typing import IO

from forgehand.documents.formats.archives import seven_zip
from forgehand.documents.formats.interface import Incomplete, Sink, Source, damaged

_RAR4 = b"Rar!\x1a\x07\x00"
_RAR5 = b"Rar!\x1a\x07\x01\x00"
_SPLIT = "This is one volume of a split RAR, which cannot be read whole. Ask for a single archive."


class _Trait(Enum):
    ENCRYPTED = auto()
    VOLUME = auto()
    CONTINUED = auto()  # its first entry began in an earlier volume
    OLD_SOLID = auto()
    CUT = auto()


def kind_of(source: Source) -> str | None:
    return "rar" if source.head.startswith((_RAR4, _RAR5)) else None


def read(source: Source, kind: str, sink: Sink) -> None:
    is_rar5 = source.head.startswith(_RAR5)
    traits: set[_Trait] = set()
    with source.path.open("rb") as file:
        try:
            traits.update(_rar5_traits(file) if is_rar5 else _rar4_traits(file))
        except (EOFError, struct.error):
            traits.add(_Trait.CUT)
    if _Trait.ENCRYPTED in traits:
        raise Incomplete("A password protects this RAR, and `password` opens no RAR. Ask for a ZIP.")
    if _Trait.CONTINUED in traits:
        raise Incomplete(_SPLIT)
    cause = None
    if _Trait.VOLUME in traits:
        cause = _SPLIT
    elif _Trait.CUT in traits:
        cause = damaged("its end is missing")
    if cause:
        sink.note(cause, gap=True)  # noted now, since an error or a limit may end the reading
    if _Trait.OLD_SOLID in traits:
        sink.note("Of a solid RAR 4, only the first file can be read. Ask for a ZIP or a RAR 5.", gap=True)
    seven_zip.read(source, "rar5" if is_rar5 else "rar", sink)
    if cause:
        raise Incomplete(cause)


def _rar4_traits(file: IO[bytes]) -> Iterator[_Trait]:
    of_archive = {0x1: _Trait.VOLUME, 0x80: _Trait.ENCRYPTED}
    of_entry = {0x1: _Trait.CONTINUED, 0x4: _Trait.ENCRYPTED, 0x10: _Trait.OLD_SOLID}
    start = len(_RAR4)
    file_size = os.fstat(file.fileno()).st_size
    while start != file_size:  # the block that marks the end is optional
        file.seek(start)
        kind, flags, size = struct.unpack("<2xBHH", file.read(7))
        if kind == 0x7B or size < 7:  # the end
            return
        meanings = {0x73: of_archive, 0x74: of_entry}.get(kind, {})
        yield from (trait for flag, trait in meanings.items() if flags & flag)
        if kind == 0x73 and flags & 0x80:  # the other headers are encrypted
            return
        data_size = int.from_bytes(file.read(4), "little") if flags & 0x8000 else 0
        start += size + data_size


def _rar5_traits(file: IO[bytes]) -> Iterator[_Trait]:
    archive, entry, encryption, last = 1, 2, 4, 5
    file_size = os.fstat(file.fileno()).st_size
    start = len(_RAR5)
    while start < file_size:
        file.seek(start + 4)  # past the checksum
        size = _number(file)
        end = min(file.tell() + size, file_size)
        kind, flags = _number(file), _number(file)
        if kind == encryption:
            yield _Trait.ENCRYPTED
        if kind in (encryption, last) or not size:
            return
        extra_size = _number(file) if flags & 0x1 else 0
        data_size = _number(file) if flags & 0x2 else 0
        if kind == archive and _number(file) & 0x1:
            yield _Trait.VOLUME
        if kind == entry and flags & 0x8:
            yield _Trait.CONTINUED
        if kind == entry and 1 in _record_types(file, max(end - extra_size, start), end):
            yield _Trait.ENCRYPTED
        start = end + data_size
    raise EOFError


def _record_types(file: IO[bytes], start: int, end: int) -> Iterator[int]:
    while start < end:
        file.seek(start)
        size = _number(file)
        start = file.tell() + size
        yield _number(file)


def _number(file: IO[bytes]) -> int:
    """Seven bits to a byte, lowest first. The eighth says that more follow."""
    number = 0
    for shift in range(0, 70, 7):
        byte = file.read(1)
        if not byte:
            break
        number |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return number
    raise EOFError
