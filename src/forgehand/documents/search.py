"""Finds a phrase in a part's text, in any letter case and across line breaks."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from forgehand.core.errors import InvalidInput
from forgehand.documents.formats.scripts import SMALL_FORMS
from forgehand.documents.windows import chunks

MOST_MATCHES = 50
MOST_QUERY_CHARS = 500
CONTEXT_CHARS = 150
_MOST_SPACES = 40
_MOST_LINE_CHARS = 300
_REACH = MOST_QUERY_CHARS * _MOST_SPACES  # how far a match can extend


@dataclass(frozen=True)
class Match:
    offset: int
    location: str
    text: str


@dataclass(frozen=True)
class Found:
    matches: list[Match]  # one more than is shown, to know where to continue
    occurrences: int


@dataclass(frozen=True)
class Phrase:
    exact: re.Pattern[str]
    tolerant: re.Pattern[str]  # slower: also across a hyphen that ends a line, and in superscript or subscript digits
    context: int  # lines to show on each side

    @classmethod
    def of(cls, query: str, context: int = 0) -> "Phrase":
        if not query.strip() or len(query) > MOST_QUERY_CHARS:
            raise InvalidInput(f"query must have 1 to {MOST_QUERY_CHARS} characters", "Pass a word or a short phrase")
        words = _folded(query).split()
        gap = rf"(?:\s|<br>){{1,{_MOST_SPACES}}}"
        exact = gap.join(map(re.escape, words))
        tolerant = gap.join(map(_tolerant_pattern, words))
        return cls(re.compile(exact), re.compile(tolerant), context)

    def within(self, text: str, start: int) -> Iterator[re.Match[str]]:
        if text.isascii() and "-\n" not in text:
            return self.exact.finditer(_folded(text), start)
        return self.tolerant.finditer(_folded(text), start)


def _tolerant_pattern(word: str) -> str:
    return r"(?:-\n)?".join(map(_forms_of, word))


def _forms_of(character: str) -> str:
    if character == "-":
        return r"[-‐‑⁻]\n?"
    if character in "0123456789":
        return f"[{character}{SMALL_FORMS[character]}]"
    return re.escape(character)


def search(text_file: Path, marks_file: Path, phrase: Phrase, offset: int) -> Found:
    """The matches from `offset` on. Those that an earlier match's text already shows are only counted."""
    around = CONTEXT_CHARS + phrase.context * _MOST_LINE_CHARS
    matches: list[Match] = []
    held = ""
    base = 0  # the offset at which `held` starts
    lines_before = 0
    occurrences = shown_to = 0
    for chunk in chain(chunks(text_file), [""]):
        held += chunk
        settled = len(held)
        if chunk:  # a match near the end may continue in the next chunk
            settled = max(settled - _REACH - around, 0)
        for hit in phrase.within(held, max(offset - base, 0)):
            start, end = hit.span()
            if start >= settled:
                break
            occurrences += 1
            offset = base + end
            if len(matches) <= MOST_MATCHES and offset > shown_to:
                first, last = _lines_around(held, start, end, phrase.context, around)
                line = lines_before + held.count("\n", 0, start) + 1
                matches.append(Match(base + start, f"line {line}", held[first:last]))
                shown_to = base + last
        offset = max(offset, base + settled)
        dropped = max(settled - around, 0)
        lines_before += held.count("\n", 0, dropped)
        held = held[dropped:]
        base += dropped
    return Found(_located(matches, marks_file), occurrences)


def _folded(text: str) -> str:
    # Far quicker than a pattern that ignores case. Only İ would grow, and only Σ has two lower-case forms.
    return text.replace("İ", "i").lower().replace("ς", "σ")


def _lines_around(text: str, start: int, end: int, lines: int, most_chars: int) -> tuple[int, int]:
    before = text[max(start - most_chars, 0) : start].split("\n")[-lines - 1 :]
    after = text[end : end + most_chars].split("\n")[: lines + 1]
    return start - len("\n".join(before)), end + len("\n".join(after))


def _located(matches: list[Match], marks_file: Path) -> list[Match]:
    """With a page, sheet or slide in place of the line, where the format has them."""
    if not matches or not marks_file.exists():
        return matches
    whole_lines = marks_file.read_bytes().split(b"\n")[:-1]
    marks = [json.loads(line) for line in whole_lines]
    located = []
    for match in matches:
        marks_before = bisect_right(marks, match.offset, key=lambda mark: int(mark[0]))
        if marks_before:
            _, location = marks[marks_before - 1]
            match = replace(match, location=location)
        located.append(match)
    return located
