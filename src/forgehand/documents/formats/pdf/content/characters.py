"""A page's characters as PDFium gives them. Their order says nothing about the page, except within one text object."""

import ctypes
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from pypdfium2 import raw

from forgehand.documents.formats.pdf.geometry import Box

_FIXED_WIDTH = re.compile(r"mono(?!type)|courier|consol|code|menlo|monaco|cmtt|sftt|typewriter|fixed", re.IGNORECASE)
_MOST_SKEW = 10  # degrees


def _plain(function: Any, result: Any, *arguments: Any) -> Any:
    """The function with addresses as plain integers, which is several times as quick."""
    return ctypes.PYFUNCTYPE(result, *arguments)(ctypes.cast(function, ctypes.c_void_p).value or 0)


_object_at = _plain(raw.FPDFText_GetTextObject, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int)
_loose_box = _plain(raw.FPDFText_GetLooseCharBox, ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)
_font_of = _plain(raw.FPDFTextObj_GetFont, ctypes.c_void_p, ctypes.c_void_p)


@dataclass(frozen=True, slots=True)
class Font:
    name: str
    is_fixed_width: bool
    is_embedded: bool


@dataclass(slots=True)
class Style:
    """What the characters of one text object share."""

    turn: int | None  # 0, 90, 180 or 270 degrees anticlockwise, or None for slanted text
    x: float
    y: float
    size: float
    font: Font
    is_mapped: bool  # whether the font says which characters its glyphs are


class Characters:
    def __init__(self, page: Any) -> None:
        self._page = page.get_textpage()
        self._handle = self._page.raw
        self._address = ctypes.cast(self._handle, ctypes.c_void_p).value
        self._fonts: dict[int, Font] = {}
        self._rect = (ctypes.c_float * 4)()
        self._doubles = [ctypes.c_double() for _ in range(4)]
        self._matrix = raw.FS_MATRIX()
        count = self._page.count_chars()
        self.text = self._text(count)
        self.objects: list[int | None] = list(map(partial(_object_at, self._address), range(count)))

    def keep_only(self, is_kept: Callable[[int], bool]) -> None:
        self.text = "".join(character if is_kept(index) else " " for index, character in enumerate(self.text))

    def box_of(self, index: int) -> Box:
        """Left, bottom, right and top, with the room that its font gives it."""
        _loose_box(self._address, index, self._rect)
        left, top, right, bottom = self._rect[:]
        return left, bottom, right, top

    def ink_of(self, index: int) -> Box:
        left, right, bottom, top = self._doubles
        raw.FPDFText_GetCharBox(self._handle, index, left, right, bottom, top)
        return left.value, bottom.value, right.value, top.value

    def style_of(self, index: int) -> Style:
        matrix, (x, y, _, _) = self._matrix, self._doubles
        raw.FPDFText_GetMatrix(self._handle, index, matrix)
        raw.FPDFText_GetCharOrigin(self._handle, index, x, y)
        stated = raw.FPDFText_GetFontSize(self._handle, index)
        size = abs(stated * (matrix.a * matrix.d - matrix.b * matrix.c)) / (math.hypot(matrix.a, matrix.b) or 1)
        degrees = math.degrees(math.atan2(matrix.b * stated, matrix.a * stated))
        nearest = round(degrees / 90) * 90
        turn = nearest % 360 if abs(degrees - nearest) <= _MOST_SKEW else None
        is_mapped = raw.FPDFText_HasUnicodeMapError(self._handle, index) != 1
        return Style(turn, x.value, y.value, size, self._font(index), is_mapped)

    def _font(self, index: int) -> Font:
        address = _font_of(self.objects[index])
        if address not in self._fonts:
            buffer, flags = ctypes.create_string_buffer(256), ctypes.c_int()
            raw.FPDFText_GetFontInfo(self._handle, index, buffer, len(buffer), flags)
            name = buffer.value.decode(errors="replace").rpartition("+")[2]
            is_embedded = raw.FPDFFont_GetIsEmbedded(ctypes.cast(address, raw.FPDF_FONT)) == 1
            self._fonts[address] = Font(name, bool(_FIXED_WIDTH.search(name)), is_embedded)
        return self._fonts[address]

    def _text(self, count: int) -> str:
        """One character for each index. PDFium's own text omits those that have no Unicode value."""
        text: str = self._page.get_text_range(errors="surrogatepass")
        if len(text) != count:
            text = "".join(_character(raw.FPDFText_GetUnicode(self._handle, index)) for index in range(count))
        return text.replace("\ufffe", "-").replace("\x02", "-")  # its marks for a hyphen at the end of a line


def _character(code: int) -> str:
    if 3 < code < 0x110000 or code == 2:
        return chr(code)
    return "\ufffd"
