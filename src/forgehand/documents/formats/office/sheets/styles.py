"""What a cell's style changes in its text, in any of Excel's formats."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

from forgehand.documents.formats.office.number_formats import BUILT_IN, NumberFormat
from forgehand.documents.formats.office.symbols import as_seen
from forgehand.documents.formats.scripts import shifted, struck

SHIFTS = {1: "sup", 2: "sub"}  # as the binary formats number them
RIGHT_ALIGNED = 3
ERRORS = {0: "#NULL!", 7: "#DIV/0!", 15: "#VALUE!", 23: "#REF!", 29: "#NAME?", 36: "#NUM!", 42: "#N/A"}
_GREYS = {0, 1, 8, 9, 22, 23, 55, 63}  # in the palette, which ends with 63
_FIRST_ACCENT = 4  # a theme's colours before it are for plain text and backgrounds


class Font(NamedTuple):
    name: str = ""
    is_struck: bool = False
    shift: str = ""  # sup or sub
    colour: str = ""


Runs = list[tuple[str, Font | None]]  # a run without a font has that of its cell
Value = str | float | bool | Runs


@dataclass
class Style:
    format: NumberFormat
    font: Font
    fill: str = ""
    indent: int = 0
    is_check_box: bool = False

    def __post_init__(self) -> None:
        self.colour = self.fill + self.font.colour
        self._is_marked = self.font.is_struck or self.font.shift or as_seen("ü³", self.font.name) != "ü³"
        self.is_plain = self.format.is_general and not (
            self._is_marked or self.colour or self.indent or self.is_check_box
        )

    def shown(self, value: Value) -> str:
        if isinstance(value, bool):
            if self.is_check_box:
                return "☒" if value else "☐"
            return "TRUE" if value else "FALSE"
        if isinstance(value, float):
            text = self.format.number(value)
            return marked([(text, self.font)]) if self._is_marked else text
        if isinstance(value, list):
            value = marked((text, font or self.font) for text, font in value)
        elif self._is_marked:
            value = marked([(value, self.font)])
        text = self.format.text(value).rstrip()
        return text and "  " * self.indent + text


class Formats:
    """A workbook's number formats, by their number."""

    def __init__(self, codes: dict[int, str], from_1904: bool) -> None:
        self._formats = {number: NumberFormat(code, from_1904) for number, code in (BUILT_IN | codes).items()}

    def __getitem__(self, number: int) -> NumberFormat:
        return self._formats.get(number, self._formats[0])


PLAIN = Style(NumberFormat("General"), Font())


def marked(runs: Iterable[tuple[str, Font]]) -> str:
    pieces = []
    for is_struck, alike in groupby(runs, lambda run: run[1].is_struck):
        text = ""
        for shift, parts in groupby(alike, lambda run: run[1].shift):
            part = "".join(as_seen(characters, font.name) for characters, font in parts)
            text += shifted(part, shift) if shift else part
        pieces.append(struck(text) if is_struck else text)
    return "".join(pieces)


def runs_of(text: str, starts: Iterable[tuple[int, Font | None]]) -> Runs:
    """The binary formats say where each font starts, in units of UTF-16."""
    units = text.encode("utf-16-le", "replace")
    edges = [(0, None), *starts, (len(units), None)]
    return [
        (units[2 * start : 2 * end].decode("utf-16-le", "replace"), font) for (start, font), (end, _) in pairwise(edges)
    ]


def rgb_colour(digits: str) -> str:
    """Like the next two, gives a name to compare colours by, or nothing for black, white and grey."""
    try:
        parts = bytes.fromhex(digits[-6:])
    except ValueError:
        return ""
    return parts.hex() if parts and max(parts) - min(parts) > 16 else ""


def palette_colour(index: int) -> str:
    return "" if index in _GREYS or index > 63 else f"palette {index}"


def theme_colour(index: int) -> str:
    return "" if index < _FIRST_ACCENT else f"theme {index}"
