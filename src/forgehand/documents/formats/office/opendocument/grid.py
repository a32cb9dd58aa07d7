"""Gives the cells of an ODS their positions. The file only says how often each row and cell repeats."""

import re
from collections.abc import Callable
from xml.etree.ElementTree import Element

from forgehand.documents.formats.office.opendocument.styles import Styles
from forgehand.documents.formats.office.sheets.sheet import Sheet
from forgehand.documents.formats.office.sheets.styles import rgb_colour

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_LENGTH = re.compile(r"(\d*\.?\d+)(pt|mm|cm|in)")
_POINTS = {"pt": 1, "mm": 72 / 25.4, "cm": 72 / 2.54, "in": 72}
_POINTS_PER_INDENT = 10
_MOST_COLOURED = 100  # more cells in a row that are alike and empty are a background


class Grid:
    def __init__(self, styles: Styles, text_of: Callable[[Element], str]) -> None:
        self.sheet = Sheet("")
        self._styles = styles
        self._text_of = text_of
        self._next_row = 0
        self._next_column = 0
        self._looks: dict[str, tuple[str, str]] = {}

    def add_column(self, element: Element) -> None:
        columns = range(self._next_column, self._next_column + _count(element, "columns-repeated"))
        self._next_column = columns.stop
        if _is_hidden(element):
            self.sheet.hidden_columns.append(columns)

    def add_row(self, element: Element) -> None:
        rows = range(self._next_row, self._next_row + _count(element, "rows-repeated"))
        self._next_row = rows.stop
        texts: dict[int, str] = {}
        end = 0
        for cell in element:
            start, end = end, end + _count(cell, "columns-repeated")
            text = self._text_of(cell).replace("\xad", "")
            colour, indent = self._look(cell.get(f"{_TABLE}style-name", ""))
            if colour and end - start < _MOST_COLOURED:
                for column in range(start, end):
                    self.sheet.colours[column][rows.start] = colour
            if not text:
                continue
            if cell.tag == f"{_TABLE}covered-table-cell" and cell.find(".//{*}annotation") is None:
                continue
            texts.update(dict.fromkeys(range(start, end), indent + text))
        if texts:
            self.sheet.rows.update(dict.fromkeys(rows, texts))
            if _is_hidden(element):
                self.sheet.hidden_rows.update(rows)

    def _look(self, name: str) -> tuple[str, str]:
        """A style's colour and indent."""
        if name not in self._looks:
            look = self._styles.look(name)
            colour = rgb_colour(look.get("background-color", "")) + rgb_colour(look.get("color", ""))
            margin = _LENGTH.fullmatch(look.get("margin-left", ""))
            points = float(margin[1]) * _POINTS[margin[2]] if margin else 0
            self._looks[name] = colour, "  " * round(min(points / _POINTS_PER_INDENT, 250))
        return self._looks[name]


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", "1"))


def _is_hidden(element: Element) -> bool:
    return element.get(f"{_TABLE}visibility", "visible") != "visible"
