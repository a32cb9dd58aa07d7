"""Plain text, in any encoding."""

import codecs

from forgehand.documents.decoding import decode
from forgehand.documents.formats.binary import media_type
from forgehand.documents.formats.interface import Sink, Source

_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
# Tabs, line ends and the escapes of a coloured log are at home in text.
_CONTROLS = bytes(set(range(32)) - set(b"\a\b\t\n\v\f\r\x1a\x1b"))
_MOST_CONTROLS = 0.02  # compressed or random bytes have about 0.09


def kind_of(source: Source) -> str | None:
    head = source.head
    controls = len(head) - len(head.translate(None, _CONTROLS))
    if not controls or head.startswith(_BYTE_ORDER_MARKS):
        return "text"
    return "text" if controls <= len(head) * _MOST_CONTROLS and not media_type(source) else None


def read(source: Source, kind: str, sink: Sink) -> None:
    text, encoding = decode(source.path.read_bytes()) if source.head else ("", "utf-8")
    if not text:
        sink.note("The file is empty.")
    elif encoding not in ("utf-8", "ascii"):
        sink.note(f"Decoded from {encoding}.")
    sink.write(text)
