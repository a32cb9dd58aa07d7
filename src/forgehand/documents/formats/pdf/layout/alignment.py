"""Lines as plain text that keeps what is above what, with no more spaces than that takes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from statistics import median

from forgehand.documents.formats.pdf.directions import runs_from_right
from forgehand.documents.formats.pdf.geometry import Line, Phrase

_GAP = 2  # spaces
_DEEPEST_INDENT = 8
_SHARED_EDGES = 3
_PARAGRAPH_GAP = 1.45  # relative to the usual distance between lines
_LEADER = re.compile(r"([.·_…])(?: ?\1){5,}")


def aligned(lines: Sequence[Line]) -> str:
    paragraphs = list(_paragraphs(lines))
    in_columns: dict[Phrase, str] = {}  # by the line's first phrase
    for group in _sharing_columns(paragraphs):
        in_columns.update(zip((line[0] for line in group), _in_columns(group), strict=True))
    indents = _Indents(lines)
    return "\n\n".join(
        "\n".join(in_columns.get(line[0]) or indents.written(line) for line in paragraph) for paragraph in paragraphs
    )


def _sharing_columns(paragraphs: list[Sequence[Line]]) -> list[list[Line]]:
    """The lines that are aligned together. Remarks between the items of an invoice do not end its columns."""
    groups: list[list[Line]] = []
    known: set[int] = set()
    for has_columns, alike in groupby(_with_kinds(paragraphs), key=lambda pair: pair[1]):
        if not has_columns:
            continue
        lines = [line for paragraph, _ in alike for line in paragraph]
        edges = {round(x) for line in lines for phrase in line[1:] for x in (phrase.left, phrase.right)}
        if len(edges & known) < _SHARED_EDGES:
            groups.append([])
            known = set()
        groups[-1] += lines
        known |= edges
    return groups


def _paragraphs(lines: Sequence[Line]) -> Iterator[Sequence[Line]]:
    steps = [(below[0].base - above[0].base) / min(above[0].size, below[0].size) for above, below in pairwise(lines)]
    widest = _PARAGRAPH_GAP * max(median(steps or [0]), 1.1)
    start = 0
    for number, step in enumerate(steps, 1):
        if step > min(widest, 3.5):
            yield lines[start:number]
            start = number
    yield lines[start:]


def _with_kinds(paragraphs: list[Sequence[Line]]) -> Iterator[tuple[Sequence[Line], bool]]:
    """Each, and whether it has columns. A remark between a header and its rows must not part them."""
    kinds = [False, *map(_has_columns, paragraphs), False]
    for number, paragraph in enumerate(paragraphs, 1):
        yield paragraph, kinds[number] or (kinds[number - 1] and kinds[number + 1] and len(paragraph) <= 2)


def _has_columns(paragraph: Sequence[Line]) -> bool:
    """The gap after a bullet or a number is none."""
    is_code = all(phrase.is_fixed_width for line in paragraph for phrase in line)
    return not is_code and any(len(line) > 1 + _has_bullet(line) for line in paragraph)


def _has_bullet(line: Line) -> bool:
    if len(line) < 2:
        return False
    first, second = line[:2]
    is_pair = first.text[-1].isalnum() and second.is_number
    return len(first.text) < 7 and second.left - first.left < 4 * first.size and not is_pair


class _Indents:
    """Code keeps its exact columns. Other text gets two spaces for each level."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self._code_margin = min((line[0].left for line in lines if line[0].is_fixed_width), default=0)
        self._levels: list[float] = []

    def written(self, line: Line) -> str:
        if all(phrase.is_fixed_width for phrase in line):
            return self._as_code(line)
        text = " ".join(map(_text, line))
        if runs_from_right(text):
            return " ".join(map(_text, reversed(line)))
        left, play = line[0].left, 0.5 * line[0].size
        while self._levels and self._levels[-1] > left - play:
            self._levels.pop()
        self._levels.append(left)
        return " " * _GAP * min(len(self._levels) - 1, _DEEPEST_INDENT) + text

    def _as_code(self, line: Line) -> str:
        width = max((line[0].right - line[0].left) / len(line[0].text), 0.3 * line[0].size)
        text = ""
        for phrase in line:
            column = min(round((phrase.left - self._code_margin) / width), 300)
            text = text.ljust(max(column, len(text) + bool(text))) + phrase.text
        return text


def _in_columns(lines: Sequence[Line]) -> list[str]:
    """Each phrase starts as far left as it can while it stays clear of all that ends to its left on the page."""
    sign = -1 if runs_from_right("".join(phrase.text for line in lines for phrase in line)) else 1
    lefts = _common_lefts([phrase for line in lines for phrase in line[1:]])
    edges = []
    for number, line in enumerate(lines):
        for phrase in line:
            start, end = sorted((sign * lefts.get(phrase, phrase.left), sign * phrase.right))
            edges += [(start, True, number, phrase), (max(end, start + 0.1), False, number, phrase)]
    texts = [""] * len(lines)
    ends: dict[Phrase, int] = {}
    clear = 0
    edge, column = None, 0  # where the latest column began, on the page and in the text
    for x, is_start, number, phrase in sorted(edges, key=lambda edge: edge[:3]):
        if not is_start:
            clear = max(clear, ends[phrase] + _GAP)
            continue
        own = len(texts[number]) + _GAP if texts[number] else 0
        if edge is None or x - edge > 0.5 * phrase.size:
            is_indented = edge is not None and not texts[number] and column >= clear
            edge, column = x, clear + _GAP * is_indented
        texts[number] = texts[number].ljust(max(column, own)) + _text(phrase)
        ends[phrase] = len(texts[number])
    return texts


def _common_lefts(phrases: list[Phrase]) -> dict[Phrase, float]:
    """What is flush right counts as starting where the shortest starts, so that a long amount stays in its column."""
    starts = Counter(round(phrase.left) for phrase in phrases)
    columns: list[list[Phrase]] = []
    for phrase in sorted(phrases, key=lambda phrase: phrase.right):
        if not columns or phrase.right - columns[-1][0].right > 1:
            columns.append([])
        columns[-1].append(phrase)
    lefts: dict[Phrase, float] = {}
    for column in columns:
        flush = [phrase for phrase in column if phrase.is_number or starts[round(phrase.left)] < len(column)]
        if any(phrase.is_number for phrase in flush):
            lefts |= dict.fromkeys(flush, max(phrase.left for phrase in flush))
    return lefts


def _text(phrase: Phrase) -> str:
    return _LEADER.sub(r"\1\1\1", phrase.text)
