"""PDF, page by page."""

import re
import time
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from forgehand.documents.formats import ocr
from forgehand.documents.formats.interface import Incomplete, Passing, Sink, Source

if TYPE_CHECKING:
    from forgehand.documents.formats.pdf.geometry import Box

MOST_PAGES_NAMED = 20
MOST_UNASKED_OCR_SECONDS = 30  # clients give up on a call after a minute
MOST_STAMP_CHARS = 100  # a scanner may add a date or a page number as real text
_MOST_UNREADABLE = 0.2  # of a page's characters, before OCR reads it instead
_LEAST_OCR_DPI, _MOST_OCR_DPI = 150, 300
_MOST_OCR_PIXELS = 5000  # along the longer side


@dataclass
class _Outcomes:
    """The numbers of the pages about which there is something to say."""

    with_hidden_text: list[int] = field(default_factory=list)
    with_recognised_pictures: list[int] = field(default_factory=list)
    layered: list[int] = field(default_factory=list)
    garbled: list[int] = field(default_factory=list)
    unchecked: list[int] = field(default_factory=list)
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


def opened(path: Path, password: str | None) -> Any:
    import pypdfium2

    try:
        return pypdfium2.PdfDocument(path)  # a PDF that needs no password refuses that of its archive
    except pypdfium2.PdfiumError:
        if not password:
            raise
    return pypdfium2.PdfDocument(path, password)


def read(source: Source, kind: str, sink: Sink) -> None:
    import pypdfium2

    from forgehand.documents.formats.pdf import annotations

    try:
        document = opened(source.path, source.password)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise source.locked("the PDF") from None
        raise
    with closing(document):
        if document.get_formtype() == pypdfium2.raw.FORMTYPE_XFA_FULL:
            sink.note("The PDF is an XFA form, whose fields cannot be read. Ask for a copy printed to PDF.", gap=True)
        document.init_forms()
        damaged = _write_pages(document, source, sink)
        for index in range(document.count_attachments()):
            annotations.attach_file(document.get_attachment(index), sink)
    if damaged:
        raise Incomplete(f"Damaged pages were left out: {_named(damaged)}.")


def _write_pages(document: Any, source: Source, sink: Sink) -> list[int]:
    """Returns the numbers of the damaged pages."""
    import pypdfium2

    reader = _Reader(source, sink)
    outcomes = reader.outcomes
    for number in range(1, len(document) + 1):
        try:
            with closing(document[number - 1]) as page:
                text = reader.text_of(page, number)
        except pypdfium2.PdfiumError:
            outcomes.damaged.append(number)
            continue
        if text:
            heading = f"page {number}"
            sink.mark(heading)
            if number in outcomes.recognised:
                heading += ", by OCR"
            sink.write(f"[{heading}]\n{text}\n\n")
    _write_notes(outcomes, len(document), sink, can_ocr=reader.can_ocr)
    return outcomes.damaged


