"""PDF, page by page."""

import math
import re
from contextlib import closing
from typing import Any

from forgehand.documents.formats import ocr
from forgehand.documents.formats.interface import Incomplete, Sink, Source

MOST_PAGES_NAMED = 20
MOST_STAMP_CHARS = 100  # a scanner may add a date or a page number as real text
_LEAST_OCR_DPI, _MOST_OCR_DPI = 150, 300
_MOST_OCR_PIXELS = 5000  # along the longer side


def kind_of(source: Source) -> str | None:
    return "pdf" if re.match(rb"(\xef\xbb\xbf)?\s*%PDF-\d", source.head) else None


def read(source: Source, kind: str, sink: Sink) -> None:
    import pypdfium2

    from forgehand.documents.formats import pdf_annotations

    try:
        document = pypdfium2.PdfDocument(source.path)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise Incomplete("The PDF is protected by a password. Ask for a copy without one.") from None
        raise
    with closing(document):
        if document.get_formtype() == pypdfium2.raw.FORMTYPE_XFA_FULL:
            sink.note("The PDF is an XFA form, whose fields cannot be read. Ask for a copy printed to PDF.")
        document.init_forms()
        damaged = _write_pages(document, source, sink)
        for index in range(document.count_attachments()):
            pdf_annotations.attach_file(document.get_attachment(index), sink)
    if damaged:
        raise Incomplete(f"Damaged pages were left out: {_named(damaged)}.")


def _write_pages(document: Any, source: Source, sink: Sink) -> list[int]:
    """Returns the numbers of the damaged pages."""
    import pypdfium2

    from forgehand.documents.formats import pdf_annotations

    use_ocr = source.ocr and ocr.is_installed()
    unread, recognised, damaged = [], [], []
    for number in range(1, len(document) + 1):
        try:
            with closing(document[number - 1]) as page:
                text = _text_of(page)
                if not text or (len(text) <= MOST_STAMP_CHARS and _is_mostly_picture(page)):
                    if use_ocr and (seen := _recognise(page)):
                        text = seen if text in seen else f"{text}\n{seen}"
                        recognised.append(number)
                    else:
                        unread.append(number)
                text = "\n".join([text, *pdf_annotations.lines_of(page, text, sink)]).strip()
        except pypdfium2.PdfiumError:
            damaged.append(number)
            continue
        if text:
            sink.mark(f"page {number}")
            sink.write(f"[page {number}]\n{text}\n\n")
    if recognised:
        sink.note(f"{ocr.CAVEAT}: {_pages(recognised)}.")
    if unread:
        advice = "OCR found no text there." if use_ocr else ocr.NOT_INSTALLED if source.ocr else "Set `ocr` to read it."
        sink.note(f"No text layer on {_pages(unread)}: it may be a scan. {advice} Set `page` to see one as an image.")
    return damaged


def _text_of(page: Any) -> str:
    text: str = page.get_textpage().get_text_range()
    # PDFium puts U+FFFE where a hyphen broke a word.
    return text.replace("\ufffe", "").replace("\r\n", "\n").strip()


def _pictures(page: Any) -> list[Any]:
    from pypdfium2.raw import FPDF_PAGEOBJ_IMAGE

    return list(page.get_objects([FPDF_PAGEOBJ_IMAGE]))


def _is_mostly_picture(page: Any) -> bool:
    bounds = (picture.get_bounds() for picture in _pictures(page))
    covered: float = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
    return covered > math.prod(page.get_size()) / 2


def _recognise(page: Any) -> str:
    # Blowing a scan up far beyond its own resolution only blurs it.
    dpi = max((picture.get_metadata().horizontal_dpi for picture in _pictures(page)), default=_MOST_OCR_DPI)
    scale = min(max(dpi, _LEAST_OCR_DPI) / 72, _MOST_OCR_DPI / 72, _MOST_OCR_PIXELS / max(page.get_size()))
    return ocr.recognise(page.render(scale=scale, grayscale=True).to_pil())


def _pages(numbers: list[int]) -> str:
    return f"{'page' if len(numbers) == 1 else 'pages'} {_named(numbers)}"


def _named(pages: list[int]) -> str:
    others = len(pages) - MOST_PAGES_NAMED
    return ", ".join(map(str, pages[:MOST_PAGES_NAMED])) + (f" and {others} more" if others > 0 else "")
