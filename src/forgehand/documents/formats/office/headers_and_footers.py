"""The headers and footers of a document, and those of sheets, which the library leaves out."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from typing import IO

from forgehand.documents.formats.interface import Sink

_CHUNK_BYTES = 1 << 20
_SHEET_MARGIN = re.compile(rb"<(?:\w+:)?(?:odd|even|first)(?:Header|Footer)\b[^<>]*>([^<]+)")
_PRINT_CODE = re.compile(r'&(&)|&(?:"[^"]*"|K\w{6}|\d+|[A-Z])')  # fonts, colours, positions, the page number


def write(texts: Iterable[str], sink: Sink, title: str = "headers and footers") -> None:
    """Writes the texts that are outside the body as a last section, without duplicates."""
    distinct = dict.fromkeys(text for text in texts if text)
    if distinct:
        sink.mark(title)
        sink.write(f"\n\n[{title}]\n" + "\n".join(distinct))


def missing_from(markdown: str, package: zipfile.ZipFile) -> Iterator[str]:
    for name in package.namelist():
        if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
            continue
        with package.open(name) as part:
            for text in _of_sheet(part):
                if text not in markdown:
                    yield text


def _of_sheet(part: IO[bytes]) -> Iterator[str]:
    from html import unescape

    tail = b""  # they follow the cells, which may be far too many to parse a second time
    while chunk := part.read(_CHUNK_BYTES):
        tail = tail[-_CHUNK_BYTES:] + chunk
    for margin in _SHEET_MARGIN.findall(tail.rpartition(b"sheetData>")[2]):
        text = unescape(margin.decode(errors="replace"))
        text = _PRINT_CODE.sub(lambda code: code[1] or " ", text)
        yield " ".join(text.split())