class _Reader:
    def __init__(self, source: Source, sink: Sink) -> None:
        self._source, self._sink = source, sink
        self._started = time.monotonic()
        self.can_ocr = ocr.is_installed()
        self.outcomes = _Outcomes()

    def text_of(self, page: Any, number: int) -> str:
        from forgehand.documents.formats.pdf import annotations
        from forgehand.documents.formats.pdf.page_text import page_text

        outcomes = self.outcomes
        found = page_text(page, partial(self._picture, page, number))
        for pages, applies in (
            (outcomes.with_hidden_text, found.has_hidden_text),
            (outcomes.layered, found.is_layer_of_scan),
            (outcomes.unchecked, found.is_unchecked),
            (outcomes.blank, found.is_blank),
        ):
            pages += [number] * applies
        text = found.text
        is_scan = not found.characters or (found.characters <= MOST_STAMP_CHARS and found.pictured > 0.5)
        if found.drawn_unreadable > _MOST_UNREADABLE * found.characters and (seen := self._recognised(page, number)):
            text = seen
        elif found.unreadable:
            outcomes.garbled.append(number)
        elif is_scan and not (found.is_blank or found.is_layer_of_scan or (self._source.ocr and text)):
            if seen := self._recognised(page, number):
                text = f"{text}\n{seen}".strip()
            elif number not in outcomes.postponed:
                outcomes.unread.append(number)
        added = annotations.lines_of(page, text, self._sink, with_fields=not found.text or text != found.text)
        return "\n".join([text, *added]).strip("\n")

    def _picture(self, page: Any, number: int, box: "Box") -> str:
        if self._source.ocr and self.can_ocr and (seen := self._seen(page, box)):
            self.outcomes.with_recognised_pictures.append(number)
            return f"[picture, by OCR]\n{seen}\n[end of picture]"
        return f"[picture: page={number} shows it]"

    def _recognised(self, page: Any, number: int) -> str:
        if not self.can_ocr:
            return ""
        if not self._source.ocr and time.monotonic() - self._started > MOST_UNASKED_OCR_SECONDS:
            self.outcomes.postponed.append(number)
            return ""
        if seen := self._seen(page):
            self.outcomes.recognised.append(number)
        return seen

    def _seen(self, page: Any, box: "Box | None" = None) -> str:
        """What OCR reads on the page, or in that part of it."""
        from pypdfium2.raw import FPDF_PAGEOBJ_IMAGE

        # Blowing a scan up far beyond its own resolution only blurs it.
        resolutions = (picture.get_metadata().horizontal_dpi for picture in page.get_objects([FPDF_PAGEOBJ_IMAGE]))
        dpi = min(max(max(resolutions, default=_MOST_OCR_DPI), _LEAST_OCR_DPI), _MOST_OCR_DPI)
        bitmap = page.render(scale=min(dpi / 72, _MOST_OCR_PIXELS / max(page.get_size())), grayscale=True)
        picture = bitmap.to_pil()
        if box:
            corners = [bitmap.get_posconv(page).to_bitmap(*corner) for corner in (box[:2], box[2:])]
            (left, right), (top, bottom) = map(sorted, zip(*corners, strict=True))
            picture = picture.crop((left, top, right, bottom))
        try:
            return ocr.recognise(picture, self._source.ocr_languages)
        except Passing as failure:  # the pages that have text must still be read
            self._sink.note(str(failure), passing=True)
            return ""


def _write_notes(outcomes: _Outcomes, page_count: int, sink: Sink, *, can_ocr: bool) -> None:
    advice = "OCR gave no text there." if can_ocr else ocr.NOT_INSTALLED
    for numbers, note in (
        (outcomes.recognised, f"{ocr.CAVEAT}: {{}}."),
        (outcomes.with_recognised_pictures, f"{ocr.CAVEAT}: the pictures on {{}}."),
        (outcomes.unread, f"No text layer on {{}}: it may be a scan. {advice} Set `page` to see one as an image."),
        (outcomes.postponed, "No text layer on {}, and OCR is slow. Set `ocr` to read them all."),
        (
            outcomes.garbled,
            "A font on {} does not say which letters it draws, so they are \ufffd. Set `page` to see them.",
        ),
        (
            outcomes.layered,
            "The text of {} is an unseen layer on a picture, and may differ from it. `page` shows that.",
        ),
    ):
        if numbers:
            sink.note(note.format(_pages(numbers)), gap=True)
    for numbers, note in (
        (outcomes.with_hidden_text, "Text that is covered or otherwise not shown is left out on {}."),
        (outcomes.unchecked, "There is too much drawn on {} to tell whether all of its text shows."),
    ):
        if numbers:
            sink.note(note.format(_pages(numbers)))
    if len(outcomes.blank) == page_count:
        sink.note("Its pages are blank.")


def _pages(numbers: list[int]) -> str:
    numbers = list(dict.fromkeys(numbers))
    noun = "page" if len(numbers) == 1 else "pages"
    return f"{noun} {_named(numbers)}"


def _named(pages: list[int]) -> str:
    text = ", ".join(map(str, pages[:MOST_PAGES_NAMED]))
    if len(pages) > MOST_PAGES_NAMED:
        text += f" and {len(pages) - MOST_PAGES_NAMED} more"
    return text
