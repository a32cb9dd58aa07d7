"""Word, Excel and PowerPoint files, of today and of Office 97, as Markdown."""

import re
import zipfile
from typing import TYPE_CHECKING, cast

from forgehand.documents.formats import embedded
from forgehand.documents.formats.interface import CONTROLS, Incomplete, Sink, Source
from forgehand.documents.formats.markdown import unescaped
from forgehand.documents.formats.office import headers_and_footers, office97, powerpoint
from forgehand.documents.formats.office.package import mended, parts, rewritten, with_plain_numbers
from forgehand.documents.formats.office.sheets import reading as sheets
from forgehand.documents.formats.office.word import docx, form_fields
from forgehand.documents.formats.scripts import from_tags

if TYPE_CHECKING:
    from office_oxide._native import FormatName

PASSWORD = "The document is protected by a password. Ask for a copy without one."
_MAIN_PART = re.compile(r"word/document\d*\.xml|xl/workbook\.xml|ppt/presentation\.xml")
_KINDS = {"word": "docx", "xl": "xlsx", "ppt": "pptx"}
_MAIN_STREAMS = {
    "encryptedpackage": "encrypted",
    "worddocument": "doc",
    "workbook": "xls",
    "book": "xls",
    "powerpoint document": "ppt",
}


def kind_of(source: Source) -> str | None:
    names = embedded.package_names(source)
    if "[Content_Types].xml" in names:
        if "xl/workbook.bin" in names:
            return "xlsb"
        for name in names:
            if _MAIN_PART.fullmatch(name):
                return _KINDS[name.partition("/")[0]]
    streams = embedded.stream_names(source)
    for stream, kind in _MAIN_STREAMS.items():
        if stream in streams:
            return kind
    return None


def read(source: Source, kind: str, sink: Sink) -> None:
    if kind == "encrypted":
        raise Incomplete(PASSWORD)
    if kind in sheets.KINDS:
        sheets.read(source, kind, sink)
        return
    is_packed = kind in _KINDS.values()
    if is_packed:
        data = _mended(source, kind, sink)
    else:
        data = source.path.read_bytes()
    if kind == "doc":
        data, fields = form_fields.in_doc(data, sink)
        markdown, titles = _convert(data, kind)
        markdown = form_fields.filled_in(markdown, fields)
    else:
        markdown, titles = _convert(data, kind)
    if kind in ("pptx", "ppt"):
        _write_slides(markdown, titles, sink)
    else:
        sink.write(_plain(markdown))
    if is_packed:
        _add_rest(source, markdown, sink)
    else:
        office97.add_rest(source, kind, markdown, sink)


def _add_rest(source: Source, markdown: str, sink: Sink) -> None:
    """Adds what the library does not read in a DOCX, XLSX or PPTX."""
    with zipfile.ZipFile(source.path) as package:
        headers_and_footers.write(headers_and_footers.missing_from(markdown, package), sink)
        if parts(package, r"\w+/(activeX|ctrlProps)/.+"):
            sink.note(CONTROLS)
        embedded.attach_pictures(package, sink, ocr=source.ocr, has_text=bool(markdown.strip()))
        for entry in package.infolist():
            if "/embeddings/" in entry.filename and not entry.is_dir():
                embedded.attach_entry(package, entry, sink)


def _mended(source: Source, kind: str, sink: Sink) -> bytes:
    mend = {"docx": docx.mend, "pptx": powerpoint.mend}[kind]
    with zipfile.ZipFile(source.path) as package:
        changed = mend(package, sink) | mended(package, r"\w+/charts/chart\d*\.xml", with_plain_numbers)
        if changed:
            return rewritten(package, changed)
    return source.path.read_bytes()


def _plain(markdown: str) -> str:
    return unescaped(from_tags(markdown))


def _convert(data: bytes, kind: str) -> tuple[str, list[str | None]]:
    """The Markdown, and the title of each slide."""
    from office_oxide import Document, OfficeOxideError

    try:
        with Document.from_bytes(data, cast("FormatName", kind)) as document:
            markdown = document.to_markdown()
            slides = []
            if kind in ("pptx", "ppt"):
                slides = document.to_ir()["sections"]
    except OfficeOxideError as error:
        if re.search("encrypt|password", str(error), re.IGNORECASE):
            raise Incomplete(PASSWORD) from None
        raise
    return markdown, [slide.get("title") for slide in slides]


def _write_slides(markdown: str, titles: list[str | None], sink: Sink) -> None:
    """The library heads each slide with its title, or its number if it has none. This numbers them all."""
    written = 0
    for number, title in enumerate(titles, 1):
        words = r"\s+".join(map(re.escape, (title or "").split()))
        heading = re.compile(rf"(?:\A|(?<=\n\n))## \s*(?:({words})|Slide {number})[^\S\n]*$", re.MULTILINE)
        if found := heading.search(markdown, written):
            sink.write(_plain(markdown[written : found.start()]))
            sink.mark(f"slide {number}")
            label = f"Slide {number}"
            if found[1] and found[1] != label:
                label += f": {found[1]}"
            sink.write(f"## {label}")
            written = found.end()
    sink.write(_plain(markdown[written:]))
