"""PDF, page by page."""

import re
from contextlib import closing
from typing import Any

from forgehand.documents.formats.interface import Incomplete, Sink, Source

MOST_PAGES_NAMED = 20


def kind_of(source: Source) -> str | None:
    return "pdf" if re.match(rb"(\xef\xbb\xbf)?\s*%PDF-\d", source.head) else None


def read(source: Source, kind: str, sink: Sink) -> None:
    import pypdfium2

    try:
        document = pypdfium2.PdfDocument(source.path)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise Incomplete("The PDF is protected by a password. Ask for a copy without one.") from None
        raise
    blank, damaged = [], []
    with closing(document):
        pages = len(document)
        for number in range(1, pages + 1):
            try:
                text = _text_of(document[number - 1])
            except pypdfium2.PdfiumError:
                damaged.append(number)
                continue
            if text:
                sink.mark(f"page {number}")
                sink.write(f"[page {number}]\n{text}\n\n")
            else:
                blank.append(number)
    if len(blank) == pages:
        sink.note("No page has text: it is probably a scan. View it at its local path.")
    elif blank:
        sink.note(f"Pages with no text, which may be scans: {_named(blank)}.")
    if damaged:
        raise Incomplete(f"Damaged pages were left out: {_named(damaged)}.")


def _text_of(page: Any) -> str:
    with closing(page):
        text: str = page.get_textpage().get_text_range()
    # PDFium puts U+FFFE where a hyphen broke a word.
    return text.replace("\ufffe", "").replace("\r\n", "\n").strip()


def _named(pages: list[int]) -> str:
    others = len(pages) - MOST_PAGES_NAMED
    return ", ".join(map(str, pages[:MOST_PAGES_NAMED])) + (f" and {others} more" if others > 0 else "")
