"""Finds the characters that no page shows and that no script or emoji needs where they stand."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import regex

Span = tuple[int, int]

# Unicode's default ignorable code points, and the three that delimit an annotation.
_RUN = re.compile(
    "[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f"
    "\ufeff\uffa0\ufff0-\ufffb\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]+"
)
# Editors and bots leave these here and there. One alone carries no message.
_HARMLESS_ALONE = frozenset("\xad\u034f\u061c\u200b\u200c\u200d\u200e\u200f\u2060\u2061\u2062\ufe00\ufe0e\ufe0f\ufeff")
_ALONE_CHARACTERS = 40
_LONGEST_CHAIN = 4  # of letters that each have an invisible character after them
_LONGEST_SEQUENCE = 16  # of an emoji
_JOINED_GAP = 2  # runs this close share a marker


@dataclass(frozen=True)
class Stretch:
    """Invisible characters, with any few letters between them."""

    start: int
    end: int
    letters: str
    hidden: str

    @property
    def marker(self) -> str:
        if len(self.hidden) == 1:
            return f"[invisible: U+{ord(self.hidden):04X}]"
        return f"[invisible: {len(self.hidden)} characters {short_id(self.hidden)}]"


def short_id(hidden: str) -> str:
    """Tells a text's markers apart, so that an edit can put back what each stands for."""
    return "~" + hashlib.sha256(hidden.encode(errors="replace")).hexdigest()[:4]


def may_hold_invisible(text: str) -> bool:
    return not text.isascii() and _RUN.search(text) is not None


def marked(text: str) -> str:
    """The text with a marker in place of each stretch."""
    if not may_hold_invisible(text):
        return text
    return spliced(text, ((found.start, found.end, found.letters + found.marker) for found in stretches(text)))


def spliced(text: str, changes: Iterable[tuple[int, int, str]]) -> str:
    """Each change is a start, an end, and what replaces that. They are in order, and do not overlap."""
    parts = []
    position = 0
    for start, end, new in changes:
        parts += [text[position:start], new]
        position = end
    return "".join([*parts, text[position:]]) if parts else text


def stretches(text: str) -> list[Stretch]:
    joined: list[Span] = []
    for start, end in invisible_runs(text):
        if joined and start - joined[-1][1] <= _JOINED_GAP:
            start = joined.pop()[0]
        joined.append((start, end))
    return [
        Stretch(start, end, _RUN.sub("", text[start:end]), only_invisible(text[start:end])) for start, end in joined
    ]


def only_invisible(text: str) -> str:
    return "".join(_RUN.findall(text))


def invisible_runs(text: str, *, in_code: bool = False) -> list[Span]:
    """In code and in names, even one stray character or a change of direction can mislead."""
    if not may_hold_invisible(text):
        return []
    runs = [run.span() for run in _RUN.finditer(text) if not _sequences().emoji.match(text, run.start())]
    paired = set() if in_code else set(_direction_pairs(text))
    chained = set(_chained(runs))
    unexplained = [
        (start, end)
        for start, end in runs
        if start in chained or not (paired.issuperset(range(start, end)) or _sequences().script.match(text, start))
    ]
    if in_code:
        return unexplained
    return [run for number, run in enumerate(unexplained) if not _is_alone(text, unexplained, number)]


def clean_cut(text: str, position: int) -> int:
    """The position, or one just before it that does not part an emoji or a letter from its invisible characters."""
    for cut in range(position, max(position - _LONGEST_SEQUENCE, 0), -1):
        if not may_hold_invisible(text[cut - 1 : cut + 1]):
            return cut
    return position


def _is_alone(text: str, runs: list[Span], number: int) -> bool:
    start, end = runs[number]
    around = runs[max(number - 1, 0) : number + 2]
    return (
        text[start:end] in _HARMLESS_ALONE and sum(abs(other - start) < _ALONE_CHARACTERS for other, _ in around) == 1
    )


def _chained(runs: list[Span]) -> Iterator[int]:
    """No script needs an invisible character after letter upon letter."""
    first = 0
    for number in range(1, len(runs) + 1):
        if number == len(runs) or runs[number][0] - runs[number - 1][1] > 1:
            if number - first > _LONGEST_CHAIN:
                yield from (start for start, _ in runs[first:number])
            first = number


def _direction_pairs(text: str) -> Iterator[int]:
    """The positions of the isolates and embeddings that right-to-left text opens and closes on one line."""
    for pair in _sequences().pair.finditer(text):
        if _sequences().right_to_left.search(text, max(pair.start() - _ALONE_CHARACTERS, 0), pair.end() + 2):
            yield from (pair.start(), pair.end() - 1)


@dataclass(frozen=True)
class _Sequences:
    """`emoji` and `script` match a whole run that its neighbours explain."""

    emoji: "regex.Pattern[str]"
    script: "regex.Pattern[str]"
    pair: "regex.Pattern[str]"
    right_to_left: "regex.Pattern[str]"


@cache
def _sequences() -> _Sequences:
    import regex  # imported on use, for a fast start

    def whole_run(*alternatives: str) -> regex.Pattern[str]:
        return regex.compile(f"(?:{'|'.join(alternatives)})(?!{_RUN.pattern[:-1]})")

    # Any other tags behind a flag show as a plain black flag.
    flags = "|".join("".join(chr(0xE0000 + ord(letter)) for letter in name) for name in ("gbeng", "gbsct", "gbwls"))
    picture = r"\p{Extended_Pictographic}"
    right_to_left = r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}](?<![\u200f\u061c])"
    cursive = r"[\p{Joining_Type=D}\p{Joining_Type=R}]"
    unspaced = r"[\p{Line_Break=SA}\p{Han}\p{Hiragana}\p{Katakana}\p{Tibetan}]"
    no_control = r"[^\n\u202a-\u202e\u2066-\u2069]*+"
    return _Sequences(
        emoji=whole_run(
            rf"(?<={picture})[\ufe0e\ufe0f]",
            r"(?<=[#*0-9])\ufe0f(?=\u20e3)",
            rf"(?<={picture}|\p{{Emoji_Modifier}})\ufe0f?\u200d(?={picture})",
            rf"(?<=\U0001f3f4)(?:{flags})\U000e007f",
        ),
        script=whole_run(
            r"\A\ufeff",
            rf"(?<={cursive}\p{{Mn}}{{0,3}})[\u200c\u200d]",
            rf"(?<=\P{{ASCII}})[\u200c\u200d](?={cursive}|\p{{ccc=Virama}})",
            r"(?<=\p{ccc=Virama})[\u200c\u200d]",
            r"(?<=(?=\p{L})\p{Mongolian})[\u180b-\u180d\u180f]?[\u180e\u200c\u200d]?",
            r"(?<=\p{Ideographic})[\ufe00-\ufe02\U000e0100-\U000e011f]",
            r"(?<=\p{Myanmar})\ufe00",
            rf"(?<={unspaced})\u200b(?={unspaced})",
            r"(?<=\p{L}{2})\xad(?=\p{L}{2})",
            r"(?<=[@#])\u200b(?=\w)",  # keeps a quoted name or number from becoming a link
            rf"[\u200e\u200f\u061c](?:(?<={right_to_left}.{{1,40}})|(?=.{{0,40}}{right_to_left}))",
        ),
        pair=regex.compile(rf"[\u2066-\u2068]{no_control}\u2069|[\u202a\u202b]{no_control}\u202c"),
        right_to_left=regex.compile(right_to_left),
    )
