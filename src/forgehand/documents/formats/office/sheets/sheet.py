"""A sheet's cells by position, whatever format they came from. Rows and columns count from 0."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from forgehand.documents.formats.office import blocks
from forgehand.documents.formats.office.sheets.styles import Style, Value

Place = tuple[int, int]  # a row and a column
_ADDRESS = re.compile(r"\$?([A-Za-z]{1,3})\$?(\d+)")


class Area(NamedTuple):
    """Includes its last row and column."""

    top: int
    bottom: int
    left: int
    right: int


@dataclass
class Sheet:
    name: str
    is_hidden: bool = False
    rows: defaultdict[int, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))
    merged: list[Area] = field(default_factory=list)
    links: list[tuple[Area, str]] = field(default_factory=list)
    remarks: list[tuple[Place, str]] = field(default_factory=list)  # what lies on a cell, such as a comment
    blocks: list[str] = field(default_factory=list)  # what floats over the sheet, such as a chart
    margins: list[str] = field(default_factory=list)  # headers and footers, with Excel's codes in them
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: list[range] = field(default_factory=list)
    struck: list[Place] = field(default_factory=list)
    colours: defaultdict[int, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))  # by column first
    has_dates: bool = False

    def put(self, row: int, column: int, value: Value, style: Style) -> None:
        if style.is_plain and isinstance(value, str):
            text = value.rstrip()
        else:
            text = style.shown(value)
        if text:
            self.rows[row][column] = text
            if style.format.has_dates and isinstance(value, float):
                self.has_dates = True
            if style.font.is_struck and not isinstance(value, list):
                self.struck.append((row, column))
        if style.fill or (text and style.colour):
            self.colours[column][row] = style.colour

    def link(self, area: Area, target: str, fragment: str = "") -> None:
        self.links.append((area, f"{target}#{fragment}" if fragment else target))

    def comment(self, place: Place, author: str, text: str) -> None:
        author = author.strip()
        text = " ".join(text.removeprefix(f"{author}:").split())  # Excel begins a note with its author
        if text:
            self.remarks.append((place, f"[Comment ({author}): {text}]" if author else f"[Comment: {text}]"))

    def text_box(self, text: str) -> None:
        if text.strip():
            self.blocks.append(f"[Text box: {text.strip()}]")

    def chart(self, titles: list[str]) -> None:
        self.blocks.append(blocks.chart("; ".join(filter(None, titles))))

    def filled(self, area: Area, numbers: list[int]) -> Iterator[Place]:
        """The cells of an area that have text. `numbers` are those of the rows, sorted, as an area can be vast."""
        columns = range(area.left, area.right + 1)
        for row in numbers[bisect_left(numbers, area.top) : bisect_right(numbers, area.bottom)]:
            cells = self.rows[row]
            for column in columns if len(columns) < len(cells) else list(cells):
                if column in cells and column in columns:
                    yield row, column


@cache
def column_of(letters: str) -> int:
    number = 0
    for letter in letters.upper():
        number = number * 26 + ord(letter) - ord("A") + 1
    return number - 1


def letters_of(column: int) -> str:
    higher, last = divmod(column, 26)
    return (letters_of(higher - 1) if higher > 0 else "") + chr(ord("A") + last)


def address_of(place: Place) -> str:
    return f"{letters_of(place[1])}{place[0] + 1}"


def area_of(reference: str) -> Area:
    """From `B2` or `B2:C9`. Anything else gives an area without cells."""
    corners = [(int(row) - 1, column_of(letters)) for letters, row in _ADDRESS.findall(reference)]
    if not corners:
        return Area(0, -1, 0, -1)
    rows, columns = zip(*corners, strict=True)
    return Area(min(rows), max(rows), min(columns), max(columns))
