"""Rich Text Format."""

import re

from forgehand.documents.formats.interface import Incomplete, Sink, Source, damaged
from forgehand.documents.formats.markdown import unescaped

# The library skips headers, footers and comments. Without their keyword they are groups of ordinary text.
_MARGIN = re.compile(rb"(?<!\\)\{\\(?:header|footer)[lrf]?(?![a-z]) ?")
_COMMENT = re.compile(rb"(?<!\\)\{\\\*\\annotation(?![a-z]) ?")
# It also keeps deleted tracked changes, which last until the group ends or the formatting is reset.
_DELETED = re.compile(rb"(\\\\)|\\deleted1?(?![a-z0-9])(?:[^{}\\]|\\(?!plain|deleted0).)*+", re.DOTALL)


def kind_of(source: Source) -> str | None:
    return "rtf" if source.head.startswith(b"{\\rtf") else None


def read(source: Source, kind: str, sink: Sink) -> None:
    import anydoc

    data = _COMMENT.sub(b"{ Comment: ", _MARGIN.sub(b"{", _DELETED.sub(rb"\1", source.path.read_bytes())))
    sink.write(text := unescaped(anydoc.to_markdown_bytes(data, "rtf")))
    if not text.strip():
        sink.note("The document has no text.")
    if not data.rstrip(b"\0\r\n\t ").endswith(b"}"):
        raise Incomplete(damaged("its end is missing"))
