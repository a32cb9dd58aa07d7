"""OpenDocument's XML as Markdown."""

import zipfile
from collections.abc import Iterator
from typing import IO
from xml.etree.ElementTree import Element, fromstring, iterparse, tostring

from forgehand.documents.formats import equations, markdown
from forgehand.documents.formats.interface import CONTROLS, DELETIONS, NO_RESULT, Sink
from forgehand.documents.formats.office.blocks import hidden_slides
from forgehand.documents.formats.office.opendocument.grid import Grid
from forgehand.documents.formats.office.opendocument.styles import Styles, get, name_of
from forgehand.documents.formats.office.sheets.sheet import Sheet

# Skipped: deleted text, index templates, and pictures that duplicate the text.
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
_HIDDEN = "Hidden rows or columns are given like the others."


class Renderer:
    def __init__(self, package: zipfile.ZipFile | None, sink: Sink) -> None:
        self._package = package
        self._sink = sink
        self._unopened = set(package.namelist()) if package else set()
        self._styles = Styles()
        self._masters: list[Element] = []
        self._numbers_by_style: dict[str, dict[int, int]] = {}  # where the last list stopped, at each level
        self._numbers_by_id: dict[str, dict[int, int]] = {}
        self._declared_margins: list[str] = []
        self._depth = 0  # depth in lists, which number their own headings
        for element in self._part("styles.xml").iter():
            self._learn(element)

    def sections(self, content: IO[bytes], kind: str) -> Iterator[tuple[str | None, str]]:
        """Each slide with its location, or the one body of a text."""
        slides = 0
        hidden = []
        for element in self._completed_elements(content):
            name = name_of(element)
            if name == "page" and kind in ("odp", "odg"):
                slides += 1
                if self._styles.is_hidden(element):
                    hidden.append(f"slide {slides}")
                yield f"slide {slides}", self._section(f"Slide {slides}", element)
            elif name == "body" and kind == "odt":
                yield None, self._text(element)
            elif name not in ("p", "table-cell"):
                self._learn(element)
        if hidden:
            self._sink.note(hidden_slides(hidden))

    def sheets(self, content: IO[bytes]) -> Iterator[Sheet]:
        grid = Grid(self._styles, self._cell)
        for element in self._completed_elements(content):
            name = name_of(element)
            if name == "table-row":
                grid.add_row(element)
                element.clear()  # so that a large sheet's XML is never all in memory
            elif name == "table-column":
                grid.add_column(element)
            elif name == "table":
                grid.sheet.name = get(element, "name")
                grid.sheet.is_hidden = self._styles.is_hidden(element)
                grid.sheet.blocks += filter(None, self._blocks(element))
                yield grid.sheet
                grid = Grid(self._styles, self._cell)
            elif name not in ("p", "table-cell"):
                self._learn(element)

    def _completed_elements(self, content: IO[bytes]) -> Iterator[Element]:
        """Each element once its end tag is parsed, except those within an embedded object."""
        if self._package:
            for _, element in iterparse(content):
                yield element
            return
        open_objects = 0  # in a flat file, an object's tables are among the document's
        for event, element in iterparse(content, ("start", "end")):
            if name_of(element) == "object":
                open_objects += 1 if event == "start" else -1
            if event == "end" and not open_objects:
                yield element

    def margins(self, kind: str) -> list[str]:
        """The headers and footers. Call it after `sections`."""
        found = self._declared_margins.copy()
        for master in self._masters:
            for field in master.iter():
                if name_of(field) in _FIELDS:  # their stored values are only samples
                    field.text = ""
            for area in master:
                is_margin = name_of(area).startswith(("header", "footer")) or get(area, "class") in ("header", "footer")
                if is_margin and get(area, "display") != "false":
                    found += self._blocks(area)
        if kind == "ods":  # every spreadsheet has a footer of `Page` and a number
            found = [text for text in found if text.strip(" /") != "Page"]
        return [text for text in found if text]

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
        elif get(element, "visibility") == "collapse":
            self._sink.note(_HIDDEN)

    def _part(self, name: str) -> Element:
        """Reads each part only once, so that objects that contain each other cannot cause an endless loop."""
        if not self._package or name not in self._unopened:
            return Element("none")
        self._unopened.remove(name)
        return fromstring(self._package.read(name))

    def _section(self, heading: str, element: Element) -> str:
        blocks = [f"## {heading}", self._text(element)]
        return "\n\n".join(block for block in blocks if block) + "\n\n"

    def _text(self, parent: Element, separator: str = "\n\n") -> str:
        return separator.join(filter(None, self._blocks(parent)))

    def _blocks(self, parent: Element) -> Iterator[str]:
        for element in parent:
            name = name_of(element)
            if name == "p":
                yield self._inline(element).strip()
            elif name == "h":
                yield self._heading(element)
            elif name == "math":
                yield equations.from_mathml(tostring(element, "unicode"))
            elif name == "object" and (folder := get(element, "href").removeprefix("./").strip("/")):
                yield self._text(_holding(self._part(f"{folder}/content.xml")))
            elif name == "list":
                self._depth += 1
                text = "\n".join(self._items(element, get(element, "style-name"), 1, self._numbers_before(element)))
                self._depth -= 1
                yield text
            elif name == "table":
                yield self._table(element)
            elif name == "annotation":
                yield self._comment(element)
            elif name == "notes":
                shapes = [shape for shape in element if get(shape, "class") != "page-number"]
                if text := self._text(_holding(*shapes), "\n"):
                    yield f"Notes: {text}"
            elif not name.endswith(_UNSEEN):
                yield from self._blocks(element)

    def _heading(self, element: Element) -> str:
        level = int(get(element, "outline-level", "1"))
        text = self._inline(element).strip()
        if not text:
            return ""
        if not self._depth and get(element, "is-list-header") != "true":
            text = self._styles.next_chapter(level) + text
        return "#" * min(level, 6) + " " + text

    def _inline(self, parent: Element) -> str:
        pieces = [parent.text or ""]
        for element in parent:
            name = name_of(element)
            if name == "s":
                pieces.append(" " * int(get(element, "c", "1")))
            elif name == "tab":
                pieces.append("\t")
            elif name == "line-break":
                pieces.append("\n")
            elif name == "a":
                pieces.append(markdown.link(self._inline(element), get(element, "href")))
            elif name == "annotation":
                pieces.append(f" {self._comment(element)} ")
            elif name == "note":
                pieces.append(f" [Note: {self._text(element, ' ')}]")
            elif name == "page-number" and (element.text or "").startswith("<"):
                pass  # a slide stores a prompt, such as <number>
            elif name == "ruby-text":
                pieces.append(f"({self._inline(element)})")
            elif ":drawing:" in element.tag:
                pieces.append(self._drawing(element))
            else:
                pieces.append(self._inline(element))
            pieces.append(element.tail or "")
        return self._styles.applied(parent, "".join(pieces))

    def _drawing(self, element: Element) -> str:
        """An equation stays in its line. Any other text gets lines of its own."""
        text = self._text(element)
        if text.startswith("$") and "\n" not in text:
            return text
        return f"\n{text}\n"

    def _comment(self, annotation: Element) -> str:
        author = annotation.findtext("{*}creator", "").strip()
        text = self._text(annotation, " ")
        if author:
            return f"[Comment ({author}): {text}]"
        return f"[Comment: {text}]"

    def _numbers_before(self, items: Element) -> dict[int, int]:
        """A list shares its count with the one that it continues."""
        style = get(items, "style-name")
        numbers: dict[int, int] = {}
        if get(items, "continue-numbering") == "true" or get(items, "continue-list"):
            numbers = self._numbers_by_style.get(style, numbers)
            numbers = self._numbers_by_id.get(get(items, "continue-list"), numbers)
        self._numbers_by_style[style] = numbers
        if name := get(items, "id"):
            self._numbers_by_id[name] = numbers
        return numbers

    def _items(self, items: Element, style: str, level: int, numbers: dict[int, int]) -> Iterator[str]:
        start = self._styles.list_start(style, level)
        for item in items:
            own_content = [child for child in item if name_of(child) != "list"]
            label = ""
            if own_content and name_of(item) == "list-item":
                numbers[level] = int(get(item, "start-value", str(numbers.get(level, start - 1) + 1)))
                _restart_below(level, numbers)
                label = self._styles.list_label(style, level, numbers) + " "
            if text := self._text(_holding(*own_content), " "):
                yield f"{'  ' * (level - 1)}{label}{text}"
            for index, inner in enumerate(item.iterfind("{*}list")):
                numbers.setdefault(level, start)
                if index and get(inner, "continue-numbering") != "true":
                    _restart_below(level, numbers)
                yield from self._items(inner, get(inner, "style-name", style), level + 1, numbers)

    def _table(self, table: Element) -> str:
        rows = []
        for row in _rows_of(table):
            rows += self._rows(row)
        width = max(map(len, rows), default=0)
        return markdown.table(cells + [""] * (width - len(cells)) for cells in rows)

    def _rows(self, row: Element) -> list[list[str]]:
        if get(row, "visibility") in ("collapse", "filter"):
            self._sink.note(_HIDDEN)
        cells: list[str] = []
        gap = 0  # rows are padded with thousands of empty cells, which matter only before a filled one
        for cell in row:
            times = int(get(cell, "number-columns-repeated", "1"))
            if text := self._cell(cell):
                cells += [""] * gap + [text] * times
                gap = 0
            else:
                gap += times
        if not cells:
            return []
        return [cells] * int(get(row, "number-rows-repeated", "1"))

    def _cell(self, cell: Element) -> str:
        if len(cell):
            comments = cell.findall("{*}annotation")
            if not comments:
                return self._styles.applied(cell, self._text(cell, "\n"))
            content = _holding(*(child for child in cell if child not in comments))
            value = self._styles.applied(cell, self._text(content, "\n")) or self._unwritten(cell)
            return " ".join([value, *map(self._comment, comments)]).lstrip()
        return self._unwritten(cell)

    def _unwritten(self, cell: Element) -> str:
        """A script may store a cell's value or formula without the text that shows it."""
        if get(cell, "value-type") == "string":
            return get(cell, "string-value")
        for attribute in _VALUES:
            if value := get(cell, attribute):
                return value
        if formula := get(cell, "formula"):
            self._sink.note(NO_RESULT)
        return formula.removeprefix("of:")


def _rows_of(table: Element) -> Iterator[Element]:
    for child in table:
        name = name_of(child)
        if name == "table-row":
            yield child
        elif "row" in name:  # a group of rows
            yield from _rows_of(child)


def _holding(*children: Element) -> Element:
    parent = Element("group")
    parent.extend(children)
    return parent


def _restart_below(level: int, numbers: dict[int, int]) -> None:
    for deeper in [at for at in numbers if at > level]:
        del numbers[deeper]
