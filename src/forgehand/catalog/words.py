"""Turns a request or a tool's description into meanings, so that "PRs" and "merge request" are one word."""

import re
from functools import cache, lru_cache
from importlib.resources import files

import snowballstemmer

_FILLER = """
a an the of to in on for and or is it its by with did do does how what which can this that be as from please are was
were has have had we our us you your there these those any some at into so if about up out off onto then just want need
would like could should will s t let now still yet one
"""
_FILE_NAME = re.compile(r"\b[\w/-]+\.[a-z]{1,5}\b|\b(?:Docker|Make|Jenkins)file\b|\bCODEOWNERS\b")
_EMOJI = re.compile(r"(?<!\w)[+-]1\b|[👍👎🎉🚀👀]")


def lines_of(name: str) -> list[str]:
    """Those of a data file beside this one, without its comments."""
    lines = files(__package__).joinpath(name).read_text("utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def meanings(text: str) -> list[str]:
    """Each once, in the order of the text."""
    stems, known, found = _stems(_EMOJI.sub(" emoji ", _FILE_NAME.sub(" file ", text))), _synonyms(), []
    while stems:
        length = next((n for n in (3, 2) if tuple(stems[:n]) in known), 1)
        found.append(known.get(tuple(stems[:length]), stems[0]))
        del stems[:length]
    return [word for word in dict.fromkeys(found) if word not in _filler()]


@cache
def _filler() -> set[str]:
    return set(_stems(_FILLER))


@cache
def _synonyms() -> dict[tuple[str, ...], str]:
    groups = (line.split() for line in lines_of("words.txt"))
    return {tuple(_stems(word)): _stems(words[0])[0] for words in groups for word in words}


def _stems(text: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", re.sub(r"\d[hm]\b", " hours ", text))
    return list(map(_stem, re.findall(r"[^\W\d_]+", spaced.lower())))


@lru_cache(10_000)
def _stem(word: str) -> str:
    return str(snowballstemmer.stemmer("english").stemWord(word))
