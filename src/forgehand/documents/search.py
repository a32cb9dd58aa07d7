"""Finds a phrase in a part's text, in any letter case and across line breaks."""

import json
import re
from bisect import bisect_right
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from forgehand.core.errors import InvalidInput
from forgehand.documents.windows import chunks

MOST_MATCHES = 50
MOST_QUERY_CHARS = 500
CONTEXT_CHARS = 150
_MOST_SPACES = 40
_REACH = MOST_QUERY_CHARS * _MOST_SPACES + CONTEXT_CHARS  # how far a match and its context can extend


@dataclass(frozen=True)
class Match:
    offset: int
    location: str
    text: str


@dataclass(frozen=True)
class Found:
    matches: list[Match]  # one more than is ever shown, which tells where to go on
    occurrences: int


def phrase_pattern(query: str) -> re.Pattern[str]:
    if not query.strip() or len(query) > MOST_QUERY_CHARS:
        raise InvalidInput(f"query must have 1 to {MOST_QUERY_CHARS} characters", "Pass a word or a short phrase")
    return re.compile(rf"\s{{1,{_MOST_SPACES}}}".join(map(re.escape, _folded(query).split())))


def search(text_file: Path, marks_file: Path, pattern: re.Pattern[str], offset: int) -> Found:
    """The matches from `offset` on. Those that an earlier match's text already shows are only counted."""
    matches: list[Match] = []
    held, base, lines_before = "", 0, 0  # `held` starts at character `base`
    occurrences = shown_to = 0
    for chunk in chain(chunks(text_file), [""]):
        held += chunk
        settled = max(len(held) - _REACH, 0) if chunk else len(held)
        for hit in pattern.finditer(_folded(held), max(offset - base, 0)):
            start, end = hit.span()
            if start >= settled:
                break
            occurrences += 1
            offset = base + end
            if len(matches) <= MOST_MATCHES and offset > shown_to:
                first, last = _line_around(held, start, end)
                line = lines_before + held.count("\n", 0, start) + 1
                matches.append(Match(base + start, f"line {line}", held[first:last]))
                shown_to = base + last
        offset = max(offset, base + settled)
        dropped = max(settled - CONTEXT_CHARS, 0)
        lines_before += held.count("\n", 0, dropped)
        held, base = held[dropped:], base + dropped
    return Found(_located(matches, marks_file), occurrences)


def _folded(text: str) -> str:
    # Far quicker than a pattern that ignores case. Only İ would grow, and only Σ has two small forms.
    return text.replace("İ", "i").lower().replace("ς", "σ")


def _line_around(text: str, start: int, end: int) -> tuple[int, int]:
    earliest, latest = max(start - CONTEXT_CHARS, 0), min(end + CONTEXT_CHARS, len(text))
    line_end = text.find("\n", end, latest)
    return text.rfind("\n", earliest, start) + 1 or earliest, latest if line_end < 0 else line_end


def _located(matches: list[Match], marks_file: Path) -> list[Match]:
    """With a page, sheet or slide in place of the line, where the format has them."""
    if not matches or not marks_file.exists():
        return matches
    whole_lines = marks_file.read_bytes().split(b"\n")[:-1]
    marks = [json.loads(line) for line in whole_lines]
    before = (bisect_right(marks, match.offset, key=lambda mark: int(mark[0])) for match in matches)
    return [replace(m, location=marks[n - 1][1]) if n else m for m, n in zip(matches, before, strict=True)]
