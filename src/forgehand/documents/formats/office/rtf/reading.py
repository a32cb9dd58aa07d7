"""An RTF as Markdown, with its pictures and the files embedded in it."""

import io

from forgehand.documents.formats import embedded
from forgehand.documents.formats.interface import Incomplete, Sink, Source, damaged
from forgehand.documents.formats.office import blocks, headers_and_footers
from forgehand.documents.formats.office.rtf import groups
from forgehand.documents.formats.office.rtf.fonts import Fonts, with_pairs_joined
from forgehand.documents.formats.office.rtf.stories import Document
from forgehand.documents.formats.office.rtf.wrapped_html import unwrapped

_HOLDS_ITS_DATA = b"\2\0\0\0"  # as opposed to a link


def kind_of(source: Source) -> str | None:
    start = source.head.removeprefix(b"\xef\xbb\xbf").lstrip()
    return "rtf" if start.startswith(b"{\\rtf") else None


def read(source: Source, kind: str, sink: Sink) -> None:
    data = source.path.read_bytes()
    body, document = _convert(data, sink)
    sink.write(body)
    headers_and_footers.write(map(with_pairs_joined, document.margins), sink)
    if embedded.wants_pictures(len(document.pictures), sink, ocr=source.ocr, has_text=document.has_text):
        for name, picture in document.pictures:
            embedded.attach(name, picture.data(), sink)
    _attach_objects(document, sink)
    if not data.rstrip(b"\0\r\n\t ").endswith(b"}"):
        raise Incomplete(damaged("its end is missing"))


def to_markdown(data: bytes, sink: Sink) -> str:
    """For the body of a mail."""
    body, document = _convert(data, sink)
    _attach_objects(document, sink)
    return body


def _convert(data: bytes, sink: Sink) -> tuple[str, Document]:
    root = groups.parse(data)
    fonts = Fonts(root)
    document = Document(root, fonts, sink)
    if root.words().get("fromhtml"):
        from forgehand.documents.formats import html_text

        body = html_text.to_markdown(with_pairs_joined("".join(unwrapped(root, fonts))))
        document.has_text = bool(body)
        return body, document
    content = document.story(root)
    for notes in document.notes.values():
        content += notes
    return with_pairs_joined(blocks.joined(content)), document


def _attach_objects(document: Document, sink: Sink) -> None:
    """After an object's header come its class, topic, item and content, each with its length before it."""
    for name, stored in document.objects:
        data = stored.data()
        fields = io.BytesIO(data[8:])
        kind, _topic, _item, content = (_read_field(fields) for _ in range(4))
        if data[4:8] != _HOLDS_ITS_DATA or not content:
            sink.note("An object is only a link to a file elsewhere, which is left out.")
        elif kind.lower().startswith(b"package"):
            embedded.attach(*embedded.unpackaged(content, name), sink)
        else:
            embedded.attach(name, content, sink)


def _read_field(fields: io.BytesIO) -> bytes:
    length = int.from_bytes(fields.read(4), "little")
    return fields.read(length)
