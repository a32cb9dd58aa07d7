"""A page's words, in the order in which they are drawn, each with its place."""

import ctypes
import math
import re
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from pypdfium2 import raw

from forgehand.documents.formats.scripts import shifted

Box = tuple[float, float, float, float]  # left, top, right and bottom, with the text upright and y going down

MOST_OBJECTS = 20_000
_BROKEN = "\ufffe\x02"  # what PDFium puts for a hyphen at the end of a line, dropping the line break
_WORD = re.compile(rf"(\s*)([^\s{_BROKEN}]+[{_BROKEN}]?|[{_BROKEN}])")
_SMALLER = 0.87  # the greatest height of a superscript or subscript, relative to its neighbour
_DIGIT_INSIDE = re.compile(r"\D\d.|\d.*[.,;:)]$")


@dataclass(slots=True)
class Word:
    lead: str  # what separates it from the word before: a space, a line break or nothing
    text: str
    left: float
    top: float
    right: float
    bottom: float

    def lies_in(self, box: Box) -> bool:
        return box[0] <= (self.left + self.right) / 2 <= box[2] and box[1] <= (self.top + self.bottom) / 2 <= box[3]

    def is_beside(self, other: "Word") -> bool:
        shared = min(self.bottom, other.bottom) - max(self.top, other.top)
        return shared > 0.4 * min(self.bottom - self.top, other.bottom - other.top)

    def follows(self, other: "Word") -> bool:
        if not self.is_beside(other):
            return False
        gap = (self.left - other.right) / (self.bottom - self.top)
        return -0.1 < gap < 0.6


