"""Ranks tools by how near a request is to their names, their descriptions and the phrases that people use for them.

The numbers here and in intent.py were chosen on the tuning requests of the benchmark `finding`.
"""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from forgehand.catalog.intent import Intent
from forgehand.catalog.words import lines_of, meanings
from forgehand.core.operations.index import Operation, all_tools

NOTHING = "none"  # the line of phrases.txt for what no tool does
LEAST_SCORE = 0.28
LEAST_SHARE_OF_BEST = 0.45
DESCRIPTION_WEIGHT = 0.6
UNKNOWN_WEIGHT = 2.5  # mostly a name, but many such words mean that the request is about something else
DECAY = 0.9  # the subject comes first, and the details after it


@dataclass(frozen=True)
class _Entry:
    phrases: list[frozenset[str]]  # its name first
    words: dict[str, float]  # all that it has, and how much each counts

    @classmethod
    def of(cls, phrases: Sequence[str], description: str = "") -> "_Entry":
        sets = [frozenset(meanings(phrase)) for phrase in phrases]
        words = dict.fromkeys(meanings(description), DESCRIPTION_WEIGHT) | {word: 1.0 for one in sets for word in one}
        return cls(list(filter(None, sets)), words)


@dataclass(frozen=True)
class _Index:
    entries: dict[str, _Entry]
    lacking: list[_Entry]
    rarity: dict[str, float]

    def nearness(self, entry: _Entry, asked: Mapping[str, float]) -> float:
        """From how much of the request the tool covers, and how well its nearest phrase and the request overlap."""

        def overlap(phrase: frozenset[str]) -> float:
            shared = phrase & asked.keys()
            of_phrase = sum(self.rarity[word] for word in shared) / sum(self.rarity[word] for word in phrase)
            return math.sqrt(of_phrase * sum(asked[word] for word in shared))

        covered = sum(asked[word] * entry.words[word] for word in asked.keys() & entry.words.keys())
        is_named = entry.phrases[0] <= asked.keys()
        return covered and 0.55 * covered + 0.45 * max(map(overlap, entry.phrases)) + 0.1 * is_named


def ranked(query: str, tools: Sequence[Operation]) -> list[Operation]:
    """Those that fit, best first."""
    index, intent = _index(), Intent.of(query)
    words = [word for word in meanings(query) if word not in meanings("Redmine Forgejo")]
    weights = {word: index.rarity.get(word, UNKNOWN_WEIGHT) * DECAY**at for at, word in enumerate(words)}
    asked = {word: weight / sum(weights.values()) for word, weight in weights.items()}
    scores = {tool.name: intent.fit(tool) * index.nearness(index.entries[tool.name], asked) for tool in tools}
    lacking = [index.nearness(one, asked) for one in index.lacking if one.phrases[0] <= asked.keys()]
    best = max(scores.values(), default=0)
    if best < max([LEAST_SCORE, *([] if intent.searches else lacking)]):
        return []
    fitting = (tool for tool in tools if scores[tool.name] > best * LEAST_SHARE_OF_BEST)
    typed = set(re.findall(r"\w+", query.lower()))  # of two synonyms, the name with the very words comes first
    return sorted(fitting, key=lambda tool: -scores[tool.name] - 0.1 * (set(tool.name.split("_")) <= typed))


@cache
def _index() -> _Index:
    book = {name: phrases.split("|") for name, _, phrases in (line.partition(":") for line in lines_of("phrases.txt"))}
    entries = {}
    for tool in all_tools():
        phrases = [tool.name, *book.get(tool.name, [])]
        if tool.backend and tool.backend.name == "redmine":  # whose issues people also call tickets
            phrases += [re.sub("[Ii]ssue", " ticket ", tool.name), *(one.replace("ticket", "issue") for one in phrases)]
        entries[tool.name] = _Entry.of(phrases, tool.function.__doc__ or "")
    spread = Counter(word for entry in (*entries.values(), _Entry.of(book[NOTHING])) for word in entry.words)
    rarity = {word: math.sqrt(math.log(1 + len(entries) / count)) for word, count in spread.items()}
    return _Index(entries, [_Entry.of([phrase]) for phrase in book[NOTHING]], rarity)
