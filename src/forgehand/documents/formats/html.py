"""Web pages."""

import codecs
import re

from forgehand.documents.formats.interface import Sink, Source

_PROLOGUE = rb"(?:\s|<\?xml[^>]*>|<!--.*?-->)*+"
_PAGE = re.compile(_PROLOGUE + rb"<(?:!doctype\s+html|html|head|body)[\s>]", re.IGNORECASE | re.DOTALL)
_FRAGMENT = re.compile(_PROLOGUE + rb"<[a-z]", re.IGNORECASE | re.DOTALL)


def kind_of(source: Source) -> str | None:
    # Without its byte order mark and its zeros, markup in UTF-16 reads as ASCII.
    head = source.head.lstrip(codecs.BOM_UTF8 + codecs.BOM_UTF16).replace(b"\0", b"")
    is_named_html = source.name.lower().endswith((".html", ".htm"))
    start = _FRAGMENT if is_named_html else _PAGE
    return "html" if start.match(head) else None


def read(source: Source, kind: str, sink: Sink) -> None:
    from bs4 import UnicodeDammit

    from forgehand.documents.formats.html_text import to_markdown

    data = source.path.read_bytes()
    unmarked_utf16 = {b"<\0": ["utf-16-le"], b"\0<": ["utf-16-be"]}.get(data[:2], [])
    page = UnicodeDammit(data, unmarked_utf16, is_html=True, user_encodings=["utf-8"]).unicode_markup
    text = to_markdown(page or "")
    sink.write(text)
    if not text:
        sink.note("The page has no text outside its scripts and styles.")
