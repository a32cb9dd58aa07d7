"""The parts of a text that its page does not show."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self

from forgehand.core.invisible import Span, spliced

# No page shows the `string` of `Promise<string>`, a fence's language or an image's name. A few such words cannot
# instruct anyone, and a reader needs them.
MOST_NAMES = 10
_NAME = re.compile(r"[0-9_.-]{0,20}[A-Za-z]{0,20}[0-9_.+#/-]{0,20}[A-Za-z]{0,12}[0-9]{0,8}")
_WORD = re.compile("[a-z]+")


@dataclass(frozen=True)
class Part:
    start: int
    end: int
    what: str
    may_be_name: bool = False


@dataclass(frozen=True)
class Source:
    """A text from which a renderer's first passes have removed something."""

    text: str
    cuts: list[int]  # where in `text`
    shifts: list[int]  # how much was removed before the first cut, the second, and so on

    @classmethod
    def of(cls, text: str) -> Self:
        """With plain line ends, and without what is not valid in a text."""
        valid = re.sub(r"\r(?!\n)", "\n", re.sub("[\0\ud800-\udfff]", "\ufffd", text))
        return cls.without(valid, [found.span() for found in re.finditer("\r", valid)])

    @classmethod
    def without(cls, text: str, spans: list[Span]) -> Self:
        shifts = list(accumulate((end - start for start, end in spans), initial=0))
        cuts = [start - shift for (start, _), shift in zip(spans, shifts, strict=False)]
        return cls(spliced(text, ((start, end, "") for start, end in spans)), cuts, shifts)

    def placed(self, parts: Iterable[Part]) -> list[Part]:
        """Those parts of `text`, by their places before the removal."""
        return [
            replace(
                part,
                start=part.start + self.shifts[bisect_right(self.cuts, part.start)],
                end=part.end + self.shifts[bisect_left(self.cuts, part.end)],
            )
            for part in parts
        ]


class Spans:
    """Tells whether a position is in any of some spans that do not overlap."""

    def __init__(self, spans: Iterable[Span]) -> None:
        self._borders = sorted(border for span in spans for border in span)

    def __contains__(self, position: int) -> bool:
        return bisect_right(self._borders, position) % 2 == 1


def filled(text: str, spans: Iterable[Span], filler: str) -> str:
    """A text of the same length, in which those spans mean nothing to a parser."""
    return spliced(text, ((start, end, filler * (end - start)) for start, end in spans))


def settled(text: str, parts: Iterable[Part]) -> list[Part]:
    """The parts to withhold: in order, apart from each other, and without the names that may stay."""
    names: list[Part] = []
    hidden: list[Part] = []
    for part in parts:
        is_name = part.may_be_name and _NAME.fullmatch(text, part.start, part.end)
        (names if is_name else hidden).append(part)
    words = {word for name in names for word in _WORD.findall(text[name.start : name.end].lower())}
    if len(words) > MOST_NAMES:
        hidden += names
    joined: list[Part] = []
    for part in sorted(hidden, key=lambda part: (part.start, -part.end)):
        if joined and not text[joined[-1].end : part.start].strip(" "):
            joined[-1] = replace(joined[-1], end=max(joined[-1].end, part.end))
        else:
            joined.append(part)
    return [part for part in joined if text[part.start : part.end].strip()]
