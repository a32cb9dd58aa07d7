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
_SMALLER = 0.87  # than its neighbour, at most, is a raised or lowered character
_DIGIT_INSIDE = re.compile(r"\D\d.|\d.*[.,;:)]$")


@dataclass(slots=True)
class Word:
    lead: str  # what parts it from the word before: a space, a line break or nothing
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
        return self.is_beside(other) and -0.1 < (self.left - other.right) / (self.bottom - self.top) < 0.6


class PageText:
    def __init__(self, page: Any) -> None:
        self._page, self._text = page.raw, page.get_textpage()
        self.stored_rotation: int = page.get_rotation()
        # PDFium orders words as the page is shown, which reverses those of a page that is shown upside down.
        self.rotation = self._upright_rotation()
        if self.rotation != self.stored_rotation:
            page.set_rotation(self.rotation)
            self._text = page.get_textpage()
        self._bounds: Box = page.get_bbox()
        self._handle, self._rect = self._text.raw, raw.FS_RECTF()

    def upright(self, left: float, bottom: float, right: float, top: float) -> Box:
        """From the page's own coordinates."""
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
        """Those drawn on the page itself. None of a drawing, which has too many to be worth the time."""
        count, found = raw.FPDFPage_CountObjects(self._page), []
        sides = [ctypes.c_float() for _ in range(4)]
        for index in range(count if count < MOST_OBJECTS else 0):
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
            (start, end), text = found.span(2), found[2]
            first, last = self._box(start), self._box(end - 1)
            lead = "\n" if is_broken or "\n" in found[1] else " " if found[1] else ""
            word = Word(lead, text, min(first[0], last[0]), first[1], max(first[2], last[2]), first[3])
            if is_broken := text[-1] in _BROKEN:
                word.text = text = f"{text[:-1]}-"
            is_even = not _is_smaller(last, first) and (previous is None or not _is_smaller(first, previous[1]))
            if is_even and not _DIGIT_INSIDE.search(text):
                previous = end - 1, last
            else:
                previous = self._mark_shifts(word, start, previous)
            if word.lead == "\n" and words and word.follows(words[-1]):  # PDFium ends a line after an exponent
                word.lead = " " if word.left - words[-1].right > 0.1 * (word.bottom - word.top) else ""
            if not text.isascii():
                word.text = word.text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            words.append(word)
        return words

    def _characters(self) -> str:
        """One for each of PDFium's indexes. Its own text leaves out those that have no Unicode."""
        text: str = self._text.get_text_range(errors="surrogatepass")
        count = self._text.count_chars()
        if len(text) == count:
            return text
        codes = (raw.FPDFText_GetUnicode(self._handle, index) for index in range(count))
        return "".join(chr(code) if 3 < code < 0x110000 or code == 2 else "\ufffd" for code in codes)

    def _box(self, index: int) -> Box:
        rect = self._rect
        raw.FPDFText_GetLooseCharBox(self._handle, index, rect)
        return self.upright(rect.left, rect.bottom, rect.right, rect.top)

    def _baseline(self, index: int) -> float:
        x, y = ctypes.c_double(), ctypes.c_double()
        raw.FPDFText_GetCharOrigin(self._handle, index, x, y)
        return self.upright(x.value, y.value, x.value, y.value)[1]

    def _mark_shifts(self, word: Word, start: int, previous: tuple[int, Box] | None) -> tuple[int, Box] | None:
        """A character is raised or lowered if it is smaller than the one before, next to it, and off its line."""
        ways: list[str | None] = []
        edge = previous[1][2] if previous else 0
        for index in range(start, start + len(word.text)):
            box, way = self._box(index), None
            if previous and _is_smaller(box, previous[1]):
                height = previous[1][3] - previous[1][1]
                rise = (self._baseline(previous[0]) - self._baseline(index)) / height
                if -0.3 < (box[0] - edge) / height < 0.4:
                    way = "sup" if 0.17 < rise < 0.75 else "sub" if -0.45 < rise < -0.06 else None
                    if way and index == start:
                        word.lead = " " if box[0] - edge > 0.15 * height else ""
                        word.top, word.bottom = previous[1][1::2]
            previous, edge = previous if way else (index, box), box[2]
            ways.append(way)
        runs = groupby(zip(word.text, ways, strict=True), lambda pair: pair[1])
        pieces = (("".join(character for character, _ in run), way) for way, run in runs)
        word.text = "".join(shifted(piece, way) if way else piece for piece, way in pieces)
        return previous

    def _upright_rotation(self) -> int:
        count = self._text.count_chars()
        sample = [at for at in range(0, count, count // 25 + 1) if raw.FPDFText_GetUnicode(self._text, at) > 32]
        angles = Counter(round(math.degrees(raw.FPDFText_GetCharAngle(self._text, at)) / 90) * 90 for at in sample)
        return -angles.most_common(1)[0][0] % 360 if sample else self.stored_rotation


def _is_smaller(box: Box, other: Box) -> bool:
    return 0 < box[3] - box[1] < _SMALLER * (other[3] - other[1])


def mark_struck(words: list[Word], paths: list[Box]) -> None:
    """Strikes the words that a thin line runs through from the first's start to the last's end."""
    strokes = [box for box in paths if box[3] - box[1] < 3 and box[2] - box[0] > 4]
    by_middle = sorted(words, key=_middle) if strokes else []
    for left, top, right, bottom in strokes:
        y = (top + bottom) / 2
        near = by_middle[bisect_left(by_middle, y - 8, key=_middle) : bisect_left(by_middle, y + 8, key=_middle)]
        hit = [
            w
            for w in near
            if abs(_middle(w) - y) < 0.18 * (w.bottom - w.top) and w.lies_in((left, -math.inf, right, math.inf))
        ]
        if hit and (box := box_around(hit)) and max(abs(box[0] - left), abs(box[2] - right)) < 0.4 * (box[3] - box[1]):
            first, last = min(hit, key=lambda word: word.left), max(hit, key=lambda word: word.right)
            if not first.text.startswith("~~"):  # a double line
                first.text = f"~~{first.text}"
                last.text += "~~"


def _middle(word: Word) -> float:
    return (word.top + word.bottom) / 2


def lines_of(words: list[Word]) -> list[list[Word]]:
    """By place, from the top, whatever the order of drawing."""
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
    lefts, tops, rights, bottoms = zip(*((w.left, w.top, w.right, w.bottom) for w in words), strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)
