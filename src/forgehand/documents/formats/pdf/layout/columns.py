"""Cuts a page into regions in reading order.

What stands side by side stays together, since it may be a label and its value. It is parted only where the sides
are plainly independent: columns of prose, prose beside a figure, or two lists with a line between them.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from statistics import median

from forgehand.documents.formats.pdf.directions import runs_from_right
from forgehand.documents.formats.pdf.geometry import Item, Line, Phrase, Rule
from forgehand.documents.formats.pdf.layout.phrases import level_lines
from forgehand.documents.formats.pdf.layout.prose import is_prose

_FEW_LINES, _MANY_LINES = 2, 5  # that are full, and followed by another
_MOST_GUTTERS = 12
_MOST_DEPTH = 40
_HEADLINE = 1.3  # times the usual size
_BLANK = 7  # points of white space that part two bands


class _Side:
    def __init__(self, items: Sequence[Item]) -> None:
        self.items = items
        self.lines = level_lines(item for item in items if isinstance(item, Phrase))

    @cached_property
    def prose(self) -> list[Line]:
        """A bullet or a clause's number may come first."""
        return [line for line in self.lines if all(map(is_prose, line[len(line) > 1 and len(line[0].text) < 6 :]))]

    @cached_property
    def flowing(self) -> int:
        """How many lines run on in the next one."""
        count = 0
        phrases = sorted((phrase for line in self.prose for phrase in line), key=lambda phrase: phrase.base)
        for number, above in enumerate(phrases):
            for below in phrases[number + 1 : number + 8]:
                is_next = (
                    0.8 < (below.base - above.base) / above.size < 2.2 and abs(below.left - above.left) < 3 * above.size
                )
                if is_next and above.right - below.left > 0.85 * (below.right - below.left):
                    count += above.text[-1] not in ".:?!" or below.text[0].islower()
                    break
        return count if len(self.prose) > 0.3 * len(self.lines) else 0

    @property
    def is_numeric(self) -> bool:
        return sum(any(phrase.is_number for phrase in line) for line in self.lines) > 0.5 * len(self.lines)


@dataclass(eq=False)
class _Split:
    left: _Side
    right: _Side

    @classmethod
    def of(cls, items: Sequence[Item], x: float) -> "_Split":
        return cls(
            _Side([item for item in items if item.right <= x]), _Side([item for item in items if item.right > x])
        )

    @property
    def items(self) -> list[Item]:
        return [*self.left.items, *self.right.items]

    @cached_property
    def shared(self) -> int:
        """How many lines are level on both sides."""
        bases = sorted(line[0].base for line in self.right.lines)
        return sum(
            bisect_left(bases, line[0].base - 2) < bisect_right(bases, line[0].base + 2) for line in self.left.lines
        )

    @property
    def is_level(self) -> bool:
        return self.shared > 0.5 * min(len(self.left.lines), len(self.right.lines))

    @property
    def holds_pairs(self) -> bool:
        """Whether its lines seem to be read across."""
        others = [side for side in (self.left, self.right) if not side.prose]
        return self.is_level and (len(others) == 2 or any(side.is_numeric for side in others))

    @property
    def evidence(self) -> int:
        """For being columns. None at all is 0."""
        weaker, stronger = sorted((self.left, self.right), key=lambda side: side.flowing)
        if not weaker.items:
            return 0
        if weaker.flowing >= _FEW_LINES or (weaker.flowing and stronger.flowing >= _MANY_LINES):
            return 100 * weaker.flowing + stronger.flowing
        is_apart = not weaker.lines or not (self.is_level or weaker.is_numeric)
        return stronger.flowing if is_apart and stronger.flowing >= _MANY_LINES else 0


def regions_of(items: Sequence[Item], vertical: Sequence[Rule], depth: int = 0) -> Iterator[Sequence[Item]]:
    split = (_best_columns(items) or _two_lists(items, vertical)) if depth < _MOST_DEPTH else None
    if split is None:
        yield items
        return
    taken = set(split.items)
    top = min(item.top for item in taken)
    above = [item for item in items if item not in taken and item.top < top]
    below = [item for item in items if item not in taken and item.top >= top]
    sides = [split.left.items, split.right.items]
    if runs_from_right("".join(item.text for item in taken)):
        sides.reverse()
    for part in (above, *sides, below):
        if part:
            yield from regions_of(part, vertical, depth + 1)


