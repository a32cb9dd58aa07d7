"""Plain text, in any encoding."""

import io
import re
from typing import IO

from forgehand.core.encoding import decode, is_binary, marked_encoding
from forgehand.documents.formats.interface import BLOCK_BYTES, Incomplete, Sink, Source
from forgehand.snapshot.limits import MEGABYTE

_MEMORY_PER_BYTE = 8  # the bytes, a string of up to four times their size, and the copy made as it widens


def kind_of(source: Source) -> str | None:
    if is_binary(source.head) and not _wide_encoding(source.head):
        return None
    return "text"


def read(source: Source, kind: str, sink: Sink) -> None:
    if not source.head:
        sink.note("The file is empty.")
        return
    size = source.path.stat().st_size
    most = source.limits.memory_mb * MEGABYTE // _MEMORY_PER_BYTE
    with source.path.open("rb") as file:
        if source.cut or size > most:
            size = _before_last_character(file, min(size, most), source.head)
            file.seek(0)
        text, encoding = _decoded(file.read(size), source.head)
    if encoding not in ("utf-8", "ascii"):
        sink.note(f"Decoded from {encoding}.")
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    for start in range(0, len(text), BLOCK_BYTES):
        end = start + BLOCK_BYTES
        sink.write(line_ends.decode(text[start:end], final=end >= len(text)))
    if source.path.stat().st_size > most:
        raise Incomplete(source.limits.reached("memory_mb"))


def _decoded(data: bytes, head: bytes) -> tuple[str, str]:
    """The text and its encoding."""
    if wide := _wide_encoding(head):
        return data.decode(wide, "replace"), wide
    return decode(data)


def _wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32 without a byte order mark, whose zeros make it look binary."""
    if not is_binary(head):
        return None
    import chardet

    encoding = chardet.detect(head)["encoding"] or ""
    if not encoding.startswith(("utf-16", "utf-32")):
        return None
    if is_binary(head.decode(encoding, "replace").encode()):
        return None
    return encoding


def _before_last_character(file: IO[bytes], end: int, head: bytes) -> int:
    """Where to end a text that was cut at `end`. Half a character would make all of it look like another encoding."""
    if marked_encoding(head) not in (None, "utf-8") or _wide_encoding(head):
        return end - end % 4
    file.seek(max(end - 3, 0))
    begun = re.search(rb"[\xc0-\xff][\x80-\xbf]*\Z", file.read(min(end, 3)))
    if begun:
        return end - len(begun[0])
    return end
