"""Full-text search over the tools' declarations, by SQLite's FTS5: Porter stemming and BM25."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

from forgehand.core.operations import Effect
from forgehand.core.operations.index import Operation

_STOP_WORDS = """
a about all an and any are as at be by can do does for from has have how i in into is it its me my of on or our
s some that the their these this those to was were what when where which who why with
"""
# Each field is a separate row. Otherwise BM25 would rank a name lower because its tool has many arguments.
_CREATE = "CREATE VIRTUAL TABLE fields USING fts5(tool UNINDEXED, field UNINDEXED, text, tokenize = porter)"
_INSERT = "INSERT INTO fields VALUES (?, ?, ?)"
_SEARCH = "SELECT tool, min(rank), max(field != 'arguments') FROM fields WHERE text MATCH ? GROUP BY tool"


@dataclass(frozen=True)
class Ranking:
    tools: list[Operation]  # best first
    close: list[Operation]  # the leading tools, which match every word of the query


def rank(queries: Sequence[str], tools: Sequence[Operation]) -> list[Ranking]:
    """One ranking for each query. The table takes milliseconds to build, so it is not kept."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(_CREATE)
        for tool in tools:
            fields = {
                "name": tool.name,
                "words": tool.words,
                "description": tool.description,
                "arguments": _arguments(tool),
            }
            database.executemany(_INSERT, [(tool.name, field, _spaced(text)) for field, text in fields.items()])
        return [_ranking(database, query, tools) for query in queries]


def _ranking(database: sqlite3.Connection, query: str, tools: Sequence[Operation]) -> Ranking:
    """Each term scores in a tool's best field. The tools that have every term come first."""
    terms = [word for word in _words(query) if word not in _STOP_WORDS.split()]
    scores: defaultdict[str, float] = defaultdict(float)  # FTS5's are negative: the lowest is the best
    complete = {tool.name for tool in tools}
    for term in terms:
        described = set()
        # A term has only letters and is quoted, so FTS5 never reads it as syntax.
        for name, score, is_described in database.execute(_SEARCH, (f'"{term}"',)):
            scores[name] += score
            if is_described:  # an argument alone proves little: createIssue takes a tracker, but creates none
                described.add(name)
        complete &= described

    found = [tool for tool in tools if tool.name in scores and not _deletes_unasked(tool, terms)]
    found.sort(key=lambda tool: (tool.name not in complete, scores[tool.name]))
    return Ranking(found, [tool for tool in found if tool.name in complete])


def _deletes_unasked(tool: Operation, terms: list[str]) -> bool:
    """A tool that deletes permanently is offered only if the query says delete, remove, or the tool's own verb."""
    if tool.effect is not Effect.DESTRUCTIVE:
        return False
    summary = tool.description.removeprefix(f"{tool.backend.title}: ") if tool.backend else tool.description
    verbs = {*_words(tool.name)[:1], *_words(summary)[:1]}
    return "delete" in verbs and {"remove", *verbs}.isdisjoint(terms)


def _arguments(tool: Operation) -> str:
    """The names of the arguments, and the allowed values of those that have choices."""
    found = []
    for name, schema in tool.input_schema["properties"].items():
        choices = schema.get("items", schema).get("enum", [])
        found += [name, *map(str, choices)]
    return " ".join(found)


def _words(text: str) -> list[str]:
    """The distinct words, in lower case. Numbers are left out, since they describe the request and not the tool."""
    return list(dict.fromkeys(re.findall(r"[^\W\d_]+", _spaced(text).lower())))


def _spaced(text: str) -> str:
    """Splits camelCase. FTS5 splits snake_case by itself."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
