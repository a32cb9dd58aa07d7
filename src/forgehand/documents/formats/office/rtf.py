"""Rich Text Format."""

import io
import re

from forgehand.documents.formats import embedded
from forgehand.documents.formats.interface import DELETIONS, Incomplete, Sink, Source, damaged
from forgehand.documents.formats.markdown import unescaped
from forgehand.documents.formats.office import rtf_runs, word_art
from forgehand.documents.formats.office.word import form_fields

# The library skips headers, footers and comments. Without their keyword they are groups of ordinary text.
_MARGIN = re.compile(rb"(?<!\\)\{\\(?:header|footer)[lrf]?(?![a-z]) ?")
_COMMENT = re.compile(rb"(?<!\\)\{\\\*\\annotation(?![a-z]) ?")
_OBJECT = re.compile(rb"\\objdata(?![a-z])([0-9a-fA-F\s]+)")
_PICTURE = re.compile(rb"\\(png|jpeg)blip(?:\\[a-z]+-?\d*|\s|\{[^{}]*\})*+([0-9a-fA-F\s]+)")
_HOLDS_ITS_DATA = b"\2\0\0\0"  # as opposed to a link


def kind_of(source: Source) -> str | None:
    start = source.head.removeprefix(b"\xef\xbb\xbf").lstrip()
    return "rtf" if start.startswith(b"{\\rtf") else None


def read(source: Source, kind: str, sink: Sink) -> None:
    data = source.path.read_bytes()
    text = to_markdown(data, sink)
    sink.write(text)
    pictures = _PICTURE.findall(data)
    if embedded.wants_pictures(len(pictures), sink, ocr=source.ocr, has_text=bool(text.strip())):
        for number, (suffix, digits) in enumerate(pictures, 1):
            embedded.attach(f"image{number}.{suffix.decode()}", _bytes_of(digits), sink)
    for number, found in enumerate(_OBJECT.finditer(data), 1):
        _attach_object(f"object{number}", _bytes_of(found[1]), sink)
    if not data.rstrip(b"\0\r\n\t ").endswith(b"}"):
        raise Incomplete(damaged("its end is missing"))


def to_markdown(data: bytes, sink: Sink) -> str:
    import anydoc

    data = data[data.find(b"{") :]
    data = form_fields.in_rtf(data)
    data = word_art.shown_in_rtf(data)
    data = _MARGIN.sub(b"{", data)
    data = _COMMENT.sub(b"{ Comment: ", data)
    data, has_deletions = rtf_runs.prepared(data)
    if has_deletions:
        sink.note(DELETIONS)
    return rtf_runs.finished(unescaped(anydoc.to_markdown_bytes(data, "rtf")))


def _bytes_of(digits: bytes) -> bytes:
    joined = b"".join(digits.split())
    return bytes.fromhex(joined[: len(joined) // 2 * 2].decode())


def _attach_object(name: str, data: bytes, sink: Sink) -> None:
    """After a header come its class, topic, item and content, each with its length before it."""
    fields = io.BytesIO(data[8:])
    kind, _topic, _item, content = (_read_field(fields) for _ in range(4))
    if data[4:8] != _HOLDS_ITS_DATA or not content:
        sink.note("An object is only a link to a file elsewhere. What it shows is left out.")
    elif kind.lower().startswith(b"package"):
        embedded.attach(*embedded.unpackaged(content, name), sink)
    else:
        embedded.attach(name, content, sink)


def _read_field(fields: io.BytesIO) -> bytes:
    length = int.from_bytes(fields.read(4), "little")
    return fields.read(length)
