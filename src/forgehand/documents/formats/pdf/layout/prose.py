"""Tells running text from labels and values."""

from itertools import pairwise

from forgehand.documents.formats.pdf.directions import EAST_ASIAN, text_of
from forgehand.documents.formats.pdf.geometry import Line, Phrase

_LEAST_WORDS = 4
_LEAST_CHARACTERS = 20
_WIDEST_STRETCH = 3  # of a space, in the font's size


def is_prose(phrase: Phrase) -> bool:
    text = phrase.text
    if len(text) < _LEAST_CHARACTERS or text.count(" ") < _LEAST_WORDS - 1:
        return not text.isascii() and len(EAST_ASIAN.findall(text)) >= _LEAST_CHARACTERS / 2
    return sum(map(str.isalpha, text)) > 0.5 * len(text)


def rejoined(line: Line) -> Line:
    """Makes one phrase of a justified line, whose spaces are wide but all alike."""
    if len(line) < 2 or line[0].is_fixed_width:
        return line
    words = [word for phrase in line for word in phrase.words]
    gaps = [
        after.left - before.right
        for before, after in pairwise(words)
        if after.has_space or after.left - before.right > 2
    ]
    size = line[0].size
    is_even = len(gaps) > 1 and max(gaps) < min(1.7 * min(gaps), _WIDEST_STRETCH * size)
    if not is_even or sum(phrase.is_number for phrase in line) > len(line) / 3:
        return line
    if len(gaps) < 4 and sum(phrase.text[0].islower() for phrase in line) < len(line) / 2:
        return line
    for phrase in line:
        phrase.words[0].has_space = True
    return [Phrase(words, line[0].base, size, text=text_of(words))]
