"""OpenDocument's XML as Markdown. anydoc, which reads RTF here, drops footers, sheet names and slide borders."""

import zipfile
from collections.abc import Iterator
from xml.etree.ElementTree import Element, fromstring, iterparse

from forgehand.documents.formats import markdown
from forgehand.documents.formats.office.numerals import numeral

# Deleted text, templates of indexes, and pictures of what is there as text.
_UNSEEN = ("tracked-changes", "-source", "binary-data", "page-thumbnail", "forms", "-decls")
_FIELDS = ("page-number", "page-count", "sheet-name")


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _get(element: Element, attribute: str, default: str = "") -> str:
    return next((value for key, value in element.items() if key.endswith("}" + attribute)), default)


class Renderer:
    def __init__(self, package: zipfile.ZipFile) -> None:
        self._package = package
        self._styles = fromstring(package.read("styles.xml") if "styles.xml" in package.namelist() else "<none/>")
        self._list_styles = {_get(style, "name"): style for style in self._styles.iterfind(".//{*}list-style")}
        self._last_number: dict[tuple[str, int], int] = {}
        self._declared_margins: list[str] = []

    def sections(self, kind: str) -> Iterator[tuple[str | None, str]]:
        """Each sheet or slide with its location, or the one body of a text."""
        rows: list[list[str]] = []
        slides = 0
        with self._package.open("content.xml") as content:
            for _, element in iterparse(content):
                name = _name(element)
                if name == "list-style":
                    self._list_styles[_get(element, "name")] = element
                elif name in ("header-decl", "footer-decl"):
                    self._declared_margins.append(element.text or "")
                elif name == "table-row" and kind == "ods":
                    rows += self._rows(element)
                    element.clear()  # a large sheet never stands in memory as XML
                elif name == "table" and kind == "ods":
                    sheet = _get(element, "name")
                    yield f"sheet {sheet}", self._section(sheet, markdown.table(rows), *self._blocks(element))
                    rows = []
                elif name == "page" and kind in ("odp", "odg"):
                    slides += 1
                    yield f"slide {slides}", self._section(f"Slide {slides}", *self._blocks(element))
                elif name == "body" and kind == "odt":
                    yield None, self._text(element)

    def margins(self, kind: str) -> list[str]:
        """The headers and footers. Call it after `sections`."""
        found = self._declared_margins.copy()
        for master in self._styles.iterfind(".//{*}master-page"):
            for field in master.iter():
                if _name(field) in _FIELDS:  # their stored values are mere samples
                    field.text = ""
            for area in master:
                is_margin = _name(area).startswith(("header", "footer")) or _get(area, "class") in ("header", "footer")
                if is_margin and _get(area, "display") != "false":
                    found += self._blocks(area)
        # Every spreadsheet has a footer of `Page` and a number.
        return [text for text in found if text and not (kind == "ods" and text.strip(" /") == "Page")]

    def _section(self, heading: str, *blocks: str) -> str:
        return "\n\n".join(filter(None, [f"## {heading}", *blocks])) + "\n\n"

    def _text(self, parent: Element, separator: str = "\n\n") -> str:
        return separator.join(filter(None, self._blocks(parent)))

    def _blocks(self, parent: Element) -> Iterator[str]:
        for element in parent:
            name = _name(element)
            if name == "p":
                yield self._inline(element).strip()
            elif name == "h":
                if text := self._inline(element).strip():
                    yield f"{'#' * min(int(_get(element, 'outline-level', '1')), 6)} {text}"
            elif name == "list":
                yield "\n".join(self._items(element, _get(element, "style-name"), 1))
            elif name == "table":
                rows = [*element.iterfind("{*}table-header-rows/*"), *element.iterfind("{*}table-rows/*"), *element]
                yield markdown.table(cells for row in rows if _name(row) == "table-row" for cells in self._rows(row))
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
            name = _name(element)
            if name == "s":
                pieces.append(" " * int(_get(element, "c", "1")))
            elif name in ("tab", "line-break"):
                pieces.append("\t" if name == "tab" else "\n")
            elif name == "a":
                pieces.append(markdown.link(self._inline(element), _get(element, "href")))
            elif name == "annotation":
                pieces.append(f" {self._comment(element)} ")
            elif name == "note":
                pieces.append(f" [Note: {self._text(element, ' ')}]")
            elif ":drawing:" in element.tag:
                pieces.append(f"\n{self._text(element)}\n")
            else:
                pieces.append(self._inline(element))
            pieces.append(element.tail or "")
        return "".join(pieces)

    def _comment(self, annotation: Element) -> str:
        author = annotation.findtext("{*}creator")
        return f"[Comment{f' ({author})' if author else ''}: {self._text(annotation, ' ')}]"

    def _items(self, items: Element, style: str, level: int) -> Iterator[str]:
        levels = self._list_styles.get(style, ())
        look = next((look for look in levels if _get(look, "level") == str(level)), Element("bullet"))
        number = int(_get(look, "start-value", "1")) - 1
        if _get(items, "continue-numbering") == "true" or _get(items, "continue-list"):
            number = self._last_number.get((style, level), number)
        for item in items:
            if text := self._text(_without_lists(item), " "):
                number = self._last_number[style, level] = int(_get(item, "start-value", str(number + 1)))
                yield f"{'  ' * (level - 1)}{_label(look, number)} {text}"
            for inner in item.iterfind("{*}list"):
                yield from self._items(inner, _get(inner, "style-name", style), level + 1)

    def _rows(self, row: Element) -> list[list[str]]:
        cells: list[str] = []
        gap = 0  # rows are padded with thousands of empty cells, which count only before a filled one
        for cell in row:
            times = int(_get(cell, "number-columns-repeated", "1"))
            if text := self._text(cell, "\n"):
                cells += [""] * gap + [text] * times
            gap = 0 if text else gap + times
        return [cells] * int(_get(row, "number-rows-repeated", "1")) if cells else []


def _without_lists(item: Element) -> Element:
    own = Element(item.tag)
    own.extend([child for child in item if _name(child) != "list"])
    return own


def _label(look: Element, number: int) -> str:
    numerals = _get(look, "num-format")
    if not numerals:
        return "-"
    return _get(look, "num-prefix") + numeral(number, numerals) + _get(look, "num-suffix", ".")
