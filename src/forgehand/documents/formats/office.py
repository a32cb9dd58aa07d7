"""Word, Excel and PowerPoint files, as Markdown."""

import re
import zipfile
from typing import TYPE_CHECKING, cast

from forgehand.documents.formats import zip_archive
from forgehand.documents.formats.interface import Sink, Source

if TYPE_CHECKING:
    from office_oxide._native import FormatName

_MAIN_PART = re.compile(r"word/document\d*\.xml|xl/workbook\.xml|ppt/presentation\.xml")
_KINDS = {"word": "docx", "xl": "xlsx", "ppt": "pptx"}


def kind_of(source: Source) -> str | None:
    if not zip_archive.kind_of(source):
        return None
    try:
        with zipfile.ZipFile(source.path) as package:
            names = package.namelist()
    except zipfile.BadZipFile:
        return None
    main = next(filter(None, map(_MAIN_PART.fullmatch, names)), None)
    return _KINDS[main[0].partition("/")[0]] if main and "[Content_Types].xml" in names else None


def read(source: Source, kind: str, sink: Sink) -> None:
    from office_oxide import Document

    with Document.from_bytes(source.path.read_bytes(), cast("FormatName", kind)) as document:
        markdown = document.to_markdown()
        if kind == "pptx":
            _write_slides(markdown, [slide.get("title") for slide in document.to_ir()["sections"]], sink)
        elif kind == "xlsx":
            _write_sheets(markdown, sink)
        else:
            sink.write(markdown)
    if not markdown:
        sink.note("The document has no text. If it holds pictures, open it at its local path.")


def _write_sheets(markdown: str, sink: Sink) -> None:
    # A cell's line breaks are written as <br>, so only a sheet's name starts a line like this.
    for sheet in re.split(r"^(?=## )", markdown, flags=re.MULTILINE):
        if heading := re.match(r"## (.*)", sheet):
            sink.mark(f"sheet {heading[1]}")
        sink.write(sheet)


def _write_slides(markdown: str, titles: list[str | None], sink: Sink) -> None:
    """The library heads each slide with its title, or its number if it has none. This numbers them all."""
    written = 0
    for number, title in enumerate(titles, 1):
        words = r"\s+".join(map(re.escape, (title or "").split()))
        heading = re.compile(rf"(?:\A|(?<=\n\n))## \s*(?:({words})|Slide {number})[^\S\n]*$", re.MULTILINE)
        if found := heading.search(markdown, written):
            sink.write(markdown[written : found.start()])
            sink.mark(f"slide {number}")
            sink.write(f"## Slide {number}: {found[1]}" if found[1] else f"## Slide {number}")
            written = found.end()
    sink.write(markdown[written:])
