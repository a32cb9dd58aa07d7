"""Word, Excel and PowerPoint files, of today and of Office 97, as Markdown."""

import gc
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, cast

from forgehand.documents.formats import embedded
from forgehand.documents.formats.interface import CONTROLS, Incomplete, Sink, Source
from forgehand.documents.formats.markdown import unescaped
from forgehand.documents.formats.office import blocks, office97, slides97
from forgehand.documents.formats.office.open_xml.parts import Package
from forgehand.documents.formats.scripts import from_tags

if TYPE_CHECKING:
    from office_oxide._native import FormatName

PASSWORD = "The document is protected by a password. Ask for a copy without one."
_DOC_LAYOUT = (
    "In a DOC, the automatic numbers of lists are left out, so every item has a bullet. A table within a table may "
    "shift cells. Where that matters, ask for a copy as DOCX."
)
_NUMBERED = re.compile(r"^( *)(\d+\.) (?=\W*(\w?))", re.MULTILINE)
_LIST_OR_TABLE = re.compile(r"^ *(\d+\.|-|\|) ", re.MULTILINE)
_MAIN_PART = re.compile(r"word/document\d*\.xml|xl/workbook\.xml|ppt/presentation\.xml")
_CONTROL = re.compile(r"\w+/activeX/.+")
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
    if kind == "xls":
        _read_xls(source, sink)
    elif kind in ("doc", "ppt"):
        _read_binary(source, kind, sink)
    else:
        _read_package(source, kind, sink)


def _read_package(source: Source, kind: str, sink: Sink) -> None:
    with zipfile.ZipFile(source.path) as package:
        with _without_collecting():
            has_text = _write_text(Package(package), kind, sink)
        if any(map(_CONTROL.fullmatch, package.namelist())):
            sink.note(CONTROLS)
        embedded.attach_contents(package, sink, ocr=source.ocr, has_text=has_text)


def _write_text(package: Package, kind: str, sink: Sink) -> bool:
    """Returns whether there was any."""
    from forgehand.documents.formats.office.open_xml import powerpoint
    from forgehand.documents.formats.office.sheets import layout, xlsb, xlsx
    from forgehand.documents.formats.office.word import docx

    if kind == "docx":
        return docx.write(package, sink)
    if kind == "pptx":
        return powerpoint.write(package, sink)
    workbook = xlsb.Workbook if kind == "xlsb" else xlsx.Workbook
    return layout.write(workbook(package, sink).sheets(), sink)


def _read_xls(source: Source, sink: Sink) -> None:
    from forgehand.documents.formats.office.sheets import layout, xls

    with _without_collecting():
        has_text = layout.write(xls.Workbook(source, sink).sheets(), sink)
    office97.add_rest(source, "xls", sink, has_text=has_text)


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Elements and cells form no cycles, and looking for some among them would take a quarter of the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _read_binary(source: Source, kind: str, sink: Sink) -> None:
    markdown, sections = _convert(source.path.read_bytes(), kind)
    if kind == "ppt":
        slides = slides97.slides_of(source)
        _write_slides(markdown, [section.get("title") for section in sections], slides, sink)
        _note_slides(slides, sink)
    else:
        sink.write(_without_list_numbers(_plain(markdown), sections))
        if _LIST_OR_TABLE.search(markdown):
            sink.note(_DOC_LAYOUT)
    office97.add_rest(source, kind, sink, has_text=bool(markdown.strip()))


def _without_list_numbers(text: str, sections: list[Any]) -> str:
    """The library counts items in its own way, not in Word's. A number that was typed is text, and stays."""
    typed = {found.group(2, 3) for found in _NUMBERED.finditer(_typed_text(sections))}
    return _NUMBERED.sub(lambda found: found[0] if found.group(2, 3) in typed else f"{found[1]}- ", text)


def _typed_text(node: Any) -> str:
    if isinstance(node, list):
        return "".join(map(_typed_text, node))
    if not isinstance(node, dict):
        return ""
    if node.get("type") == "text":
        return str(node["text"])
    return "\n" + _typed_text(list(node.values()))


def _plain(markdown: str) -> str:
    return unescaped(from_tags(markdown))


def _convert(data: bytes, kind: str) -> tuple[str, list[Any]]:
    """The Markdown, and the library's tree of each section or slide."""
    from office_oxide import Document, OfficeOxideError

    try:
        with Document.from_bytes(data, cast("FormatName", kind)) as document:
            markdown = document.to_markdown()
            sections = document.to_ir()["sections"]
    except OfficeOxideError as error:
        if re.search("encrypt|password", str(error), re.IGNORECASE):
            raise Incomplete(PASSWORD) from None
        raise
    return markdown, sections


def _write_slides(markdown: str, titles: list[str | None], slides: list[slides97.Slide], sink: Sink) -> None:
    """The library heads each slide with its title, or its number if it has none. This numbers them all."""
    written = 0
    notes = {number: slide.notes for number, slide in enumerate(slides, 1) if slide.notes}
    current = 0
    for number, title in enumerate(titles, 1):
        words = r"\s+".join(map(re.escape, (title or "").split()))
        heading = re.compile(rf"(?:\A|(?<=\n\n))## \s*(?:({words})|Slide {number})[^\S\n]*$", re.MULTILINE)
        if found := heading.search(markdown, written):
            sink.write(_with_notes(markdown[written : found.start()], notes.pop(current, "")))
            current = number
            sink.mark(f"slide {number}")
            label = f"Slide {number}"
            if found[1] and found[1] != label:
                label += f": {found[1]}"
            sink.write(f"## {label}")
            written = found.end()
    sink.write(_with_notes(markdown[written:], notes.pop(current, "")))
    for number, text in notes.items():  # of slides whose heading was not found
        sink.write(f"\n\nNotes of slide {number}: {text}")


def _with_notes(markdown: str, notes: str) -> str:
    """The library finds the notes of only some files."""
    text = _plain(markdown)
    given = text.partition("Notes:")[2]
    if all(word in given for word in notes.split()):
        return text
    return f"{text.rstrip()}\n\nNotes: {notes}\n\n"


def _note_slides(slides: list[slides97.Slide], sink: Sink) -> None:
    named = {f"slide {number}": slide for number, slide in enumerate(slides, 1)}
    if hidden := [name for name, slide in named.items() if slide.is_hidden]:
        sink.note(blocks.hidden_slides(hidden))
    if with_objects := [name for name, slide in named.items() if slide.has_object]:
        sink.note(
            f"A chart or other embedded object is left out of: {', '.join(with_objects)}. "
            "If no part holds it, ask for a copy as PPTX.",
            gap=True,
        )
