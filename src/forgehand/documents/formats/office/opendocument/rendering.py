"""OpenDocument's XML as Markdown. anydoc, which reads RTF here, drops footers, sheet names and slide borders."""

import zipfile
from collections.abc import Iterator
from typing import IO
from xml.etree.ElementTree import Element, fromstring, iterparse, tostring

from forgehand.documents.formats import equations, markdown
from forgehand.documents.formats.interface import CONTROLS, DELETIONS, NO_RESULT, Sink
from forgehand.documents.formats.office.numerals import numeral
from forgehand.documents.formats.office.opendocument.styles import Styles, get, name_of

# Deleted text, templates of indexes, and pictures of what is there as text.
_UNSEEN = (
    "tracked-changes",
    "-source",
    "binary-data",
    "page-thumbnail",
    "forms",
    "-decls",
    "meta",
    "styles",
    "settings",
)
_FIELDS = ("page-number", "page-count", "sheet-name")
_VALUES = ("string-value", "date-value", "time-value", "boolean-value", "value")
_HIDDEN = "Hidden sheets, rows, columns or slides are given like the others."


class Renderer:
    def __init__(self, package: zipfile.ZipFile | None, sink: Sink) -> None:
        self._package, self._sink = package, sink
        self._unopened = set(package.namelist() if package else ())
        self._styles = Styles()
        self._masters: list[Element] = []
        self._last_number: dict[tuple[str, int], int] = {}
        self._declared_margins: list[str] = []
        self._depth = 0  # in lists, which number their headings themselves
        for element in self._part("styles.xml").iter():
            self._learn(element)

    def sections(self, content: IO[bytes], kind: str) -> Iterator[tuple[str | None, str]]:
        """Each sheet or slide with its location, or the one body of a text."""
        rows: list[list[str]] = []
        slides = objects = 0
        for event, element in iterparse(content, ("start", "end") if not self._package else ("end",)):
            name = name_of(element)
            objects += (name == "object") * (1 if event == "start" else -1) * (not self._package)
            if event == "start" or objects:  # in a flat file, an object's tables stand among the document's
                continue
            if name == "table-row" and kind == "ods":
                rows += self._rows(element)
                element.clear()  # a large sheet never stands in memory as XML
            elif name == "table" and kind == "ods":
                sheet = get(element, "name")
                yield f"sheet {sheet}", self._section(sheet, element, markdown.table(rows))
                rows = []
            elif name == "page" and kind in ("odp", "odg"):
                slides += 1
                yield f"slide {slides}", self._section(f"Slide {slides}", element)
            elif name == "body" and kind == "odt":
                yield None, self._text(element)
            elif name not in ("p", "table-cell"):
                self._learn(element)

    def margins(self, kind: str) -> list[str]:
        """The headers and footers. Call it after `sections`."""
        found = self._declared_margins.copy()
        for master in self._masters:
            for field in master.iter():
                if name_of(field) in _FIELDS:  # their stored values are mere samples
                    field.text = ""
            for area in master:
                is_margin = name_of(area).startswith(("header", "footer")) or get(area, "class") in ("header", "footer")
                if is_margin and get(area, "display") != "false":
                    found += self._blocks(area)
        # Every spreadsheet has a footer of `Page` and a number.
        return [text for text in found if text and not (kind == "ods" and text.strip(" /") == "Page")]

    def _learn(self, element: Element) -> None:
        self._styles.learn(element)
        name = name_of(element)
        if name == "master-page":
            self._masters.append(element)
        elif name in ("header-decl", "footer-decl"):
            self._declared_margins.append(element.text or "")
        elif name in ("control", "fieldmark"):
            self._sink.note(CONTROLS)
        elif name == "deletion":
            self._sink.note(DELETIONS)
        elif get(element, "visibility") in ("collapse", "hidden"):
            self._sink.note(_HIDDEN)

    def _part(self, name: str) -> Element:
        """Only once, so that objects which hold each other come to an end."""
        if not self._package or name not in self._unopened:
            return Element("none")
        self._unopened.remove(name)
        return fromstring(self._package.read(name))

    def _section(self, heading: str, element: Element, table: str = "") -> str:
        if self._styles.is_hidden(element):
            self._sink.note(_HIDDEN)
        return "\n\n".join(filter(None, [f"## {heading}", table, *self._blocks(element)])) + "\n\n"

    def _text(self, parent: Element, separator: str = "\n\n") -> str:
        return separator.join(filter(None, self._blocks(parent)))

    def _blocks(self, parent: Element) -> Iterator[str]:
        for element in parent:
            name = name_of(element)
            if name == "p":
                yield self._inline(element).strip()
            elif name == "h":
                level = int(get(element, "outline-level", "1"))
                is_counted = not self._depth and get(element, "is-list-header") != "true"
                if text := self._inline(element).strip():
                    yield f"{'#' * min(level, 6)} {self._styles.next_chapter(level) if is_counted else ''}{text}"
            elif name == "math":
                yield equations.from_mathml(tostring(element, "unicode"))
            elif name == "object" and (folder := get(element, "href").removeprefix("./").strip("/")):
                yield self._text(_holding(self._part(f"{folder}/content.xml")))
            elif name == "list":
                self._depth += 1
                text = "\n".join(self._items(element, get(element, "style-name"), 1))
                self._depth -= 1
                yield text
            elif name == "table":
                yield markdown.table(cells for row in _rows_of(element) for cells in self._rows(row))
            elif name == "annotation":
                yield self._comment(element)
            elif name == "notes":
                if text := self._text(element, "\n"):
                    yield f"Notes: {text}"
            elif not name.endswith(_UNSEEN):
                yield from self._blocks(element)

    def _inline(self, parent: Element) -> str:
        pieces = [parent.text or ""]
        for element in parent:
            name = name_of(element)
            if name == "s":
                pieces.append(" " * int(get(element, "c", "1")))
            elif name in ("tab", "line-break"):
                pieces.append("\t" if name == "tab" else "\n")
            elif name == "a":
                pieces.append(markdown.link(self._inline(element), get(element, "href")))
            elif name == "annotation":
                pieces.append(f" {self._comment(element)} ")
            elif name == "note":
                pieces.append(f" [Note: {self._text(element, ' ')}]")
            elif name == "ruby-text":
                pieces.append(f"({self._inline(element)})")
            elif ":drawing:" in element.tag:
                text = self._text(element)
                pieces.append(text if text.startswith("$") and "\n" not in text else f"\n{text}\n")
            else:
                pieces.append(self._inline(element))
            pieces.append(element.tail or "")
        return self._styles.applied(parent, "".join(pieces))

    def _comment(self, annotation: Element) -> str:
        author = annotation.findtext("{*}creator")
        return f"[Comment{f' ({author})' if author else ''}: {self._text(annotation, ' ')}]"

    def _items(self, items: Element, style: str, level: int) -> Iterator[str]:
        levels = self._styles.lists.get(style, ())
        look = next((look for look in levels if get(look, "level") == str(level)), Element("bullet"))
        number = int(get(look, "start-value", "1")) - 1
        if get(items, "continue-numbering") == "true" or get(items, "continue-list"):
            number = self._last_number.get((style, level), number)
        for item in items:
            if text := self._text(_holding(*(child for child in item if name_of(child) != "list")), " "):
                number = self._last_number[style, level] = int(get(item, "start-value", str(number + 1)))
                yield f"{'  ' * (level - 1)}{_label(look, number)} {text}"
            for inner in item.iterfind("{*}list"):
                yield from self._items(inner, get(inner, "style-name", style), level + 1)

    def _rows(self, row: Element) -> list[list[str]]:
        if get(row, "visibility") in ("collapse", "filter"):
            self._sink.note(_HIDDEN)
        cells: list[str] = []
        gap = 0  # rows are padded with thousands of empty cells, which count only before a filled one
        for cell in row:
            times = int(get(cell, "number-columns-repeated", "1"))
            if text := self._styles.applied(cell, self._text(cell, "\n")) if len(cell) else self._unwritten(cell):
                cells += [""] * gap + [text] * times
            gap = 0 if text else gap + times
        return [cells] * int(get(row, "number-rows-repeated", "1")) if cells else []

    def _unwritten(self, cell: Element) -> str:
        """A script may store a cell's value or formula without the text that shows it."""
        if get(cell, "value-type") == "string":
            return get(cell, "string-value")
        if value := next(filter(None, (get(cell, attribute) for attribute in _VALUES)), ""):
            return value
        if formula := get(cell, "formula"):
            self._sink.note(NO_RESULT)
        return formula.removeprefix("of:")


def _rows_of(table: Element) -> Iterator[Element]:
    for child in table:
        yield from [child] if name_of(child) == "table-row" else _rows_of(child) if "row" in name_of(child) else ()


def _holding(*children: Element) -> Element:
    parent = Element("group")
    parent.extend(children)
    return parent


def _label(look: Element, number: int) -> str:
    numerals = get(look, "num-format")
    if not numerals:
        return "-"
    return get(look, "num-prefix") + numeral(number, numerals) + get(look, "num-suffix", ".")
