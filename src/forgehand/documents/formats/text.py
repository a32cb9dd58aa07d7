"""Plain text, in any encoding."""

import io
import re
from collections.abc import Iterator
from typing import IO

from forgehand.core.encoding import decode, is_binary, marked_encoding, without_terminal_codes
from forgehand.documents.formats.binary import media_type
from forgehand.documents.formats.interface import BLOCK_BYTES, HEAD_BYTES, Incomplete, Sink, Source
from forgehand.snapshot.limits import MEGABYTE

_MEMORY_PER_BYTE = 8  # the bytes, a string of up to four times their size, and the copy made as it widens
# A crash, or a rotation under a running program, leaves a run of zero bytes in a log.
_SHORTEST_GAP = b"\0" * 4
_GAP = re.compile(_SHORTEST_GAP + b"+")
_WIDE_GAP = re.compile(_SHORTEST_GAP * 2 + b"+")  # UTF-32 has shorter runs by itself
_MOST_GAPS = 32  # in a file's head. A table of numbers has more
_BETWEEN_CODES = re.compile(r"\n|\x1b\[")


def kind_of(source: Source) -> str | None:
    if not is_binary(source.head) or _wide_encoding(source.head):
        return "text"
    if not 0 < len(_GAP.findall(source.head)) <= _MOST_GAPS or media_type(source):
        return None
    head = _head_without_gaps(source)
    if _wide_encoding(head):
        return "text"
    words = re.sub(b"\0+", b"", head, count=_MOST_GAPS)
    return "text" if len(words.split()) > 1 and not is_binary(words) else None


def read(source: Source, kind: str, sink: Sink) -> None:
    if not source.head:
        sink.note("The file is empty.")
        return
    head = _head_without_gaps(source)
    size = source.path.stat().st_size
    most = source.limits.memory_mb * MEGABYTE // _MEMORY_PER_BYTE
    with source.path.open("rb") as file:
        if source.cut or size > most:
            size = _before_last_character(file, min(size, most), head)
            file.seek(0)
        text, encoding = _decoded(file.read(size), head, sink)
    if encoding not in ("utf-8", "ascii"):
        sink.note(f"Decoded from {encoding}.")
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    for block in _blocks(text):
        plain = without_terminal_codes(block)
        if len(plain) < len(block):
            sink.note("Terminal colour and control codes are left out.")
        sink.write(line_ends.decode(plain))
    sink.write(line_ends.decode("", final=True))
    if source.path.stat().st_size > most:
        raise Incomplete(source.limits.reached("memory_mb"))


def _head_without_gaps(source: Source) -> bytes:
    """The first bytes that are in no gap. Up to three zeros of each stay, to keep wide characters in step."""
    head = b""
    with source.path.open("rb") as file:
        while len(head) < HEAD_BYTES and (block := file.read(HEAD_BYTES)):
            head += _WIDE_GAP.sub(lambda gap: bytes(len(gap[0]) % 4), block)
    return head[:HEAD_BYTES]


def _decoded(data: bytes, head: bytes, sink: Sink) -> tuple[str, str]:
    """The text and its encoding."""
    if wide := _wide_encoding(head):
        text, encoding = data.decode(wide, "replace"), wide
    elif marked_encoding(head) not in (None, "utf-8"):
        text, encoding = decode(data)
    else:
        # ISO-2022-JP passes for ASCII, and its escapes for a terminal's.
        return decode(_without_gaps(data, sink), "iso-2022-jp" if b"\x1b$B" in head else None)
    if _SHORTEST_GAP.decode() in text:
        text = _without_gaps(text.encode(), sink).decode()
    return text, encoding


def _without_gaps(data: bytes, sink: Sink) -> bytes:
    def line_break(gap: re.Match[bytes]) -> bytes:
        is_within_line = gap.start() > 0 and gap.end() < len(data) and data[gap.start() - 1] not in b"\r\n"
        return b"\n" if is_within_line else b""

    if b"\0" not in data:  # much faster than the search
        return data
    closed, gaps = _GAP.subn(line_break, data)
    if gaps:
        sink.note(f"Runs of zero bytes, as a crash leaves them in a log, are left out: {gaps}.")
    return closed


def _blocks(text: str) -> Iterator[str]:
    """Pieces that do not end inside a terminal's code."""
    start = 0
    while start < len(text):
        end = start + BLOCK_BYTES
        if border := _BETWEEN_CODES.search(text, end, end + BLOCK_BYTES):
            end = border.start()
        yield text[start:end]
        start = end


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
