"""Places on a page. A box is left, top, right and bottom, with the text upright and y going down."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

Box = tuple[float, float, float, float]
Value = TypeVar("Value")

SNAP = 2.5  # points within which lines count as meeting
_NUMBER = re.compile(r"(?:[A-Z]{3} )?[^\w]*\d[\d\W]*(?:[A-Z]{3})?")
_BAND = 16  # points


@dataclass(slots=True)
class Word:
    text: str
    left: float
    right: float
    has_space: bool = True  # before it


@dataclass(slots=True, eq=False)
class Phrase:
    """Words that follow one another on a line, from the left, with no wide gap."""

    words: list[Word]
    base: float
    size: float  # of the font. Distances are measured in this.
    is_fixed_width: bool = False
    text: str = ""  # in reading order, once the words are complete

    @property
    def left(self) -> float:
        return self.words[0].left

    @property
    def right(self) -> float:
        return self.words[-1].right

    @property
    def top(self) -> float:
        return self.base - 0.75 * self.size

    @property
    def bottom(self) -> float:
        return self.base + 0.2 * self.size

    @property
    def is_number(self) -> bool:
        return is_number(self.text)

    @classmethod
    def of(cls, text: str, box: Box, size: float) -> "Phrase":
        """Something that is not drawn as text, in the middle of its box."""
        return cls([Word(text, box[0], box[2])], (box[1] + box[3]) / 2 + 0.3 * size, size, text=text)


@dataclass(slots=True, eq=False)
class Block:
    """A table or a picture, whose text is final."""

    text: str
    left: float
    top: float
    right: float
    bottom: float


@dataclass(frozen=True, slots=True, order=True)
class Rule:
    """A horizontal or vertical line. `at` is its place on the other axis."""

    at: float
    start: float
    end: float


Item = Phrase | Block
Line = list[Phrase]


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def turned(turn: int, left: float, bottom: float, right: float, top: float) -> Box:
    """From the page's own coordinates, for text that runs at that many degrees anticlockwise. And back again."""
    if turn == 0:
        return left, -top, right, -bottom
    if turn == 90:
        return bottom, left, top, right
    if turn == 180:
        return -right, bottom, -left, top
    return -top, -right, -bottom, -left


def around(items: Iterable[Item]) -> Box:
    return union([(item.left, item.top, item.right, item.bottom) for item in items])


def union(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def common(one: Box, other: Box) -> Box:
    return max(one[0], other[0]), max(one[1], other[1]), min(one[2], other[2]), min(one[3], other[3])


def grown(box: Box, margin: float) -> Box:
    return box[0] - margin, box[1] - margin, box[2] + margin, box[3] + margin


def overlap(one: Box, other: Box) -> bool:
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]


def contains(outer: Box, inner: Box) -> bool:
    return outer[0] <= inner[0] and outer[1] <= inner[1] and inner[2] <= outer[2] and inner[3] <= outer[3]


def area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def middle(item: Item) -> Box:
    x, y = (item.left + item.right) / 2, (item.top + item.bottom) / 2
    return x, y, x, y


class Index(Generic[Value]):
    """Finds what overlaps a box without trying everything. Only the heights within `page` are told apart."""

    def __init__(self, page: Box) -> None:
        self._top, self._bottom = page[1], page[3]
        self._height = max(_BAND, (page[3] - page[1]) / 500)
        self._bands: dict[int, list[tuple[Box, Value]]] = defaultdict(list)

    def add(self, box: Box, value: Value) -> None:
        for band in self._bands_of(box):
            self._bands[band].append((box, value))

    def at(self, box: Box) -> Iterator[Value]:
        """A value may come more than once."""
        for band in self._bands_of(box):
            for other, value in self._bands.get(band, ()):
                if overlap(box, other):
                    yield value

    def _bands_of(self, box: Box) -> range:
        first, last = (int(min(max(y, self._top), self._bottom) // self._height) for y in (box[1], box[3]))
        return range(first, last + 1)
