"""7z archives, and the entries of a RAR, where the system has libarchive."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from forgehand.documents.formats.archives.entries import NO_FILES, PASSWORD, SPECIAL_FILE, link_note, stream_of
from forgehand.documents.formats.interface import BLOCK_BYTES, Incomplete, Passing, Sink, Source, damaged


def kind_of(source: Source) -> str | None:
    return "7z" if source.head.startswith(b"7z\xbc\xaf\x27\x1c") else None


def read(source: Source, kind: str, sink: Sink) -> None:
    try:
        import libarchive
    except (OSError, AttributeError, TypeError):  # how a missing library shows depends on the system
        raise Passing("7z and RAR need the system library libarchive. Install it, or ask for a ZIP.") from None

    packing = "7zip" if kind == "7z" else kind
    try:
        libarchive.ffi.get_read_format_function(packing)
    except ValueError:
        raise Passing(f"The system's libarchive is too old to read {kind}. Update it, or ask for a ZIP.") from None
    files = 0
    with _plain_errors(), libarchive.file_reader(str(source.path), packing, "none") as archive:
        for entry in archive:
            if entry.isdir:
                continue
            files += 1
            name = _text(entry.pathname)
            size = entry.size or 0
            if entry.issym or entry.islnk:
                sink.skip(name, link_note(_text(entry.linkpath)))
            elif not entry.isreg:
                sink.skip(name, SPECIAL_FILE)
            else:
                fits = sink.has_room_for(size)
                sink.child(name, size, partial(stream_of, _blocks(entry)))
                if not fits:  # entries are packed as one stream, so skipping one means unpacking it
                    raise Incomplete(source.limits.reached("unpacked_mb"))
    if not files:
        sink.note(NO_FILES)


def _blocks(entry: Any) -> Iterator[bytes]:
    left = entry.size or 0
    with _plain_errors():
        for block in entry.get_blocks(BLOCK_BYTES):
            left -= len(block)
            yield block
    if left > 0:  # which libarchive does not report of a RAR 5
        raise EOFError(f"its last {left:,} bytes are missing")


@contextmanager
def _plain_errors() -> Iterator[None]:
    from libarchive import ArchiveError

    try:
        yield
    except ArchiveError as error:
        detail = _text(error.msg) or "its list of entries is unreadable"
        if "encrypted" in detail.lower():
            raise Incomplete(PASSWORD) from None
        raise Incomplete(damaged(detail)) from None


def _text(value: str | bytes | None) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value or ""