class PageText:
    def __init__(self, page: Any) -> None:
        self._page = page.raw
        self._text = page.get_textpage()
        self.stored_rotation: int = page.get_rotation()
        # PDFium orders words as the page is shown, which reverses those of a page that is shown upside down.
        self.rotation = self._upright_rotation()
        if self.rotation != self.stored_rotation:
            page.set_rotation(self.rotation)
            self._text = page.get_textpage()
        self._bounds: Box = page.get_bbox()
        self._handle = self._text.raw
        self._rect = raw.FS_RECTF()

    def upright(self, left: float, bottom: float, right: float, top: float) -> Box:
        """Converts from the page's own coordinates to upright ones."""
        x0, y0, x1, y1 = self._bounds
        match self.rotation:
            case 90:
                return bottom - y0, left - x0, top - y0, right - x0
            case 180:
                return x1 - right, bottom - y0, x1 - left, top - y0
            case 270:
                return y1 - top, x1 - right, y1 - bottom, x1 - left
        return left - x0, y1 - top, right - x0, y1 - bottom

    def paths(self) -> list[Box]:
        """The paths drawn on the page itself. A drawing has too many to be worth the time, so it gives none."""
        count = raw.FPDFPage_CountObjects(self._page)
        if count >= MOST_OBJECTS:
            return []
        found = []
        sides = [ctypes.c_float() for _ in range(4)]
        for index in range(count):
            drawn = raw.FPDFPage_GetObject(self._page, index)
            is_line = raw.FPDFPageObj_GetType(drawn) in (raw.FPDF_PAGEOBJ_PATH, raw.FPDF_PAGEOBJ_FORM)
            if is_line and raw.FPDFPageObj_GetBounds(drawn, *sides):
                found.append(self.upright(*(side.value for side in sides)))
        return found

    def words(self) -> list[Word]:
        words: list[Word] = []
        previous: tuple[int, Box] | None = None  # the last character that stood on the line
        is_broken = False
        for found in _WORD.finditer(self._characters()):
            space, text = found.groups()
            start, end = found.span(2)
            first = self._box(start)
            last = self._box(end - 1)
            if is_broken or "\n" in space:
                lead = "\n"
            elif space:
                lead = " "
            else:
                lead = ""
            word = Word(lead, text, min(first[0], last[0]), first[1], max(first[2], last[2]), first[3])
            is_broken = text[-1] in _BROKEN
            if is_broken:
                text = f"{text[:-1]}-"
                word.text = text
            is_even = not _is_smaller(last, first) and (previous is None or not _is_smaller(first, previous[1]))
            if is_even and not _DIGIT_INSIDE.search(text):
                previous = end - 1, last
            else:
                previous = self._mark_shifts(word, start, previous)
            if word.lead == "\n" and words and word.follows(words[-1]):  # PDFium ends a line after an exponent
                gap = word.left - words[-1].right
                word.lead = " " if gap > 0.1 * (word.bottom - word.top) else ""
            if not text.isascii():
                word.text = word.text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            words.append(word)
        return words

    def _characters(self) -> str:
        """One character for each PDFium index. PDFium's own text omits those that have no Unicode value."""
        text: str = self._text.get_text_range(errors="surrogatepass")
        count = self._text.count_chars()
        if len(text) == count:
            return text
        codes = (raw.FPDFText_GetUnicode(self._handle, index) for index in range(count))
        return "".join(map(_character, codes))

    def _box(self, index: int) -> Box:
        rect = self._rect
        raw.FPDFText_GetLooseCharBox(self._handle, index, rect)
        return self.upright(rect.left, rect.bottom, rect.right, rect.top)

    def _baseline(self, index: int) -> float:
        x, y = ctypes.c_double(), ctypes.c_double()
        raw.FPDFText_GetCharOrigin(self._handle, index, x, y)
        return self.upright(x.value, y.value, x.value, y.value)[1]

    def _mark_shifts(self, word: Word, start: int, previous: tuple[int, Box] | None) -> tuple[int, Box] | None:
        """A character is a superscript or subscript if it is smaller than the last, next to it, and off its line."""
        ways: list[str | None] = []
        edge = previous[1][2] if previous else 0
        for index in range(start, start + len(word.text)):
            box = self._box(index)
            way = None
            if previous and _is_smaller(box, previous[1]):
                previous_index, (_, top, _, bottom) = previous
                height = bottom - top
                rise = (self._baseline(previous_index) - self._baseline(index)) / height
                gap = box[0] - edge
                if -0.3 < gap / height < 0.4:
                    way = _way_of(rise)
                if way and index == start:
                    word.lead = " " if gap > 0.15 * height else ""
                    word.top, word.bottom = top, bottom
            if not way:
                previous = index, box
            edge = box[2]
            ways.append(way)
        word.text = _with_shifts(word.text, ways)
        return previous

    def _upright_rotation(self) -> int:
        count = self._text.count_chars()
        sample = [at for at in range(0, count, count // 25 + 1) if raw.FPDFText_GetUnicode(self._text, at) > 32]
        if not sample:
            return self.stored_rotation
        angles: Counter[int] = Counter()
        for at in sample:
            degrees = math.degrees(raw.FPDFText_GetCharAngle(self._text, at))
            angles[round(degrees / 90) * 90] += 1
        commonest, _ = angles.most_common(1)[0]
        return -commonest % 360


def _character(code: int) -> str:
    if 3 < code < 0x110000 or code == 2:
        return chr(code)
    return "\ufffd"


def _way_of(rise: float) -> str | None:
    """`rise` is how far a character is above the baseline, relative to the line's height."""
    if 0.17 < rise < 0.75:
        return "sup"
    if -0.45 < rise < -0.06:
        return "sub"
    return None


def _with_shifts(text: str, ways: list[str | None]) -> str:
    """`ways` has sup, sub or None for each character."""
    pieces = []
    start = 0
    for way, run in groupby(ways):
        end = start + len(list(run))
        piece = text[start:end]
        if way:
            piece = shifted(piece, way)
        pieces.append(piece)
        start = end
    return "".join(pieces)


def _is_smaller(box: Box, other: Box) -> bool:
    return 0 < box[3] - box[1] < _SMALLER * (other[3] - other[1])


def mark_struck(words: list[Word], paths: list[Box]) -> None:
    """Marks words as struck through if a thin line runs from the start of the first to the end of the last."""
    strokes = [box for box in paths if box[3] - box[1] < 3 and box[2] - box[0] > 4]
    if not strokes:
        return
    by_middle = sorted(words, key=_middle)
    for left, top, right, bottom in strokes:
        hit = _words_crossed(by_middle, left, right, (top + bottom) / 2)
        if not hit:
            continue
        box = box_around(hit)
        mismatch = max(abs(box[0] - left), abs(box[2] - right))
        if mismatch < 0.4 * (box[3] - box[1]):
            first = min(hit, key=lambda word: word.left)
            last = max(hit, key=lambda word: word.right)
            if not first.text.startswith("~~"):  # a double line
                first.text = f"~~{first.text}"
                last.text += "~~"


def _words_crossed(by_middle: list[Word], left: float, right: float, y: float) -> list[Word]:
    """Those through whose middle a horizontal line runs."""
    start = bisect_left(by_middle, y - 8, key=_middle)
    end = bisect_left(by_middle, y + 8, key=_middle)
    crossed = []
    for word in by_middle[start:end]:
        is_level = abs(_middle(word) - y) < 0.18 * (word.bottom - word.top)
        if is_level and word.lies_in((left, -math.inf, right, math.inf)):
            crossed.append(word)
    return crossed


def _middle(word: Word) -> float:
    return (word.top + word.bottom) / 2


def lines_of(words: list[Word]) -> list[list[Word]]:
    """Groups words into lines by position, from the top, whatever the drawing order."""
    lines: list[list[Word]] = []
    places = {id(word): place for place, word in enumerate(words)}
    for word in sorted(words, key=_middle):
        if lines and word.is_beside(lines[-1][0]):
            lines[-1].append(word)
        else:
            lines.append([word])
    return [sorted(line, key=lambda word: places[id(word)]) for line in lines]


def joined(words: list[Word]) -> str:
    return "".join(word.lead.replace("\n", " ") + word.text for word in words).strip()


def box_around(words: list[Word]) -> Box:
    left = min([word.left for word in words])
    top = min([word.top for word in words])
    right = max([word.right for word in words])
    bottom = max([word.bottom for word in words])
    return left, top, right, bottom
