"""Ranks operations by the plain words of a query."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache

from forgehand.core.operations.declaration import Operation

_FILLER = (
    "a an the of to in on for and or is it its by with did do does i how what which can this that be as from please"
)
# Each line is one meaning.
_SYNONYMS = """
create add new make open
delete remove drop erase
update edit change modify set fix
list all browse
get show read view see fetch
search find look grep
ci action workflow build pipeline
fail failure broken red error
pull pr mr
issue ticket bug task
repo repository
org organisation organization
hook webhook
protect protection
user person people account
me my mine myself current whoami
time hour timesheet
attach attachment
depend dependency
assign assignee
compare comparison
approve approval
"""


def ranked(query: str, operations: Sequence[Operation]) -> list[Operation]:
    """Those that share a word with the query, best first. A rare word counts more, as does a word of the name."""
    asked, typed = set(_meanings(query)), set(_stems(query))
    described = {operation.name: _weights(operation) for operation in operations}
    spread = Counter(word for weights in described.values() for word in weights)

    def score(operation: Operation) -> float:
        weights, name = described[operation.name], set(_meanings(operation.name))
        shared = sum(weights[word] * math.log(1 + len(operations) / spread[word]) for word in asked & weights.keys())
        # Of two equal matches, the one whose name says less besides, and in the query's own words, is meant.
        return shared and shared * (1 + len(name & asked) / len(name)) + len(typed & set(_stems(operation.name)))

    return sorted(filter(score, operations), key=score, reverse=True)


def _weights(operation: Operation) -> dict[str, float]:
    arguments = " ".join(parameter.name for parameter in operation.parameters)
    sources = ((arguments, 0.3), (f"{operation.description} {operation.area}", 1.0), (operation.name, 1.6))
    return {word: weight for text, weight in sources for word in _meanings(text)}


def _meanings(text: str) -> list[str]:
    return [_meaning_of_stem().get(stem, stem) for stem in _stems(text)]


@cache
def _meaning_of_stem() -> dict[str, str]:
    return {stem: stems[0] for stems in map(_stems, _SYNONYMS.strip().splitlines()) for stem in stems}


def _stems(text: str) -> list[str]:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())
    filler = _FILLER.split()
    return [re.sub(r"(?<=\w{3})(ies|ing|ed|es|e|y)$|(?<=\w[^s])s$", "", word) for word in words if word not in filler]
