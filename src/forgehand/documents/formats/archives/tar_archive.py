"""Tar archives, plain or compressed. A compressed one is read as it unpacks, and shown as its entries."""

import io
from collections.abc import Iterator
from functools import partial
from typing import IO, TYPE_CHECKING, cast

from forgehand.core.encoding import decode
from forgehand.documents.formats.archives import compressed
from forgehand.documents.formats.archives.entries import NO_FILES, SPECIAL_FILE, link_note, stream_of
from forgehand.documents.formats.interface import BLOCK_BYTES, Incomplete, Sink, Source, damaged

if TYPE_CHECKING:
    from tarfile import TarFile, TarInfo

_HEADER_BYTES = 512
_CHECKSUM = slice(148, 156)


def kind_of(source: Source) -> str | None:
    packing = compressed.kind_of(source)
    if not packing:
        return "tar" if _is_header(source.head[:_HEADER_BYTES]) else None
    try:
        with compressed.unpacking(source, packing) as stream:
            return f"tar.{packing}" if _is_header(stream.read(_HEADER_BYTES)) else None
    except Exception:  # each library has its own exceptions; `compressed` will hit the error again and report it
        return None


def read(source: Source, kind: str, sink: Sink) -> None:
    import tarfile

    packing = kind.partition(".")[2]
    files = folders = 0
    with (
        _unpacked_stream(source, packing) as stream,
        tarfile.open(fileobj=cast("IO[bytes]", stream), mode="r:", encoding="utf-8") as archive,
    ):
        for member in _members(archive, stream, can_search=not packing):
            if member.isdir():
                folders += 1
                if folders > source.limits.entries:
                    raise Incomplete(source.limits.reached("entries"))
                continue
            files += 1
            name = _text(member.name).removeprefix("./")
            if member.issym() or member.islnk():
                sink.skip(name, link_note(_text(member.linkname)))
            elif member.isdev():
                sink.skip(name, SPECIAL_FILE)
            else:
                fits = sink.has_room_for(member.size)
                sink.child(name, member.size, partial(_open, archive, stream, member))
                if packing and not fits:  # skipping it would mean unpacking it
                    raise Incomplete(source.limits.reached("unpacked_mb"))
        stream.read(BLOCK_BYTES)  # past the padding, to where a compressed stream has its checksum
    if not files:
        sink.note(NO_FILES)


def _unpacked_stream(source: Source, packing: str) -> io.BufferedIOBase:
    if packing:
        return compressed.unpacking(source, packing)
    return source.path.open("rb")


def _is_header(block: bytes) -> bool:
    """Old tars have no signature, but every header holds the sum of its bytes, in octal."""
    written = block[_CHECKSUM].strip(b" \0")
    if len(block) < _HEADER_BYTES or not written.isdigit() or b"\0" not in block:
        return False
    checksum = sum(block) - sum(block[_CHECKSUM]) + sum(b" " * 8)  # its own field counts as spaces
    return written.lstrip(b"0") == b"%o" % checksum


def _members(archive: "TarFile", stream: io.BufferedIOBase, *, can_search: bool) -> Iterator["TarInfo"]:
    """The library treats a bad or missing header as the end. The real end is a block of zeros, usually two."""
    yield from iter(archive.next, None)
    if stream.tell() == archive.offset + _HEADER_BYTES and not any(stream.read(_HEADER_BYTES)):
        return
    if can_search:
        archive.ignore_zeros = True  # which skips bad headers too
        yield from iter(archive.next, None)
    raise Incomplete(damaged("an entry's header is unreadable or missing"))


def _open(archive: "TarFile", stream: io.BufferedIOBase, member: "TarInfo") -> IO[bytes]:
    if member.issparse():
        return cast("IO[bytes]", archive.extractfile(member))
    return stream_of(_blocks(stream, member))


def _blocks(stream: io.BufferedIOBase, member: "TarInfo") -> Iterator[bytes]:
    stream.seek(member.offset_data)
    left = member.size
    while left > 0:
        block = stream.read1(min(left, BLOCK_BYTES))
        if not block:
            raise EOFError(f"its last {left:,} bytes are missing")
        left -= len(block)
        yield block


def _text(name: str) -> str:
    if name.isascii():
        return name
    return decode(name.encode(errors="surrogateescape"))[0]
