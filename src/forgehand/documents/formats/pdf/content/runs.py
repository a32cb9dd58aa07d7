"""Cuts a page's text objects into runs of words, each placed on the page as its direction of writing sees it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from forgehand.documents.formats.office.symbols import as_seen
from forgehand.documents.formats.pdf.content.characters import Characters, Style
from forgehand.documents.formats.pdf.directions import DOWNWARDS, EAST_ASIAN, RIGHT_TO_LEFT, stacked
from forgehand.documents.formats.pdf.geometry import Box, Phrase, Word, turned

UNREADABLE = "\ufffd"
_WORD = re.compile(r"\S+")
_NO_TEXT = re.compile("[\x00-\x08\x0e-\x1f]")
_WIDEST_SPACE, _WIDEST_FIXED_SPACE = 0.45, 0.75
_WIDEST_MARGIN, _FIXED_MARGIN = 0.1, 0.2  # the room beside a glyph's ink


@dataclass
class Runs:
    by_turn: dict[int, list[Phrase]] = field(default_factory=lambda: defaultdict(list))
    slanted: list[tuple[float, float, str]] = field(default_factory=list)  # each with where it starts
    unreadable: int = 0  # characters whose font does not say what they are
    drawn_unreadable: int = 0  # those of them whose font is in the file, so that OCR can see them


def runs_of(texts: Sequence[Characters]) -> Runs:
    runs = Runs()
    for characters in texts:
        _add(runs, characters)
    if not all(characters.text.isascii() for characters in texts):
        runs.by_turn[0], downwards = stacked(runs.by_turn[0])
        runs.by_turn[DOWNWARDS] += downwards
    return runs


def _add(runs: Runs, characters: Characters) -> None:
    text = characters.text
    objects = [(spans, characters.style_of(spans[0][0])) for spans in _words_by_object(text, characters.objects)]
    garbled = _garbled_fonts(text, objects)
    for spans, style in objects:
        if style.turn is None:
            runs.slanted.append((-style.y, style.x, " ".join(text[start:end] for start, end in spans)))
            continue
        is_garbled = not style.is_mapped and style.font.name in garbled
        for turn, run in _runs_in(text, spans, style, characters):
            for word in run.words:
                if is_garbled:
                    runs.unreadable += len(word.text)
                    runs.drawn_unreadable += len(word.text) * style.font.is_embedded
                    word.text = UNREADABLE * len(word.text)
                elif not (word.text.isascii() and word.text.isprintable() and style.is_mapped):
                    word.text = _as_seen(word.text, style)
            runs.by_turn[turn].append(run)


def _words_by_object(text: str, objects: list[int | None]) -> list[list[tuple[int, int]]]:
    found: dict[int | None, list[tuple[int, int]]] = defaultdict(list)
    for word in _WORD.finditer(text):
        start, end = word.span()
        if objects[start] == objects[end - 1]:
            found[objects[start]].append((start, end))
            continue
        for address, group in groupby(objects[start:end]):
            end = start + len(list(group))
            found[address].append((start, end))
            start = end
    return list(found.values())


def _garbled_fonts(text: str, objects: list[tuple[list[tuple[int, int]], Style]]) -> set[str]:
    """Without a map, PDFium gives the glyphs' numbers. In some fonts, such as TeX's, those are the right letters."""
    unmapped: dict[str, list[str]] = defaultdict(list)
    for spans, style in objects:
        if not style.is_mapped and not _symbol_font(style):
            unmapped[style.font.name] += [text[start:end] for start, end in spans]
    return {name for name, words in unmapped.items() if not _reads_as_language("".join(words))}


def _reads_as_language(text: str) -> bool:
    if re.fullmatch(r"[0-9.,:/%$()+-]+", text) and len(re.findall("[0-9]", text)) > len(text) / 2:
        return True
    letters = re.findall("[a-z]", text.lower())
    vowels = sum(letter in "aeiou" for letter in letters)
    is_printable = text.count(UNREADABLE) + len(_NO_TEXT.findall(text)) < 0.03 * len(text)
    return is_printable and len(letters) > 0.3 * len(text) and 0.25 < vowels / len(letters) < 0.55


def _symbol_font(style: Style) -> str | None:
    found = re.fullmatch(r"(Wingdings|Symbol)(MT|-Regular)?", style.font.name)
    return found[1] if found else None


def _as_seen(text: str, style: Style) -> str:
    if font := _symbol_font(style):
        is_code = font == "Wingdings" or not style.is_mapped
        text = "".join(as_seen(sign, font) if is_code or sign >= "\uf000" else sign for sign in text)
    return _NO_TEXT.sub(UNREADABLE, text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def _runs_in(
    text: str, spans: list[tuple[int, int]], style: Style, characters: Characters
) -> Iterator[tuple[int, Phrase]]:
    turn = style.turn or 0
    first, last = characters.box_of(spans[0][0]), characters.box_of(spans[-1][1] - 1)
    start, end = turned(turn, *first), turned(turn, *last)
    size = style.size
    if not 0.4 * size < start[3] - start[1] < 4 * size:  # a bitmap font states no true size
        size = max(size, start[3] - start[1], 0.1)
    origin, base, _, _ = turned(turn, style.x, style.y, style.x, style.y)
    margin = _margin(start, origin, size, style)
    if end[1] - start[1] > 0.7 * size and abs(end[0] - start[0]) < 0.5 * size and EAST_ASIAN.match(text, spans[0][0]):
        turn = (turn + DOWNWARDS) % 360  # a font for vertical writing
        _, top, _, bottom = turned(turn, *first)
        base, margin = (top + bottom) / 2 + 0.3 * size, 0
    widest = size * (_WIDEST_FIXED_SPACE if style.font.is_fixed_width else _WIDEST_SPACE)
    words: list[Word] = []
    for word in _words(text, spans, turn, characters):
        word.left, word.right = word.left - margin, word.right + margin
        if words and not -0.5 * size < word.left - words[-1].right < widest:
            yield turn, Phrase(words, base, size, style.font.is_fixed_width)
            words = []
        words.append(word)
    yield turn, Phrase(words, base, size, style.font.is_fixed_width)


def _margin(box: Box, origin: float, size: float, style: Style) -> float:
    """Where the file states a glyph's text, PDFium measures only its ink, and the margins would pass for spaces."""
    left, top, _, bottom = box
    if style.font.is_fixed_width and bottom - top < 0.95 * size:  # ink is lower than a whole cell
        return _FIXED_MARGIN * size
    return min(max(left - origin, 0), _WIDEST_MARGIN * size)


def _words(text: str, spans: list[tuple[int, int]], turn: int, characters: Characters) -> Iterator[Word]:
    """Text from the right comes glyph by glyph, since PDFium reverses only some of it."""
    objects, box_of = characters.objects, characters.box_of
    for number, (start, end) in enumerate(spans):
        piece = text[start:end]
        left, _, right, _ = turned(turn, *box_of(start))
        last_left, _, right, _ = turned(turn, *box_of(end - 1)) if end - start > 1 else (left, 0, right, 0)
        if last_left >= left and (piece.isascii() or not RIGHT_TO_LEFT.search(piece)):
            has_space = number > 0 or (start > 0 and text[start - 1] == " " and objects[start - 1] == objects[start])
            yield Word(piece, left, right, has_space)
            continue
        for box, glyph in groupby(range(start, end), key=box_of):
            left, _, right, _ = turned(turn, *box)
            yield Word("".join(text[index] for index in glyph), left, right, has_space=False)