def _best_columns(items: Sequence[Item]) -> _Split | None:
    prose = [item for item in items if isinstance(item, Phrase) and is_prose(item)]
    if len(prose) <= _FEW_LINES:
        return None
    edges = Counter([round(phrase.left) - 3 for phrase in prose] + [round(phrase.right) + 3 for phrase in prose])
    first, last = min(item.right for item in items), max(item.left for item in items)
    gutters = sorted((-count, x) for x, count in edges.items() if count >= _FEW_LINES and first <= x <= last)
    splits = [split for _, x in gutters[:_MOST_GUTTERS] for split in _sections(items, x) if split.evidence]
    # The tallest first: where three columns have a figure across two of them, the third runs past it.
    return max(splits, key=lambda split: (split.evidence >= 100, len(split.items)), default=None)


def _sections(items: Sequence[Item], x: float) -> Iterator[_Split]:
    """The stretches along which nothing crosses `x`, without the rows of a table that merely has a gap there."""
    for is_crossed, group in groupby(_bands(items, 0), key=lambda band: any(one.left < x < one.right for one in band)):
        stretch = [item for band in group for item in band]
        if is_crossed or len(stretch) <= 2 * _FEW_LINES:
            continue
        bands = [_Split.of(band, x) for band in _bands(stretch, _BLANK)]
        rows = [after for before, after in pairwise(bands) if _starts_a_row(before, after)]
        headlines = _headlines(bands)
        section: list[Item] = []
        for holds_pairs, alike in groupby(bands, key=lambda band: band.holds_pairs):
            same = list(alike)
            if holds_pairs and (sum(band.shared for band in same) > 1 or not section or same[-1] is bands[-1]):
                yield _Split.of(section, x)
                section = []
                continue
            for band in same:
                if band in headlines or (len(rows) > 1 and band in rows):
                    yield _Split.of(section, x)
                    section = []
                section += band.items
        yield _Split.of(section, x)


def _headlines(bands: list[_Split]) -> list[_Split]:
    """Large type with nothing beside it, below which both columns start anew. It need not reach the second."""
    sizes = [item.size for band in bands for item in band.items if isinstance(item, Phrase)]
    least = _HEADLINE * median(sizes or [0])
    return [
        band
        for band, below in pairwise(bands)
        if not band.right.items and band.left.lines and below.shared
        if all(line[0].size > least for line in band.left.lines)
    ]


def _starts_a_row(before: _Split, after: _Split) -> bool:
    """In a table of paragraphs, one side waits for the other to end."""
    if not all(side.lines for split in (before, after) for side in (split.left, split.right)):
        return False
    is_ragged = abs(before.left.lines[-1][0].base - before.right.lines[-1][0].base) > _BLANK
    return is_ragged and abs(after.left.lines[0][0].base - after.right.lines[0][0].base) < 1


def _bands(items: Sequence[Item], gap: float) -> list[list[Item]]:
    bands: list[list[Item]] = []
    reach = float("-inf")
    for item in sorted(items, key=lambda item: item.top):
        if item.top > reach + gap:
            bands.append([])
        bands[-1].append(item)
        reach = max(reach, item.bottom)
    return bands


def _two_lists(items: Sequence[Item], vertical: Sequence[Rule]) -> _Split | None:
    """One line divides them, and each has its own names and its own numbers."""
    for rule in sorted(vertical, key=lambda rule: rule.start - rule.end)[:_MOST_GUTTERS]:
        beside = [item for item in items if rule.start < (item.top + item.bottom) / 2 < rule.end]
        rivals = sum(other.start < rule.end and rule.start < other.end for other in vertical)
        if rivals > 3 or any(item.left < rule.at - 1 and rule.at + 1 < item.right for item in beside):
            continue
        split = _Split.of(beside, rule.at + 1)
        if all(map(_is_list, (split.left, split.right))):
            return split
    return None


def _is_list(side: _Side) -> bool:
    entries = [line for line in side.lines if len(line) > 1 and not line[0].is_number and line[-1].is_number]
    names = {line[0].text for line in entries}  # a column of units repeats itself
    return len(entries) > max(1, len(side.lines) / 2) and len(names) > 0.75 * len(entries)
