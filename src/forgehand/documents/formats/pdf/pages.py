"""PDF, page by page."""

import math
import re
import time
from contextlib import closing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from forgehand.documents.formats import ocr
from forgehand.documents.formats.interface import Incomplete, Passing, Sink, Source

if TYPE_CHECKING:
    from forgehand.documents.formats.pdf.tables import TableFinder

MOST_PAGES_NAMED = 20
MOST_UNASKED_OCR_SECONDS = 30  # clients give up on a call after a minute
MOST_STAMP_CHARS = 100  # a scanner may add a date or a page number as real text
_LEAST_OCR_DPI, _MOST_OCR_DPI = 150, 300
_MOST_OCR_PIXELS = 5000  # along the longer side


@dataclass
class _Outcomes:
    """The numbers of the pages that had no text layer to read."""

    recognised: list[int] = field(default_factory=list)
    unread: list[int] = field(default_factory=list)
    postponed: list[int] = field(default_factory=list)  # there was no time left for OCR
    blank: list[int] = field(default_factory=list)
    damaged: list[int] = field(default_factory=list)


def kind_of(source: Source) -> str | None:
    """Readers allow a kilobyte before the header, and web servers do put things there.

    But a text file may merely quote the header.
    """
    header = re.search(rb"%PDF-\d", source.head[:1032])
    if not header:
        return None
    before = source.head[: header.start()].removeprefix(b"\xef\xbb\xbf")
    if not before.strip() or _ends_as_pdf(source):
        return "pdf"
    return None


def _ends_as_pdf(source: Source) -> bool:
    with source.path.open("rb") as file:
        file.seek(max(source.path.stat().st_size - 1024, 0))
        is_wrapper = source.head.startswith((b"PK", b"\xd0\xcf", b"{\\rtf")) or b"MIME-Version" in source.head
        return not is_wrapper and bool(re.search(rb"startxref\s+\d+\s+%%EOF", file.read()))


def read(source: Source, kind: str, sink: Sink) -> None:
    import pypdfium2

    from forgehand.documents.formats.pdf import annotations

    try:
        document = pypdfium2.PdfDocument(source.path, source.password)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise source.locked("the PDF") from None
        raise
    with closing(document):
        if document.get_formtype() == pypdfium2.raw.FORMTYPE_XFA_FULL:
            sink.note("The PDF is an XFA form, whose fields cannot be read. Ask for a copy printed to PDF.")
        document.init_forms()
        damaged = _write_pages(document, source, sink)
        for index in range(document.count_attachments()):
            annotations.attach_file(document.get_attachment(index), sink)
    if damaged:
        raise Incomplete(f"Damaged pages were left out: {_named(damaged)}.")


def _write_pages(document: Any, source: Source, sink: Sink) -> list[int]:
    """Returns the numbers of the damaged pages."""
    import pypdfium2

    from forgehand.documents.formats.pdf import annotations
    from forgehand.documents.formats.pdf.tables import TableFinder

    finder = TableFinder(source.path)
    can_ocr = ocr.is_installed()
    started = time.monotonic()
    outcomes = _Outcomes()

    def with_ocr(page: Any, number: int, text: str) -> str:
        has_time = source.ocr or time.monotonic() - started < MOST_UNASKED_OCR_SECONDS
        if not next(page.get_objects(), None):
            outcomes.blank.append(number)
            return text
        if can_ocr and not has_time:
            outcomes.postponed.append(number)
            return text
        seen = _recognise(page, source.ocr_languages, sink) if can_ocr else ""
        if not seen:
            outcomes.unread.append(number)
            return text
        outcomes.recognised.append(number)
        if text in seen:
            return seen
        return f"{text}\n{seen}"

    for number in range(1, len(document) + 1):
        try:
            with closing(document[number - 1]) as page:
                text = _text_of(page, number, finder, sink)
                if not text or (len(text) <= MOST_STAMP_CHARS and _is_mostly_picture(page)):
                    text = with_ocr(page, number, text)
                text = "\n".join([text, *annotations.lines_of(page, text, sink)]).strip()
        except pypdfium2.PdfiumError:
            outcomes.damaged.append(number)
            continue
        if text:
            heading = f"page {number}"
            sink.mark(heading)
            if number in outcomes.recognised:
                heading += ", by OCR"
            sink.write(f"[{heading}]\n{text}\n\n")
    _write_notes(outcomes, len(document), sink, can_ocr=can_ocr)
    return outcomes.damaged


def _write_notes(outcomes: _Outcomes, page_count: int, sink: Sink, *, can_ocr: bool) -> None:
    if outcomes.recognised:
        sink.note(f"{ocr.CAVEAT}: {_pages(outcomes.recognised)}.")
    if outcomes.unread:
        pages = _pages(outcomes.unread)
        advice = "OCR gave no text there." if can_ocr else ocr.NOT_INSTALLED
        sink.note(f"No text layer on {pages}: it may be a scan. {advice} Set `page` to see one as an image.")
    if outcomes.postponed:
        sink.note(f"No text layer on {_pages(outcomes.postponed)}, and OCR is slow. Set `ocr` to read them all.")
    if len(outcomes.blank) == page_count:
        sink.note("Its pages are blank.")


def _text_of(page: Any, number: int, finder: "TableFinder", sink: Sink) -> str:
    from forgehand.documents.formats.pdf.layout import page_text
    from forgehand.documents.formats.pdf.words import PageText, mark_struck

    text = PageText(page)
    words = text.words()
    if not words:
        return ""
    paths = text.paths()
    mark_struck(words, paths)
    try:
        tables = finder.tables(page, number, text, words, has_lines=bool(paths))
    except MemoryError:
        raise
    except Exception:  # those libraries' parsers may reject what PDFium reads
        sink.note("Tables could not be looked for on every page, so some may stand as loose words.")
        tables = []
    return page_text(words, tables)


def _pictures(page: Any) -> list[Any]:
    from pypdfium2.raw import FPDF_PAGEOBJ_IMAGE

    return list(page.get_objects([FPDF_PAGEOBJ_IMAGE]))


def _is_mostly_picture(page: Any) -> bool:
    bounds = (picture.get_bounds() for picture in _pictures(page))
    covered: float = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
    return covered > math.prod(page.get_size()) / 2


def _recognise(page: Any, languages: str, sink: Sink) -> str:
    # Blowing a scan up far beyond its own resolution only blurs it.
    dpi = max((picture.get_metadata().horizontal_dpi for picture in _pictures(page)), default=_MOST_OCR_DPI)
    scale = min(max(dpi, _LEAST_OCR_DPI) / 72, _MOST_OCR_DPI / 72, _MOST_OCR_PIXELS / max(page.get_size()))
    try:
        return ocr.recognise(page.render(scale=scale, grayscale=True).to_pil(), languages)
    except Passing as failure:  # the pages that have text must still be read
        sink.note(str(failure), passing=True)
        return ""


def _pages(numbers: list[int]) -> str:
    noun = "page" if len(numbers) == 1 else "pages"
    return f"{noun} {_named(numbers)}"


def _named(pages: list[int]) -> str:
    text = ", ".join(map(str, pages[:MOST_PAGES_NAMED]))
    if len(pages) > MOST_PAGES_NAMED:
        text += f" and {len(pages) - MOST_PAGES_NAMED} more"
    return text
